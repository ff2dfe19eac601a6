//! Turns the user's description of a lens into a `Camera` for frames of a known size. The description is an inline spec
//! such as `equidistant,fov=190`, a calibration file, or `auto`.

mod auto;
mod dual_keys;
mod files;
mod inline;
mod lens_model_keys;
mod rectified_keys;
mod seam;
mod to_spec;
mod tracker;

use std::path::Path;

use auto::{AutoLens, CircleSearch};
use dual_keys::DualKeys;
pub use files::write_calibration;
use files::{Calibration, stretch_warning};
use inline::InlineLens;
use lens_model_keys::MODELS;
use seam::{SeamUnknowns, fit_seam, seam_outcome};
pub use to_spec::{camera_spec, inline_spec, lasting_spec, model_name};
pub use tracker::LensTracker;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_SIDE;
use crate::base::spec::{Spec, unknown};
use crate::media::frame::{Frame, Size};
use crate::optics::geometry::Camera;

/// The name of the default lens, which is detected from the image circle in the frames.
pub const AUTO: &str = "auto";

/// A lens as the user described it. `resolve` turns it into a `Camera` once the frame size is known.
#[derive(Clone, Debug, PartialEq)]
pub struct LensSpec(LensSource);

#[derive(Clone, Debug, PartialEq)]
enum LensSource {
    Inline(Box<InlineLens>),
    File(Box<Calibration>),
    Auto(AutoLens),
}

