//! Reads the JSON of a request to the API, and the points of the frame that it names.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::error::Error;
use crate::base::spec::{self, number};
use crate::optics::geometry::{Camera, Point, Ray};
use crate::settings::steering::{ChangeError, Steering};

pub fn object(body: &[u8]) -> Result<Map<String, Value>, Error> {
    match crate::base::text::decode(body).trim() {
        "" => Ok(Map::new()),
        text => spec::json::parse(text).and_then(spec::json::members).map_err(|error| {
            Error::invalid(format!("the body must be a JSON object, such as {{\"yaw\": 30}}: {error}"))
        }),
    }
}

pub fn text(key: &str, value: Value) -> Result<String, Error> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) if !text.trim().is_empty() => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Array(sides) if spec::is_size_key(key) && sides.len() == 2 => Ok(format!("{}x{}", sides[0], sides[1])),
        _ => Err(Error::invalid(format!("{key}: takes one number or word, or null for its default"))),
    }
}

/// Reads `[x, y]`, each from 0 to 1 across the frame.
pub fn point(value: &Value) -> Result<Point, Error> {
    let at = <[Value; 2]>::deserialize(value);
    let [x, y] = at.map_err(|_| Error::invalid("takes [x, y], each from 0 to 1 across the frame"))?;
    Ok([number(&x.to_string())?, number(&y.to_string())?])
}

pub fn points(value: &Value) -> Result<Vec<Point>, Error> {
    let list =
        value.as_array().ok_or_else(|| Error::invalid("a line is a list of points, as in [[0.2, 0.5], [0.8, 0.5]]"))?;
    list.iter().map(|value| point(value).map_err(|error| error.about("a point"))).collect()
}

/// Returns the ray at a point that runs from 0 to 1 across the frame, in the camera's axes.
pub fn ray_at(camera: &Camera, point: Point) -> Result<Ray, Error> {
    camera
        .lens
        .unproject(camera.frame_size.to_pixels(point))
        .ok_or_else(|| Error::invalid("the lens sees nothing there"))
}

/// Returns the lens as it lies on the frames.
pub fn camera(steering: &Steering) -> Result<Camera, ChangeError> {
    let camera = steering.pipeline.health.status().camera;
    camera.ok_or_else(|| ChangeError::Conflict(Error::invalid("no frame has come yet")))
}
