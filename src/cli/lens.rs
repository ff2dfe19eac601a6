//! `warpline lens` shows how a lens spec or a calibration file is understood.

use std::fmt;

use super::stdout::print;
use crate::base::error::{Error, Result};
use crate::capture::Input;
use crate::media::frame::Size;
use crate::optics::calibration::{LensSpec, camera_spec, model_name};
use crate::optics::geometry::Camera;
use crate::settings::expand_home;

/// The frame size that is assumed if neither the flags nor the calibration give one.
const DEFAULT_SIZE: Size = Size::new(1920, 1080);

#[derive(clap::Args, Debug)]
pub struct LensFlags {
    /// A typed lens, a calibration file or `auto`, as for --lens
    lens: String,

    /// The frame's size [default: the calibration's, or 1920x1080]
    #[arg(long, value_name = "WxH", conflicts_with = "input")]
    size: Option<String>,

    /// A picture or a clip from the camera, whose first frame gives the size, the pixels' aspect, and the circle or seam
    #[arg(short, long, allow_hyphen_values = true)]
    input: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The description of a lens that the command prints. Its angles are in degrees, and its fields are the JSON keys.
#[derive(serde::Serialize)]
struct LensReport {
    model: &'static str,
    file: Option<String>,
    width: u32,
    height: u32,
    fx: f64,
    fy: f64,
    cx: f64,
    cy: f64,
    /// The pixels that a radian spans at the centre. For most models, these are `fx` and `fy`.
    #[serde(skip)]
    focal_length: [f64; 2],
    fov: FieldOfView,
    /// The largest angle from the optical axis at which the lens model is valid.
    valid_angle: f64,
    notes: Vec<String>,
    spec: String,
}

#[derive(serde::Serialize)]
struct FieldOfView {
    horizontal: f64,
    vertical: f64,
    diagonal: f64,
}

pub fn run(flags: &LensFlags) -> Result<()> {
    let spec = LensSpec::parse(&expand_home(&flags.lens)).map_err(|error| error.about("lens"))?;
    let size = flags.size.as_deref().map(str::parse).transpose().map_err(|error: Error| error.about("--size"))?;
    let (camera, note) = match (&flags.input, size.or(spec.size())) {
        (Some(input), _) => spec.resolve_on(&Input::parse(&expand_home(input))?.first_frame_for(spec.is_dual())?)?,
        (None, _) if spec.is_auto() => {
            return Err(Error::invalid("`auto` needs a picture to look at; add -i IMAGE"));
        }
        (None, Some(size)) => (spec.resolve(size)?, spec.warning_for(size)),
        (None, None) => {
            (spec.resolve(DEFAULT_SIZE)?, Some(format!("a {DEFAULT_SIZE} frame is assumed; give --size for another")))
        }
    };
    let report = LensReport::new(&camera, spec.origin(), spec.notes().into_iter().chain(note).collect());
    print(&if flags.json { format!("{:#}\n", serde_json::json!(report)) } else { report.to_string() })
}

impl LensReport {
    fn new(camera: &Camera, file: Option<String>, notes: Vec<String>) -> Self {
        let degrees = |angle: f64| (angle.to_degrees() * 100.0).round() / 100.0;
        let (lens, Size { width, height }) = (&camera.lens, camera.frame_size);
        let ([fx, fy], [cx, cy]) = (lens.focal, lens.centre);
        let [horizontal, vertical, diagonal] = camera.field_of_view().map(degrees);
        let (fov, valid_angle) = (FieldOfView { horizontal, vertical, diagonal }, degrees(lens.max_angle));
        let (model, spec) = (model_name(lens), camera_spec(camera));
        let focal_length = lens.focal.map(|focal| focal * lens.model.magnification());
        Self { model, file, width, height, fx, fy, cx, cy, focal_length, fov, valid_angle, notes, spec }
    }
}

impl fmt::Display for LensReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FieldOfView { horizontal, vertical, diagonal } = self.fov;
        if let Some(file) = &self.file {
            writeln!(f, "file           {file}")?;
        }
        writeln!(f, "model          {}", self.model)?;
        writeln!(f, "frame          {}x{}", self.width, self.height)?;
        writeln!(f, "centre         {:.2}, {:.2}", self.cx, self.cy)?;
        writeln!(f, "focal length   {:.1}, {:.1} pixels", self.focal_length[0], self.focal_length[1])?;
        writeln!(f, "field of view  {horizontal:.1}° horizontal, {vertical:.1}° vertical, {diagonal:.1}° diagonal")?;
        writeln!(f, "valid range    up to {:.1}° off the axis", self.valid_angle)?;
        for note in &self.notes {
            writeln!(f, "note           {note}")?;
        }
        writeln!(f, "spec           {}", self.spec)
    }
}
