//! Says which part of a picture a tile shows, and where in that part its pixels lie, in fixed point.

use crate::backend::cpu::fixed::nearest;
use crate::backend::cpu::patch::Patch;
use crate::backend::cpu::raster::filter::level_scale_and_shift;
use crate::optics::geometry::Footprint;

/// The most pixels that a window holds along each axis.
pub const MAX_SIDE: usize = 128;

#[derive(Clone, Copy)]
pub struct WindowPlacement {
    /// The window's first pixel, in the level that the tile reads.
    pub corner: [i32; 2],
    /// The patch's coefficients as positions in the window, indexed by axis, power of s and power of t.
    pub terms: [[[i16; 3]; 3]; 2],
    pub size: [u8; 2],
    /// The number of fractional bits in a position. A smaller window leaves more of them.
    pub bits: u8,
    pub level: u8,
}

impl WindowPlacement {
    /// Returns `None` if the tile shows more than a window holds.
    pub fn new(patch: &Patch, footprint: &Footprint) -> Option<Self> {
        let (scale, shift) = level_scale_and_shift(footprint.level);
        let (mut corner, mut size, mut middle) = ([0; 2], [0; 2], [0.0; 2]);
        for axis in 0..2 {
            let tents: f64 = footprint.tents.iter().map(|tent| tent.step[axis].abs() * f64::from(tent.taps - 1)).sum();
            // Bicubic taps reach one pixel further than bilinear ones, and rounding a little more.
            let margin = if footprint.sharpness > 0.0 { 1.1 } else { 0.1 };
            let (at, reach) =
                (patch.middle()[axis] * scale + shift, (patch.reach()[axis] + tents as f32) * scale + margin);
            if !(2.0 * reach < (MAX_SIDE - 3) as f32 && at.abs() < 1e6) {
                return None;
            }
            // `floor` would be a library call on x86-64. Rounding a whole number to the one below does no harm here.
            corner[axis] = nearest(at - reach - 0.5);
            size[axis] = (nearest(at + reach - 0.5) - corner[axis] + 2) as u8;
            middle[axis] = at - corner[axis] as f32;
        }
        let bits = 15 - size[0].max(size[1]).max(4).next_power_of_two().ilog2() as u8;
        let (one, mut terms) = ((1 << bits) as f32, [[[0; 3]; 3]; 2]);
        for (axis, terms) in terms.iter_mut().map(|terms| terms.as_flattened_mut()).enumerate() {
            terms[0] = nearest(middle[axis] * one) as i16;
            for (fixed, term) in terms[1..].iter_mut().zip(patch.varying_terms(axis)) {
                *fixed = nearest(term * scale * one) as i16;
            }
        }
        // The vertical weights are cut off after seven bits, and this rounds them.
        terms[1][0][0] += 1 << (bits - 8);
        Some(Self { corner, terms, size, bits, level: footprint.level as u8 })
    }

    /// Converts a distance in the frame to fixed point.
    #[inline(always)]
    pub fn fixed(&self, distance: f64) -> i16 {
        nearest(distance as f32 * (1 << (self.bits - self.level)) as f32) as i16
    }
}
