//! One thread that drives one NVDEC session. It takes a run of packets that needs no earlier one, decodes it, and
//! comes back for another.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError, select};

use crate::backend::gpu::device_frame::DeviceFrame;
use crate::backend::gpu::driver::{DecodedSurface, Device, VideoSession};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::media::codec::{DecoderOutput, VideoPacket};
use crate::media::frame::{Frame, Layout, Pool};
use crate::media::video::VideoFormat;

/// A run has at least this many packets, since each ends by draining the engine.
const MIN_RUN_PACKETS: usize = 24;
/// A worker reads no more than this many bytes ahead to find its run's end. The others then wait until it has.
const MAX_READ_AHEAD_BYTES: usize = 16 << 20;
/// A worker that waits for a free frame looks this often whether it is to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The frames of one run, followed by `DecoderOutput::End` or by an error.
pub type DecodedRun = Receiver<Result<DecoderOutput>>;
type RunSender = Sender<Result<DecoderOutput>>;

/// The stream's packets, which the workers read in turn.
pub struct PacketFeed {
    packets: Receiver<VideoPacket>,
    /// The first packet of the next run, which has been read already.
    next_run: Option<VideoPacket>,
    run_len: usize,
    runs: Sender<DecodedRun>,
    stopped: Receiver<()>,
    /// There are several workers, so the stream is cut into runs. Otherwise it is all one run.
    is_shared: bool,
}

impl PacketFeed {
    pub fn new(
        packets: Receiver<VideoPacket>,
        runs: Sender<DecodedRun>,
        stopped: Receiver<()>,
        is_shared: bool,
    ) -> Self {
        Self { packets, next_run: None, run_len: 0, runs, stopped, is_shared }
    }

    /// Returns the next run's first packet and the channel for its frames, or `None` at the end of the stream.
    fn begin_run(&mut self) -> Option<(VideoPacket, RunSender)> {
        let (first, (sender, frames)) =
            (self.next_run.take().or_else(|| self.receive())?, crossbeam_channel::unbounded());
        self.run_len = 1;
        self.runs.send(frames).ok().map(|()| (first, sender))
    }

    /// Returns the next packet of the present run, or `None` at its end.
    fn continue_run(&mut self) -> Option<VideoPacket> {
        self.next_run = Some(self.receive()?);
        self.run_len += 1;
        self.next_run.take_if(|packet| !(self.is_shared && packet.is_idr && self.run_len > MIN_RUN_PACKETS))
    }

    fn receive(&self) -> Option<VideoPacket> {
        select! {
            recv(self.packets) -> packet => packet.ok(),
            recv(self.stopped) -> _ => None,
        }
    }
}

pub struct NvdecWorker {
    pub device: Arc<Device>,
    pub format: VideoFormat,
    pub is_low_latency: bool,
    pub layout: Layout,
    /// Each worker has frames of its own, so one that runs ahead cannot starve the one whose turn it is.
    pub frames: Pool,
    pub stopped: Receiver<()>,
}

impl NvdecWorker {
    pub fn run(self, feed: &Mutex<PacketFeed>) {
        let (worker, output) = (Rc::new(self), Rc::new(RefCell::new(None::<RunSender>)));
        let send =
            |output: &RefCell<Option<RunSender>>, item| _ = output.borrow().as_ref().map(|run| run.send(item).ok());
        let mut session = None;
        loop {
            let mut guard = Some(lock(feed));
            let Some((first, sender)) = guard.as_mut().and_then(|feed| feed.begin_run()) else { return };
            output.replace(Some(sender));
            // The run is read whole if it is short enough, so that the next worker can start on the one after it.
            let (mut bytes, mut ahead) = (first.data.len(), VecDeque::from([first]));
            while let Some(feed) = guard.as_mut().filter(|feed| feed.is_shared && bytes < MAX_READ_AHEAD_BYTES) {
                match feed.continue_run() {
                    Some(packet) => {
                        bytes += packet.data.len();
                        ahead.push_back(packet);
                    }
                    None => guard = None,
                }
            }
            let new_session = || {
                let (copier, output) = (worker.clone(), output.clone());
                let handler = move |surface: DecodedSurface| copier.copy(surface).map(|frame| send(&output, Ok(frame)));
                VideoSession::new(&worker.device, worker.format, worker.is_low_latency, Box::new(handler))
            };
            let mut packets = ahead.into_iter().chain(std::iter::from_fn(|| guard.as_mut()?.continue_run()));
            let decoded = session.take().map_or_else(new_session, Ok).and_then(|mut session| {
                packets.try_for_each(|packet| session.decode(&packet))?;
                session.flush().map(|()| session)
            });
            match decoded {
                Ok(finished) => session = Some(finished),
                Err(error) => return send(&output, Err(error)),
            }
            send(&output, Ok(DecoderOutput::End));
        }
    }

    /// Copies a surface into one of our frames, as soon as one is free.
    fn copy(&self, surface: DecodedSurface) -> Result<DecoderOutput> {
        while self.stopped.try_recv() == Err(TryRecvError::Empty) {
            let Some(mut buffer) = self.frames.take(self.layout.byte_len(), POLL_INTERVAL)? else { continue };
            let Some(frame) = buffer.memory_as::<DeviceFrame>() else { break };
            frame.fetched = None;
            let (pts, is_damaged) = (surface.pts(), surface.copy_to(&mut frame.memory, &self.layout)?);
            return Ok(DecoderOutput::Frame { frame: Frame::new(self.layout, buffer), pts, is_damaged });
        }
        Err(Error::failed("the decoder has been stopped"))
    }
}
