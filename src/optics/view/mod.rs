//! Views: their settings, how a spec describes them, and the `Mapping` that each gives. Angles here are in degrees, as
//! users write them.

mod camera_keys;
mod formulas;
mod ground;
mod label;
mod layout;
mod level;
mod locate;
mod mount;
mod preset;
mod projection_kind;
mod ptz;
mod steer;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::time::Duration;

pub use camera_keys::CAMERA_KEYS;
pub use formulas::{FORMULA_KEYS, Formulas, PARAMETER_PREFIX};
pub use ground::{GROUND_KEYS, GroundArea};
pub use label::Label;
pub use layout::{LayoutView, ViewLayout};
pub use locate::Location;
pub use mount::{Mount, Surface};
pub use preset::{PRESET_KEYS, check_preset_name, read_preset};
pub use projection_kind::ProjectionKind;
pub use ptz::{Ptz, PtzAxes};

use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_NAME, MAX_VIEWS};
use crate::base::spec::{SWITCH, Scalar, Spec, name_of};
use crate::formula::ValueKind;
use crate::media::frame::Size;
use crate::media::h264::encoder;
use crate::optics::geometry::{Camera, Mapping, Projection, Rotation, Sampling, Shape};

const SAMPLINGS: [(&str, bool); 2] = [("bilinear", false), ("bicubic", true)];

/// A virtual camera in the room, which is rendered from the real camera's frames.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// The view's name, which is safe to use in a URL, a file name and a metric's label.
    pub name: String,
    pub projection: ProjectionKind,
    pub yaw: f64,
    pub pitch: f64,
    pub roll: f64,
    /// The horizontal field of view, from edge to edge.
    pub fov: f64,
    /// How far above the horizon a panorama's middle row looks. Unlike pitch, a shift keeps the horizon straight.
    pub shift: f64,
    /// The angle that a polar view spans vertically, measured from the camera's axis.
    pub vfov: f64,
    pub ground: GroundArea,
    /// The view's size in pixels. With `None`, the view has the size of the frame.
    pub size: Option<Size>,
    pub sampling: Sampling,
    pub formulas: Formulas,
    /// Whether auto levels adjust the view's tones from its histogram.
    pub levels: bool,
    /// Whether the view's brightness and motion are measured and reported.
    pub measure: bool,
    /// The size of the sub-stream, which shows the same picture with fewer pixels.
    pub sub: Option<Size>,
    /// The view's H.264 has this many bits a second, whatever the setting for all views says.
    pub bitrate: Option<u32>,
    pub label: Option<Label>,
    /// The view visits its presets in turn, and stays at each for this long.
    pub tour: Option<Duration>,
    /// The address of an ONVIF endpoint that offers this view alone.
    pub onvif_listen: Option<SocketAddr>,
}

impl View {
    /// Returns the warnings about the view's formulas. A view with the frame's size is taken to have 1920x1080.
    pub fn warnings(&self) -> Vec<String> {
        self.formulas.warnings(self.size.unwrap_or(Size::new(1920, 1080)))
    }

    pub fn log_warnings(&self) {
        self.warnings().iter().for_each(|warning| log::warn!("view {}: {warning}", self.name));
    }

