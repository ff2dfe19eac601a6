//! The facts about a call's layout that its PTX depends on, and the kernel argument that holds all the others.

use smallvec::SmallVec;

use crate::elementwise::layout::{Access, Layout};
use crate::elementwise::program::{Operation, Program};

pub const THREADS: u32 = 128;
/// The widest load or store.
const VECTOR_BYTES: usize = 16;
const MAX_WIDTH: usize = 4;
/// A program with more functions than this is bound by arithmetic, and copies of it would only lengthen compiling.
const MAX_FUNCTIONS_TO_WIDEN: usize = 6;
const MAX_INSTRUCTIONS_TO_WIDEN: usize = 200;
/// In shorter rows, too many threads would have fewer elements than their width.
const MIN_ROW_TO_WIDEN: usize = 32;

/// The indices of the words of the kernel's argument. The shape follows them, and then each operand's base and strides.
pub mod word {
    pub const THREAD_COUNT: usize = 0;
    pub const THREADS_PER_ROW: usize = 1;
    pub const STATUS: usize = 2;
    pub const MAX_ITERATIONS: usize = 3;
    pub const SHAPE: usize = 4;
}

/// How a thread reaches its neighbouring elements of one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The value is in the kernel's argument.
    Scalar,
    /// They are all the same element.
    Repeated,
    /// One aligned instruction moves them all.
    Vector,
    Strided,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    pub rank: usize,
    /// The number of neighbouring elements that each thread computes.
    pub width: usize,
    /// There are too many elements to find their positions in 32 bits.
    pub is_huge: bool,
    /// One for each input, and then for the output.
    pub reaches: SmallVec<[Reach; 8]>,
}

fn width(program: &Program, layout: &Layout) -> usize {
    let functions = program.instructions().filter(|it| matches!(it.operation, Operation::Function(_))).count();
    let is_long =
        program.blocks[0].instructions.len() > MAX_INSTRUCTIONS_TO_WIDEN || functions > MAX_FUNCTIONS_TO_WIDEN;
    let has_short_rows = layout.shape.len() > 1 && layout.shape[layout.row_axis()] < MIN_ROW_TO_WIDEN;
    let sizes = layout.operands.iter().filter(|operand| !operand.is_scalar).map(|operand| operand.dtype.size());
    if program.straight_result().is_none() || is_long || has_short_rows {
        return 1;
    }
    MAX_WIDTH.min(VECTOR_BYTES / sizes.max().unwrap_or(1))
}

fn reach(operand: &Access, width: usize, is_output: bool) -> Reach {
    let Some((&stride, outer)) = operand.strides.split_last().filter(|_| !operand.is_scalar) else {
        return Reach::Scalar;
    };
    let size = operand.dtype.size();
    let row_starts = outer.iter().fold(operand.base, |bits, stride| bits | *stride as u64);
    if width > 1 && stride == size as isize && row_starts.is_multiple_of((size * width) as u64) {
        Reach::Vector
    } else if width > 1 && stride == 0 && !is_output {
        Reach::Repeated
    } else {
        Reach::Strided
    }
}

impl Variant {
    pub fn new(program: &Program, layout: &Layout) -> Self {
        let (width, rank, output) = (width(program, layout), layout.shape.len(), layout.operands.len() - 1);
        let reaches = layout.operands.iter().enumerate().map(|(index, operand)| reach(operand, width, index == output));
        Self { rank, width, is_huge: rank > 1 && u32::try_from(layout.len()).is_err(), reaches: reaches.collect() }
    }

    /// Returns the index of the word that holds an operand's base. Its strides follow.
    pub fn base_word(&self, operand: usize) -> usize {
        word::SHAPE + self.rank + operand * (1 + self.rank)
    }

    pub fn word_count(&self) -> usize {
        self.base_word(self.reaches.len())
    }

    /// Returns the number of blocks to launch, and the kernel's argument.
    pub fn launch(&self, layout: &Layout, status: u64, max_iterations: u32) -> (u64, SmallVec<[u64; 32]>) {
        let row_len = layout.shape[layout.row_axis()];
        let threads_per_row = row_len.div_ceil(self.width) as u64;
        let thread_count = (layout.len() / row_len) as u64 * threads_per_row;
        let mut words = SmallVec::from_slice(&[thread_count, threads_per_row, status, max_iterations.into()]);
        words.extend(layout.shape.iter().map(|len| *len as u64));
        for operand in &layout.operands {
            words.push(operand.base);
            words.extend(operand.strides.iter().map(|stride| *stride as u64));
        }
        (thread_count.div_ceil(THREADS.into()), words)
    }
}
