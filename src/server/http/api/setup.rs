//! Serves `/api/setup`, which describes and changes the lens and the mount.

use serde_json::{Map, Value, json};

use super::body::{camera, points, ray_at, text};
use super::outlines;
use crate::base::error::Error;
use crate::base::spec::unknown;
use crate::optics::calibration::inline_spec;
use crate::optics::geometry::Ray;
use crate::settings::steering::{ChangeError, SetupPatch, Steering};

/// The description has these keys too. They are ignored, so that it can be sent back as it is.
const READ_ONLY: [&str; 10] =
    ["persistent", "toml", "paste", "guessed", "live", "typed", "frame", "circle", "horizon", "warning"];

/// The input is left out, since it may hold a password.
pub fn describe(steering: &Steering) -> Value {
    let (snapshot, camera) = (steering.snapshot(), steering.pipeline.health.status().camera);
    let (settings, typed) = (&snapshot.settings, camera.map(|camera| inline_spec(&camera.lens)));
    let lens = typed.clone().filter(|_| settings.lens.is_auto());
    let lens = lens.unwrap_or_else(|| settings.lens_text(&std::env::current_dir().unwrap_or_default()));
    let circle = camera.and_then(|camera| Some((camera.lens.centre, camera.rim()?))).map(|(centre, (radii, angle))| {
        json!({"centre": centre, "radii": radii, "fov": (2.0 * angle.to_degrees() * 1e6).round() / 1e6})
    });
    let mut description = json!({
        "lens": lens,
        "mount": settings.mount.to_string(),
        "persistent": settings.state_file.is_some() && snapshot.unsaved.is_none(),
        "toml": snapshot.to_toml(&lens, None),
        "paste": snapshot.to_toml(&lens, Some("setup")),
        "guessed": settings.lens.is_guessed(),
        "live": {"lens": snapshot.setup.lens, "mount": snapshot.setup.mount},
        "typed": typed,
        "frame": camera.map(|camera| [camera.frame_size.width, camera.frame_size.height]),
        "circle": circle,
        "horizon": camera.map(|camera| outlines::horizon(settings.mount, &camera)).unwrap_or_default(),
    });
    if let Some(error) = &snapshot.unsaved {
        description["warning"] = error.to_string().into();
    }
    description
}

pub fn patch(steering: &Steering, mut keys: Map<String, Value>) -> Result<Value, ChangeError> {
    let is_description = READ_ONLY.iter().any(|key| keys.contains_key(*key));
    let present = describe(steering);
    keys.retain(|key, value| {
        !READ_ONLY.contains(&key.as_str()) && !(is_description && present.get(key) == Some(value))
    });
    let mut take = |key| keys.remove(key).map(|value| text(key, value).map(|text| text.trim().to_owned())).transpose();
    let patch = SetupPatch { lens: take("lens")?, mount: take("mount")? };
    if let Some(key) = keys.keys().next() {
        return Err(unknown("key", key, ["lens", "mount"]).into());
    }
    steering.change_setup(&patch).map(|()| describe(steering))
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
