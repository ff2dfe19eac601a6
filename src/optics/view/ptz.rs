//! Moves a view as a pan-tilt-zoom camera. Pan and tilt run from -1 to 1, and zoom from 0 to 1, as in ONVIF.

use super::{ProjectionKind, View};
use crate::optics::geometry::Rotation;

/// At full speed a view pans by its own width each second, so that it stays easy to aim when it is zoomed in. It
/// never turns by more than this many degrees a second.
const MAX_TURN_RATE: f64 = 90.0;
/// At full speed a view zooms through this share of its range each second.
const ZOOM_RATE: f64 = 0.5;
const NARROWEST_FOV: f64 = 10.0;
pub(super) const MAX_SHIFT: f64 = 85.0;

/// A position, a step or a velocity. Positive values are right, up and closer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ptz {
    pub pan: f64,
    pub tilt: f64,
    pub zoom: f64,
}

/// A choice among the two groups of axes that a recorder commands separately.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtzAxes {
    pub pan_tilt: bool,
    pub zoom: bool,
}

impl PtzAxes {
    pub const ALL: Self = Self { pan_tilt: true, zoom: true };
}

impl Ptz {
    /// Returns the axes that this step or velocity moves.
    pub fn axes(self) -> PtzAxes {
        PtzAxes { pan_tilt: (self.pan, self.tilt) != (0.0, 0.0), zoom: self.zoom != 0.0 }
    }

    /// Returns a copy that takes its pan and tilt, its zoom, or both from `other`, as `axes` chooses.
    #[must_use]
    pub fn with_axes_of(self, other: Self, axes: PtzAxes) -> Self {
        let zoom = if axes.zoom { other.zoom } else { self.zoom };
        Self { zoom, ..if axes.pan_tilt { other } else { self } }
    }
}

impl View {
    /// Returns a copy that takes its direction, its field of view, or both from `other`, as `axes` chooses.
    #[must_use]
    pub fn with_axes_of(&self, other: &Self, axes: PtzAxes) -> Self {
        let Self { fov, vfov, ground, .. } = *if axes.zoom { other } else { self };
        let mut view = Self { fov, vfov, ..self.aimed_like(if axes.pan_tilt { other } else { self }) };
        view.ground.extent = ground.extent;
        view
    }

    /// Returns whether the view can pan, tilt and zoom. A `map` formula ignores the field of view.
    pub fn has_ptz(&self) -> bool {
        self.projection.takes("fov") && self.formulas.map.is_none()
    }

    /// Returns the position: pan is yaw over 180°, tilt is the elevation over 90°, and zoom is logarithmic.
    pub fn ptz_position(&self) -> Ptz {
        let zoom = (self.widest_fov() / self.fov).ln() / self.zoom_range();
        let tilt = wrapped(self.elevation()) / 90.0;
        Ptz { pan: wrapped(self.yaw) / 180.0, tilt: tilt.clamp(-1.0, 1.0), zoom: zoom.clamp(0.0, 1.0) }
    }

    #[must_use]
    pub fn panned_to(&self, pan: f64, tilt: f64) -> Self {
        self.aimed(pan * 180.0, tilt * 90.0)
    }

    #[must_use]
    pub fn zoomed_to(&self, zoom: f64) -> Self {
        Self { fov: rounded(self.widest_fov() * (-zoom.clamp(0.0, 1.0) * self.zoom_range()).exp()), ..self.clone() }
    }

    /// Returns the view after a step in the units of `ptz_position`. An axis with no step stays exactly as it is.
    #[must_use]
    pub fn stepped(&self, Ptz { pan, tilt, zoom }: Ptz) -> Self {
        let mut view = self.clone();
        if pan != 0.0 {
            view.yaw = rounded(wrapped(self.yaw + pan * 180.0));
        }
        if tilt != 0.0 {
            view = Self { yaw: view.yaw, ..view.aimed(0.0, wrapped(self.elevation()) + tilt * 90.0) };
        }
        if zoom != 0.0 {
            // A view that was set up beyond the range of the zoom must not jump into it.
            let (narrowest, widest) = (NARROWEST_FOV.min(self.fov), self.widest_fov().max(self.fov));
            view.fov = rounded(self.fov * (-zoom * self.zoom_range()).exp()).clamp(narrowest, widest);
        }
        view
    }

