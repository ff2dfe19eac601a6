//! Serves `/api/`, which lists and changes views, masks, the lens and the mount. It cannot reach inputs, outputs or commands.

mod body;
mod describe;
mod links;
mod locate;
mod masks;
mod outlines;
mod setup;
mod straighten;

use std::time::Duration;

use hyper::{Method, StatusCode};
pub use links::Links;
use serde_json::{Map, Value, json};

use self::body::{camera, object, point, ray_at, text};
use super::reply::{self, Reply};
use crate::base::error::Error;
use crate::base::spec::{number, unknown};
use crate::optics::view::{PARAMETER_PREFIX, PRESET_KEYS};
use crate::pipeline::Encoders;
use crate::settings::steering::{ChangeError, Pairs, Steering};

const PRESET_GLIDE: Duration = Duration::from_secs(1);
const MAX_GLIDE_SECONDS: f64 = 600.0;
/// A view's description has these keys beside its settings. They are ignored, so that it can be sent back as it is.
const READ_ONLY: [&str; 12] = [
    "moving",
    "now",
    "addresses",
    "camera_matrix",
    "presets",
    "preset_keys",
    "fixed",
    "outline",
    "aim",
    "warning",
    "formula_warnings",
    "error",
];
/// These read-only keys are ignored when a client sends a whole view back, and `SIDES` also beside `size`.
/// Sent alone, they are an attempt to set them, which must not be ignored.
const SIDES: [&str; 2] = ["width", "height"];
const READINGS: [&str; 2] = ["brightness", "motion"];

/// Answers a request for `path`, which is what follows `/api/`. This call may wait for the disk.
pub fn handle(
    steering: &Steering,
    encoders: &Encoders,
    links: &Links,
    method: &Method,
    (path, query): (&str, &str),
    body: &[u8],
) -> Reply {
    let decoded: Vec<String> = path.trim_matches('/').split('/').map(decode).collect();
    let parts: Vec<&str> = decoded.iter().map(String::as_str).collect();
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let allowed = match parts[..] {
        ["views"] => "GET, POST",
        ["views", _] => "GET, PATCH, DELETE",
        ["views", _, "presets", _] => "PUT, POST, DELETE",
        ["masks", _] => "GET, PUT, DELETE",
        ["setup"] => "GET, PATCH",
        ["masks" | "locate"] | ["views", _, "locate"] => "GET",
        ["views", _, "keyframe"] | ["reset"] | ["setup", "level" | "straighten"] => "POST",
        _ => return respond(StatusCode::NOT_FOUND, &json!({"error": "there is no such route; try /api/views"})),
    };
    if !allowed.split(", ").any(|known| known == method) {
        let mut response = respond(StatusCode::METHOD_NOT_ALLOWED, &json!({"error": format!("use {allowed} here")}));
        reply::set(&mut response, "allow", allowed);
        return response;
    }
    let (status, error) = match act(steering, encoders, links, method, &parts, query, body) {
        Ok(value) if (method, parts.len()) == ("POST", 1) && value.is_object() => {
            return respond(StatusCode::CREATED, &value);
        }
        Ok(value) => return respond(StatusCode::OK, &value),
        Err(ChangeError::Missing(error)) => (StatusCode::NOT_FOUND, error),
        Err(ChangeError::Conflict(error)) => (StatusCode::CONFLICT, error),
        Err(ChangeError::Unsuitable(error)) => (StatusCode::UNPROCESSABLE_ENTITY, error),
        Err(ChangeError::Invalid(error)) => (StatusCode::BAD_REQUEST, error),
    };
    respond(status, &json!({"error": error.to_string()}))
}

