//! Chooses the sampling filter for a tile of a view, from the area of the frame that one of its pixels covers.
//!
//! Where a view shrinks the frame, each pixel is a tent-weighted mean that reaches to its neighbours. The taps lie at
//! whole fractions of a pixel, so neighbours share them. Where more than three to a pixel would be needed along both
//! axes, they are taken from a level of the frame's pyramid, in which each level is the last one at half its size.

use super::Point;

/// The side of a tile, in pixels of the view. All the pixels of a tile use the same filter.
pub const TILE: usize = 16;
/// The deepest level of the pyramid. Level 0 is the frame.
pub const MAX_LEVEL: usize = 7;
/// The filter that halves a level, in 64ths. It is centred between two samples. Its negative weights keep the detail
/// that the tents and the bilinear taps would otherwise blur a second time.
pub const HALVING_WEIGHTS: [i16; 8] = [-3, -2, 11, 26, 26, 11, -2, -3];

/// A view is anti-aliased where one of its pixels spans more than this many pixels of the frame.
const ANTIALIAS_THRESHOLD: f64 = 1.5;
/// The same threshold for a further level. It is lower, because a level has detail right up to its limit.
const LEVEL_THRESHOLD: f64 = 1.15;
/// The greatest distance between taps, in pixels of their level. No common ratio of sizes is a multiple of it, so
/// rounding never decides between two filters across a whole view.
const MAX_TAP_SPACING: f64 = 1.107;
/// The next level is used once the footprint's short side needs more than this many taps for each pixel.
const USUAL_TAPS: f64 = 3.0;
/// Beyond this many taps for each pixel, they are spread further apart.
pub const MAX_TAPS: usize = 8;

/// The user's choice of how a view samples the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// Whether to interpolate with Catmull-Rom instead of bilinearly, where the view does not shrink the frame.
    pub bicubic: bool,
    /// Whether to average several taps where the view shrinks the frame.
    pub antialias: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { bicubic: false, antialias: true }
    }
}

/// A tent (triangle) filter along one axis of the view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tent {
    /// How far the position in the frame moves from one tap to the next.
    pub step: Point,
    /// The number of taps for each pixel. The filter has one fewer than that on either side of its middle.
    pub taps: i32,
    /// A tap's weight is proportional to this, minus the number of taps from the middle.
    radius: f64,
}

impl Tent {
    const SINGLE_TAP: Self = Self { step: [0.0; 2], taps: 1, radius: 1.0 };

    /// `scale` is the length of `slope`. The outer taps fade in, so that the filter has no step at its threshold.
    fn new(slope: Point, scale: f64, level: usize) -> Self {
        let rest = scale / f64::from(1 << level);
        if rest <= if level == 0 { ANTIALIAS_THRESHOLD } else { LEVEL_THRESHOLD } {
            return Self::SINGLE_TAP;
        }
        // A level has been blurred already, so its tents widen more slowly.
        let ramp = if level == 0 { 1.0 + 4.0 * (rest - ANTIALIAS_THRESHOLD) } else { 0.5 + 0.6 * rest };
        let taps = (rest / MAX_TAP_SPACING).ceil().min(MAX_TAPS as f64);
        let radius = taps * (ramp / 2.0).min(1.0);
        Self { step: slope.map(|slope| slope / taps), taps: taps as i32, radius }
    }

    /// Returns the weight of the tap that is `index` taps from the middle. The weights sum to 1.
    pub fn weight(&self, index: i32) -> f64 {
        let taps = f64::from(self.taps);
        (self.radius - f64::from(index.abs())).max(0.0) / (self.radius * (2.0 * taps - 1.0) - taps * (taps - 1.0))
    }

    /// Yields each tap's offset in the frame and its weight.
    pub fn weighted_offsets(self) -> impl Iterator<Item = (Point, f64)> {
        (1 - self.taps..self.taps).map(move |index| (self.step.map(|step| f64::from(index) * step), self.weight(index)))
    }
}

/// The sampling filter of one tile. All filters for one scale blur alike, so no seam shows between neighbouring tiles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Footprint {
    /// The level of the pyramid that the taps read.
    pub level: usize,
    /// The filters along the view's x and y axes.
    pub tents: [Tent; 2],
    /// The blend from bilinear (0) to Catmull-Rom (1) interpolation. It is 0 whenever there is more than one tap.
    pub sharpness: f64,
}

impl Footprint {
    pub const BILINEAR: Self = Self { level: 0, tents: [Tent::SINGLE_TAP; 2], sharpness: 0.0 };

