//! Follows a point between a view, the frame, the room and the floor.

use super::{Mount, ProjectionKind, View};
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::geometry::{Camera, Point, Ray};

/// One place in the room, in each of the ways that it can be given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    /// The unit ray in the room's axes.
    pub ray: Ray,
    /// The position on the frame, if the camera sees the place.
    pub frame: Option<Point>,
    /// Metres to the right and forward of the point below the camera, if the ray meets a floor of known depth.
    pub floor: Option<Point>,
}

impl Location {
    /// Takes a ray of any length in the room's axes.
    pub fn of_ray(ray: Ray, mount: Mount, camera: &Camera) -> Result<Self> {
        let length = ray[0].hypot(ray[1]).hypot(ray[2]);
        if !length.is_normal() {
            return Err(Error::invalid("ray: has no direction; give one such as 0,0,1"));
        }
        let ray = ray.map(|part| part / length);
        let frame = camera.lens.project(mount.rotation().inverse().apply(ray));
        Ok(Self { ray, frame: frame.filter(|&at| contains(camera.frame_size, at)), floor: mount.floor_point(ray) })
    }

    pub fn of_frame_point(point: Point, mount: Mount, camera: &Camera) -> Result<Self> {
        check_inside(camera.frame_size, point, "frame")?;
        let ray = camera.lens.unproject(point).ok_or_else(|| Error::invalid("the lens sees nothing there"))?;
        Self::of_ray(mount.rotation().apply(ray), mount, camera).map(|found| Self { frame: Some(point), ..found })
    }

    /// Returns the yaw and the pitch, in degrees, at which a flat view has this place at its centre.
    pub fn bearing(&self) -> [f64; 2] {
        let [x, y, z] = self.ray;
        [x.atan2(z), (-y).atan2(x.hypot(z))].map(f64::to_degrees)
    }
}

impl View {
    /// Returns the place that a position in the view shows.
    pub fn locate(&self, pixel: Point, mount: Mount, camera: &Camera) -> Result<Location> {
        self.refuse_map()?;
        let mapping = self.mapping(mount, camera);
        check_inside(mapping.size, pixel, "view")?;
        if self.projection == ProjectionKind::Source {
            return Location::of_frame_point(camera.frame_size.to_pixels(mapping.size.to_unit(pixel)), mount, camera);
        }
        let found = Location::of_ray(mount.rotation().apply(mapping.ray(pixel)), mount, camera)?;
        Ok(Location { frame: mapping.source(pixel), ..found })
    }

    /// Returns the position in the view that shows a place, or `None` if that lies outside the view.
    pub fn pixel_of(&self, place: &Location, mount: Mount, camera: &Camera) -> Result<Option<Point>> {
        self.refuse_map()?;
        let mapping = self.mapping(mount, camera);
        let pixel = match self.projection {
            ProjectionKind::Source => place.frame.map(|point| mapping.size.to_pixels(camera.frame_size.to_unit(point))),
            _ => mapping.projection.pixel((mount.rotation() * mapping.rotation).inverse().apply(place.ray)),
        };
        Ok(pixel.filter(|&pixel| contains(mapping.size, pixel)))
    }

    /// Fails if no point can be followed through this view.
    pub fn refuse_map(&self) -> Result<()> {
        match self.formulas.map {
            None => Ok(()),
            Some(_) => Err(Error::invalid(format!(
                "view {} has a `map` formula, through which no point can be followed; use another view",
                self.name
            ))),
        }
    }
}

/// A picture reaches half a pixel past its outermost pixel centres. Rounding errors on that edge are let through.
fn contains(size: Size, [x, y]: Point) -> bool {
    let is_within = |at: f64, side: u32| (-0.500_001..=f64::from(side) - 0.499_999).contains(&at);
    is_within(x, size.width) && is_within(y, size.height)
}

fn check_inside(size: Size, point: Point, what: &str) -> Result<()> {
    match contains(size, point) {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "{point:?} lies outside the {size} {what}; count its pixels from 0 at the top left"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::spec::Spec;
    use crate::optics::calibration::LensSpec;

    fn scene(mount: &str, view: &str) -> (Mount, Camera, View) {
        let mount = Mount::parse(mount).unwrap();
        let camera = LensSpec::parse("equidistant,fov=200").unwrap().resolve(Size::new(1001, 1001)).unwrap();
        (mount, camera, View::from_spec(Spec::parse(view).unwrap(), mount, 0).unwrap())
    }

    fn is_near(a: Point, b: Point) -> bool {
        (a[0] - b[0]).hypot(a[1] - b[1]) < 1e-5
    }

    #[test]
    fn a_view_that_looks_half_way_down_meets_the_floor_as_far_away_as_the_camera_is_high() {
        let (mount, camera, view) = scene("ceiling,height=3", "yaw=90,pitch=-45,size=101x101");
        let found = view.locate([50.0, 50.0], mount, &camera).unwrap();
        assert!(is_near(found.floor.unwrap(), [3.0, 0.0]) && is_near(found.bearing(), [90.0, -45.0]), "{found:?}");
        assert!(is_near(found.frame.unwrap(), [500.0 + 500.5 * 0.45, 500.0]), "{found:?}");
        assert_eq!(view.locate([50.0, -0.5], mount, &camera).unwrap().floor, None);
    }

    #[test]
    fn a_ground_view_is_true_to_scale_on_any_mount() {
        for mount in ["ceiling,height=3", "wall,pitch=-30,roll=4,yaw=10,height=7.5"] {
            let (mount, camera, view) =
                scene(mount, "projection=ground,extent=8,right=1,forward=5,yaw=90,size=801x401");
            let floor = |pixel| view.locate(pixel, mount, &camera).unwrap().floor.unwrap();
            assert!(is_near(floor([400.0, 200.0]), [1.0, 5.0]));
            // The top of the picture faces right, so its right edge lies back towards the camera.
            assert!(is_near(floor([800.5, 200.0]), [1.0, 1.0]));
            assert!(is_near(floor([400.0, 200.0 - 801.0 / 8.0]), [2.0, 5.0]));
        }
    }

    #[test]
    fn every_projection_gives_back_the_pixel_that_was_located() {
        let mut random = fastrand::Rng::with_seed(20);
        for (name, kind) in ProjectionKind::NAMES {
            let yaw = if kind.takes("yaw") { 25 } else { 0 };
            let (mount, camera, view) =
                scene("ceiling,pitch=7,roll=40,yaw=-9,height=2", &format!("projection={name},yaw={yaw},size=400x160"));
            let pixels = (0..50).map(|_| [399.0 * random.f64(), 159.0 * random.f64()]);
            let found: Vec<_> = pixels.filter_map(|at| Some((at, view.locate(at, mount, &camera).ok()?))).collect();
            assert!(found.len() > 30, "{name}");
            for (pixel, place) in found {
                assert!(is_near(view.pixel_of(&place, mount, &camera).unwrap().unwrap(), pixel), "{name} at {pixel:?}");
                let from_frame = place.frame.map(|at| Location::of_frame_point(at, mount, &camera).unwrap());
                assert!(from_frame.is_none_or(|again| is_near(again.bearing(), place.bearing())), "{name}");
            }
        }
    }

    #[test]
    fn what_lies_behind_a_flat_view_is_not_in_it() {
        let (mount, camera, view) = scene("wall", "");
        let behind = Location::of_ray([0.0, 0.0, -2.0], mount, &camera).unwrap();
        assert_eq!((view.pixel_of(&behind, mount, &camera), behind.frame), (Ok(None), None));
    }
}
