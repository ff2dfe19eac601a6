//! One running encoder child. Pictures go into its pipe, and a thread reads the access units that come out.

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::command::command;
use super::kind::EncoderKind;
use super::settings::{H264Settings, is_similar_rate};
use crate::base::error::{Error, Result};
use crate::media::codec::{AccessUnitHandler, BatchHint, Encoder};
use crate::media::frame::{Size, try_vec};
use crate::media::h264::{AccessUnitPool, FrameMeta, flv};
use crate::media::picture::{Encoding, Picture};
use crate::os::child::Child;
use crate::os::frame_pipe::FramePipe;

/// No encoder without B-frames holds back more pictures than this.
const MAX_DELAY_FRAMES: usize = 16;
/// A shorter gap between two pictures may only be the time that the child took to start, so it never restarts it.
const MIN_PAUSE: f64 = 2.0;
/// A child that has failed gets this long to print its reason and exit.
const EXIT_TIMEOUT: Duration = Duration::from_millis(300);

pub struct ChildEncoder {
    pipe: Option<FramePipe>,
    child: Child,
    size: Size,
    fps: f64,
    keyframe_interval: Duration,
    last_time: Option<Duration>,
    /// The metadata of the pictures that have gone in and not come out. It waits here because a raw pipe carries none.
    pending: Sender<FrameMeta>,
    /// The time since which too many pictures have been pending.
    behind_since: Option<Instant>,
    /// This receiver keeps `pending` open after the reading thread has ended, so that lost pictures can be counted.
    _waiting: Receiver<FrameMeta>,
    /// The reading thread sends its result here when the child's output ends.
    reader_result: Receiver<Result<()>>,
}

impl ChildEncoder {
    pub fn start(
        kind: EncoderKind,
        settings: &H264Settings,
        size: Size,
        fps: f64,
        handler: AccessUnitHandler,
    ) -> Result<Self> {
        // NVIDIA's plugins print progress lines, which must not be quoted as the reason for a failure.
        let listener = Box::new(|line: &str| {
            log::debug!("encoder: {line}");
            let is_progress =
                ["Opening in", "NvMM", "NVMEDIA", "H264: Profile", "====="].iter().any(|start| line.starts_with(start));
            (!is_progress && line.contains(char::is_alphabetic)).then(|| line.to_owned())
        });
        let (program, arguments) = command(kind, settings, size, fps)?;
        let (mut child, output) = Child::spawn(program, &arguments, Stdio::piped(), listener)?;
        let failure =
            |error| Error::failed(format!("cannot start the encoder: {error}; raise the limit on files or tasks"));
        let pipe = child.take_stdin().map(|stdin| FramePipe::new(stdin.into())).transpose().map_err(failure)?;
        let ((pending, waiting), (ended, reader_result)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::bounded(1));
        let _waiting = waiting.clone();
        let read = move || _ = ended.send(read_units(output, &waiting, handler));
        std::thread::Builder::new().name("encoded".to_owned()).spawn(read).map_err(failure)?;
        let keyframe_interval = settings.keyframe_interval;
        Ok(Self {
            pipe,
            child,
            size,
            fps,
            keyframe_interval,
            last_time: None,
            pending,
            behind_since: None,
            _waiting,
            reader_result,
        })
    }

    fn failure(&mut self) -> Error {
        match (self.reader_result.recv_timeout(EXIT_TIMEOUT), self.child.wait(EXIT_TIMEOUT)) {
            (Ok(Err(error)), _) => error,
            (_, Some(status)) => self.child.failure(status),
            _ => Error::failed("the encoder has closed its pipes"),
        }
    }
}

impl Encoder for ChildEncoder {
    fn input(&self) -> Encoding {
        Encoding::Nv12
    }

    /// The child counts its keyframe interval and bitrate in frames, so they hold only near its first rate. After a pause
    /// a keyframe is overdue, and only a new child can make one.
    fn suits(&self, next: &FrameMeta) -> bool {
        let pause = self.last_time.map_or(0.0, |last| next.time.saturating_sub(last).as_secs_f64() - self.fps.recip());
        let max_pause = self.keyframe_interval.as_secs_f64().max(MIN_PAUSE).max(self.fps.recip());
        next.size == self.size && is_similar_rate(self.fps, next.fps) && pause < max_pause
    }

    fn encode(&mut self, picture: &Arc<Picture>, meta: FrameMeta, _: BatchHint, timeout: Duration) -> Result<()> {
        self.last_time = Some(meta.time);
        let downloaded = picture.is_on_device().then(|| download(picture)).transpose()?;
        let picture = downloaded.as_deref().unwrap_or(picture.bytes());
        // Small frames also queue up in the pipe and the child's buffers.
        let max_pending = MAX_DELAY_FRAMES + (512 << 10) / picture.len().max(1);
        self.behind_since = (self.pending.len() > max_pending).then(|| self.behind_since.unwrap_or_else(Instant::now));
        if self.pending.send(meta).is_err() || !self.reader_result.is_empty() {
            return Err(self.failure());
        }
        match self.pipe.as_mut().map_or(Ok(()), |pipe| pipe.send(picture, timeout)) {
            Err(error) if error.kind() != ErrorKind::TimedOut => Err(self.failure()),
            Ok(()) if self.behind_since.is_none_or(|since| since.elapsed() < timeout) => Ok(()),
            _ => Err(stalled(timeout)),
        }
    }

    fn pending(&self) -> usize {
        self.pending.len()
    }

    fn finish(mut self: Box<Self>, timeout: Duration) -> Result<()> {
        self.pipe = None;
        self.reader_result.recv_timeout(timeout).map_err(|_| stalled(timeout))??;
        if self.pending.is_empty() { Ok(()) } else { Err(self.failure()) }
    }
}

fn download(picture: &Picture) -> Result<Vec<u8>> {
    let mut bytes = try_vec(0_u8, picture.byte_len())?;
    picture.buffer.read_into(&mut bytes).map(|()| bytes)
}

fn stalled(timeout: Duration) -> Error {
    Error::failed(format!("the encoder has stalled for {timeout:?}"))
}

fn read_units(output: File, waiting: &Receiver<FrameMeta>, mut handler: AccessUnitHandler) -> Result<()> {
    let mut reader = flv::FlvReader::new(BufReader::new(output));
    let (mut units, mut nals) = (AccessUnitPool::default(), Vec::new());
    loop {
        units.reclaim();
        let is_key = match reader.read_picture(&mut nals) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            read => read.map_err(|error| Error::failed(format!("the encoder cannot be read: {error}")))?,
        };
        let meta =
            waiting.try_recv().map_err(|_| Error::failed("the encoder has made more pictures than it was given"))?;
        handler(&units.share(&mut nals, is_key, meta));
    }
}
