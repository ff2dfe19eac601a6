//! The keys of a `dual` lens, which say where its two images lie on the frame and how the rear lens differs.

use std::ops::RangeInclusive;

use super::lens_model_keys::BACK_ANGLE_KEYS;
use super::seam::SeamUnknowns;
use crate::base::error::{Error, Result};
use crate::base::spec::{SWITCH, Spec};
use crate::media::frame::Size;
use crate::optics::geometry::{BackAdjustment, Point};

/// A half whose longer side is more than this many times its shorter one is unlikely to hold a round image.
const MAX_HALF_SHAPE: f64 = 1.3;

/// One half of a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
struct FrameHalf {
    /// The axis along which the frame is divided: 0 if the halves lie side by side, and 1 if they are stacked.
    axis: usize,
    /// It is -1 for the left or top half, and 1 for the other.
    sign: f64,
}

const RIGHT: FrameHalf = FrameHalf { axis: 0, sign: 1.0 };
const TOP: FrameHalf = FrameHalf { axis: 1, sign: -1.0 };
const HALVES: [(&str, FrameHalf); 4] = [
    ("right", RIGHT),
    ("left", FrameHalf { sign: -1.0, ..RIGHT }),
    ("top", TOP),
    ("bottom", FrameHalf { sign: 1.0, ..TOP }),
];

/// What a spec says about a dual fisheye. Each `None` is a key that was not given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DualKeys {
    front: Option<FrameHalf>,
    front_centre: [Option<f64>; 2],
    back_centre: [Option<f64>; 2],
    angles: [Option<f64>; 3],
    scale: Option<f64>,
    gain: Option<f64>,
    /// What was not given is fitted to the seam.
    pub is_fitted: bool,
}

impl DualKeys {
    /// `front_centre` holds the spec's `cx` and `cy`.
    pub fn parse(spec: &mut Spec, front_centre: [Option<f64>; 2]) -> Result<Self> {
        let [yaw, pitch, roll] = BACK_ANGLE_KEYS.map(|key| within(spec, key, &(-360.0..=360.0)));
        Ok(Self {
            front: spec.choice("front", &HALVES)?,
            front_centre,
            back_centre: [spec.number("back_cx")?, spec.number("back_cy")?],
            angles: [yaw?, pitch?, roll?],
            scale: within(spec, "back_scale", &BackAdjustment::SCALES)?,
            gain: within(spec, "back_gain", &BackAdjustment::GAINS)?,
            is_fitted: spec.choice("fit", &SWITCH)?.unwrap_or(true),
        })
    }

    /// Returns the axis along which the spec itself divides the frame, by `front` or by both lenses' centres.
    fn stated_axis(&self) -> Option<usize> {
        let apart = |axis: usize| Some((self.front_centre[axis]? - self.back_centre[axis]?).abs());
        let by_centres = || Some(usize::from(apart(1)? > apart(0)?));
        self.front.map(|half| half.axis).or_else(by_centres)
    }

    /// Returns the front lens's half. A centre that is given decides it, since a lens cannot lie elsewhere.
    fn front_half(&self, size: Size, pixel_aspect: f64) -> FrameHalf {
        let is_tall = f64::from(size.height) > f64::from(size.width) * pixel_aspect;
        let axis = self.stated_axis().unwrap_or(is_tall.into());
        let side_of = |centre: [Option<f64>; 2]| Some((centre[axis]? - size.centre()[axis]).signum());
        let by_centre = side_of(self.front_centre).or(side_of(self.back_centre).map(|sign| -sign));
        FrameHalf { axis, sign: by_centre.unwrap_or(self.front.unwrap_or([RIGHT, TOP][axis]).sign) }
    }

    /// Returns the width and the height of each lens's half of a frame.
    pub fn half_size(&self, size: Size, pixel_aspect: f64) -> [f64; 2] {
        let mut sides = [size.width, size.height].map(f64::from);
        sides[self.front_half(size, pixel_aspect).axis] /= 2.0;
        sides
    }

    /// Returns the centres of the front lens and of the rear one, which by default lie alike in their halves.
    pub fn centres(&self, size: Size, pixel_aspect: f64) -> [Point; 2] {
        let (half, mut to_front) = (self.front_half(size, pixel_aspect), [0.0; 2]);
        to_front[half.axis] = half.sign * self.half_size(size, pixel_aspect)[half.axis];
        let front = [0, 1].map(|axis| self.front_centre[axis].unwrap_or(size.centre()[axis] + to_front[axis] / 2.0));
        [front, [0, 1].map(|axis| self.back_centre[axis].unwrap_or(front[axis] - to_front[axis]))]
    }

    pub fn adjustment(&self) -> BackAdjustment {
        let angles = self.angles.map(Option::unwrap_or_default);
        BackAdjustment { angles, scale: self.scale.unwrap_or(1.0), gain: self.gain.unwrap_or(1.0) }
    }

