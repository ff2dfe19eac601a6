//! Tests a backend end to end: renders demo frames with it, and compares its JPEGs with those of a reference backend.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::backend::cpu::CpuBackend;
use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::capture::{Capture, Input, OpenOptions};
use crate::media::frame::{Frame, Heap, Pool, Size};
use crate::media::jpeg;
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::{Lens, LensModel, Mapping, Projection, Rotation, Sampling};

const VIEW_SIZE: Size = Size::new(480, 270);
/// The lowest PSNR that passes, in dB. Rounding errors stay well above it, and a shifted picture falls well below.
const MIN_PSNR: f64 = 38.0;
/// The limit on any one sample's error. It catches a few corrupt blocks, which would hardly change the PSNR.
const MAX_SAMPLE_ERROR: u8 = 64;

/// The worst differences among the pairs of pictures that have been compared so far.
pub struct PictureDifference {
    /// The lowest PSNR of any pair, in dB.
    pub psnr: f64,
    /// The largest difference between two corresponding samples.
    max_error: u8,
}

impl PictureDifference {
    pub const NONE: Self = Self { psnr: f64::INFINITY, max_error: 0 };

    /// Compares one more pair of pictures, and keeps the worst figures.
    pub fn include(&mut self, actual: &[u8], expected: &[u8]) {
        let differences = || actual.iter().zip(expected).map(|(a, b)| a.abs_diff(*b));
        let squares: f64 = differences().map(|difference| f64::from(difference).powi(2)).sum();
        self.psnr = self.psnr.min(10.0 * (255.0 * 255.0 * actual.len() as f64 / squares).log10());
        self.max_error = differences().fold(self.max_error, u8::max);
    }
}

impl fmt::Display for PictureDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PSNR {:.1} dB, at most {} levels apart", self.psnr, self.max_error)
    }
}

/// Compares the GPU with the CPU. Returns a sentence on how well they agree, or an error on how they differ.
pub fn compare(gpu: &mut dyn Backend) -> Result<String> {
    compare_backends(gpu, &mut CpuBackend::new()?, ["GPU", "CPU"])
}

/// Renders the same views with both backends, and returns a sentence on how well they agree. It also checks the tested
/// backend's JPEG decoder.
pub fn compare_backends(
    tested: &mut dyn Backend,
    reference: &mut dyn Backend,
    [name, reference_name]: [&str; 2],
) -> Result<String> {
    let Capture::Raw(mut frame) =
        Input::parse("demo,size=640x640")?.open(&OpenOptions::default())?.next(&Pool::new(Arc::new(Heap), 1))?
    else {
        return Err(Error::failed("the demo camera gave no frame"));
    };
    let (layout, len) = (frame.layout, frame.layout.byte_len());
    let jobs = [-30.0, 30.0]
        .map(|yaw| Job { mapping: view(layout.size, VIEW_SIZE, yaw), encoding: Encoding::Jpeg { quality: 90 } });
    let (pool, mut difference) = (Pool::new(tested.allocator(), 1), PictureDifference::NONE);
    // The second frame is the negative of the first and reuses its buffer, so a stale cache gives a wrong picture.
    for _ in 0..2 {
        let mut buffer = pool.take(len, Duration::ZERO)?.ok_or_else(|| Error::failed("a buffer was lost"))?;
        buffer[..len].copy_from_slice(&frame.buffer[..len]);
        let (mut actual, mut expected) = (Vec::new(), Vec::new());
        tested.render(&mut Frame::new(layout, buffer), &jobs, &mut actual)?;
        reference.render(&mut frame, &jobs, &mut expected)?;
        for (actual, expected) in actual.iter().zip(&expected) {
            check_decoder(tested, expected.bytes())?;
            difference.include(&decode(actual, name)?, &decode(expected, reference_name)?);
        }
        frame.buffer[..len].iter_mut().for_each(|sample| *sample = !*sample);
        frame = Frame::new(layout, frame.buffer);
    }
    if difference.psnr < MIN_PSNR || difference.max_error > MAX_SAMPLE_ERROR {
        return Err(Error::failed(format!("the {name}'s picture differs from the {reference_name}'s: {difference}")));
    }
    Ok(format!("the {name}'s JPEGs match the {reference_name}'s: {difference}"))
}

/// Checks that the backend's JPEG decoder, if it has one, gives the CPU decoder's samples to within one level.
pub fn check_decoder(gpu: &dyn Backend, file: &[u8]) -> Result<()> {
    let on_cpu = jpeg::decode::prepare(file)?;
    let Some(mut decoder) = gpu.jpeg_decoders(1)?.pop() else { return Ok(()) };
    let scan = on_cpu.scan().ok_or_else(|| Error::failed("the test's JPEG is of a kind that no GPU is given"))?;
    let wrong =
        |how| Error::failed(format!("the GPU's JPEG decoder {how}; set jpeg_decoder = cpu, and please report this"));
    let mut frame = decoder.decode(scan)?.ok_or_else(|| wrong("refuses a sound frame"))?;
    frame.buffer.fetch()?;
    let mut expected = vec![0; frame.layout.byte_len()];
    on_cpu.decode_into(&mut expected)?;
    let agrees = frame.layout.rows().flatten().all(|at| frame.buffer[at].abs_diff(expected[at]) <= 1);
    if agrees { Ok(()) } else { Err(wrong("gives wrong samples")) }
}

/// Returns a flat view of the demo camera's frame.
pub fn view(frame_size: Size, size: Size, yaw: f64) -> Mapping {
    let radius = f64::from(frame_size.width) / 2.0;
    Mapping {
        sampling: Sampling::default(),
        size,
        projection: Projection::flat(size, 90f64.to_radians()),
        rotation: Rotation::from_degrees(yaw, -10.0, 0.0),
        lens: Lens::ideal(LensModel::EQUIDISTANT, 190f64.to_radians(), frame_size.centre(), radius),
        frame_size,
    }
}

/// Decodes a JPEG with the `image` crate, which shares no code with either backend's encoder.
pub fn decode(picture: &Picture, backend_name: &str) -> Result<Vec<u8>> {
    let decoded = image::load_from_memory_with_format(picture.bytes(), image::ImageFormat::Jpeg);
    let pixels =
        decoded.map_err(|error| Error::failed(format!("the {backend_name}'s JPEG cannot be read: {error}")))?;
    if Size::new(pixels.width(), pixels.height()) != picture.size {
        return Err(Error::failed(format!("the {backend_name}'s JPEG is not {}", picture.size)));
    }
    Ok(pixels.into_rgb8().into_raw())
}
