//! The steps that compare single pictures with a reference: each kind of GPU memory, the GPU's JPEG decoder, and the
//! CPU's SIMD code.

use image::codecs::jpeg::JpegEncoder;
use image::{Rgb, RgbImage};

use super::{AcceptOptions, Verdict, views};
use crate::backend::Backend;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::driver::Device;
use crate::backend::gpu::{self, GpuBackend, MemoryKind};
use crate::base::error::{Error, Result};
use crate::base::simd::Level;
use crate::diagnose::bench;
use crate::diagnose::doctor::picture_check;

/// Checks that the GPU renders the same picture as the CPU when frames lie in this kind of memory.
pub fn memory(options: &AcceptOptions, kind: MemoryKind) -> Result<Verdict> {
    let device = Device::open(options.gpu.device)?;
    if kind == MemoryKind::Managed && !device.properties.integrated {
        return Ok(Verdict::Skipped("the GPU has memory of its own".to_owned()));
    }
    let mut gpu = GpuBackend::open(&gpu::GpuOptions { memory: Some(kind), ..options.gpu })?;
    println!("{}", gpu.describe());
    picture_check::compare(&mut gpu).map(Verdict::Passed)
}

/// Checks the GPU's decoder on JPEGs like a camera's: large, noisy and without restart markers, so that the decoder has
/// to find where the blocks start. The memory steps decode only warpline's own small JPEGs.
pub fn decoder(options: &AcceptOptions) -> Result<Verdict> {
    let (gpu, mut random) = (GpuBackend::open(&options.gpu)?, fastrand::Rng::with_seed(1));
    let size = options.size;
    let mut shade = |value: u32| (value % 240) as u8 + random.u8(..16);
    let frame = RgbImage::from_fn(size.width, size.height, |x, y| Rgb([x, y, x ^ y].map(&mut shade)));
    for quality in [50, 85] {
        let mut file = Vec::new();
        let encoded = JpegEncoder::new_with_quality(&mut file, quality).encode_image(&frame);
        encoded.map_err(|error| Error::failed(format!("cannot make a JPEG of {size}: {error}")))?;
        picture_check::check_decoder(&gpu, &file)?;
        println!("quality {quality}, {} kB: as the CPU decodes it", file.len() / 1000);
    }
    Ok(Verdict::Passed(format!("the GPU decodes JPEGs of {size} as the CPU does")))
}

/// Compares the CPU backend's NEON or AVX2 code with its portable code, for both result and speed.
pub fn simd() -> Result<Verdict> {
    let Some(level) = Level::available().pop().filter(|level| *level != Level::PORTABLE) else {
        return Ok(Verdict::Skipped("this processor has neither NEON nor AVX2".to_owned()));
    };
    let (mut fast, mut portable) = (CpuBackend::with_level(level)?, CpuBackend::with_level(Level::PORTABLE)?);
    let names = [format!("{} code", level.name()), "portable code".to_owned()];
    let agreement = picture_check::compare_backends(&mut fast, &mut portable, [&names[0], &names[1]])?;
    for (view, result) in views::compare_backends(&mut fast, &mut portable)? {
        println!("{view}: {}", result.map_err(|error| error.about(view))?);
    }
    let speed = bench::views::speed_ratio(&mut fast, &mut portable)?;
    Ok(Verdict::Passed(format!("{agreement}; it is {speed:.1} times as fast")))
}
