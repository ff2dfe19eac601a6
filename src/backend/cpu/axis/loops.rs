//! The innermost loops of reductions, scans and histograms, compiled for each element type.

use bytemuck::{cast_slice, cast_slice_mut};

use super::accumulators::{Accumulator, CompensatedSum, DoubleSum, Extremum, RunningSum, Widen, WrappingSum};
use crate::base::axis::Reduction;
use crate::base::scalar::ScalarType;
use crate::base::simd::Level;

/// A part of an array: matrices of `len` rows that lie `stride` elements apart, of which `width` columns count.
#[derive(Clone, Copy)]
pub struct Matrices {
    pub len: usize,
    pub stride: usize,
    pub width: usize,
}

/// Some whole rows of a scan's input, and the place for their sums.
pub type ScanRows<'a> = (&'a [u8], &'a mut [u8]);

type ReduceLoop = fn(&[u8], Matrices, &mut [u64]);

/// The loops for one element type.
#[derive(Clone, Copy)]
pub struct TypedLoops {
    /// These are in the order of `Reduction`.
    reduce: [ReduceLoop; 3],
    pub scan: fn(&mut [ScanRows], Matrices, &[u64]),
    pub widen: fn(&[u8], &mut [u64]),
}

impl TypedLoops {
    pub fn of(scalar: ScalarType) -> Self {
        match scalar {
            ScalarType::U8 => Self::new::<u8, WrappingSum>(),
            ScalarType::I8 => Self::new::<i8, WrappingSum>(),
            ScalarType::U16 => Self::new::<u16, WrappingSum>(),
            ScalarType::I16 => Self::new::<i16, WrappingSum>(),
            ScalarType::U32 => Self::new::<u32, WrappingSum>(),
            ScalarType::I32 => Self::new::<i32, WrappingSum>(),
            ScalarType::U64 => Self::new::<u64, WrappingSum>(),
            ScalarType::I64 => Self::new::<i64, WrappingSum>(),
            ScalarType::F32 => Self::new::<f32, DoubleSum>(),
            ScalarType::F64 => Self::new::<f64, CompensatedSum>(),
        }
    }

    fn new<T: Widen, Sum: RunningSum<T>>() -> Self {
        Self {
            reduce: [reduce::<T, Sum>, reduce::<T, Extremum<T, false>>, reduce::<T, Extremum<T, true>>],
            scan: scan::<T, Sum>,
            widen: |input, wide| wide.iter_mut().zip(cast_slice(input)).for_each(|(to, from)| *to = T::widen(*from)),
        }
    }

    pub fn reduce(&self, reduction: Reduction) -> ReduceLoop {
        self.reduce[reduction as usize]
    }
}

/// Writes the widened result of each column of each matrix. Any room after that is filled with the remainders of the
/// last matrix.
fn reduce<T: Widen, A: Accumulator<T>>(input: &[u8], Matrices { len, stride, width }: Matrices, results: &mut [u64]) {
    // Narrow rows are taken several at a time, to fill the vectors.
    let lanes = (256 / size_of::<A>()).max(32);
    let together = if width == stride && len * width >= 2 * lanes { lanes.div_ceil(width) } else { 1 };
    let (mut totals, mut results) = (vec![A::EMPTY; width * together], results.iter_mut());
    for matrix in cast_slice::<u8, T>(input).chunks(len * stride) {
        if let [total] = &mut totals[..] {
            *total = A::EMPTY;
            for row in matrix.chunks(stride) {
                *total = total.add(row[0]);
            }
        } else {
            totals.fill(A::EMPTY);
            add_rows(&mut totals, matrix, stride * together);
        }
        let (first, others) = totals.split_at_mut(width);
        for (column, (total, result)) in first.iter_mut().zip(&mut results).enumerate() {
            let mut merged = *total;
            for row in 0..together - 1 {
                merged = merged.merge(others[row * width + column]);
            }
            (*total, *result) = (merged, merged.result());
        }
    }
    for (result, total) in results.zip(totals) {
        *result = total.remainder();
    }
}

fn add_rows<T: Widen, A: Accumulator<T>>(totals: &mut [A], matrix: &[T], stride: usize) {
    Level::best().vectorised(
        #[inline(always)]
        || {
            for row in matrix.chunks(stride) {
                for (total, element) in totals.iter_mut().zip(row) {
                    *total = total.add(*element);
                }
            }
        },
    );
}

/// Writes the running sums of each column. They start from `carries`, if there are any, and from zero after each matrix.
fn scan<T: Widen, A: RunningSum<T>>(rows: &mut [ScanRows], Matrices { len, width, .. }: Matrices, carries: &[u64]) {
    let mut totals = vec![A::EMPTY; width];
    for (total, carry) in totals.iter_mut().zip(carries) {
        *total = A::resume(*carry);
    }
    for (input, output) in rows {
        let (input, output) = (cast_slice::<u8, T>(input), cast_slice_mut::<u8, A::Output>(output));
        for (matrix, sums) in input.chunks(len * width).zip(output.chunks_mut(len * width)) {
            if let [total] = &mut totals[..] {
                let mut running = *total;
                for (element, sum) in matrix.iter().zip(sums) {
                    running = running.add(*element);
                    *sum = running.output();
                }
                *total = running;
            } else {
                for (row, sums) in matrix.chunks(width).zip(sums.chunks_mut(width)) {
                    for ((total, element), sum) in totals.iter_mut().zip(row).zip(sums) {
                        *total = total.add(*element);
                        *sum = total.output();
                    }
                }
            }
            if matrix.len() == len * width {
                totals.fill(A::EMPTY);
            }
        }
    }
}

/// Stores widened elements as `scalar`.
pub fn narrow(wide: &[u64], scalar: ScalarType, output: &mut [u8]) {
    fn convert<T: bytemuck::Pod>(wide: &[u64], output: &mut [u8], narrow: impl Fn(u64) -> T) {
        cast_slice_mut(output).iter_mut().zip(wide).for_each(|(to, from)| *to = narrow(*from));
    }
    match scalar.bytes() {
        _ if scalar == ScalarType::F32 => convert(wide, output, |bits| f64::from_bits(bits) as f32),
        1 => convert(wide, output, |bits| bits as u8),
        2 => convert(wide, output, |bits| bits as u16),
        4 => convert(wide, output, |bits| bits as u32),
        _ => convert(wide, output, |bits| bits),
    }
}
