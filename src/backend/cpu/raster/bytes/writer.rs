//! Rounds the rows of a tile to bytes, and stores their channels in order.

use bytemuck::cast;

use crate::backend::cpu::patch::TILE;
use crate::base::simd::Simd;

/// Storing a row may overwrite this many bytes after it.
pub const OVERRUN: usize = 12;

pub struct RowWriter<'a> {
    /// The output, from the next row on.
    pub bytes: &'a mut [u8],
    pub stride: usize,
    /// The source's `order`.
    pub order: [u8; 16],
    /// The bytes that four pixels take.
    pub quarter: usize,
}

impl RowWriter<'_> {
    /// Stores the next row, from its samples times `-factor`.
    #[inline(always)]
    pub fn put<V: Simd, const N: usize>(&mut self, v: V, mut samples: [V::Row; N], factor: i16) {
        for sample in &mut samples {
            *sample = v.scale(*sample, v.splat(i16::MIN / factor));
        }
        let row = std::mem::take(&mut self.bytes);
        if let [a, b, c, d] = samples[..] {
            let first = v.shuffle_by_halves(v.narrow_by_halves(a, b), cast([self.order; 2]));
            let second = v.shuffle_by_halves(v.narrow_by_halves(c, d), cast([self.order; 2]));
            let ([a, c, b, d], quarter): ([[u8; 16]; 4], _) = (cast([first, second]), self.quarter.min(16));
            let row = &mut row[..3 * quarter + 16];
            for (index, pixels) in [a, b, c, d].iter().enumerate() {
                row[index * quarter..][..16].copy_from_slice(pixels);
            }
        } else {
            row[..TILE].copy_from_slice(&cast::<_, [[u8; TILE]; 2]>(v.narrow(samples[0], samples[0]))[0]);
        }
        self.bytes = row.get_mut(self.stride..).unwrap_or_default();
    }
}
