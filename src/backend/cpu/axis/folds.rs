//! Divides reductions and scans into tasks. The division depends only on the shape, so a floating-point result does not
//! depend on the number of cores.

use bytemuck::{cast_slice, cast_slice_mut};

use super::loops::{Matrices, ScanRows, TypedLoops, narrow};
use super::tasks::{Canceller, TASK_LEN, TaskList, scratch};
use crate::base::axis::{AxisShape, Reduction};
use crate::base::error::Result;
use crate::base::scalar::ScalarType;

/// What one task takes of an array, which is seen as `outer` matrices of `len` rows and `inner` columns.
enum Division {
    /// This many whole matrices.
    Matrices(usize),
    /// This many columns of one matrix.
    Columns(usize),
    /// This many rows of one matrix. The results of these parts are then combined.
    Rows(usize),
}

impl Division {
    fn of(AxisShape { len, inner, .. }: AxisShape) -> Self {
        // A part's results take a few percent of its memory at most, and a range of columns is at least a few pages.
        let (fewest_rows, fewest_columns) = (256, 2048);
        if len * inner <= TASK_LEN {
            Self::Matrices(TASK_LEN / (len * inner))
        } else if inner >= 8 * fewest_columns || len <= fewest_rows {
            Self::Columns((TASK_LEN / len).max(fewest_columns))
        } else {
            Self::Rows((TASK_LEN / inner).max(fewest_rows))
        }
    }
}

pub fn reduce(
    reduction: Reduction,
    scalar: ScalarType,
    shape: AxisShape,
    input: &[u8],
    output: &mut [u8],
    canceller: Canceller,
) -> Result<()> {
    let to = if reduction == Reduction::Sum && !scalar.is_float() { scalar.widened() } else { scalar };
    let (AxisShape { len, inner, .. }, mut tasks) = (shape, TaskList::default());
    let (matrix_bytes, whole) = (len * inner * scalar.bytes(), Matrices { len, stride: inner, width: inner });
    let finish = move |from: ScalarType, input: &[u8], matrices: Matrices, output: &mut [u8]| {
        let mut results = scratch(output.len() / to.bytes())?;
        TypedLoops::of(from).reduce(reduction)(input, matrices, &mut results);
        narrow(&results, to, output);
        Ok(())
    };
    let division = Division::of(shape);
    let count = if let Division::Matrices(count) = division { count } else { 1 };
    for (input, output) in input.chunks(count * matrix_bytes).zip(output.chunks_mut(count * inner * to.bytes())) {
        match division {
            Division::Matrices(_) => tasks.push(move || finish(scalar, input, whole, output)),
            Division::Columns(columns) => {
                for (index, output) in output.chunks_mut(columns * to.bytes()).enumerate() {
                    let matrices = Matrices { width: output.len() / to.bytes(), ..whole };
                    tasks.push(move || finish(scalar, &input[index * columns * scalar.bytes()..], matrices, output));
                }
            }
            Division::Rows(rows) => tasks.push(move || {
                let parts = reduce_parts(reduction, scalar, input, Matrices { len: rows, ..whole }, canceller)?;
                finish(scalar.widened(), cast_slice(&parts), Matrices { len: parts.len() / inner, ..whole }, output)
            }),
        }
    }
    tasks.run(canceller)
}

/// Returns a row of widened results for each part of a matrix. For a sum, a row of remainders follows each.
fn reduce_parts(
    reduction: Reduction,
    scalar: ScalarType,
    input: &[u8],
    part: Matrices,
    canceller: Canceller,
) -> Result<Vec<u64>> {
    let (parts, reduce) =
        (input.chunks(part.len * part.width * scalar.bytes()), TypedLoops::of(scalar).reduce(reduction));
    let per_part = part.width * if reduction == Reduction::Sum { 2 } else { 1 };
    let (mut results, mut tasks) = (scratch(parts.len() * per_part)?, TaskList::default());
    for (input, results) in parts.zip(results.chunks_mut(per_part)) {
        tasks.push(move || {
            reduce(input, part, results);
            Ok(())
        });
    }
    tasks.run(canceller).map(|()| results)
}

pub fn scan(scalar: ScalarType, shape: AxisShape, input: &[u8], output: &mut [u8], canceller: Canceller) -> Result<()> {
    let (from_bytes, to_bytes) = (scalar.bytes(), if scalar == ScalarType::F32 { 4 } else { 8 });
    let (AxisShape { len, inner, .. }, mut tasks) = (shape, TaskList::default());
    let whole = Matrices { len, stride: inner, width: inner };
    let split = move |(input, output), elements: usize| {
        <[u8]>::chunks(input, elements * from_bytes).zip(<[u8]>::chunks_mut(output, elements * to_bytes))
    };
    let scan = move |rows: &mut [ScanRows], width: usize, carries: &[u64]| {
        (TypedLoops::of(scalar).scan)(rows, Matrices { width, ..whole }, carries);
        Ok(())
    };
    let division = Division::of(shape);
    let count = if let Division::Matrices(count) = division { count } else { 1 };
    for matrices in split((input, output), count * len * inner) {
        match division {
            Division::Matrices(_) => tasks.push(move || scan(&mut [matrices], inner, &[])),
            Division::Columns(columns) => {
                let mut ranges: Vec<Vec<ScanRows>> = (0..inner.div_ceil(columns)).map(|_| Vec::new()).collect();
                for row in split(matrices, inner) {
                    ranges.iter_mut().zip(split(row, columns)).for_each(|(range, piece)| range.push(piece));
                }
                for mut range in ranges {
                    let width = range[0].0.len() / from_bytes;
                    tasks.push(move || scan(&mut range, width, &[]));
                }
            }
            Division::Rows(rows) => tasks.push(move || {
                let sums =
                    reduce_parts(Reduction::Sum, scalar, matrices.0, Matrices { len: rows, ..whole }, canceller)?;
                let mut running = scratch::<u64>(sums.len())?;
                let all_parts = Matrices { len: sums.len() / inner, ..whole };
                let scan_parts = TypedLoops::of(scalar.widened()).scan;
                scan_parts(&mut [(cast_slice(&sums), cast_slice_mut(&mut running))], all_parts, &[]);
                let carries = std::iter::once(&[][..]).chain(running.chunks(inner).skip(1).step_by(2));
                let mut tasks = TaskList::default();
                for (part, carries) in split(matrices, rows * inner).zip(carries) {
                    tasks.push(move || scan(&mut [part], inner, carries));
                }
                tasks.run(canceller)
            }),
        }
    }
    tasks.run(canceller)
}