    /// Parses a view. The mount decides its defaults, such as the pitch. `index` is the view's position in its list,
    /// from 0, and gives the default name: `view1`, `view2` and so on.
    pub fn from_spec(mut spec: Spec, mount: Mount, index: usize) -> Result<Self> {
        let name = take_name(&mut spec, index)?;
        let projection = spec.choice("projection", &ProjectionKind::NAMES)?.unwrap_or(ProjectionKind::Flat);
        let mut angle = |key| projection.angle(&mut spec, key);
        let (pitch, shift) = (angle("pitch")?, angle("shift")?);
        let (yaw, roll, fov, vfov) = (angle("yaw")?, angle("roll")?, angle("fov")?, angle("vfov")?);
        let size = spec.parsed("size")?.or(projection.default_size(mount.surface));
        let mut view = Self {
            name,
            projection,
            yaw: yaw.unwrap_or(0.0),
            pitch: pitch.unwrap_or(projection.default_pitch(mount.surface)),
            roll: roll.unwrap_or(0.0),
            fov: fov.unwrap_or(projection.default_fov(mount.surface)),
            shift: shift.unwrap_or(0.0),
            vfov: vfov.unwrap_or(90.0),
            ground: GroundArea::read(&mut spec, projection, mount.surface, size)?,
            size,
            sampling: Sampling {
                bicubic: spec.choice("sampling", &SAMPLINGS)?.unwrap_or(false),
                antialias: spec.choice("antialias", &SWITCH)?.unwrap_or(true),
            },
            formulas: Formulas::read(&mut spec)?,
            levels: spec.choice("levels", &[&[("auto", true)], &SWITCH[..]].concat())?.unwrap_or(false),
            measure: spec.choice("measure", &SWITCH)?.unwrap_or(false),
            sub: spec.read("sub", camera_keys::sub)?.flatten(),
            bitrate: spec.read("bitrate", encoder::bitrate)?.flatten(),
            label: spec.read("label", camera_keys::label)?.flatten(),
            tour: spec.read("tour", camera_keys::tour)?.flatten(),
            onvif_listen: spec.read("onvif_listen", camera_keys::onvif_listen)?.flatten(),
        };
        spec.finish()?;
        if view.sub.is_some() {
            camera_keys::check_name_for_sub(&view.name)?;
        }
        if projection == ProjectionKind::Source
            && view.formulas.map.as_ref().is_some_and(|map| map.kind == ValueKind::Ray)
        {
            return Err(Error::invalid(
                "map: a source view has no lens for a ray; use source(x, y), or another projection",
            ));
        }
        if pitch.is_none() && shift.is_none() {
            // Adding 0.0 turns a result of -0.0, which would be printed with its sign, into 0.0.
            view.shift = view.shift_to_the_horizon() * mount.surface.pitch() / 90.0 + 0.0;
        }
        Ok(view)
    }

    /// Refuses a mount on which this view cannot be made.
    pub fn check_mount(&self, mount: Mount) -> Result<()> {
        match (self.projection, mount.needed_height()) {
            (ProjectionKind::Ground, Err(error)) => Err(error.about(format_args!("ground view {}", self.name))),
            _ => Ok(()),
        }
    }

    /// Returns the size of the shift that puts the horizon on a panorama's top or bottom edge, as far as the pole
    /// allows.
    fn shift_to_the_horizon(&self) -> f64 {
        let half_height = self.size.map_or(0.0, |size| self.fov / 2.0 * f64::from(size.height) / f64::from(size.width));
        let shift = match self.projection {
            ProjectionKind::Cylindrical => half_height.to_radians().atan().to_degrees().min(80.0),
            ProjectionKind::Equirect => half_height.min(90.0 - half_height).max(0.0),
            _ => 0.0,
        };
        (shift * 100.0).round() / 100.0
    }

