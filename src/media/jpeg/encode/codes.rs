//! The standard Huffman tables, expanded so that one look-up gives a coefficient's code together with its value's bits.

use std::sync::OnceLock;

use bytemuck::Zeroable;

use super::transform::{END_SENTINEL, VALUE_SHIFT};
use crate::media::jpeg::tables::{AC_TABLES, DC_TABLES, HuffmanCode, HuffmanTable};

/// A Huffman code and its value's bits, 26 at most, packed above a six-bit count of them.
#[derive(Clone, Copy, Zeroable)]
pub struct CodeWord(u32);

impl CodeWord {
    /// The padding that completes a segment's last byte.
    pub const SEVEN_ONES: Self = Self(0x7f << 6 | 7);

    #[inline(always)]
    pub fn bits(self) -> u64 {
        u64::from(self.0 >> 6)
    }

    #[inline(always)]
    pub fn bit_count(self) -> u32 {
        self.0 % 64
    }

    fn new(codes: &[HuffmanCode; 256], run: usize, value: i16) -> Self {
        let size = 16 - value.unsigned_abs().leading_zeros();
        let code = codes[run << 4 | size as usize];
        let bits = (value - i16::from(value < 0)) as u32 & ((1 << size) - 1);
        Self((u32::from(code.bits) << size | bits) << 6 | (u32::from(code.len) + size))
    }
}

/// The DCT of 8-bit samples keeps an AC coefficient within ±1023 and a DC difference within ±2047.
const DC_VALUES: usize = 4096;

/// Every code word for luma, or for chroma. The tables are large, but pictures use few values, and the common words of
/// one AC value share a cache line. Values are passed in shifted left by `VALUE_SHIFT`, as `QuantisedBlocks` holds them.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct CodeTable {
    ac: [[CodeWord; 256]; 256],
    dc: [CodeWord; DC_VALUES],
}

#[inline(always)]
fn ac_index(value: i16, distance: usize) -> usize {
    (value as u16).wrapping_add(distance as u16).into()
}

#[inline(always)]
fn dc_index(difference: i16) -> usize {
    (difference as u16 >> VALUE_SHIFT).into()
}

impl CodeTable {
    /// Returns the tables for luma and for chroma, and builds them on first use.
    pub fn standard() -> [&'static Self; 2] {
        static CODES: [OnceLock<Box<CodeTable>>; 2] = [const { OnceLock::new() }; 2];
        [0, 1].map(|index| &**CODES[index].get_or_init(|| Self::new(DC_TABLES[index], AC_TABLES[index])))
    }

    fn new(dc: HuffmanTable, ac: HuffmanTable) -> Box<Self> {
        let (dc, ac, mut codes) = (dc.codes(), ac.codes(), bytemuck::zeroed_box::<Self>());
        for value in -2047..=2047 {
            codes.dc[dc_index(value << VALUE_SHIFT)] = CodeWord::new(&dc, 0, value);
        }
        for value in -1023..=1023 {
            for run in 0..16 {
                codes.ac.as_flattened_mut()[ac_index(value << VALUE_SHIFT, run + 1)] = CodeWord::new(&ac, run, value);
            }
        }
        for distance in 2..=64 {
            codes.ac.as_flattened_mut()[ac_index(END_SENTINEL, distance)] = CodeWord::new(&ac, 0, 0);
        }
        codes
    }

    #[inline(always)]
    pub fn dc(&self, difference: i16) -> CodeWord {
        self.dc[dc_index(difference)]
    }

    /// Returns the word for a value that lies `distance` positions, from 1 to 16, after the previous one. A zero at
    /// distance 16 stands for a run of 16 zeros. `END_SENTINEL` gives the end-of-block code if zeros precede it, and
    /// otherwise a word of no bits.
    #[inline(always)]
    pub fn ac(&self, value: i16, distance: usize) -> CodeWord {
        self.ac.as_flattened()[ac_index(value, distance)]
    }
}
