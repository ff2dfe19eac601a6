//! Counts elements into `EdgeBins`. Each core counts its part into a histogram of its own.

use super::loops::TypedLoops;
use super::tasks::{Canceller, TASK_LEN, TaskList, scratch};
use crate::backend::cpu::arrays::histogram_u8;
use crate::base::edge_bins::EdgeBins;
use crate::base::error::Result;
use crate::base::scalar::ScalarType;

/// The number of elements that are widened at a time, which fit the first cache.
const BATCH: usize = 2048;

pub fn count(bins: &EdgeBins, scalar: ScalarType, input: &[u8], output: &mut [u8], canceller: Canceller) -> Result<()> {
    let counts: &mut [i64] = bytemuck::cast_slice_mut(output);
    counts.fill(0);
    let (len, widen) = (input.len() / scalar.bytes(), TypedLoops::of(scalar).widen);
    if scalar.bytes() == 1 && len > TASK_LEN {
        let mut values = [0; 256];
        widen(&std::array::from_fn::<u8, 256, _>(|byte| byte as u8), &mut values);
        for part in input.chunks(1024 * TASK_LEN) {
            canceller.check()?;
            for (value, count) in values.into_iter().zip(histogram_u8(part)) {
                bins.index_of(scalar.widened(), value).into_iter().for_each(|bin| counts[bin] += count);
            }
        }
        return Ok(());
    }
    let cores = if len > TASK_LEN { rayon::current_num_threads() } else { 1 };
    let parts = input.chunks(len.div_ceil(cores).max(TASK_LEN).max(counts.len()) * scalar.bytes());
    let (mut histograms, mut tasks) = (vec![Vec::new(); parts.len()], TaskList::default());
    for (part, histogram) in parts.zip(&mut histograms) {
        tasks.push(move || {
            let (mut counts, mut batch) = (scratch::<i64>(bins.count())?, [0; BATCH]);
            for elements in part.chunks(BATCH * scalar.bytes()) {
                canceller.check()?;
                let batch = &mut batch[..elements.len() / scalar.bytes()];
                widen(elements, batch);
                match scalar.widened() {
                    ScalarType::U64 => count_batch(bins, ScalarType::U64, batch, &mut counts),
                    ScalarType::I64 => count_batch(bins, ScalarType::I64, batch, &mut counts),
                    _ => count_batch(bins, ScalarType::F64, batch, &mut counts),
                }
            }
            *histogram = counts;
            Ok(())
        });
    }
    tasks.run(canceller)?;
    for histogram in histograms {
        counts.iter_mut().zip(histogram).for_each(|(total, count)| *total += count);
    }
    Ok(())
}

/// This is inlined, so that `widened` is a constant in the loop.
#[inline(always)]
fn count_batch(bins: &EdgeBins, widened: ScalarType, batch: &[u64], counts: &mut [i64]) {
    for bits in batch {
        if let Some(bin) = bins.index_of(widened, *bits) {
            counts[bin] += 1;
        }
    }
}
