//! The benchmark's reference workload: its input frames and its views.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::capture::{Capture, Input, OpenOptions};
use crate::media::frame::{Frame, Heap, Layout, Pool, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::{Lens, LensModel, Mapping, Projection, Rotation};

/// The number of frames that the benchmark cycles through. At 4K, they are too large together to stay in a GPU's cache.
pub const FRAMES: usize = 8;
pub const YAWS: [f64; 4] = [-36.0, -12.0, 12.0, 36.0];
const DEMO_SIZE: Size = Size::new(3840, 2160);

/// Returns the job for a flat 90° view at 1080p and quality 85, through a 180° lens whose circle spans the frame's
/// width.
pub fn view(frame_size: Size, yaw: f64) -> Job {
    let (size, radius) = (Size::new(1920, 1080), f64::from(frame_size.width) / 2.0);
    let lens = Lens::ideal(LensModel::EQUIDISTANT, 180f64.to_radians(), frame_size.centre(), radius);
    let projection = Projection::flat(size, 90f64.to_radians());
    let mapping = Mapping::new(size, projection, Rotation::from_degrees(yaw, 0.0, 0.0), lens, frame_size);
    Job { mapping, encoding: Encoding::Jpeg { quality: 85 } }
}

pub fn views(frame_size: Size) -> [Job; 4] {
    YAWS.map(|yaw| view(frame_size, yaw))
}

/// The benchmark's input frames, which share one layout and lie in host memory.
pub struct InputFrames {
    layout: Layout,
    frames: Vec<Vec<u8>>,
    /// The original JPEG of each frame. The list is empty if the input was not compressed.
    pub jpegs: Vec<Vec<u8>>,
}

impl InputFrames {
    /// Reads the input's first frames, or the demo's with added noise if there is no input.
    pub fn load(input: Option<&Input>) -> Result<Self> {
        input.map_or_else(|| Self::noisy_demo(DEMO_SIZE), Self::read)
    }

    /// Returns the demo's first frames at this size, with added noise.
    pub fn noisy_demo(size: Size) -> Result<Self> {
        let mut loaded = Self::demo(size)?;
        (1..).zip(&mut loaded.frames).for_each(|(seed, frame)| add_noise(frame, seed));
        Ok(loaded)
    }

    /// Works like `load`, but adds no noise to the demo.
    pub fn load_clean(input: Option<&Input>) -> Result<Self> {
        input.map_or_else(|| Self::demo(DEMO_SIZE), Self::read)
    }

    fn demo(size: Size) -> Result<Self> {
        Self::read(&Input::parse(&format!("demo,size={size}"))?)
    }

    pub fn read(input: &Input) -> Result<Self> {
        let (mut source, pool) = (input.open(&OpenOptions::default())?, Pool::new(Arc::new(Heap), 1));
        let mut frames: Vec<(Layout, Vec<u8>)> = Vec::new();
        let mut jpegs = Vec::new();
        while frames.len() < FRAMES {
            match source.next(&pool)? {
                Capture::Raw(frame) => frames.push((frame.layout, frame.buffer[..frame.layout.byte_len()].to_vec())),
                Capture::Packet(packet) => {
                    let decoder = crate::media::jpeg::decode::prepare_packet(&packet)?;
                    let (layout, mut bytes) = (decoder.layout(), vec![0; decoder.layout().byte_len()]);
                    decoder.decode_into(&mut bytes)?;
                    frames.push((layout, bytes));
                    jpegs.push(packet.to_vec());
                }
                Capture::Bad(error) | Capture::Waiting(error) | Capture::Absent(error) => return Err(error),
                Capture::Idle | Capture::Skipped => {}
                Capture::End => break,
            }
        }
        let layout = frames.first().ok_or_else(|| Error::failed(format!("the input `{input}` has no frame")))?.0;
        let frames = frames.into_iter().filter(|frame| frame.0 == layout).map(|frame| frame.1).collect();
        Ok(Self { layout, frames, jpegs })
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.layout.size, self.layout.format.name())
    }

    pub fn first(&self) -> Frame {
        Frame::new(self.layout, self.frames[0].clone().into())
    }

    /// Returns `FRAMES` frames in the backend's own memory, repeating the input if it is shorter.
    pub fn frames_for(&self, backend: &dyn Backend) -> Result<Vec<Frame>> {
        let pool = Pool::new(backend.allocator(), FRAMES);
        let mut frames = Vec::new();
        while let Some(buffer) = pool.take(self.layout.byte_len(), Duration::ZERO)? {
            let mut frame = Frame::new(self.layout, buffer);
            self.copy_into(frames.len(), &mut frame);
            frames.push(frame);
        }
        Ok(frames)
    }

    pub fn copy_into(&self, index: usize, frame: &mut Frame) {
        let bytes = &self.frames[index % self.frames.len()];
        frame.buffer[..bytes.len()].copy_from_slice(bytes);
    }
}

/// Adds noise with a standard deviation of 2. Each offset is the number of ones among 16 random bits, minus 8.
pub fn add_noise(samples: &mut [u8], seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    samples.iter_mut().for_each(|sample| *sample = sample.saturating_add_signed(random.u16(..).count_ones() as i8 - 8));
}
