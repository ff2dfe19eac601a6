//! Samples a picture's formula, to notice values that are meant to range to 255 and would all be shown as white.

use std::cell::Cell;

use super::batch::POLL_ITERATIONS;
use super::cpu::Evaluator;
use super::{Formula, input};
use crate::base::simd::Level;

const SAMPLES: usize = 64;
/// The sampling gives up after this many iterations, so that it never takes long.
const MAX_SAMPLED_ITERATIONS: u32 = 4096;
/// A hint needs most samples to exceed the first value, and one to exceed the second. A strong gain stays below that.
const SUSPECT_VALUES: [f32; 2] = [2.0, 16.0];

impl Formula {
    /// Returns a hint if most of a picture of this width and height would be far beyond white.
    pub fn exposure_hint(&self, parameters: &[f32], [width, height]: [f32; 2]) -> Option<String> {
        let uniform = |index: usize| [width, height].get(index.checked_sub(input::FIRST_UNIFORM)?).copied();
        let (mut evaluator, polls) = (Evaluator::new(self, Level::best(), parameters, uniform), Cell::new(0));
        let has_run_long = || polls.replace(polls.get() + 1) >= MAX_SAMPLED_ITERATIONS / POLL_ITERATIONS;
        let sampled = evaluator.run(SAMPLES, &has_run_long, |index, row| {
            // Multiples of the square roots of primes spread the samples evenly, and in step with no pattern.
            let stride = [2.0f32, 3.0, 5.0, 7.0, 11.0, 13.0, 17.0][index % 7].sqrt() + (index / 7) as f32 * 0.1;
            for (sample, value) in row.iter_mut().enumerate() {
                let fraction = (sample as f32 * stride).fract();
                *value = match index {
                    input::X => (fraction * width).floor(),
                    input::Y => (fraction * height).floor(),
                    input::FIRST_UNIFORM.. => (fraction * 10.0).floor(),
                    _ => fraction,
                };
            }
        });
        sampled.ok()?;
        let brightest = |sample| (0..self.outputs.len()).map(|part| evaluator.output(part)[sample]).fold(0.0, f32::max);
        let values = || (0..SAMPLES).map(brightest).filter(|value| value.is_finite() && *value > SUSPECT_VALUES[0]);
        let highest = values().fold(0.0, f32::max);
        (values().count() > SAMPLES / 2 && highest > SUSPECT_VALUES[1]).then(|| {
            let reach = if highest < 1e6 { format!("{highest:.0}") } else { "a million".to_owned() };
            format!(
                "most values are far above 1, and reach {reach} or more, but grey levels and colours range from 0 \
                 to 1; if yours range to 255, divide the result by 255"
            )
        })
    }
}
