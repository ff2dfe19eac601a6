//! Tries to fit the seam on a stream of frames, at growing intervals, until one frame supports a fit.

use crossbeam_channel::{Receiver, TryRecvError};

use super::fit::{SeamFit, fit_seam};
use super::solve::SeamUnknowns;
use crate::base::error::Result;
use crate::base::sync::spawn;
use crate::media::frame::{ContentId, Frame, try_vec};
use crate::optics::geometry::Lens;

/// The number of frames from one attempt to the next grows by this factor, up to `MAX_INTERVAL`.
const BACKOFF: u32 = 4;
const MAX_INTERVAL: u32 = 1024;

/// The state of the search for one pair of lenses. All the frames that it is given must have the same size.
pub struct SeamSearch {
    start: Lens,
    unknowns: SeamUnknowns,
    /// The number of frames from the last attempt to the next, and how many of those have passed.
    interval: u32,
    elapsed: u32,
    last: Option<ContentId>,
    /// Gives the result of an attempt that runs on a thread of its own.
    running: Option<Receiver<Option<SeamFit>>>,
}

impl SeamSearch {
    pub fn new(start: Lens, unknowns: SeamUnknowns) -> Self {
        Self { start, unknowns, interval: 1, elapsed: 0, last: None, running: None }
    }

    /// Counts a frame, and makes an attempt on it if one is due. Unless the caller `can_wait`, the attempt works on a
    /// copy on another thread, and a later call has its result. Returns the result of an attempt that has just ended.
    pub fn offer(&mut self, frame: &mut Frame, can_wait: bool) -> Result<Option<Option<SeamFit>>> {
        if let Some(running) = &self.running {
            let result = running.try_recv();
            self.running.take_if(|_| !matches!(result, Err(TryRecvError::Empty)));
            return Ok(result.ok());
        }
        self.elapsed += u32::from(self.last != Some(frame.content));
        if self.elapsed < self.interval {
            return Ok(None);
        }
        (self.elapsed, self.interval) = (0, (BACKOFF * self.interval).min(MAX_INTERVAL));
        self.last = Some(frame.content);
        frame.buffer.fetch()?;
        let (start, unknowns) = (self.start, self.unknowns);
        if can_wait {
            return Ok(Some(fit_seam(frame, &start, unknowns)));
        }
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let started = try_vec(0, frame.buffer.len()).and_then(|mut bytes| {
            bytes.copy_from_slice(&frame.buffer);
            let copy = Frame::new(frame.layout, bytes.into());
            spawn("seam", move || _ = sender.send(fit_seam(&copy, &start, unknowns)))
        });
        // The views matter more than their seam, so a lack of memory or of threads only puts the attempt off.
        match started {
            Ok(_) => self.running = Some(receiver),
            Err(error) => log::warn!("lens: the seam is fitted later: {error}"),
        }
        Ok(None)
    }
}
