//! Generates test frames, and compares pictures.

use crate::media::frame::{Frame, Layout};

/// Returns a frame in which component `c` has the values `sample(c, x, y)`. The padding is 0xff, so that code which
/// reads it by mistake gives a visibly wrong result.
pub fn paint(layout: Layout, mut sample: impl FnMut(usize, u32, u32) -> u8) -> Frame {
    let mut bytes = vec![0xff; layout.byte_len()];
    for (index, part) in (0..3).filter_map(|index| Some((index, layout.component(index)?))) {
        for y in 0..part.size.height {
            for x in 0..part.size.width {
                bytes[part.offset + y as usize * part.stride + x as usize * part.step] = sample(index, x, y);
            }
        }
    }
    Frame::new(layout, bytes.into())
}

/// Returns a frame of waves, edges and a little noise. It differs in each component, so that a sample from the wrong
/// place or plane is noticed.
pub fn scene(layout: Layout, seed: u64) -> Frame {
    let mut random = fastrand::Rng::with_seed(seed);
    paint(layout, |component, x, y| {
        let (u, v, c) = (f64::from(x), f64::from(y), component as f64);
        let waves = (u * (0.11 + 0.05 * c) + c).sin() * 45.0 + (v * (0.17 - 0.04 * c) + u * 0.02).cos() * 35.0;
        let edge = if (x / 23 + y / 19) % 2 == 0 { 25.0 } else { -25.0 };
        (128.0 + waves + edge + random.f64() * 6.0 - 3.0) as u8
    })
}

/// Returns the frame with its contrast lowered until RGB holds all its colours. Backends may clamp a colour before or
/// after they blend two lenses, so only such colours are defined at their seam.
pub fn in_gamut(mut frame: Frame) -> Frame {
    frame.buffer.iter_mut().for_each(|sample| *sample = 96 + *sample / 4);
    Frame::new(frame.layout, frame.buffer)
}

pub fn noise(layout: Layout, seed: u64) -> Frame {
    let mut random = fastrand::Rng::with_seed(seed);
    paint(layout, |_, _, _| random.u8(..))
}

/// Returns the peak signal-to-noise ratio between two pictures, in decibels.
pub fn psnr(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    let squares: u64 = a.iter().zip(b).map(|(a, b)| u64::from(a.abs_diff(*b)).pow(2)).sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / squares as f64).log10()
}
