//! Parses an inline lens, whose numbers are written in the spec itself, as in `equidistant,fov=190`.

use std::f64::consts::{PI, TAU};

use super::dual_keys::DualKeys;
use super::lens_model_keys::{Family, MODELS};
use super::rectified_keys::{self, Rectified};
use crate::base::error::{Error, Result};
use crate::base::spec::{SWITCH, Spec, choose};
use crate::media::frame::Size;
use crate::optics::geometry::{Camera, Lens, LensModel};

/// How many degrees a `fov` may reach past the model's valid angle, since the search for that angle can stop just short
/// of it.
const ANGLE_TOLERANCE: f64 = 0.002;

/// How the spec sets the lens's focal length.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scale {
    /// The image circle spans this many degrees.
    Circle(f64),
    /// The frame's width spans this many degrees.
    Width(f64),
    /// The focal lengths fx and fy are given in pixels.
    Focal([f64; 2]),
}

/// A parsed inline lens. A centre or radius that the spec leaves out is filled in from the frame's size.
#[derive(Clone, Debug, PartialEq)]
pub struct InlineLens {
    model: LensModel,
    scale: Scale,
    centre: [Option<f64>; 2],
    skew: [f64; 2],
    radius: Option<f64>,
    /// The upright half-axis of an image circle that is squeezed into an oval. `radius` is then the level one.
    radius_y: Option<f64>,
    /// The user's limit on the off-axis angle, in degrees.
    limit: Option<f64>,
    /// The size of the frames whose pixels the numbers count. Without it, they count those of any frame.
    pub size: Option<Size>,
    pub dual: Option<DualKeys>,
    rectified: Option<Rectified>,
    notes: Vec<String>,
}

impl InlineLens {
    pub fn from_spec(mut spec: Spec) -> Result<Self> {
        if spec.value.is_empty() {
            return Err(Error::invalid("the model comes first, as in equidistant,fov=190"));
        }
        let (parse_model, family) = choose("lens model", &spec.value, &MODELS)?;
        let model = parse_model(&mut spec);
        let fov = if family == Family::Polynomial { None } else { spec.positive("fov")? };
        // If only one of `fx` and `fy` is given, it is used for both.
        let (fx, fy) = (spec.positive("fx")?, spec.positive("fy")?);
        let focal = fx.or(fy).map(|either| [either, fy.unwrap_or(either)]);
        let (centre, radius) = ([spec.number("cx")?, spec.number("cy")?], spec.positive("radius")?);
        let radius_y = spec.positive("radius_y")?;
        let skew = [spec.number("skew")?, spec.number("skew_y")?].map(Option::unwrap_or_default);
        let limit = spec.positive("limit")?;
        let (size, is_guessed) = (spec.parsed("size")?, spec.choice("guessed", &SWITCH)?.unwrap_or(false));
        let dual = (family == Family::Dual).then(|| DualKeys::parse(&mut spec, centre)).transpose()?;
        let rectified = rectified_keys::parse(&mut spec);
        let model = model?;
        // A misspelt key is the likely cause of a missing one, so unknown keys are reported first.
        spec.finish()?;
        let model = model.map_err(|key| Error::invalid(format!("`{key}` is missing; this model needs it")))?;
        if let Some(limit) = limit.filter(|&limit| limit > 180.0) {
            return Err(Error::invalid(format!("limit: {limit} is past the far pole; the most is 180")));
        }
        let valid = model.valid_angle().to_degrees();
        if valid < 1.0 {
            return Err(Error::invalid("the model turns back within 1 degree of its axis; check its coefficients"));
        }
        let mut notes = Vec::new();
        let scale = match (fov, focal) {
            (Some(_), Some(_)) => return Err(Error::invalid("`fov` and `fx` both set the focal length; keep one")),
            (Some(fov), None) => scale_from_fov(family, fov, valid)?,
            (None, Some(focal)) => Scale::Focal(focal),
            (None, None) => default_scale(family, valid, &mut notes)?,
        };
        if is_guessed && notes.is_empty() {
            notes.push("the field of view is only a guess".to_owned());
        }
        if dual.is_some_and(|dual| dual.is_fitted) {
            notes.iter_mut().for_each(|note| note.push_str(" until the seam is fitted"));
        }
        match (radius_y, radius, scale) {
            (None, ..) | (_, Some(_), Scale::Circle(_)) => {}
            (_, None, Scale::Circle(_)) => {
                return Err(Error::invalid("`radius_y` needs `radius`, the oval's half-width"));
            }
            _ => {
                return Err(Error::invalid(
                    "`radius_y` goes with a fisheye's `fov`; otherwise `fx` and `fy` squeeze the picture, and `limit` ends it",
                ));
            }
        }
        let lens =
            Self { model, scale, centre, skew, radius, radius_y, limit, size, dual, rectified: rectified?, notes };
        // The lens is placed on a large dummy frame, so that invalid numbers fail at start-up, before a camera is opened.
        lens.resolve(Size::new(16_384, 16_384), 1.0).map(|_| lens)
    }

