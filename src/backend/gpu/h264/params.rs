//! The argument of the H.264 kernels, and the layout of a stream's memory. `kernels/h264/params.cuh` explains each field.

use bytemuck::{Pod, Zeroable};

use super::level::in_macroblocks;
use crate::media::frame::Size;

/// The most pictures that one launch takes.
pub const BATCH_PICTURES: usize = 32;
pub const WARPS: u32 = 4;
/// The size of the kernels' `Macroblock`, which starts with its reconstruction.
pub const MACROBLOCK_BYTES: u32 = 2432;
const RUN_MACROBLOCKS: u32 = 32;
const RUN_BYTES: u32 = 24;
const RUN_WORDS: u32 = RUN_MACROBLOCKS * (3200 / 32 + 2) + 8;
const BORDER: u32 = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Divisor {
    pub value: u32,
    reciprocal: u32,
}

impl Divisor {
    pub fn new(value: u32) -> Self {
        Self { value, reciprocal: (1_u32 << 31).div_ceil(value) }
    }
}

/// What the kernels report of a coded picture. The NAL unit follows it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PictureReport {
    pub bytes: u32,
    pub has_oversized: u32,
    pub moving: i32,
    pub noise_qp: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PictureParams {
    pub source: u64,
    pub memory: u64,
    pub report: u64,
    memory_bytes: u32,
    pub capacity: u32,
    size: [u32; 2],
    columns: Divisor,
    rows: u32,
    offsets: [u32; 7],
    pub header: [u32; 2],
    pub header_bits: u32,
    pub lambda: f32,
    pub qp: u8,
    pub still_qp: u8,
    pub change_qp: u8,
    pub is_key: u8,
    pub has_background: u16,
    pub is_reference: u8,
    pub distance: u8,
}

impl PictureParams {
    /// Lays out the memory of a stream. The size must be even, and within the encoder's limits.
    pub fn new(size: Size) -> Self {
        let grid = in_macroblocks(size);
        let mut params = Self {
            size: [size.width, size.height],
            columns: Divisor::new(grid.width),
            rows: grid.height,
            ..Self::zeroed()
        };
        let (plane, runs) = (64 * params.reference_strips(), params.runs());
        let run_words = 4 * RUN_WORDS * runs;
        // These are the luma, chroma and coarse planes, the runs, their progress, their bits, and the joined payload.
        let lengths = [4 * plane, plane / 2, plane / 16, RUN_BYTES * runs, 8 * runs, run_words, run_words];
        params.memory_bytes = MACROBLOCK_BYTES * params.macroblocks();
        for (offset, len) in params.offsets.iter_mut().zip(lengths) {
            *offset = params.memory_bytes;
            params.memory_bytes += len.next_multiple_of(128);
        }
        params
    }

    pub fn size(&self) -> Size {
        Size::new(self.size[0], self.size[1])
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes as usize
    }

    pub fn rows(&self) -> u32 {
        self.rows
    }

    pub fn macroblocks(&self) -> u32 {
        self.columns.value * self.rows
    }

    pub fn runs(&self) -> u32 {
        self.macroblocks().div_ceil(RUN_MACROBLOCKS)
    }

    /// Returns the number of corners of the 8x8 blocks.
    pub fn corners(&self) -> u32 {
        (2 * self.columns.value + 1) * (2 * self.rows + 1)
    }

    /// Returns the number of pieces of 4x16 samples in a luma plane with its border.
    pub fn reference_strips(&self) -> u32 {
        (4 * self.columns.value + BORDER / 2) * (self.rows + BORDER / 8)
    }
}

/// The pictures that one launch works on. Every H.264 kernel takes this as its only argument.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PictureBatch {
    pub ticket: u64,
    pub blocks: u32,
    pub count: Divisor,
    padding: u32,
    pub pictures: [PictureParams; BATCH_PICTURES],
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sizes_are_those_of_the_kernels() {
        let header = include_str!("../../../../kernels/h264/params.cuh");
        for statement in [
            format!("int BATCH_PICTURES = {BATCH_PICTURES};"),
            format!("int WARPS = {WARPS};"),
            format!("int RUN_MACROBLOCKS = {RUN_MACROBLOCKS};"),
            format!("int BORDER = {BORDER};"),
            format!("static_assert(sizeof(Macroblock) == {MACROBLOCK_BYTES},"),
            format!("static_assert(sizeof(RunSummary) == {RUN_BYTES} && RUN_WORDS == {RUN_WORDS},"),
        ] {
            assert!(header.contains(&statement), "params.cuh lacks `{statement}`");
        }
    }
}
