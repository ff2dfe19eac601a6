//! A row holds one value for each of the elements that are evaluated together, which are called its lanes.

use std::ops::Range;

use bytemuck::Pod;

/// It is large enough to hide the cost of choosing each operation, and small enough for the rows to stay in L1.
pub const LANES: usize = 256;
/// Operations cover whole groups of this many lanes, so that their loops have no scalar remainder.
pub const GROUP: usize = 16;

pub type Lanes = Range<usize>;

/// Room for `LANES` values of any type. A bool is a byte that is 0 or 1.
#[derive(Clone)]
#[repr(align(64))]
pub struct Row([u64; LANES]);

impl Row {
    pub const ZEROS: Self = Self([0; LANES]);

    #[inline(always)]
    pub fn get<T: Pod>(&self, lanes: &Lanes) -> &[T] {
        &bytemuck::cast_slice(&self.0)[lanes.clone()]
    }

    #[inline(always)]
    pub fn get_mut<T: Pod>(&mut self, lanes: &Lanes) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.0)[lanes.clone()]
    }

    /// Sets every lane to the value of `size` bytes that has these bits.
    pub fn fill(&mut self, size: usize, bits: u64) {
        let ones = u64::MAX >> (64 - 8 * size);
        self.0[..LANES * size / 8].fill((bits & ones) * (u64::MAX / ones));
    }
}

/// Evaluates `$body` with `$T` as the unsigned integer of `$size` bytes.
macro_rules! with_size {
    ($size:expr, $T:ident => $body:expr) => {
        match $size {
            1 => {
                type $T = u8;
                $body
            }
            2 => {
                type $T = u16;
                $body
            }
            4 => {
                type $T = u32;
                $body
            }
            _ => {
                type $T = u64;
                $body
            }
        }
    };
}
pub(super) use with_size;