    /// Chooses the filter from `slopes`: how far the position in the frame moves for one pixel across the view, and for
    /// one pixel down. It reads no level beyond `depth`.
    pub fn new(sampling: Sampling, slopes: [Point; 2], depth: usize) -> Self {
        let (scales, narrowest) = (sampling.scales(slopes), sampling.narrowest(slopes));
        let larger = scales[0].max(scales[1]);
        // A long footprint takes the next level sooner, but never one that would blur its short side.
        let for_length = (larger / (MAX_TAPS as f64 * MAX_TAP_SPACING)).min(narrowest / (2.0 * LEVEL_THRESHOLD));
        let excess = for_length.max(narrowest / (USUAL_TAPS * MAX_TAP_SPACING));
        let level = (0..depth).take_while(|level| excess >= f64::from(1 << level)).count();
        Self {
            level,
            tents: [0, 1].map(|axis| Tent::new(slopes[axis], scales[axis], level)),
            sharpness: if sampling.bicubic { (4.0 * (ANTIALIAS_THRESHOLD - larger)).clamp(0.0, 1.0) } else { 0.0 },
        }
    }

    /// Returns whether the filter is a single bilinear tap in the frame.
    pub fn is_bilinear(&self) -> bool {
        *self == Self::BILINEAR
    }

    /// Returns the filter for subsampled chroma that is wanted in every pixel. That has the right size one level before
    /// the luma, but has not been blurred by halving, so its tents have their full width.
    #[must_use]
    pub fn for_upsampled_chroma(self) -> Self {
        let Some(level) = self.level.checked_sub(1) else { return self };
        Self { level, tents: self.tents.map(|tent| Tent { radius: tent.taps.into(), ..tent }), ..self }
    }

    /// Returns how far from a sample, along each axis, the frame affects it.
    pub fn reach(&self) -> Point {
        // The tents reach two pixels in chroma. Each level's filter reaches further, by less than 10 of its pixels in all.
        let tents =
            |axis: usize| self.tents.iter().map(|tent| tent.step[axis].abs() * f64::from(tent.taps)).sum::<f64>();
        [0, 1].map(|axis| 2.0 * tents(axis) + f64::from(10 << self.level))
    }
}

impl Sampling {
    /// Returns the frame pixels for each view pixel along each of the view's axes, as far as they matter to the filter.
    fn scales(self, slopes: [Point; 2]) -> [f64; 2] {
        let scale = |[x, y]: Point| Some((x * x + y * y).sqrt()).filter(|scale| self.antialias && *scale < 1e5);
        slopes.map(|slope| scale(slope).unwrap_or(0.0))
    }

    /// Returns the width of the parallelogram that a pixel covers in the frame, at right angles to its longer side.
    fn narrowest(self, [across, down]: [Point; 2]) -> f64 {
        let [first, second] = self.scales([across, down]);
        let area = (across[0] * down[1] - across[1] * down[0]).abs();
        if first.min(second) > 0.0 { area / first.max(second) } else { 0.0 }
    }

    /// Returns by what factor a position may be less accurate than usual, because the filter averages a wider area.
    pub fn slack(self, slopes: [Point; 2]) -> f64 {
        (self.narrowest(slopes) / ANTIALIAS_THRESHOLD).max(1.0)
    }

    /// Returns whether a view that shrinks the frame by `scale` along both axes reads the pyramid.
    pub(super) fn needs_pyramid_at(self, scale: f64) -> bool {
        self.antialias && scale >= USUAL_TAPS * MAX_TAP_SPACING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_footprint_gets_no_level_that_would_blur_its_short_side() {
        let level = |slopes| Footprint::new(Sampling::default(), slopes, MAX_LEVEL).level;
        assert_eq!([1.0, 2.0, 2.5, 5.0].map(|short| level([[short, 0.0], [0.0, 100.0]])), [0, 0, 1, 2]);
        // Near a panorama's pole, both of a view's axes run mostly along the longitude.
        assert_eq!(level([[70.0, 1.0], [70.0, -1.0]]), 0);
    }

    #[test]
    fn the_taps_for_each_pixel_are_few_and_their_weights_sum_to_one_at_any_scale() {
        for scale in (10..4000).map(|tenths| f64::from(tenths) / 10.0) {
            let footprint = Footprint::new(Sampling::default(), [[scale, 0.0], [0.0, scale]], MAX_LEVEL);
            let tent = footprint.tents[0];
            assert!(tent.taps <= 3 && (scale > 1.5) == (tent.taps > 1), "{footprint:?}");
            assert!((tent.weighted_offsets().map(|(_, weight)| weight).sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
}