    /// Returns messages that tell the user which values were assumed.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Returns whether the spec leaves it to the input how much the picture is squeezed. One that gives focal lengths,
    /// or the whole circle, was measured in the frame's own pixels.
    pub fn follows_pixel_aspect(&self) -> bool {
        let is_placed = self.radius.is_some() && self.centre.iter().all(Option::is_some);
        match self.scale {
            Scale::Circle(_) => self.radius_y.is_none() && !is_placed,
            Scale::Width(_) => self.model != LensModel::Equirect,
            Scale::Focal(_) => false,
        }
    }

    /// Returns whether the spec gives a round picture, whatever the input says of its pixels.
    pub fn insists_on_square_pixels(&self) -> bool {
        match self.scale {
            Scale::Circle(_) => self.radius_y.is_none() && !self.follows_pixel_aspect(),
            Scale::Width(_) => false,
            Scale::Focal([fx, fy]) => fx == fy,
        }
    }

    /// Places the lens on frames of a size, whose pixels are `pixel_aspect` times as wide as they are high.
    pub fn resolve(&self, size: Size, pixel_aspect: f64) -> Result<Camera> {
        let measured_on = self.size.unwrap_or(size);
        // Pixels of another shape give the frame another shape too, which the scaling already allows for.
        let [across, down] = measured_on.scale_to(size);
        let lens = self.place(measured_on, pixel_aspect * across / down)?;
        Ok(Camera { rectified: self.rectified, ..Camera::new(lens, measured_on) }.resized(size))
    }

    fn place(&self, size: Size, stated_aspect: f64) -> Result<Lens> {
        let pixel_aspect = if self.follows_pixel_aspect() { stated_aspect } else { 1.0 };
        let (width, height) = (f64::from(size.width), f64::from(size.height));
        let centres = self.dual.map(|dual| dual.centres(size, stated_aspect));
        let given_or_middle = [0, 1].map(|axis| self.centre[axis].unwrap_or(size.centre()[axis]));
        let centre = centres.map_or(given_or_middle, |[front, _]| front);
        let calibrated = |focal| Lens { circle: self.radius, ..Lens::new(self.model, focal, centre) };
        let mut lens = match self.scale {
            Scale::Circle(fov) => {
                let [width, height] = self.dual.map_or([width, height], |dual| dual.half_size(size, stated_aspect));
                let radius = self.radius.unwrap_or(width.min(height / pixel_aspect) / 2.0);
                Lens::oval(
                    self.model,
                    fov.to_radians(),
                    centre,
                    [radius, self.radius_y.unwrap_or(radius * pixel_aspect)],
                )
            }
            Scale::Width(fov) if self.model == LensModel::Equirect => {
                calibrated([width / fov.to_radians(), height / PI])
            }
            Scale::Width(fov) => {
                let focal = width / 2.0 / self.model.radius(fov.to_radians() / 2.0, 0.0);
                calibrated([focal, focal * pixel_aspect])
            }
            Scale::Focal(focal) => calibrated(focal),
        };
        lens.skew = self.skew;
        lens.max_angle = lens.max_angle.min(self.limit.map_or(PI, f64::to_radians));
        if let Some((dual, [_, centre])) = self.dual.zip(centres) {
            lens = lens.with_adjusted_back(centre, dual.adjustment());
        }
        // The backends work in single precision, so every number must fit an f32.
        let centres = lens.centre.into_iter().chain(lens.back.into_iter().flat_map(|back| back.centre));
        let mut numbers = lens.focal.into_iter().chain(lens.skew).chain(centres).chain(lens.circle);
        let tiny = || lens.focal.into_iter().find(|focal| !(*focal as f32).is_normal());
        match numbers.find(|value| !(*value as f32).is_finite()).or_else(tiny) {
            Some(value) => Err(Error::invalid(format!(
                "the lens has a focal length, skew, centre or radius of {value:e} pixels; check its numbers"
            ))),
            None if lens.skew[0] * lens.skew[1] >= lens.focal[0] * lens.focal[1] => {
                Err(Error::invalid("`skew` and `skew_y` flatten or mirror the picture; check them"))
            }
            None => Ok(lens),
        }
    }
}