impl LensSpec {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_in(text, Path::new(""))
    }

    /// Parses a lens, and looks for a relative path in `folder`. A model's name wins over a file's, so a file that is
    /// named like a model must be written `./kb`.
    pub fn parse_in(text: &str, folder: &Path) -> Result<Self> {
        let word = text.split(',').next().unwrap_or_default().trim();
        let names = || MODELS.iter().map(|(name, _)| *name).chain([AUTO]);
        let parse_inline = || Ok(Self(LensSource::Inline(InlineLens::from_spec(Spec::parse(text)?)?.into())));
        match names().find(|name| name.eq_ignore_ascii_case(word)) {
            Some(AUTO) => return Ok(Self(LensSource::Auto(AutoLens::from_spec(Spec::parse(text)?)?))),
            Some(_) => return parse_inline(),
            None if word.is_empty() => return parse_inline(),
            None => {}
        }
        let spec = Spec::parse_path(&folder.join(text.trim()).to_string_lossy())?;
        if Path::new(&spec.value).exists() || Self::names_file(text) {
            Ok(Self(LensSource::File(files::load(spec)?.into())))
        } else if word.contains('=') {
            parse_inline()
        } else {
            Err(unknown("lens model or file", word, names()))
        }
    }

    /// Returns whether a spec starts with something that can only be a path.
    pub fn names_file(text: &str) -> bool {
        let word = text.split(',').next().unwrap_or_default();
        word.contains(std::path::is_separator) || (word.contains('.') && !word.contains('='))
    }

    /// Parses a lens that is typed in full. It never looks at the disk, so the text may come from the network.
    pub fn parse_typed(text: &str) -> Result<Self> {
        let word = text.split(',').next().unwrap_or_default().trim();
        let names = || MODELS.iter().map(|(name, _)| *name).chain([AUTO]);
        match names().any(|name| name.eq_ignore_ascii_case(word)) {
            true => Self::parse(text),
            false if word.contains(['/', '\\', '.']) && !word.contains('=') => Err(Error::invalid(
                "only the settings can name a file; `warpline lens FILE` prints a typed spec that can stand here",
            )),
            false => Err(unknown("lens model", word, names())),
        }
    }

    /// Returns whether the field of view is assumed, because the user gave neither it nor a calibration.
    pub fn is_guessed(&self) -> bool {
        match &self.0 {
            LensSource::Inline(inline) => !inline.notes().is_empty(),
            LensSource::File(_) => false,
            LensSource::Auto(auto) => !auto.notes().is_empty(),
        }
    }

    pub fn is_auto(&self) -> bool {
        matches!(self.0, LensSource::Auto(_))
    }

    /// Returns whether `resolve_on` looks at the frame's pixels, for an image circle or a seam.
    pub fn reads_pixels(&self) -> bool {
        self.is_auto() || self.seam_unknowns().is_some()
    }

    pub fn is_dual(&self) -> bool {
        self.dual().is_some()
    }

    /// Describes the calibration file's format and which of its cameras was read. Other lenses give `None`.
    pub fn origin(&self) -> Option<String> {
        self.calibration().map(Calibration::origin)
    }

    /// Returns the frame size at which the lens was calibrated, if its file or its spec states one.
    pub fn size(&self) -> Option<Size> {
        if let LensSource::Inline(inline) = &self.0 { inline.size } else { self.calibration()?.size() }
    }

    /// Returns a warning if the lens seems to be meant for other frames, or says how a dual fisheye's frame is divided.
    pub fn warning_for(&self, frame_size: Size) -> Option<String> {
        self.size_message(frame_size, 1.0).map(|(_, message)| message)
    }

    fn size_message(&self, frame_size: Size, pixel_aspect: f64) -> Option<(log::Level, String)> {
        match (self.dual(), self.calibration()) {
            (Some(dual), _) => dual.layout_message(frame_size, pixel_aspect),
            (_, Some(calibration)) => Some((log::Level::Warn, calibration.warning_for(frame_size)?)),
            _ => Some((log::Level::Warn, stretch_warning(self.size()?, frame_size)?)),
        }
    }

    /// Returns messages that tell the user what was assumed about the lens.
    pub fn notes(&self) -> Vec<String> {
        match &self.0 {
            LensSource::Inline(inline) => inline.notes().to_vec(),
            LensSource::File(calibration) => calibration.notes().to_vec(),
            LensSource::Auto(auto) => auto.notes(),
        }
    }

    /// Returns whether `resolve` succeeds for every frame size. A lens's numbers scale with the frame, so it is enough
    /// to try the smallest size and the largest.
    pub fn suits_any_size(&self) -> bool {
        [16, MAX_SIDE].into_iter().all(|side| self.resolve(Size::new(side, side)).is_ok())
    }

    /// Returns the camera for frames of a size, with square pixels. With no pixels to look at, `auto` assumes that there
    /// is no image circle; use `resolve_on` or a `LensTracker` to detect one.
    pub fn resolve(&self, frame_size: Size) -> Result<Camera> {
        self.resolve_squeezed(frame_size, 1.0)
    }

    fn resolve_squeezed(&self, frame_size: Size, pixel_aspect: f64) -> Result<Camera> {
        match &self.0 {
            LensSource::Inline(inline) => {
                let camera = inline.resolve(frame_size, pixel_aspect);
                camera.map_err(|error| error.about(format_args!("on {frame_size} frames")))
            }
            LensSource::File(calibration) => calibration.resolve(frame_size),
            LensSource::Auto(auto) => Ok(Camera::new(auto.lens(None, frame_size, pixel_aspect), frame_size)),
        }
    }

    /// Returns the camera for one frame, with a message for the user: what `auto` found, what became of the pixels' aspect
    /// and of a seam, or a calibration's warning.
    pub fn resolve_on(&self, frame: &Frame) -> Result<(Camera, Option<String>)> {
        let (size, aspect) = (frame.layout.size, frame.credible_pixel_aspect());
        let LensSource::Auto(auto) = &self.0 else {
            let mut camera = self.resolve_squeezed(size, aspect)?;
            let messages = self.size_message(size, aspect).into_iter().chain(self.aspect_message(aspect));
            let mut messages: Vec<_> = messages.map(|(_, message)| message).collect();
            if let Some(unknowns) = self.seam_unknowns() {
                let fit = fit_seam(frame, &camera.lens, unknowns);
                messages.push(seam_outcome(&camera.lens, fit));
                camera.lens = fit.map_or(camera.lens, |fit| fit.pair);
            }
            return Ok((camera, (!messages.is_empty()).then(|| messages.join("; "))));
        };
        let mut search = CircleSearch::default();
        search.offer(frame);
        let circle = search.circle();
        Ok((Camera::new(auto.lens(circle, size, aspect), size), Some(auto.outcome(circle, size, aspect))))
    }

    /// Says whether an inline lens allows for pixels that are not square, and how loudly to log that.
    fn aspect_message(&self, pixel_aspect: f64) -> Option<(log::Level, String)> {
        let LensSource::Inline(inline) = &self.0 else { return None };
        let fact = format!("the input says that its pixels are {pixel_aspect:.3} times as wide as they are high");
        if pixel_aspect == 1.0 {
            None
        } else if inline.follows_pixel_aspect() {
            Some((log::Level::Info, format!("{fact}, and the lens is squeezed to match")))
        } else {
            let remedy = format!("if that is so, make `fy` or `radius_y` {pixel_aspect:.3} times `fx` or `radius`");
            inline
                .insists_on_square_pixels()
                .then(|| (log::Level::Warn, format!("{fact}, but the lens is round; {remedy}")))
        }
    }

    fn dual(&self) -> Option<&DualKeys> {
        if let LensSource::Inline(inline) = &self.0 { inline.dual.as_ref() } else { None }
    }

    /// Returns what is to be fitted to the seam, if the lens has one.
    fn seam_unknowns(&self) -> Option<SeamUnknowns> {
        self.dual()?.unknowns(self.is_guessed())
    }

    fn calibration(&self) -> Option<&Calibration> {
        if let LensSource::File(calibration) = &self.0 { Some(calibration) } else { None }
    }
}