    /// Returns the view after it has moved at a velocity for some time.
    #[must_use]
    pub fn moved(&self, Ptz { pan, tilt, zoom }: Ptz, seconds: f64) -> Self {
        let degrees = self.fov.min(MAX_TURN_RATE) * seconds;
        self.stepped(Ptz { pan: pan * degrees / 180.0, tilt: tilt * degrees / 90.0, zoom: zoom * ZOOM_RATE * seconds })
    }

    /// Returns the view whose centre shows what this one shows at a point. The point (1, 0) is the middle of the
    /// right edge, and (0, 1) that of the top edge. The mount plays no part, since yaw and pitch are the room's.
    #[must_use]
    pub fn centred_on(&self, x: f64, y: f64) -> Self {
        let Some((size, projection)) = self.size.zip(self.size.and_then(|size| self.room_projection(size))) else {
            // A polar view has no centre to tilt, and its columns are evenly spaced in yaw.
            return self.stepped(Ptz { pan: x * self.fov / 360.0, ..Ptz::default() });
        };
        if (x, y) == (0.0, 0.0) {
            return self.clone();
        }
        let [across, down] = size.centre();
        let pixel = [across + x * f64::from(size.width) / 2.0, down - y * f64::from(size.height) / 2.0];
        let [right, below, ahead] =
            Rotation::from_degrees(self.yaw, self.pitch, self.roll).apply(projection.ray(pixel));
        let level = right.hypot(ahead);
        // Straight up or down, any yaw would do, so the picture is not turned.
        let yaw = if level > 1e-9 { right.atan2(ahead).to_degrees() } else { self.yaw };
        self.aimed(yaw, (-below).atan2(level).to_degrees())
    }

    /// Returns how far above the horizon the view's centre looks.
    fn elevation(&self) -> f64 {
        self.pitch + self.shift
    }

    /// A panorama tilts by its shift, which keeps the horizon straight. A polar view only pans.
    fn aimed(&self, yaw: f64, elevation: f64) -> Self {
        let mut view = Self { yaw: rounded(wrapped(yaw)), ..self.clone() };
        if self.projection.takes("shift") {
            view.shift = rounded(elevation - self.pitch).clamp(-MAX_SHIFT, MAX_SHIFT);
        } else if self.projection != ProjectionKind::Polar {
            // A view that was set up beyond a pole must not jump back to it.
            let limit = wrapped(self.pitch).abs().max(90.0);
            view.pitch = rounded(elevation).clamp(-limit, limit);
        }
        view
    }

    pub(super) fn widest_fov(&self) -> f64 {
        match self.projection {
            ProjectionKind::Flat => 120.0,
            ProjectionKind::Stereographic | ProjectionKind::Fisheye => 180.0,
            _ => 360.0,
        }
    }

    /// Returns the logarithm of the magnification between zoom 0 and zoom 1.
    fn zoom_range(&self) -> f64 {
        (self.widest_fov() / NARROWEST_FOV).ln()
    }
}

/// Returns the same direction as an angle from -180 to 180.
fn wrapped(degrees: f64) -> f64 {
    if degrees.abs() <= 180.0 { degrees } else { (degrees + 180.0).rem_euclid(360.0) - 180.0 }
}

