//! A view through one lens. The two lenses of a dual fisheye are drawn in turn: the front one over black, and the rear
//! one over that.

use std::f64::consts::FRAC_PI_2;

use super::{Lens, Mapping, Point, Rotation, angle_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SingleLens {
    /// Its lens has no rear one, and sees only as far as it has a share in the picture.
    pub mapping: Mapping,
    /// Up to this angle from its axis, the lens makes the picture alone.
    pub sole_angle: f64,
    /// The lens's share grows by this much for each radian inside its `max_angle`.
    pub fade: f64,
}

impl SingleLens {
    /// The `fade` of a lens whose picture has a hard edge. It is finite, so that no product with it is NaN.
    const NO_FADE: f64 = 1e30;

    /// Returns the mapping's front lens, and its rear one if it has one.
    pub fn both(whole: &Mapping) -> (Self, Option<Self>) {
        let sole_angle = whole.lens.max_unblended_angle();
        let Some(back) = whole.lens.back else {
            return (Self { mapping: *whole, sole_angle, fade: Self::NO_FADE }, None);
        };
        let lens = Lens { back: None, max_angle: whole.lens.max_angle.min(FRAC_PI_2 + back.half_blend), ..whole.lens };
        let half_turn = Rotation([[-1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, -1.0]]);
        let rear =
            Mapping { lens: Lens { centre: back.centre, ..lens }, rotation: half_turn * whole.rotation, ..*whole };
        (
            Self { mapping: Mapping { lens, ..*whole }, sole_angle, fade: Self::NO_FADE },
            Some(Self { mapping: rear, sole_angle, fade: (0.5 / back.half_blend).min(Self::NO_FADE) }),
        )
    }

    /// Yields the mapping's lenses in the order in which they are drawn.
    pub fn each(whole: &Mapping) -> impl Iterator<Item = Self> + use<> {
        let (front, rear) = Self::both(whole);
        std::iter::once(front).chain(rear)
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
    use super::super::{LensModel, Projection};
    use super::*;
    use crate::media::frame::Size;

    #[test]
    fn two_lenses_share_the_seam_evenly() {
        let lens = Lens::ideal(LensModel::EQUIDISTANT, 198f64.to_radians(), [300.0, 0.0], 99.0).with_back([100.0, 0.0]);
        let sources = |yaw: f64| {
            let (pixel, frame) = (Size::new(1, 1), Size::new(400, 1));
            let view =
                Mapping::new(pixel, Projection::flat(pixel, 1.0), Rotation::from_degrees(yaw, 0.0, 0.0), lens, frame);
            let rounded = |(point, share): (Point, f64)| (point[0].round(), (share * 100.0).round());
            SingleLens::each(&view).map(|lens| lens.source([0.0; 2]).map(rounded)).collect::<Vec<_>>()
        };
        assert_eq!(sources(83.0), [Some((383.0, 100.0)), None]);
        assert_eq!(sources(87.0), [Some((387.0, 100.0)), Some((7.0, 25.0))]);
        assert_eq!(sources(93.0), [Some((393.0, 100.0)), Some((13.0, 75.0))]);
        assert_eq!(sources(170.0), [None, Some((90.0, 100.0))]);
    }
}
