//! Stores one picture in each layout that the sweep reads.

use std::time::Duration;

use crate::backend::Backend;
use crate::base::error::Result;
use crate::media::frame::{ColourTransform, Frame, Layout, Pool};

/// The frames take turns, so that nothing that a backend derives from one serves the next call.
const FRAMES: usize = 4;

/// Returns copies of `picture` in this layout and in the backend's own memory, each with its own content id.
pub fn copies(picture: &Frame, layout: Layout, backend: &dyn Backend) -> Result<Vec<Frame>> {
    let (samples, pool, mut frames) = (convert(picture, layout), Pool::new(backend.allocator(), FRAMES), Vec::new());
    while let Some(mut buffer) = pool.take(samples.len(), Duration::ZERO)? {
        buffer[..samples.len()].copy_from_slice(&samples);
        frames.push(Frame::new(layout, buffer));
    }
    Ok(frames)
}

/// Takes the nearest samples, which is good enough for a picture that is only timed.
fn convert(picture: &Frame, layout: Layout) -> Vec<u8> {
    let (source, sources): (&[u8], _) = (&picture.buffer, [0, 1, 2].map(|index| picture.layout.component(index)));
    let sample_at = |index: usize, x: f64, y: f64| {
        sources[index].map_or(128.0, |from| {
            let column = ((x * from.scale[0]) as u32).min(from.size.width - 1) as usize;
            let row = ((y * from.scale[1]) as u32).min(from.size.height - 1) as usize;
            f64::from(source[from.offset + row * from.stride + column * from.step])
        })
    };
    let mut samples = vec![0; layout.byte_len()];
    for (index, weights) in ColourTransform::between(picture.layout.colour, layout.colour).rows.iter().enumerate() {
        let Some(to) = layout.component(index) else { continue };
        let [across, down] = to.scale.map(f64::recip);
        for row in 0..to.size.height {
            for column in 0..to.size.width {
                let (x, y) = (f64::from(column) * across, f64::from(row) * down);
                let mixed = (0..3).filter(|&from| weights[from] != 0.0);
                let value: f64 = mixed.map(|from| weights[from] * sample_at(from, x, y)).sum();
                samples[to.offset + row as usize * to.stride + column as usize * to.step] =
                    (value + weights[3] + 0.5) as u8;
            }
        }
    }
    samples
}
