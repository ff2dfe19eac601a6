//! The CPU's baseline 4:2:0 encoder. Each strip of 16 rows is a restart segment of its own.

mod codes;
mod huffman;
#[cfg(test)]
pub mod tests;
mod transform;

use bytemuck::cast;

use self::codes::CodeTable;
use self::huffman::HuffmanWriter;
use self::transform::{DctScratch, ForwardFactors, QuantisedBlocks};
use super::tables::quantisers;
use crate::base::error::Result;
use crate::base::simd::{LANES, Level, Simd, Task};

/// The number of MCUs that are transformed at once. Each has three pairs of blocks, and a pair takes two lanes.
const BATCH: usize = LANES / 2;

/// The samples of one MCU: 16x16 pixels in 4:2:0, with the picture's edge repeated into any padding.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Mcu {
    pub luma: [[u8; 16]; 16],
    /// Each row holds eight samples of Cb, then eight of Cr.
    pub chroma: [[u8; 16]; 8],
}

impl Mcu {
    /// Returns an MCU that is filled with one colour.
    pub fn flat([y, cb, cr]: [u8; 3]) -> Self {
        Self { luma: [[y; 16]; 16], chroma: [cast([[cb; 8], [cr; 8]]); 8] }
    }
}

/// The luma and chroma tables for one quality. All the cores that encode a picture's strips share them.
pub struct StripEncoder {
    level: Level,
    factors: [ForwardFactors; 2],
    codes: [&'static CodeTable; 2],
}

impl StripEncoder {
    pub fn new(quality: u8, level: Level) -> Self {
        Self { level, factors: quantisers(quality).each_ref().map(ForwardFactors::new), codes: CodeTable::standard() }
    }

    /// Starts a strip, of which `width` by `rows` pixels lie inside the picture. Its coded bytes are appended to `out`.
    pub fn segment<'a>(&'a self, width: u32, rows: u32, out: &'a mut Vec<u8>) -> SegmentWriter<'a> {
        SegmentWriter {
            encoder: self,
            blocks_left: [width, rows].map(|pixels| pixels.div_ceil(8) as usize),
            samples: BatchSamples([[[0; LANES]; 8]; 3]),
            batch_len: 0,
            scratch: DctScratch::EMPTY,
            blocks: [QuantisedBlocks::EMPTY; 3],
            writer: HuffmanWriter::EMPTY,
            out,
        }
    }
}

/// The samples of a batch of MCUs, indexed by pair of blocks (upper luma, lower luma, chroma), row and lane. Each word
/// is one block's row of eight samples.
#[repr(align(64))]
struct BatchSamples([[[u64; LANES]; 8]; 3]);

/// Encodes the MCUs of one strip, from left to right, into one restart segment.
pub struct SegmentWriter<'a> {
    encoder: &'a StripEncoder,
    /// The number of luma blocks across and down that lie inside the picture and are not yet coded.
    blocks_left: [usize; 2],
    samples: BatchSamples,
    /// The number of MCUs that `samples` holds.
    batch_len: usize,
    scratch: DctScratch,
    blocks: [QuantisedBlocks; 3],
    writer: HuffmanWriter,
    out: &'a mut Vec<u8>,
}

impl SegmentWriter<'_> {
    #[inline(always)]
    pub fn push(&mut self, mcu: &Mcu) {
        let (luma, chroma) = self.samples.0.as_flattened_mut().split_at_mut(16);
        for (rows, from) in [(luma, &mcu.luma[..]), (chroma, &mcu.chroma)] {
            for (row, from) in rows.iter_mut().zip(from) {
                row.as_chunks_mut::<2>().0[self.batch_len % BATCH] = cast(*from);
            }
        }
        self.batch_len += 1;
        if self.batch_len == BATCH {
            self.encode_batch();
        }
    }

    /// Completes the segment in `out`: stuffed and padded to a whole byte, but with no marker after it. Fails if `out`
    /// could not grow to hold the segment.
    pub fn finish(&mut self) -> Result<()> {
        if self.batch_len > 0 {
            self.encode_batch();
        }
        self.writer.finish(self.out)
    }

    #[inline(never)]
    fn encode_batch(&mut self) {
        let level = self.encoder.level;
        level.run(TransformBatch(self));
        self.blank_padding();
        level.run(WriteBatch(self));
        self.blocks_left[0] = self.blocks_left[0].saturating_sub(LANES);
        self.batch_len = 0;
    }

    /// Gives each luma block outside the picture the shortest code: the previous DC value again, and no AC
    /// coefficients.
    fn blank_padding(&mut self) {
        let [across, down] = self.blocks_left;
        if across >= 2 * self.batch_len && down >= 2 {
            return;
        }
        for mcu in 0..self.batch_len {
            let mut dc = 0;
            for (row, lane) in [0, 1, 2, 3].map(|index| (index / 2, 2 * mcu + index % 2)) {
                let blocks = &mut self.blocks[row];
                if lane >= across || row >= down {
                    (blocks.values[0][lane], blocks.nonzero[lane]) = (dc, 0);
                }
                dc = blocks.values[0][lane];
            }
        }
    }
}

/// The DCT and quantisation of one batch, as a task for an instruction set.
struct TransformBatch<'a, 'b>(&'a mut SegmentWriter<'b>);

impl Task for TransformBatch<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run(self, simd: impl Simd) {
        let SegmentWriter { encoder, samples, scratch, blocks, .. } = self.0;
        for (pair, blocks) in blocks.iter_mut().enumerate() {
            transform::forward(simd, &samples.0[pair], &encoder.factors[pair / 2], scratch, blocks);
        }
    }
}

/// The entropy coding of one batch. It uses no vectors, but gains from the bit instructions that come with them.
struct WriteBatch<'a, 'b>(&'a mut SegmentWriter<'b>);

impl Task for WriteBatch<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run(self, simd: impl Simd) {
        let SegmentWriter { encoder, batch_len, blocks, writer, out, .. } = self.0;
        for mcu in 0..(*batch_len).min(BATCH) {
            writer.mcu(simd, blocks, 2 * mcu, encoder.codes, out);
        }
    }
}