/// Checks a `fov` against a model that is valid to `valid` degrees off its axis, and returns the scale that it sets.
fn scale_from_fov(family: Family, fov: f64, valid: f64) -> Result<Scale> {
    let refuse = |why: String| Err(Error::invalid(why).about("fov"));
    match family {
        _ if fov > 360.0 => refuse(format!("{fov} is more than a whole sphere; the most is 360")),
        Family::Pinhole | Family::Distorted if fov >= 180.0 => {
            refuse(format!("a pinhole sees less than 180 degrees, not {fov}; use `equidistant`"))
        }
        _ if fov / 2.0 > valid + ANGLE_TOLERANCE => {
            refuse(format!("this model holds for {:.1} degrees, not {fov}; give a smaller one", 2.0 * valid))
        }
        Family::Pinhole | Family::Distorted | Family::Panorama => Ok(Scale::Width(fov)),
        _ => Ok(Scale::Circle(fov)),
    }
}

/// Returns the default scale for a spec that has neither `fov` nor `fx`, and notes any `fov` that it assumes.
fn default_scale(family: Family, valid: f64, notes: &mut Vec<String>) -> Result<Scale> {
    let fov = match family {
        Family::Fisheye => 180.0,
        Family::Dual => 195.0,
        // This is the default view's 90°, or less if the distortion polynomial folds back before that.
        Family::Distorted => (1.8 * valid).floor().min(90.0),
        Family::Panorama => return Ok(Scale::Width(TAU.to_degrees())),
        Family::Polynomial => return Ok(Scale::Focal([1.0; 2])),
        Family::Pinhole | Family::Calibrated => {
            return Err(Error::invalid("the focal length is missing; give `fx` in pixels or `fov` in degrees"));
        }
    };
    notes.push(format!("neither `fov` nor `fx` is given, so fov={fov} is assumed"));
    scale_from_fov(family, fov, valid)
}

#[cfg(test)]
mod tests {
    use super::super::LensSpec;
    use super::*;

    /// Returns the x at which a ray lands on an 800x600 frame, when it is `degrees` to the right of the axis.
    fn lands(text: &str, degrees: f64) -> Option<f64> {
        let lens = LensSpec::parse(text).unwrap().resolve(Size::new(800, 600)).unwrap().lens;
        let point = lens.project([degrees.to_radians().sin(), 0.0, degrees.to_radians().cos()]);
        point.map(|point| (point[0] * 1e6).round() / 1e6)
    }

    #[test]
    fn the_circle_touches_the_shorter_sides_unless_told_otherwise() {
        assert_eq!(lands("equidistant,fov=200", 50.0), Some(399.5 + 150.0));
        assert_eq!(lands("Equidistant, FOV=200, cx=100, radius=200", 95.0), Some(290.0));
        assert_eq!(lands("equidistant", 91.0), None);
    }

    #[test]
    fn a_pinhole_spans_the_width_and_has_a_circle_only_if_given_one() {
        assert_eq!(lands("pinhole,fov=90", 45.0), Some(799.5));
        assert_eq!(lands("pinhole,fov=90,radius=300", 45.0), None);
        assert_eq!(lands("pinhole,fx=100,cx=0", 45.0), Some(100.0));
    }

    #[test]
    fn kb_takes_opencv_s_numbers_in_order() {
        let lens = LensSpec::parse("kb,fx=1,fy=2,cx=3,cy=4,k1=0.1,k2=0.2,k4=0.4").unwrap().resolve(Size::new(9, 9));
        assert_eq!(
            lens.map(|camera| camera.lens),
            Ok(Lens::new(LensModel::KannalaBrandt([0.1, 0.2, 0.0, 0.4]), [1.0, 2.0], [3.0, 4.0]))
        );
    }

