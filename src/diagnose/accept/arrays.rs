//! The `arrays` step holds the array API's reductions, scans and histograms to plain loops, on the GPU and on the CPU.
//!
//! Sorts are left to the `python` step, because the program does not carry their kernels.

use super::{AcceptOptions, Verdict};
use crate::arrays::{self, Backend};
use crate::base::error::{Error, Result};

/// This length takes many blocks, and leaves the last one partly empty.
const LEN: usize = 1_000_003;
const BIN_WIDTH: i32 = 1 << 14;
/// The values lie from `-HALF_RANGE` up to `HALF_RANGE`, which is left out.
const HALF_RANGE: i32 = 64 * BIN_WIDTH;

pub fn random_values() -> Vec<i32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..LEN).map(|_| random.i32(-HALF_RANGE..HALF_RANGE)).collect()
}

pub fn check(options: &AcceptOptions) -> Result<Verdict> {
    let gpu = Backend::cuda(options.gpu.device).map_err(|error| error.0)?;
    let judge = |backend: &Backend| match wrong_operations(backend).map_err(|error| error.0)?.as_slice() {
        [] => Ok(format!("the sum, the extremes, the scans and a histogram of {LEN} integers are exact")),
        names => Err(Error::failed(format!("wrong results from {}", names.join(", ")))),
    };
    Ok(Verdict::of_parts(vec![("GPU", judge(&gpu)), ("CPU", judge(&Backend::cpu()))]))
}

fn wrong_operations(backend: &Backend) -> arrays::Result<Vec<&'static str>> {
    let values = random_values();
    let (mut sums, mut counts) = (vec![0], vec![0; (2 * HALF_RANGE / BIN_WIDTH) as usize]);
    for (index, value) in values.iter().enumerate() {
        sums.push(sums[index] + i64::from(*value));
        counts[((value + HALF_RANGE) / BIN_WIDTH) as usize] += 1;
    }
    let array = backend.upload(&values)?;
    let results = [
        ("sum", array.sum()? == sums[LEN]),
        ("min", array.min()? == values.iter().min().copied()),
        ("max", array.max()? == values.iter().max().copied()),
        ("inclusive_scan", array.inclusive_scan()?.download()? == sums[1..]),
        ("exclusive_scan", array.exclusive_scan()?.download()? == sums[..LEN]),
        ("histogram", array.histogram(counts.len(), -HALF_RANGE..=HALF_RANGE - 1)?.download()? == counts),
    ];
    Ok(results.into_iter().filter(|(_, is_right)| !is_right).map(|(name, _)| name).collect())
}
