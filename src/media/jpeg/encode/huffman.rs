//! Huffman coding of quantised blocks. It writes four code words at a time, because a branch on each coefficient would
//! be mispredicted in every block.

use super::codes::{CodeTable, CodeWord};
use super::transform::QuantisedBlocks;
use crate::base::error::Result;
use crate::base::simd::Simd;
use crate::media::frame::{ensure_capacity, out_of_memory};

const STAGED_BYTES: usize = 4096;
/// The most bytes that one MCU can take before stuffing: six blocks of 64 words of 26 bits.
const MAX_MCU_BYTES: usize = 6 * 64 * 26 / 8 + 1;

/// The write position in the staging buffer, and the bits that do not fill a byte yet. It is copied into registers
/// while an MCU is coded.
#[derive(Clone, Copy)]
struct BitBuffer {
    /// The number of whole bytes in the staging buffer.
    staged: usize,
    /// The low `count` bits are not yet counted in `staged`.
    bits: u64,
    count: u32,
}

/// Coded bytes before stuffing, with room for an eight-byte store at the last of them.
type Staging = [u8; STAGED_BYTES + 8];

impl BitBuffer {
    /// Appends a word. There is room for 56 bits between two calls of `store`, so any two words fit.
    #[inline(always)]
    fn put(&mut self, word: CodeWord) {
        self.bits = self.bits.wrapping_shl(word.bit_count()) | word.bits();
        self.count += word.bit_count();
    }

    /// Moves the whole bytes to the staging buffer.
    #[inline(always)]
    fn store(&mut self, staging: &mut Staging) {
        // The index is always in range. Taking the remainder only lets the compiler drop its bounds check.
        staging[self.staged % STAGED_BYTES..][..8].copy_from_slice(&self.bits.rotate_right(self.count).to_be_bytes());
        self.staged += self.count as usize / 8;
        self.count %= 8;
    }

    #[inline(always)]
    fn block(&mut self, staging: &mut Staging, mut block: PendingCoefficients<impl Simd>, dc: CodeWord) {
        if block.has_long_run() {
            *self = self.sparse_block(staging, block, dc);
            return;
        }
        let mut first = dc;
        loop {
            let words = [first, block.next_word(), block.next_word(), block.next_word()];
            self.put(words[0]);
            self.put(words[1]);
            if self.count + words[2].bit_count() + words[3].bit_count() > 63 {
                self.store(staging);
            }
            self.put(words[2]);
            self.put(words[3]);
            self.store(staging);
            if block.position == 64 {
                return;
            }
            first = block.next_word();
        }
    }

    /// Codes a block that has a run of 16 or more zeros before a coefficient, one word at a time.
    #[inline(always)]
    fn sparse_block(mut self, staging: &mut Staging, mut block: PendingCoefficients<impl Simd>, dc: CodeWord) -> Self {
        self.put(dc);
        while block.position < 64 {
            if block.nonzero != 0 && block.nonzero.trailing_zeros() as usize > block.position + 16 {
                self.put(block.codes.ac(0, 16));
                block.position += 16;
            } else {
                self.put(block.next_word());
            }
            self.store(staging);
        }
        self
    }
}

/// The AC coefficients of a block that are still to be coded.
struct PendingCoefficients<'a, V> {
    simd: V,
    blocks: &'a QuantisedBlocks,
    lane: usize,
    codes: &'a CodeTable,
    /// Bit `k` is set if the coefficient at zigzag position `k` is not zero and not yet coded.
    nonzero: u64,
    /// The zigzag position of the last coefficient that was coded, or 64 once the block has ended.
    position: usize,
}

impl<V: Simd> PendingCoefficients<'_, V> {
    /// Returns true if a run of 16 or more zeros comes before any coefficient. Such a run needs a code of its own.
    #[inline(always)]
    fn has_long_run(&self) -> bool {
        let mut covered = self.nonzero | 1;
        for shift in [1, 2, 4, 8] {
            covered |= covered << shift;
        }
        self.nonzero & !(covered << 1) != 0
    }

    /// Returns the next coefficient's word. After the last one comes the end-of-block code, and then words of no bits.
    #[inline(always)]
    fn next_word(&mut self) -> CodeWord {
        let (position, rest) = self.simd.split_lowest_bit(self.nonzero);
        let word = self.codes.ac(self.blocks.values[position][self.lane], position - self.position);
        (self.nonzero, self.position) = (rest, position);
        word
    }
}

/// Writes the entropy-coded bytes of one restart segment.
pub struct HuffmanWriter {
    /// Bytes that await stuffing.
    staging: Staging,
    bit_buffer: BitBuffer,
    /// The last DC value of each component, from which the next is coded as a difference.
    predictions: [i16; 3],
    /// The capacity to which the output could not grow. `finish` reports it, so that the hot loop needs no checks.
    refused_capacity: Option<usize>,
}

impl HuffmanWriter {
    pub const EMPTY: Self = Self {
        staging: [0; _],
        bit_buffer: BitBuffer { staged: 0, bits: 0, count: 0 },
        predictions: [0; 3],
        refused_capacity: None,
    };

    /// Codes the six blocks in lanes `lane` and `lane + 1` of the upper luma, the lower luma and the chroma.
    #[inline(always)]
    pub fn mcu(
        &mut self,
        simd: impl Simd,
        blocks: &[QuantisedBlocks; 3],
        lane: usize,
        codes: [&CodeTable; 2],
        out: &mut Vec<u8>,
    ) {
        let mut bit_buffer = self.bit_buffer;
        for index in 0..6_usize {
            let (blocks, lane, codes) = (&blocks[index / 2], lane + index % 2, codes[index / 4]);
            let dc = blocks.values[0][lane];
            let difference = dc - std::mem::replace(&mut self.predictions[index.saturating_sub(3)], dc);
            let block =
                PendingCoefficients { simd, blocks, lane, codes, nonzero: blocks.nonzero[lane] & !1, position: 0 };
            bit_buffer.block(&mut self.staging, block, codes.dc(difference));
        }
        self.bit_buffer = bit_buffer;
        if bit_buffer.staged + MAX_MCU_BYTES >= STAGED_BYTES {
            self.flush(out);
        }
    }

    /// Pads the last byte with ones and flushes. Fails if `out` could not grow at any point in the segment.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.bit_buffer.put(CodeWord::SEVEN_ONES);
        self.bit_buffer.store(&mut self.staging);
        self.flush(out);
        self.refused_capacity.map_or(Ok(()), |bytes| Err(out_of_memory(bytes)))
    }

    /// Appends the staged bytes to `out`, with a zero stuffed after each 0xFF.
    fn flush(&mut self, out: &mut Vec<u8>) {
        let (bytes, mut start) = (&self.staging[..std::mem::take(&mut self.bit_buffer.staged)], 0);
        // Stuffing at most doubles the bytes.
        let needed = out.len() + 2 * bytes.len();
        if needed > out.capacity() && ensure_capacity(out, 2 * needed).is_err() {
            self.refused_capacity = Some(2 * needed);
            return;
        }
        for at in memchr::memchr_iter(0xff, bytes) {
            out.extend_from_slice(&bytes[start..=at]);
            out.push(0);
            start = at + 1;
        }
        out.extend_from_slice(&bytes[start..]);
    }
}