    #[test]
    fn one_number_corrects_a_mild_distortion() {
        assert_eq!(lands("radtan,k1=-0.2", 45.0), Some(799.5));
        assert_eq!(lands("radtan,k1=-0.4,fov=60", 30.0), Some(799.5));
        assert_eq!(lands("radtan,k1=-0.4", 38.0), Some(799.5));
    }

    #[test]
    fn the_front_of_two_lenses_is_the_right_half() {
        assert_eq!([0.0, 180.0].map(|angle| lands("dual,fov=195", angle)), [Some(599.5), Some(199.5)]);
        assert_eq!([0.0, 180.0].map(|angle| lands("dual,front=left", angle)), [Some(199.5), Some(599.5)]);
        assert_eq!(lands("dual,fov=200", 50.0), Some(699.5));
    }

    #[test]
    fn the_pixels_aspect_squeezes_only_what_was_not_measured() {
        let squeeze = |text: &str| {
            let spec = InlineLens::from_spec(Spec::parse(text).unwrap()).unwrap();
            let [fx, fy] = spec.resolve(Size::new(640, 480), 0.75).unwrap().lens.focal;
            (fy / fx * 1e6).round() / 1e6
        };
        for text in ["equidistant", "equisolid,fov=190,radius=300", "pinhole,fov=90", "radtan,k1=-0.1", "dual"] {
            assert_eq!(squeeze(text), 0.75, "{text}");
        }
        for text in
            ["kb,fx=200", "equidistant,radius=200,cx=1,cy=2", "equidistant,radius=9,radius_y=9", "ocam,a0=9,a1=6"]
        {
            assert_eq!(squeeze(text), 1.0, "{text}");
        }
        assert_eq!(squeeze("equidistant,radius=320,radius_y=300"), 0.9375);
    }

    #[test]
    fn a_panorama_fills_the_frame() {
        assert_eq!(lands("equirect", 90.0), Some(599.5));
        assert_eq!(lands("equirect,fov=180", 45.0), Some(599.5));
    }

    #[test]
    fn wrong_lenses_are_refused_by_name() {
        for (text, words) in [
            ("equidistnat", "did you mean `equidistant`"),
            ("equidistant,fov=0", "fov"),
            ("equidistant,fov=361", "360"),
            ("pinhole,fov=180", "less than 180"),
            ("pinhole,fov=80,fx=100", "keep one"),
            ("kb,k1=0.1", "focal length is missing"),
            ("kb,fxx=3", "did you mean `fx`"),
            ("kb,fx=300,k2=nan", "k2"),
            ("orthographic,fov=181", "180.0 degrees"),
            ("stereographic,fov=360", "fov"),
            ("radtan,k1=-0.4,fov=100", "holds for 84.8 degrees"),
            ("radtan,k1=1e300", "k1"),
            ("omni,fx=300", "`xi` is missing"),
            ("omni,fx=300,xi=-1", "xi"),
            ("ds,fx=300,xi=0,alhpa=0.5", "did you mean `alpha`"),
            ("ds,fx=300,xi=0,alpha=1.5", "alpha"),
            ("eucm,fx=300,alpha=0.5,beta=0", "beta"),
            ("ocam,a0=300,a1=-200", "turns back"),
            ("dual,front=up", "front"),
            ("equidistant,radius_y=300", "needs `radius`"),
            ("kb,fx=300,radius=300,radius_y=200", "`limit`"),
            ("kb,fx=300,rect_fx=200", "needs all"),
            ("kb,fx=300,rect_fx=200,rect_fy=0,rect_cx=1,rect_cy=1", "in pixels"),
            ("kb,fx=300,rect_fx=200,rect_fy=200,rect_cx=1,rect_cy=1,r12=0.5", "not a rotation"),
            ("equisolid,limit=200", "limit"),
            ("fov=180", "model comes first"),
            ("equidistant,fov=1e-300", "focal length"),
            ("kb,fx=1e-300", "focal length"),
            ("equidistant,cx=1e300", "centre"),
        ] {
            let message = LensSpec::parse(text).unwrap_err().to_string();
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