    /// Returns the keys and values that recreate this view on any mount. The name is not among them.
    pub fn pairs(&self) -> Vec<(String, Scalar)> {
        let Self { yaw, pitch, roll, fov, shift, vfov, .. } = *self;
        let angles = [("yaw", yaw), ("pitch", pitch), ("roll", roll), ("fov", fov), ("shift", shift), ("vfov", vfov)];
        let lengths = GROUND_KEYS.into_iter().zip([self.ground.extent, self.ground.right, self.ground.forward]);
        let angles = angles.into_iter().chain(lengths).filter(|(key, _)| self.projection.takes(key));
        let mut pairs = vec![("projection", Scalar::Text(self.projection.to_string()))];
        pairs.extend(angles.map(|(key, angle)| (key, Scalar::Number(angle))));
        pairs.extend(self.size.map(|size| ("size", Scalar::Text(size.to_string()))));
        pairs.push(("sampling", Scalar::Text(name_of(self.sampling.bicubic, &SAMPLINGS).to_owned())));
        pairs.push(("antialias", Scalar::Switch(self.sampling.antialias)));
        pairs.extend(self.levels.then(|| ("levels", Scalar::Text("auto".to_owned()))));
        pairs.extend(self.measure.then_some(("measure", Scalar::Switch(true))));
        pairs.extend(self.sub.map(|size| ("sub", Scalar::Text(size.to_string()))));
        pairs.extend(self.bitrate.map(|bits| ("bitrate", Scalar::Number(bits.into()))));
        pairs.extend(self.label.as_ref().map(|label| ("label", Scalar::Text(label.to_string()))));
        pairs.extend(self.tour.map(|dwell| ("tour", Scalar::Number(dwell.as_secs_f64()))));
        pairs.extend(self.onvif_listen.map(|address| ("onvif_listen", Scalar::Text(address.to_string()))));
        pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(self.formulas.pairs()).collect()
    }

    /// Returns each of `pairs` as a key and its line in a TOML table.
    pub fn toml_lines(&self) -> Vec<(String, String)> {
        let line = |(key, value): (String, Scalar)| {
            let written = if key.is_ascii() { key.clone() } else { format!("\"{key}\"") };
            Some((key, format!("{written} = {}", toml::Value::try_from(value).ok()?)))
        };
        self.pairs().into_iter().filter_map(line).collect()
    }

    /// Returns the pinhole matrix K of a flat or rectified view, row by row. Only a rectified view needs `camera`.
    pub fn camera_matrix(&self, camera: Option<&Camera>) -> Option<[[f64; 3]; 3]> {
        let Projection { focal: [fx, fy], centre: [cx, cy], .. } = match self.projection {
            _ if self.formulas.map.is_some() => return None,
            ProjectionKind::Flat => Projection::flat(self.size?, self.fov.to_radians()),
            ProjectionKind::Rectified => self.mapping(Mount::default(), camera?).projection,
            _ => return None,
        };
        Some([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]])
    }

    /// Returns the mapping from this view's pixels to the frames of a camera on a mount.
    pub fn mapping(&self, mount: Mount, camera: &Camera) -> Mapping {
        let Camera { lens, frame_size, rectified } = *camera;
        let size = self.size.unwrap_or(frame_size);
        let (projection, to_camera) = match (self.room_projection(size), self.projection) {
            (Some(projection), _) => (projection, mount.rotation().inverse()),
            (None, ProjectionKind::Polar) => self.polar(size, mount),
            (None, ProjectionKind::Ground) => {
                // `check_mount` has made sure that there is a height.
                (self.ground.projection(size, self.yaw, mount.height.unwrap_or(1.0)), mount.rotation().inverse())
            }
            (None, ProjectionKind::Rectified) => {
                // If the calibration has no projection matrix P, the lens's own camera matrix is used, as in OpenCV's
                // `undistort`.
                let focal = lens.focal.map(|focal| focal * lens.model.magnification());
                let own = (Projection { shape: Shape::Flat, focal, centre: lens.centre }, Rotation::IDENTITY);
                let (projection, rotation) = rectified.unwrap_or(own);
                (projection.resized(frame_size, size), rotation)
            }
            (None, _) => {
                return Mapping { sampling: self.sampling, ..Mapping::whole_frame(frame_size, size) };
            }
        };
        let rotation = to_camera * Rotation::from_degrees(self.yaw, self.pitch, self.roll);
        Mapping { size, projection, rotation, lens, frame_size, sampling: self.sampling }
    }

    /// Returns the mapping of the sub-stream. If its shape differs, it shows the whole view stretched, as a camera's does.
    pub fn sub_mapping(&self, mount: Mount, camera: &Camera) -> Mapping {
        let whole = self.mapping(mount, camera);
        let size = self.sub.unwrap_or(whole.size);
        Mapping { size, projection: whole.projection.resized(whole.size, size), ..whole }
    }

    /// Returns the projection of a view that its angles alone decide, or `None` if it depends on the camera or its mount.
    fn room_projection(&self, size: Size) -> Option<Projection> {
        let shifted = |shape, height: f64| {
            let level = Projection::new(shape, size, self.fov.to_radians());
            Some(Projection { centre: [level.centre[0], level.centre[1] + height * level.focal[1]], ..level })
        };
        match self.projection {
            ProjectionKind::Flat => shifted(Shape::Flat, 0.0),
            ProjectionKind::Stereographic => shifted(Shape::Stereographic, 0.0),
            ProjectionKind::Fisheye => shifted(Shape::Equidistant, 0.0),
            ProjectionKind::Cylindrical => shifted(Shape::Cylinder, self.shift.to_radians().tan()),
            ProjectionKind::Equirect => shifted(Shape::Sphere, self.shift.to_radians()),
            ProjectionKind::Polar | ProjectionKind::Rectified | ProjectionKind::Source | ProjectionKind::Ground => None,
        }
    }

    /// Returns the projection and rotation of a polar view, which unwraps the image around the camera's axis. The axis
    /// is the bottom row, or the top row on a floor mount. A wall camera is unwrapped as if it were on a ceiling.
    fn polar(&self, size: Size, mount: Mount) -> (Projection, Rotation) {
        let sphere = Projection::new(Shape::Sphere, size, self.fov.to_radians());
        let height = f64::from(size.height);
        let focal = height / self.vfov.to_radians();
        let to_pole = focal * 90f64.to_radians();
        let (mount, equator) = match mount.surface {
            Surface::Floor => (mount, to_pole - 0.5),
            Surface::Ceiling => (mount, height - 0.5 - to_pole),
            Surface::Wall => (Mount { surface: Surface::Ceiling, pitch: 0.0, ..mount }, height - 0.5 - to_pole),
        };
        let projection = Projection { focal: [sphere.focal[0], focal], centre: [sphere.centre[0], equator], ..sphere };
        (projection, mount.rotation().inverse())
    }
}

