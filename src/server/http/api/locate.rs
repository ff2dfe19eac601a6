//! Serves `locate`, which gives one place as a view's pixel, a point of the frame, a bearing and a point on the floor.

use std::time::Instant;

use serde_json::{Value, json};

use super::body::camera;
use crate::base::error::{Error, Result};
use crate::base::spec::{Spec, number, unknown};
use crate::optics::geometry::Rotation;
use crate::optics::view::Location;
use crate::settings::steering::{ChangeError, Steering};

const KEYS: [&str; 7] = ["x", "y", "frame", "yaw", "pitch", "ray", "floor"];

/// Locates the place that the query gives, in the view of this name as it is aimed now. Without a name, `x` and `y` are
/// the frame's pixels.
pub fn locate(steering: &Steering, name: Option<&str>, query: &str) -> Result<Value, ChangeError> {
    let snapshot = steering.pipeline.scene.snapshot();
    let (scene, mount) = (&snapshot.scene, snapshot.scene.mount);
    let missing = |name| ChangeError::Missing(unknown("view", name, scene.views.iter().map(|view| view.name.as_str())));
    let view = name.map(|name| scene.view(name).ok_or_else(|| missing(name))).transpose()?;
    let view = view.map(|view| snapshot.view_at(view, Instant::now()));
    let pairs = form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .filter(|(key, value)| KEYS.contains(&key.as_str()) && !value.is_empty());
    let mut spec = Spec::from_pairs("", pairs)?;
    let (pixel, bearing) = (pair(&mut spec, ["x", "y"])?, pair(&mut spec, ["yaw", "pitch"])?);
    let (frame, floor, ray) = (spec.read("frame", list)?, spec.read("floor", list)?, spec.read("ray", list)?);
    let camera = camera(steering)?;
    let of_ray = |ray| Location::of_ray(ray, mount, &camera);
    let place = match (pixel, frame, bearing, floor, ray, &view) {
        (Some(pixel), None, None, None, None, Some(view)) => view.locate(pixel, mount, &camera),
        (Some(point), None, None, None, None, None) | (None, Some(point), None, None, None, _) => {
            Location::of_frame_point(point, mount, &camera)
        }
        (None, None, Some([yaw, pitch]), None, None, _) => {
            of_ray(Rotation::from_degrees(yaw, pitch, 0.0).apply([0.0, 0.0, 1.0]))
        }
        (None, None, None, Some(point), None, _) => {
            of_ray(mount.ray_to_floor(point).map_err(|error| error.about("floor"))?)
        }
        (None, None, None, None, Some(ray), _) => of_ray(ray),
        _ => Err(Error::invalid(
            "give one place: x=X&y=Y, frame=X,Y, yaw=YAW&pitch=PITCH, ray=X,Y,Z or floor=RIGHT,FORWARD",
        )),
    }?;
    let pixel = match (pixel, &view) {
        (Some(pixel), _) => Some(pixel),
        (None, Some(view)) => view.pixel_of(&place, mount, &camera)?,
        (None, None) => place.frame,
    };
    let [yaw, pitch] = place.bearing().map(rounded);
    let [pixel, frame, floor] = [pixel, place.frame, place.floor].map(|point| point.map(|point| point.map(rounded)));
    let [x, y] = [0, 1].map(|axis| pixel.map(|pixel| pixel[axis]));
    Ok(
        json!({"x": x, "y": y, "frame": frame, "ray": place.ray.map(rounded), "yaw": yaw, "pitch": pitch, "floor": floor}),
    )
}

/// Reads two keys that go together.
fn pair(spec: &mut Spec, [first, second]: [&'static str; 2]) -> Result<Option<[f64; 2]>> {
    match (spec.number(first)?, spec.number(second)?) {
        (Some(first), Some(second)) => Ok(Some([first, second])),
        (None, None) => Ok(None),
        _ => Err(Error::invalid(format!("`{first}` and `{second}` go together; give both"))),
    }
}

/// Parses numbers between commas. Brackets are allowed, so that a part of one answer can be sent back as it is.
fn list<const COUNT: usize>(text: &str) -> Result<[f64; COUNT]> {
    let numbers = text.trim_matches(['[', ']', '(', ')']).split(',').map(number).collect::<Result<Vec<_>>>()?;
    let wrong =
        |_| Error::invalid(format!("takes {COUNT} numbers with commas between them, and decimal points in them"));
    numbers.try_into().map_err(wrong)
}

/// Hides the errors of floating point, so that a user sees 30 and not 29.999999999999996.
fn rounded(value: f64) -> f64 {
    (value * 1e9).round() / 1e9 + 0.0
}
