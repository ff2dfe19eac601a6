//! A lens's share in each sample of a tile that the edge of its picture crosses, and the blending by those shares.

use super::fixed::round;
use super::patch::{Block, CHROMA_TILE, Patch, Positions, TILE};
use crate::base::simd::Simd;
use crate::optics::geometry::SingleLens;

#[derive(Clone)]
pub struct TileShares {
    pub pixels: Block<f32, TILE>,
    pub chroma: Block<f32, CHROMA_TILE>,
}

impl TileShares {
    pub const NONE: Self = Self { pixels: [[0.0; TILE]; TILE], chroma: [[0.0; CHROMA_TILE]; CHROMA_TILE] };
}

/// The two patches of a partial tile.
#[derive(Clone, Copy)]
pub struct PartialTile {
    pub position: Patch,
    /// Its two values are the angles by which a sample lies inside the lens's `max_angle`, and before the projection's pole.
    pub clearance: Patch,
}

impl PartialTile {
    /// Computes the shares of the samples at the given offsets across and down the tile.
    #[inline(always)]
    pub fn shares<const N: usize>(
        &self,
        v: impl Simd,
        lens: &SingleLens,
        [across, down]: &[[f32; N]; 2],
        out: &mut Block<f32, N>,
    ) {
        let (mut at, mut clearance) = (Positions::NOWHERE, Positions::NOWHERE);
        self.position.fill(v, across, down, &mut at);
        self.clearance.fill(v, across, down, &mut clearance);
        let (frame, optics) = (lens.mapping.frame_size, &lens.mapping.lens);
        let ([right, bottom], centre) =
            ([frame.width, frame.height].map(|side| side as f32 - 0.5), optics.centre.map(|at| at as f32));
        let (circle, fade) = (optics.circle.map_or(f32::INFINITY, |radius| (radius * radius) as f32), lens.fade as f32);
        for (index, out) in out.as_flattened_mut().iter_mut().enumerate() {
            let (x, y) = (at.x.as_flattened()[index], at.y.as_flattened()[index]);
            let in_frame = (x >= -0.5) & (x <= right) & (y >= -0.5) & (y <= bottom);
            let in_circle = (x - centre[0]) * (x - centre[0]) + (y - centre[1]) * (y - centre[1]) <= circle;
            let is_seen = in_frame & in_circle & (clearance.y.as_flattened()[index] >= 0.0);
            *out = if is_seen { (clearance.x.as_flattened()[index] * fade).clamp(0.0, 1.0) } else { 0.0 };
        }
    }
}

/// Mixes the samples `above` into those `below`, each by its share.
#[inline(always)]
pub fn blend(below: &mut [u8], above: &[u8], shares: &[f32]) {
    for ((below, &above), share) in below.iter_mut().zip(above).zip(shares) {
        *below = round(f32::from(*below) + share * (f32::from(above) - f32::from(*below)));
    }
}

/// Multiplies each sample's distance from `black` by `gain`.
#[inline(always)]
pub fn brighten(samples: &mut [u8], black: u8, gain: f32) {
    let offset = f32::from(black) * (1.0 - gain);
    for sample in samples {
        *sample = round(f32::from(*sample) * gain + offset);
    }
}
