//! Converts G.711 to AAC in an ffmpeg or GStreamer child, and keeps each sample's time.

use std::fs::File;
use std::io::{BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender};

use super::format::{
    AAC_FRAME_SAMPLES, ADTS_HEADER_BYTES, AacConfig, AudioCodec, AudioFormat, AudioPacket, adts_frame_len,
    without_adts_header,
};
use crate::base::error::{Error, Result};
use crate::base::sync::spawn;
use crate::os::child::{Child, DATA_FD, FFMPEG, GST_LAUNCH, Program};
use crate::os::frame_pipe::FramePipe;

/// A child that takes no samples for this long has stalled. Its pipe holds half a minute of a camera's sound.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);
/// A child has this long to encode its last samples.
const FINISH_TIMEOUT: Duration = Duration::from_secs(10);

/// The number of samples that came before a packet, and that packet's time.
type TimeMark = (u64, f64);

pub struct AacConverter {
    pub input: AudioFormat,
    pipe: Option<FramePipe>,
    child: Child,
    samples: u64,
    marks: Sender<TimeMark>,
    /// Nothing is sent on this channel. It closes when the reading thread ends.
    reader_ended: Receiver<()>,
}

impl AacConverter {
    /// Returns the program that would convert, if one is installed.
    pub fn program() -> Option<Program> {
        [FFMPEG, GST_LAUNCH].into_iter().find(|program| program.is_installed())
    }

    pub fn output_format(input: AudioFormat) -> Option<AudioFormat> {
        AacConfig::low_complexity(input.sample_rate, input.channels).map(AacConfig::format)
    }

    /// Starts the child. `deliver` gets each AAC frame, on another thread.
    pub fn start(input: AudioFormat, deliver: impl FnMut(AudioPacket) + Send + 'static) -> Result<Self> {
        let program = Self::program().ok_or_else(|| FFMPEG.missing())?;
        let output = Self::output_format(input).ok_or_else(|| Error::failed(format!("AAC cannot hold {input}")))?;
        let keep_line = Box::new(|line: &str| Some(line.to_owned()));
        let (mut child, data) = Child::spawn(program, &arguments(program, input), Stdio::piped(), keep_line)?;
        let pipe = child.take_stdin().map(|stdin| FramePipe::new(stdin.into())).transpose();
        let pipe = pipe.map_err(|error| Error::failed(format!("cannot set up {}'s pipe: {error}", program.name)))?;
        let ((marks, times), (ended, reader_ended)) = (crossbeam_channel::unbounded(), crossbeam_channel::bounded(0));
        spawn("sound", move || {
            read_frames(data, output, &times, deliver);
            drop::<Sender<()>>(ended);
        })?;
        Ok(Self { input, pipe, child, samples: 0, marks, reader_ended })
    }

    pub fn send(&mut self, packet: &AudioPacket) -> Result<()> {
        let _ = self.marks.send((self.samples, packet.time));
        self.samples += u64::from(packet.samples());
        match self.pipe.as_mut().map(|pipe| pipe.send(&packet.data, STALL_TIMEOUT)) {
            Some(Ok(())) => Ok(()),
            _ => Err(match self.child.wait(Duration::from_millis(100)) {
                Some(status) => self.child.failure(status),
                None => Error::failed("the converter has stalled"),
            }),
        }
    }

    /// Waits until the last samples have been delivered.
    pub fn finish(mut self) -> Result<()> {
        self.pipe = None;
        let _ = self.reader_ended.recv_timeout(FINISH_TIMEOUT);
        match self.child.wait(STALL_TIMEOUT) {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(self.child.failure(status)),
            None => Err(Error::failed("the converter has stalled")),
        }
    }
}

fn arguments(program: Program, AudioFormat { codec, sample_rate, channels }: AudioFormat) -> Vec<String> {
    let law = if codec == AudioCodec::ALaw { "alaw" } else { "mulaw" };
    let bitrate = 4 * sample_rate * channels;
    let line = if program == FFMPEG {
        format!(
            "-hide_banner -loglevel error -nostdin -probesize 32 -analyzeduration 0 -f {law} -ar {sample_rate} \
             -ac {channels} -i pipe:0 -c:a aac -b:a {bitrate} -f adts -flush_packets 1 pipe:{DATA_FD}"
        )
    } else {
        format!(
            "-q --no-fault fdsrc fd=0 ! rawaudioparse format={law} sample-rate={sample_rate} num-channels={channels} ! \
             {law}dec ! audioconvert ! avenc_aac bitrate={bitrate} ! aacparse ! audio/mpeg,stream-format=adts ! \
             fdsink fd={DATA_FD} sync=false"
        )
    };
    line.split_whitespace().map(str::to_owned).collect()
}

/// Reads ADTS frames until the child ends, and gives each the time of the samples that it was made from.
fn read_frames(data: File, format: AudioFormat, marks: &Receiver<TimeMark>, mut deliver: impl FnMut(AudioPacket)) {
    let mut data = BufReader::new(data);
    let mut read_frame = || {
        let mut frame = vec![0; ADTS_HEADER_BYTES];
        data.read_exact(&mut frame).ok()?;
        frame.resize(adts_frame_len(&frame)?, 0);
        data.read_exact(&mut frame[ADTS_HEADER_BYTES..]).ok().map(|()| Bytes::from(frame))
    };
    let (mut mark, mut next_mark) = ((0, 0.0), None);
    // The encoder's first frame only primes the decoder, and holds none of our samples.
    read_frame();
    for (index, frame) in (0..).zip(std::iter::from_fn(read_frame)) {
        let position = index * u64::from(AAC_FRAME_SAMPLES);
        loop {
            next_mark = next_mark.or_else(|| marks.try_recv().ok());
            let Some(passed) = next_mark.take_if(|(samples, _)| *samples <= position) else { break };
            mark = passed;
        }
        let time = mark.1 + (position - mark.0) as f64 / f64::from(format.sample_rate);
        deliver(AudioPacket { format, data: without_adts_header(frame), time });
    }
}