fn act(
    steering: &Steering,
    encoders: &Encoders,
    links: &Links,
    method: &str,
    parts: &[&str],
    query: &str,
    body: &[u8],
) -> Result<Value, ChangeError> {
    let all = || Value::Array(describe::views(steering, links));
    let one = |name: &str| {
        let views = describe::views(steering, links);
        let missing =
            || ChangeError::Missing(unknown("view", name, views.iter().filter_map(|view| view["name"].as_str())));
        views.iter().find(|view| view["name"] == name).cloned().ok_or_else(missing)
    };
    match (method, parts) {
        ("GET", ["views"]) => Ok(all()),
        ("GET", ["views", name]) => one(name),
        ("POST", ["views"]) => one(&steering.add(pairs(object(body)?)?)?),
        ("DELETE", ["views", name]) => steering.remove(name).map(|()| all()),
        ("PATCH", ["views", name]) => {
            let mut keys = object(body)?;
            let glide = glide(&mut keys)?.unwrap_or_default();
            let aim = keys.remove("look_at").map(|at| look_at(steering, name, &at)).transpose();
            let aim = aim.map_err(|error| error.about("look_at"))?;
            steering.patch(name, [pairs(keys)?, aim.unwrap_or_default()].concat(), glide).and_then(|()| one(name))
        }
        ("PUT", ["views", name, _, preset]) => {
            // Earlier releases ignored the body, so one that names no key of a preset still means the present aim.
            let mut keys = object(body).unwrap_or_default();
            keys.retain(|key, _| PRESET_KEYS.contains(&key.as_str()));
            match pairs(keys)? {
                keys if keys.is_empty() => steering.save_preset(name, *preset),
                keys => steering.write_preset(name, preset, keys),
            }
            .and_then(|()| one(name))
        }
        ("GET", ["views", name, "locate"]) => locate::locate(steering, Some(name), query),
        ("GET", ["locate"]) => locate::locate(steering, None, query),
        ("PATCH", ["setup"]) => setup::patch(steering, object(body)?),
        ("POST", ["setup", "straighten"]) => straighten::straighten(steering, object(body)?),
        ("POST", ["setup", "level"]) => setup::level(steering, object(body)?),
        ("DELETE", ["views", name, _, preset]) => steering.remove_preset(name, preset).and_then(|()| one(name)),
        ("POST", ["views", name, _, preset]) => {
            let mut keys = object(body)?;
            let glide = glide(&mut keys)?.unwrap_or(PRESET_GLIDE);
            if let Some(key) = keys.keys().next() {
                return Err(unknown("key", key, ["glide"]).into());
            }
            steering.go_to_preset(name, preset, glide).and_then(|()| one(name))
        }
        ("POST", ["views", name, "keyframe"]) => {
            one(name)?;
            Ok(json!({"encoders": encoders.request_keyframe(name).map_err(ChangeError::Conflict)?}))
        }
        ("GET", ["masks"]) => Ok(masks::all(steering)),
        ("GET", ["masks", name]) => masks::one(steering, name),
        ("PUT", ["masks", name]) => masks::put(steering, name, object(body)?),
        ("DELETE", ["masks", name]) => steering.remove_mask(name).map(|()| masks::all(steering)),
        ("POST", ["reset"]) => steering.reset().map(|()| all()),
        _ => Ok(setup::describe(steering)),
    }
}

fn decode(part: &str) -> String {
    percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned()
}

fn pairs(keys: Map<String, Value>) -> Result<Pairs, Error> {
    let is_description = READ_ONLY.iter().any(|key| keys.contains_key(*key));
    let ignores_sides = is_description || keys.contains_key("size");
    let is_echo = |key: &str| {
        READ_ONLY.contains(&key)
            || (ignores_sides && SIDES.contains(&key))
            || (is_description && READINGS.contains(&key))
    };
    let spread = |(key, value): (String, Value)| match value {
        Value::Object(values) if key == "params" || key == "param" => {
            values.into_iter().map(|(name, value)| (format!("{PARAMETER_PREFIX}{name}"), value)).collect()
        }
        value => vec![(key, value)],
    };
    let pair = |(key, value): (String, Value)| text(&key, value).map(|text| (key, text));
    keys.into_iter().filter(|(key, _)| !is_echo(key)).flat_map(spread).map(pair).collect()
}

fn glide(keys: &mut Map<String, Value>) -> Result<Option<Duration>, Error> {
    let Some(value) = keys.remove("glide") else { return Ok(None) };
    match number(&text("glide", value)?).map_err(|error| error.about("glide"))? {
        seconds @ 0.0..=MAX_GLIDE_SECONDS => Ok(Some(Duration::from_secs_f64(seconds.abs()))),
        seconds => Err(Error::invalid(format!("glide: takes 0 to {MAX_GLIDE_SECONDS} seconds, not {seconds}"))),
    }
}

fn look_at(steering: &Steering, name: &str, at: &Value) -> Result<Pairs, Error> {
    let (at, scene) = (point(at)?, steering.pipeline.scene.get());
    let ray = ray_at(&camera(steering).map_err(ChangeError::into_error)?, at)?;
    scene.view(name).map_or(Ok(Pairs::new()), |view| view.keys_to_aim_at(ray, scene.mount))
}

fn respond(status: StatusCode, value: &Value) -> Reply {
    let mut response = reply::json(value);
    *response.status_mut() = status;
    response
}
