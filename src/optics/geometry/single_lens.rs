//! A view through one lens. The two lenses of a dual fisheye are drawn in turn: the rear one over black, and the front
//! one over that. The rear lens's gain can so be applied to a whole tile, between the two.

use std::f64::consts::{FRAC_PI_2, PI};

use super::{Lens, Mapping, Point, angle_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SingleLens {
    /// Its lens has no rear one, and sees only as far as it has a share in the picture.
    pub mapping: Mapping,
    /// Up to this angle from its axis, the lens makes the picture alone.
    pub sole_angle: f64,
    /// The lens's share grows by this much for each radian inside its `max_angle`.
    pub fade: f64,
    /// The factor on each sample's distance from black. Only the first lens to be drawn has another than 1.
    pub gain: f64,
}

impl SingleLens {
    /// The `fade` of a lens whose picture has a hard edge. It is finite, so that no product with it is NaN.
    const NO_FADE: f64 = 1e30;

    /// Returns the lens that is drawn first, and the one that is drawn over it if the mapping has two.
    pub fn both(whole: &Mapping) -> (Self, Option<Self>) {
        let only =
            Self { mapping: *whole, sole_angle: whole.lens.max_unblended_angle(), fade: Self::NO_FADE, gain: 1.0 };
        let Some((back, rear)) = whole.lens.back.zip(whole.lens.back_alone()) else { return (only, None) };
        // A tilt narrows the overlap on one side, and the front lens must have faded in before the rear one ends there.
        let max_angle = whole.lens.max_angle.min(FRAC_PI_2 + back.half_blend + back.tilt() / 2.0);
        let overlap = (2.0 * max_angle - PI - back.tilt()).max(0.0);
        let rear = Mapping { lens: Lens { max_angle, ..rear }, rotation: back.rotation * whole.rotation, ..*whole };
        let front = Mapping { lens: Lens { max_angle, back: None, ..whole.lens }, ..*whole };
        (
            Self { mapping: rear, gain: back.adjustment.gain, ..only },
            Some(Self { mapping: front, fade: overlap.recip().min(Self::NO_FADE), ..only }),
        )
    }

    /// Yields the mapping's lenses in the order in which they are drawn.
    pub fn each(whole: &Mapping) -> impl Iterator<Item = Self> + use<> {
        let (first, second) = Self::both(whole);
        std::iter::once(first).chain(second)
    }

    /// Returns the position in the frame that a position in the view shows, and the lens's share there.
    pub fn source(&self, pixel: Point) -> Option<(Point, f64)> {
        let point = self.mapping.source(pixel)?;
        let inside = || self.mapping.lens.max_angle - angle_of(self.mapping.ray(pixel));
        Some((point, if self.fade < Self::NO_FADE { (inside() * self.fade).min(1.0) } else { 1.0 }))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{BackAdjustment, LensModel, Projection, Rotation};
    use super::*;
    use crate::media::frame::Size;

    /// Returns the x and the share in percent that each lens has in the direction `yaw`, if the rear one is turned.
    fn sources(back_yaw: f64, yaw: f64) -> Vec<Option<(f64, f64)>> {
        let lens = Lens::ideal(LensModel::EQUIDISTANT, 198f64.to_radians(), [300.0, 0.0], 99.0)
            .with_adjusted_back([100.0, 0.0], BackAdjustment { angles: [back_yaw, 0.0, 0.0], ..BackAdjustment::NONE });
        let (pixel, frame) = (Size::new(1, 1), Size::new(400, 1));
        let view =
            Mapping::new(pixel, Projection::flat(pixel, 1.0), Rotation::from_degrees(yaw, 0.0, 0.0), lens, frame);
        let rounded = |(point, share): (Point, f64)| (point[0].round(), (share * 100.0).round());
        SingleLens::each(&view).map(|lens| lens.source([0.0; 2]).map(rounded)).collect()
    }

    #[test]
    fn two_lenses_share_the_seam_evenly() {
        assert_eq!(sources(0.0, 83.0), [None, Some((383.0, 100.0))]);
        assert_eq!(sources(0.0, 87.0), [Some((7.0, 100.0)), Some((387.0, 75.0))]);
        assert_eq!(sources(0.0, 93.0), [Some((13.0, 100.0)), Some((393.0, 25.0))]);
        assert_eq!(sources(0.0, 170.0), [Some((90.0, 100.0)), None]);
    }

    #[test]
    fn a_tilted_rear_lens_lets_no_black_through() {
        for yaw in (0..1440).map(|step| f64::from(step) / 4.0 + 0.1) {
            let covered = sources(4.0, yaw).into_iter().flatten().any(|(_, share)| share == 100.0);
            assert!(covered, "{yaw}");
        }
    }
}
