//! Reads the frames of a clip or a camera, one at a time and on the CPU.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::sync::Flag;
use crate::capture::{ASSUMED_FPS, Capture, Input, OpenOptions, SOURCE_BUFFERS, Source};
use crate::media::frame::{Frame, Heap, Pool};
use crate::media::grey::GreyImage;
use crate::media::jpeg::decode::prepare_packet;

/// A camera that gives no frame for this long is given up.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct CalibrationFrames {
    source: Box<dyn Source>,
    pool: Pool,
    name: String,
    /// The input has no end of its own.
    pub is_live: bool,
    /// The number of frames that have gone by.
    pub position: u64,
    /// The number of frames that were damaged.
    pub damaged: u64,
}

impl CalibrationFrames {
    pub fn open(input: &Input) -> Result<Self> {
        let source = input.open(&OpenOptions { is_quiet: true, ..OpenOptions::default() })?;
        let (pool, is_live) = (Pool::new(Arc::new(Heap), SOURCE_BUFFERS + 2), input.is_live_or_generated());
        Ok(Self { source, pool, name: input.to_string(), is_live, position: 0, damaged: 0 })
    }

    pub fn fps(&self) -> f64 {
        self.source.info().fps.unwrap_or(ASSUMED_FPS)
    }

    /// Returns the number of frames, if it is known without reading them.
    pub fn length(&self) -> Option<u64> {
        self.source.info().frames
    }

    /// Passes over `skipped` frames and returns the next, or `None` at the input's end or once `stop` is raised.
    pub fn next_after(&mut self, skipped: u64, stop: &Flag) -> Result<Option<GreyImage>> {
        let (wanted, mut last_frame) = (self.position + skipped, Instant::now());
        while !stop.is_raised() {
            let is_wanted = self.position >= wanted;
            let capture = if is_wanted { self.source.next(&self.pool) } else { self.source.skip(&self.pool) };
            let is_overdue = self.is_live && last_frame.elapsed() > PATIENCE;
            let frame = match capture? {
                Capture::End => break,
                Capture::Absent(error) if is_overdue || self.position == 0 => return Err(error),
                Capture::Waiting(error) if is_overdue => return Err(error),
                Capture::Idle if is_overdue => {
                    return Err(Error::failed(format!(
                        "{} gives no frames; {}",
                        self.name,
                        self.source.describe_wait()
                    )));
                }
                Capture::Idle | Capture::Absent(_) | Capture::Waiting(_) => continue,
                Capture::Bad(error) => Some(Err(error)),
                Capture::Raw(frame) if is_wanted => Some(Ok(frame)),
                Capture::Packet(packet) if is_wanted => Some(prepare_packet(&packet).and_then(|decoder| {
                    let (layout, mut bytes) = (decoder.layout(), vec![0; decoder.layout().byte_len()]);
                    decoder.decode_into(&mut bytes).map(|()| Frame::new(layout, bytes.into()))
                })),
                Capture::Raw(_) | Capture::Packet(_) | Capture::Skipped => None,
            };
            (self.position, last_frame) = (self.position + 1, Instant::now());
            match frame {
                Some(Ok(frame)) => return Ok(Some(GreyImage::of(&frame))),
                Some(Err(_)) => self.damaged += 1,
                None => {}
            }
        }
        Ok(None)
    }
}