/// Rounds an angle to far less than a pixel, so that users see 30 and not 29.999999999999996.
fn rounded(degrees: f64) -> f64 {
    (degrees * 1e6).round() / 1e6 + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::spec::Spec;
    use crate::media::frame::Size;
    use crate::optics::calibration::LensSpec;
    use crate::optics::view::Mount;

    fn view(spec: &str) -> View {
        View::from_spec(Spec::parse(spec).unwrap(), Mount::default(), 0).unwrap()
    }

    #[test]
    fn centring_brings_any_point_to_the_middle_on_any_mount() {
        let camera = LensSpec::parse("equidistant").unwrap().resolve(Size::new(999, 999)).unwrap();
        let mut random = fastrand::Rng::with_seed(19);
        for case in 0..2000 {
            let mut within = |limit: f64| (random.f64() * 2.0 - 1.0) * limit;
            let surface = ["wall", "ceiling", "floor"][case % 3];
            let mount = Mount::parse(&format!("{surface},pitch={},roll={}", within(30.0), within(180.0))).unwrap();
            let aim = match ["flat", "stereographic", "fisheye", "cylindrical", "equirect"][case % 5] {
                kind @ ("cylindrical" | "equirect") => format!("{kind},shift={},pitch={}", within(30.0), within(9.0)),
                kind => format!("{kind},pitch={},roll={}", within(120.0), within(180.0)),
            };
            let before =
                view(&format!("projection={aim},yaw={},fov={},size=640x360", within(400.0), 70.0 + within(60.0)));
            let (x, y) = (within(1.0), within(1.0));
            let unit = |view: &View, pixel| {
                let ray = view.mapping(mount, &camera).ray(pixel);
                ray.map(|part| part / ray.iter().map(|part| part * part).sum::<f64>().sqrt())
            };
            let wanted = unit(&before, [319.5 + 320.0 * x, 179.5 - 180.0 * y]);
            let centre = unit(&before.centred_on(x, y), [319.5, 179.5]);
            assert!((0..3).all(|axis| (wanted[axis] - centre[axis]).abs() < 1e-7), "{before:?} on {mount}: {x}, {y}");
        }
    }

    #[test]
    fn the_edges_of_a_level_view_lie_at_half_its_field_of_view() {
        let level = view("fov=90,size=200x200");
        assert_eq!((level.centred_on(1.0, 0.0).yaw, level.centred_on(0.0, -1.0).pitch), (45.0, -45.0));
        let down = view("yaw=30,pitch=-45,fov=90,size=200x200").centred_on(0.0, -1.0);
        assert_eq!((down.yaw, down.pitch), (30.0, -90.0));
        assert_eq!(view("projection=polar,yaw=170").centred_on(0.5, 1.0), view("projection=polar,yaw=-100"));
    }

    #[test]
    fn a_position_reads_back_as_it_was_set() {
        for spec in ["", "projection=cylindrical,pitch=5", "projection=fisheye"] {
            let Ptz { pan, tilt, zoom } = view(spec).panned_to(-0.25, 0.5).zoomed_to(0.75).ptz_position();
            assert!((pan + 0.25).abs() + (tilt - 0.5).abs() + (zoom - 0.75).abs() < 1e-6, "{spec}");
        }
        assert_eq!([0.0, 1.0].map(|zoom| view("").zoomed_to(zoom).fov), [120.0, 10.0]);
    }

    #[test]
    fn a_move_wraps_round_in_pan_and_stops_at_the_ends_of_tilt_and_zoom() {
        let far = view("fov=60").moved(Ptz { pan: 1.0, tilt: -1.0, zoom: 1.0 }, 4.0);
        assert_eq!((far.yaw, far.pitch, far.fov), (-120.0, -90.0, 10.0));
        assert_eq!(view("pitch=-120").stepped(Ptz { tilt: 0.1, ..Ptz::default() }).pitch, -111.0);
        assert_eq!(view("fov=150").stepped(Ptz { zoom: -0.1, ..Ptz::default() }).fov, 150.0);
        assert_eq!(view("yaw=700,pitch=100").stepped(Ptz::default()), view("yaw=700,pitch=100"));
    }
}
