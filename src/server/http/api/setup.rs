//! Serves `/api/setup`, which describes and changes the lens and the mount.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::body::{camera, points, ray_at, text};
use super::outlines;
use crate::base::error::Error;
use crate::base::spec::unknown;
use crate::optics::calibration::{camera_spec, lasting_spec};
use crate::optics::geometry::{BackAdjustment, Camera, Ray, Rim};
use crate::settings::steering::{ChangeError, SetupPatch, Steering};

/// The description has these keys too. They are ignored, so that it can be sent back as it is.
const READ_ONLY: [&str; 9] = ["persistent", "toml", "paste", "guessed", "live", "typed", "frame", "horizon", "warning"];

/// The input is left out, since it may hold a password.
pub fn describe(steering: &Steering) -> Value {
    let (snapshot, camera) = (steering.snapshot(), steering.pipeline.health.status().camera);
    let (settings, is_guessed) = (&snapshot.settings, is_guessed(steering));
    let written = settings.lens_text(&std::env::current_dir().unwrap_or_default());
    let found = camera.filter(|_| settings.lens.is_auto());
    let lens = found.map_or_else(|| written.clone(), |camera| camera_spec(&camera));
    let circle = camera.and_then(|camera| camera.rim()).map(|Rim { centre, radii, angle }| {
        let rounded = |value: f64| (value * 1e4).round() / 1e4;
        json!({"centre": centre.map(rounded), "radii": radii.map(rounded), "fov": rounded(2.0 * angle.to_degrees())})
    });
    let mut description = json!({
        "lens": lens,
        "mount": settings.mount.to_string(),
        "persistent": settings.state_file.is_some() && snapshot.unsaved.is_none(),
        "toml": snapshot.to_toml(&lens, None),
        "paste": snapshot.output_advice() + &snapshot.to_toml(&written, Some("setup")),
        "guessed": is_guessed,
        "live": {"lens": snapshot.setup.lens, "mount": snapshot.setup.mount},
        "typed": camera.map(|camera| lasting_spec(&camera, is_guessed)),
        "frame": camera.map(|camera| [camera.frame_size.width, camera.frame_size.height]),
        "circle": circle,
        "horizon": camera.map(|camera| outlines::horizon(settings.mount, &camera)).unwrap_or_default(),
    });
    if let Some(error) = &snapshot.unsaved {
        description["warning"] = error.to_string().into();
    }
    description
}

fn is_guessed(steering: &Steering) -> bool {
    // Fitting the seam of a dual fisheye measures its field of view too.
    let back = steering.pipeline.health.status().camera.and_then(|camera| camera.lens.back);
    steering.pipeline.scene.get().lens.is_guessed() && back.is_none_or(|back| back.adjustment == BackAdjustment::NONE)
}

pub fn patch(steering: &Steering, mut keys: Map<String, Value>) -> Result<Value, ChangeError> {
    let is_description = READ_ONLY.iter().any(|key| keys.contains_key(*key));
    let present = if is_description { describe(steering) } else { Value::Null };
    keys.retain(|key, value| {
        let is_echo = present.get(key) == Some(value);
        !is_echo && !READ_ONLY.contains(&key.as_str())
    });
    let mut take = |key| keys.remove(key).map(|value| text(key, value).map(|text| text.trim().to_owned())).transpose();
    let mut patch = SetupPatch { lens: take("lens")?, mount: take("mount")? };
    if let Some(circle) = keys.remove("circle") {
        let lens =
            lens_on_circle(&camera(steering)?, is_guessed(steering), circle).map_err(|error| error.about("circle"))?;
        if patch.lens.replace(lens).is_some() {
            return Err(Error::invalid("`lens` and `circle` both set the lens; give one").into());
        }
    }
    if let Some(key) = keys.keys().next() {
        return Err(unknown("key", key, ["lens", "mount", "circle"]).into());
    }
    steering.change_setup(&patch).map(|()| describe(steering))
}

/// Returns the spec of the present lens, with its image moved to the circle that a request gives. A guess stays
/// a guess until the request changes its field of view.
fn lens_on_circle(camera: &Camera, is_guessed: bool, circle: Value) -> Result<String, Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct CircleJson {
        centre: Option<[f64; 2]>,
        radii: Option<[f64; 2]>,
        fov: Option<f64>,
    }
    let CircleJson { centre, radii, fov } = CircleJson::deserialize(circle).map_err(|_| {
        Error::invalid(r#"takes an object such as {"centre": [640, 480], "radii": [470, 470], "fov": 185}"#)
    })?;
    let rim = camera.rim().ok_or_else(|| Error::invalid("a panorama has none; give `lens` instead"))?;
    let widest = 2.0 * camera.lens.model.valid_angle().to_degrees();
    if fov.is_some_and(|fov| !(1.0..=widest).contains(&fov)) {
        return Err(Error::invalid(format!("this lens model spans from 1 to {:.0} degrees", widest.floor())));
    }
    if radii.is_some_and(|radii| radii.iter().any(|radius| *radius < 1.0)) {
        return Err(Error::invalid("each radius is at least 1 pixel"));
    }
    let angle = fov.map_or(rim.angle, |fov| fov.to_radians() / 2.0);
    let lens =
        camera.lens.placed_on(Rim { centre: centre.unwrap_or(rim.centre), radii: radii.unwrap_or(rim.radii), angle });
    let is_near = |new: f64, old: f64| (new / old - 1.0).abs() < 1e-4;
    let keeps_field = is_near(angle, rim.angle) || is_near(lens.focal[0], camera.lens.focal[0]);
    Ok(lasting_spec(&Camera { lens, ..*camera }, is_guessed && keeps_field))
}

/// Suggests the mount on which the marked points are on the horizon, or the marked edges upright.
pub fn level(steering: &Steering, keys: Map<String, Value>) -> Result<Value, ChangeError> {
    const MAX_EDGES: usize = 64;
    let (camera, mount) = (camera(steering)?, steering.pipeline.scene.get().mount);
    let rays = |value: &Value| -> Result<[Ray; 2], Error> {
        match points(value)?[..] {
            [first, second] => Ok([ray_at(&camera, first)?, ray_at(&camera, second)?]),
            _ => Err(Error::invalid("a line has two points, as in [[0.2, 0.5], [0.8, 0.5]]")),
        }
    };
    let levelled = match (keys.get("horizon"), keys.get("verticals").and_then(Value::as_array), keys.len()) {
        (Some(line), _, 1) => rays(line).and_then(|rays| mount.levelled_by_horizon(rays)),
        (_, Some(edges), 1) if edges.len() <= MAX_EDGES => {
            edges.iter().map(rays).collect::<Result<Vec<_>, _>>().and_then(|edges| mount.levelled_by_verticals(&edges))
        }
        _ => Err(Error::invalid(format!("give `horizon`, one line, or `verticals`, a list of 2 to {MAX_EDGES} lines"))),
    };
    Ok(json!({"mount": levelled?.to_string()}))
}