    /// Returns what a fit of the seam may change, or `None` if there is to be none.
    pub fn unknowns(&self, is_fov_assumed: bool) -> Option<SeamUnknowns> {
        self.is_fitted.then_some(SeamUnknowns {
            angles: self.angles.map(|angle| angle.is_none()),
            fov: is_fov_assumed,
            scale: self.scale.is_none(),
            centres: [self.front_centre, self.back_centre].map(|centre| centre == [None; 2]),
            gain: self.gain.is_none(),
        })
    }

    /// Says how a frame was divided, unless the spec says so or the frame is plainly two lenses side by side.
    pub fn layout_message(&self, size: Size, pixel_aspect: f64) -> Option<(log::Level, String)> {
        let ([width, height], axis) = (self.half_size(size, pixel_aspect), self.front_half(size, pixel_aspect).axis);
        let (layout, other) = [("side by side", "front=top"), ("one above the other", "front=right")][axis];
        let fact = format!("the {size} frame is read as two lenses {layout}");
        let shape = width * pixel_aspect / height;
        if self.stated_axis().is_some() {
            None
        } else if shape.max(shape.recip()) > MAX_HALF_SHAPE {
            let remedy = format!(
                "{other} divides it the other way, `radius` and `radius_y` describe squeezed images, and the input's \
                 track=both joins two video tracks"
            );
            Some((log::Level::Warn, format!("{fact}, but its halves are far from square; {remedy}")))
        } else {
            (axis == 1).then(|| (log::Level::Info, format!("{fact}; {other} divides it the other way")))
        }
    }
}

fn within(spec: &mut Spec, key: &'static str, range: &RangeInclusive<f64>) -> Result<Option<f64>> {
    match spec.number(key)? {
        Some(value) if !range.contains(&value) => {
            Err(Error::invalid(format!("{key}: {value} must be from {} to {}", range.start(), range.end())))
        }
        value => Ok(value),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{LensSpec, inline_spec};
    use super::*;
    use crate::optics::geometry::Lens;

    fn read(text: &str, width: u32, height: u32) -> Lens {
        LensSpec::parse(text).and_then(|spec| spec.resolve(Size::new(width, height))).expect(text).lens
    }

    #[test]
    fn the_rear_lens_lies_in_the_other_half_as_the_front_one_does_in_its_own() {
        for (text, [width, height], front, back) in [
            ("dual", [400, 200], [299.5, 99.5], [99.5, 99.5]),
            ("dual", [200, 400], [99.5, 99.5], [99.5, 299.5]),
            ("dual,front=bottom", [400, 400], [199.5, 299.5], [199.5, 99.5]),
            ("dual,front=left", [200, 400], [49.5, 199.5], [149.5, 199.5]),
            ("dual,fx=60,cx=95,cy=103", [400, 200], [95.0, 103.0], [295.0, 103.0]),
            ("dual,cx=295,back_cy=98", [400, 200], [295.0, 99.5], [95.0, 98.0]),
            ("dual,cx=95,cy=303", [200, 400], [95.0, 303.0], [95.0, 103.0]),
            ("dual,back_cx=290", [400, 200], [99.5, 99.5], [290.0, 99.5]),
        ] {
            let lens = read(text, width, height);
            assert_eq!([lens.centre, lens.back.unwrap().centre], [front, back], "{text} on {width}x{height}");
        }
        assert_eq!(read("dual", 200, 400).focal, read("dual", 400, 200).focal);
    }

    #[test]
    fn a_frame_whose_shape_leaves_the_layout_in_doubt_is_warned_of() {
        let level = |text: &str, width, height, aspect| {
            let keys = DualKeys::parse(&mut Spec::parse(text).unwrap(), [None; 2]).unwrap();
            keys.layout_message(Size::new(width, height), aspect).map(|(level, _)| level)
        };
        assert_eq!(level("dual", 1280, 720, 1.0), None);
        assert_eq!(level("dual", 640, 1280, 1.0), Some(log::Level::Info));
        assert_eq!([640, 600].map(|width| level("dual", width, 640, 1.0)), [Some(log::Level::Warn); 2]);
        assert_eq!([level("dual", 600, 640, 2.0), level("dual,front=top", 640, 640, 1.0)], [None; 2]);
    }

    #[test]
    fn an_adjusted_rear_lens_is_printed_as_typed_and_wrong_numbers_are_refused() {
        let text = "dual,fov=200,radius=90,cx=1,cy=2,back_cx=190,back_cy=4,back_yaw=0.5,back_pitch=-1,back_roll=180,\
                    back_scale=0.99,back_gain=1.1,fit=false";
        assert_eq!(inline_spec(&read(text, 9, 9)), text);
        for key in ["back_gain=0", "back_scale=3", "back_yaw=1e9", "back_roll=nan", "fit=maybe"] {
            let message = LensSpec::parse(&format!("dual,{key}")).unwrap_err().to_string();
            assert!(message.contains(key.split('=').next().unwrap()), "{message}");
        }
    }
}