/// Takes the name out of a view's spec and checks it. The default name comes from `index`, the view's position in its
/// list.
pub fn take_name(spec: &mut Spec, index: usize) -> Result<String> {
    if !spec.value.is_empty() {
        let word = &spec.value;
        return Err(Error::invalid(format!("`{word}` has no key; write name={word} or projection={word}")));
    }
    let name = spec.text("name").unwrap_or_else(|| format!("view{}", index + 1));
    check_name(&name).map(|()| name)
}

/// Refuses a name that is not safe in a URL or a file name.
pub fn check_name(name: &str) -> Result<()> {
    let safe = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if safe && (1..=MAX_NAME).contains(&name.len()) && !name.starts_with('-') {
        return Ok(());
    }
    let name: String = name.chars().take(MAX_NAME + 1).collect();
    Err(Error::invalid(format!(
        "name: {name:?} would not do in a URL or a file name; use 1 to {MAX_NAME} of A-Z, a-z, 0-9, `_` and, after the first, `-`"
    )))
}

/// Refuses a list that has too many views, or two with the same name. Names are compared without letter case, because
/// neither the names of settings in the environment nor files on a FAT card tell cases apart.
pub fn check_view_list(views: &[View]) -> Result<()> {
    check_view_names(&views.iter().map(|view| view.name.as_str()).collect::<Vec<_>>())
}

/// Makes the checks of `check_view_list` on the names alone.
pub fn check_view_names(names: &[&str]) -> Result<()> {
    if names.len() > MAX_VIEWS {
        return Err(Error::invalid(format!("{} views are too many; the limit is {MAX_VIEWS}", names.len())));
    }
    for (index, name) in names.iter().enumerate() {
        if names[..index].iter().any(|earlier| earlier.eq_ignore_ascii_case(name)) {
            return Err(Error::invalid(format!("two views are named `{name}`; give one another name")));
        }
    }
    Ok(())
}
