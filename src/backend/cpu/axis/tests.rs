//! Checks jobs of every type against the standard library and exact integer sums. The GPU's tests use the same checks.

use std::cmp::Ordering;
use std::sync::atomic::AtomicBool;

use fastrand::Rng;

use crate::base::axis::{AxisJob, AxisOperation, AxisShape, Reduction, SortOutput};
use crate::base::edge_bins::EdgeBins;
use crate::base::scalar::ScalarType::{self, *};

const TYPES: [ScalarType; 10] = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64];

/// Runs a job from an input to an output on some backend.
pub type JobRunner<'a> = &'a mut dyn FnMut(&AxisJob, &[u8], &mut [u8]);

/// Returns the value of an integer element's bits.
fn whole(scalar: ScalarType, bits: u64) -> i128 {
    let unused = 64 - 8 * scalar.bytes();
    if scalar.is_unsigned() { bits.into() } else { ((bits << unused) as i64 >> unused).into() }
}

fn real(scalar: ScalarType, bits: u64) -> f64 {
    match scalar {
        F32 => f32::from_bits(bits as u32).into(),
        F64 => f64::from_bits(bits),
        _ => whole(scalar, bits) as f64,
    }
}

fn float_bits(scalar: ScalarType, value: f64) -> u64 {
    if scalar == F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn compare(scalar: ScalarType, a: u64, b: u64) -> Ordering {
    if !scalar.is_float() {
        return whole(scalar, a).cmp(&whole(scalar, b));
    }
    let (a, b) = (real(scalar, a), real(scalar, b));
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// Returns elements whose bits are random where `mask` has ones.
fn random(rng: &mut Rng, scalar: ScalarType, len: usize, mask: u64) -> Vec<u64> {
    (0..len).map(|_| rng.u64(..) & mask & u64::MAX >> (64 - 8 * scalar.bytes())).collect()
}

/// Runs a job on the bits of some elements, and returns those of the result.
fn apply(run: JobRunner, operation: AxisOperation, scalar: ScalarType, shape: AxisShape, elements: &[u64]) -> Vec<u64> {
    let job = AxisJob::new(operation, scalar, shape).unwrap();
    let (mut input, mut output) =
        (vec![0u64; elements.len()], vec![0xa5a5_a5a5_a5a5_a5a5u64; job.output_bytes().div_ceil(8)]);
    let input = &mut bytemuck::cast_slice_mut::<_, u8>(&mut input)[..job.input_bytes()];
    for (bytes, bits) in input.chunks_mut(scalar.bytes()).zip(elements) {
        bytes.copy_from_slice(&bits.to_le_bytes()[..scalar.bytes()]);
    }
    let output = &mut bytemuck::cast_slice_mut(&mut output)[..job.output_bytes()];
    run(&job, input, output);
    let from_bytes = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
    output.chunks(job.output_type().bytes()).map(from_bytes).collect()
}

/// Sorts arrays of these numbers of rows and columns.
pub fn check_sorts(run: JobRunner, shapes: &[(usize, usize)]) {
    let mut rng = Rng::with_seed(3);
    // These give equal keys, keys of which only some bytes vary, and among floats both zeros and NaN of both signs.
    let masks =
        [u64::MAX, 0, 0x8000_0000_8000_8001, 0x00ff_0000_00ff_0300, 0xfff0_0000_ff80_0001, 0x0007_00ff_0000_ffff];
    for (turn, &(outer, len)) in shapes.iter().enumerate() {
        for (index, scalar) in TYPES.into_iter().enumerate() {
            let mask = if (turn + index) % 2 == 0 { u64::MAX } else { masks[rng.usize(..masks.len())] };
            let (shape, elements) = (AxisShape { outer, len, inner: 1 }, random(&mut rng, scalar, outer * len, mask));
            let mut order = Vec::from_iter(0..elements.len());
            order.chunks_mut(len).for_each(|row| row.sort_by(|a, b| compare(scalar, elements[*a], elements[*b])));
            let mut sort = |wanted| apply(run, AxisOperation::Sort(wanted), scalar, shape, &elements).into_iter();
            let case = format!("{scalar:?} {shape:?} {mask:x}");
            assert!(sort(SortOutput::Elements).eq(order.iter().map(|index| elements[*index])), "{case}");
            assert!(sort(SortOutput::Indices).eq(order.iter().map(|index| (index % len) as u64)), "{case}");
        }
    }
}

pub fn check_folds(run: JobRunner, shapes: &[(usize, usize, usize)]) {
    let mut rng = Rng::with_seed(4);
    for (&(outer, len, inner), scalar) in shapes.iter().flat_map(|shape| TYPES.map(|scalar| (shape, scalar))) {
        let shape = AxisShape { outer, len, inner };
        let mut elements = random(&mut rng, scalar, outer * len * inner, u64::MAX);
        if scalar.is_float() {
            // These are whole numbers, so i128 sums them exactly. A plain sum in their own type would round.
            let limit = 1 << if scalar == F32 { 24 } else { 53 };
            elements.fill_with(|| float_bits(scalar, rng.i64(-limit..limit) as f64));
        }
        let line_of = |index: usize| index / (len * inner) * inner + index % inner;
        let rounded = |sum: i128| if scalar.is_float() { float_bits(scalar, sum as f64) } else { sum as u64 };
        let (mut sums, scanned) =
            (vec![0; outer * inner], apply(run, AxisOperation::CumulativeSum, scalar, shape, &elements));
        for (index, bits) in elements.iter().enumerate() {
            let sum = &mut sums[line_of(index)];
            *sum += if scalar.is_float() { real(scalar, *bits) as i128 } else { whole(scalar, *bits) };
            // A scan of f64 in parts rounds the sum that it carries into each.
            let is_near = scalar == F64 && (real(F64, scanned[index]) - *sum as f64).abs() <= 8.0 * (len as f64).sqrt();
            assert!(is_near || scanned[index] == rounded(*sum), "{scalar:?} {shape:?} at {index}");
        }
        let found = apply(run, AxisOperation::Reduce(Reduction::Sum), scalar, shape, &elements);
        assert!(found.into_iter().eq(sums.into_iter().map(rounded)), "{scalar:?} {shape:?}");
        if len == 0 {
            assert!(AxisJob::new(AxisOperation::Reduce(Reduction::Min), scalar, shape).is_err());
            continue;
        }
        if scalar.is_float() && outer * inner > 1 {
            *elements.last_mut().unwrap() = float_bits(scalar, -f64::NAN);
        }
        for (reduction, beyond) in [(Reduction::Min, Ordering::Less), (Reduction::Max, Ordering::Greater)] {
            let (mut best, is_nan) = (vec![None; outer * inner], |bits| real(scalar, bits).is_nan());
            for (index, &bits) in elements.iter().enumerate() {
                let best = best[line_of(index)].get_or_insert(bits);
                if is_nan(bits) || (!is_nan(*best) && compare(scalar, bits, *best) == beyond) {
                    *best = bits;
                }
            }
            let found = apply(run, AxisOperation::Reduce(reduction), scalar, shape, &elements);
            let is_right = found.into_iter().zip(best).all(|(a, b)| compare(scalar, a, b.unwrap()).is_eq());
            assert!(is_right, "{reduction:?} {scalar:?} {shape:?}");
        }
    }
}

pub fn check_histograms(run: JobRunner, lengths: &[usize]) {
    let mut rng = Rng::with_seed(5);
    for (&len, scalar) in lengths.iter().flat_map(|len| TYPES.map(|scalar| (len, scalar))) {
        let elements = random(&mut rng, scalar, len, u64::MAX);
        let mut edges = random(&mut rng, scalar, [3, 300, 9000][scalar as usize % 3], u64::MAX);
        edges.extend(elements.iter().take(20));
        edges.retain(|bits| !real(scalar, *bits).is_nan());
        edges.sort_by(|a, b| compare(scalar, *a, *b));
        let (mut counts, last) = (vec![0; edges.len() - 1], edges.len() - 2);
        for bits in elements.iter().filter(|bits| compare(scalar, **bits, edges[last + 1]).is_le()) {
            if let Some(bin) = edges.partition_point(|edge| compare(scalar, *edge, *bits).is_le()).checked_sub(1) {
                counts[bin.min(last)] += 1;
            }
        }
        let are_integers = matches!(scalar, U64 | I64);
        let edges =
            Vec::from_iter(edges.iter().map(|bits| if are_integers { *bits } else { real(scalar, *bits).to_bits() }));
        let operation = AxisOperation::Histogram(EdgeBins::new(scalar, &edges, are_integers).unwrap());
        assert!(
            apply(run, operation, scalar, AxisShape { outer: 1, len, inner: 1 }, &elements) == counts,
            "{scalar:?}"
        );
    }
}

fn on_cpu(job: &AxisJob, input: &[u8], output: &mut [u8]) {
    super::run(job, input, output, &AtomicBool::new(false)).unwrap();
}

#[test]
fn sorts_match_the_reference() {
    check_sorts(&mut on_cpu, &[(0, 5), (3, 1), (400, 24), (40, 25), (9, 1000), (1, 9000), (1, 132_000)]);
}

#[test]
fn folds_match_the_reference() {
    let small = [(2, 0, 3), (1, 1, 1), (3, 600, 1), (2, 90, 7)];
    check_folds(&mut on_cpu, &[small, [(23_000, 3, 1), (2, 66_000, 1), (1, 23_000, 3), (1, 3, 23_000)]].concat());
}

#[test]
fn histograms_match_the_reference() {
    check_histograms(&mut on_cpu, &[0, 100, 70_000]);
}

#[test]
fn crowded_keys_are_split_again() {
    let mut rng = Rng::with_seed(6);
    let mut elements = random(&mut rng, U64, 140_000, 0xff_ffff);
    elements[7] = u64::MAX;
    let shape = AxisShape { outer: 1, len: elements.len(), inner: 1 };
    let sorted = apply(&mut on_cpu, AxisOperation::Sort(SortOutput::Elements), U64, shape, &elements);
    elements.sort_unstable();
    assert!(sorted == elements);
}

#[test]
fn a_cancelled_job_fails() {
    let job = AxisJob::new(AxisOperation::Sort(SortOutput::Elements), U8, AxisShape { outer: 1, len: 2, inner: 1 });
    let error = super::run(&job.unwrap(), &[2, 1], &mut [0; 2], &AtomicBool::new(true)).unwrap_err();
    assert!(error.to_string().contains("cancelled"));
}
