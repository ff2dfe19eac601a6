//! A video decoder in a child program. One thread writes our packets to it, and another reads its frames.

use std::io::{self, Write};
use std::process::Stdio;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::frames::{read_gdp_frame, read_nut_frame};
use super::process::{ChildOutput, ChildProcess};
use super::{ffmpeg, gstreamer};
use crate::base::error::{Error, Result};
use crate::base::sync::{Flag, spawn, wait_for_threads};
use crate::base::url::Secrets;
use crate::capture::video::demuxer::stopped;
use crate::capture::video::plan::ChildKind;
use crate::media::codec::{DecoderOutput, VideoDecoder, VideoStream};
use crate::media::frame::{Pool, Size};
use crate::media::piped::gdp::{self, Caps, GdpPacket};
use crate::media::piped::ivf;
use crate::media::piped::nut::NutReader;
use crate::os::child::ChildLog;
use crate::os::pipe::ForkSafeWriter;

/// The reading thread gets this long to end the child, so that a hardware decoder is free for the next one.
const STOP_GRACE: Duration = Duration::from_millis(500);

pub struct ChildDecoder {
    frames: Option<Receiver<Result<DecoderOutput>>>,
    log: ChildLog,
    stop: Flag,
    reader: [JoinHandle<()>; 1],
}

impl ChildDecoder {
    /// With `may_fork`, the child sees the end of the packets even while a forked copy of this process lives.
    pub fn start(kind: ChildKind, stream: VideoStream, pool: Pool, may_fork: bool) -> Result<Box<dyn VideoDecoder>> {
        let (codec, size, stop) = (stream.format.codec, stream.format.size, Flag::default());
        let arguments = match kind {
            ChildKind::Ffmpeg => ffmpeg::decoder_arguments(codec, stream.is_low_latency),
            _ => gstreamer::decoder_arguments(&stream, kind == ChildKind::Jetson),
        };
        let pair = may_fork.then(ForkSafeWriter::pair).transpose();
        let (writer, stdin) =
            pair.map_err(|error| Error::failed(format!("cannot start {}: {error}", kind.program().name)))?.unzip();
        let stdin = stdin.unwrap_or_else(Stdio::piped);
        let (mut child, output) = ChildProcess::spawn(kind.program(), &arguments, stdin, Secrets::default(), &stop)?;
        let stdin: Box<dyn Write + Send> = match writer {
            Some(writer) => Box::new(writer),
            None => Box::new(child.take_stdin().ok_or_else(stopped)?),
        };
        let log = child.log().clone();
        // A write fails only if the child has ended, which the other thread reports.
        spawn("decoder input", move || _ = write_packets(kind, &stream, stdin))?;
        let (sender, frames) = crossbeam_channel::bounded(0);
        let mut reader = FrameReader { child, pool, stop: stop.clone(), sender };
        let read = move || {
            let read = if kind == ChildKind::Ffmpeg { reader.read_nut(output) } else { reader.read_gdp(output, size) };
            let ended = read.and_then(|error| reader.child.explain(&error));
            let _ = reader.sender.send(ended.map(|()| DecoderOutput::End));
        };
        Ok(Box::new(Self { frames: Some(frames), log, stop, reader: [spawn("decoder output", read)?] }))
    }
}

impl VideoDecoder for ChildDecoder {
    fn next(&mut self, timeout: Duration) -> Result<DecoderOutput> {
        match self.frames.as_ref().map(|frames| frames.recv_timeout(timeout)) {
            Some(Ok(output)) => output,
            Some(Err(RecvTimeoutError::Timeout)) => Ok(DecoderOutput::Pending),
            _ => Err(Error::failed("its thread has crashed; this is a bug in warpline, please report it")),
        }
    }

    fn recent_messages(&self) -> String {
        self.log.recent_messages()
    }
}

impl Drop for ChildDecoder {
    fn drop(&mut self) {
        self.stop.raise();
        self.frames = None;
        wait_for_threads(&self.reader, STOP_GRACE);
    }
}

fn write_packets(kind: ChildKind, stream: &VideoStream, mut stdin: impl Write) -> io::Result<()> {
    let is_ivf = kind == ChildKind::Ffmpeg;
    stdin.write_all(&if is_ivf { ivf::file_header() } else { gdp::stream_header(stream.format.codec) })?;
    stream.packets.iter().try_for_each(|packet| {
        stdin.write_all(&if is_ivf { ivf::packet_header(&packet) } else { gdp::packet_header(&packet) })?;
        stdin.write_all(&packet.data)
    })
}

/// Each method passes frames on until the child's output fails or ends, and returns the pipe's error.
struct FrameReader {
    child: ChildProcess,
    pool: Pool,
    stop: Flag,
    sender: Sender<Result<DecoderOutput>>,
}

/// Unwraps the result of a read, or returns its error as the function's good result.
macro_rules! or_return {
    ($read:expr) => {
        match $read {
            Ok(value) => value,
            Err(error) => return Ok(error),
        }
    };
}

impl FrameReader {
    fn read_nut(&mut self, output: ChildOutput) -> Result<io::Error> {
        let (mut reader, mut number) = (or_return!(NutReader::new(output)), 0);
        loop {
            let header = or_return!(reader.next_frame());
            let frame = or_return!(read_nut_frame(&mut reader, &header, &self.child, 0, &self.pool, &self.stop)?);
            let is_damaged =
                self.child.with_facts(|log| log.damaged_frames.pop_front_if(|damaged| *damaged <= number)).is_some();
            let pts = (header.time * 1e6).round() as u64;
            self.sender.send(Ok(DecoderOutput::Frame { frame, pts, is_damaged })).map_err(|_| stopped())?;
            number += 1;
        }
    }

    fn read_gdp(&mut self, mut output: ChildOutput, size: Size) -> Result<io::Error> {
        let mut caps = Caps::default();
        loop {
            match or_return!(gdp::read_packet(&mut output)) {
                GdpPacket::Caps(new) => caps = new,
                GdpPacket::Event(_) => {}
                GdpPacket::Buffer { len, pts } => {
                    let frame =
                        or_return!(read_gdp_frame(&mut output, &caps, Some(size), len, &self.pool, &self.stop)?);
                    // A Jetson's decoder keeps only microseconds, and may round them down.
                    let pts = pts.unwrap_or(0).saturating_add(500) / 1000;
                    self.sender
                        .send(Ok(DecoderOutput::Frame { frame, pts, is_damaged: false }))
                        .map_err(|_| stopped())?;
                }
            }
        }
    }
}
