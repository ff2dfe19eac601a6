//! Describes the views and the set-up as JSON for the API.

use std::time::Instant;

use serde_json::{Map, Value, json};

use super::links::Links;
use crate::optics::calibration::inline_spec;
use crate::optics::geometry::{Mapping, Point};
use crate::optics::view::PARAMETER_PREFIX;
use crate::settings::masks_to_toml;
use crate::settings::steering::{PtzStatus, Steering, resting_view};

/// An outline has this many points along each edge of its view.
const EDGE_STEPS: u32 = 32;

pub fn views(steering: &Steering, links: &Links) -> Vec<Value> {
    let (snapshot, camera) = (steering.snapshot(), steering.pipeline.health.status().camera);
    let (mut described, scene, time) = (Vec::new(), steering.pipeline.scene.snapshot(), Instant::now());
    for (view, presets, fixed) in snapshot.views {
        let now = scene.view_at(&view, time);
        let resting = resting_view(&scene, &view, time);
        let mapping = camera.as_ref().map(|camera| resting.mapping(snapshot.settings.mount, camera));
        let size = view.size.or(mapping.map(|mapping| mapping.size));
        // A `map` takes the place of the projection, from which the outline comes.
        let mapping = mapping.filter(|_| view.formulas.map.is_none());
        let facts = [
            ("name", json!(view.name)),
            ("width", json!(size.map(|size| size.width))),
            ("height", json!(size.map(|size| size.height))),
            ("presets", json!(presets)),
            ("fixed", json!(fixed)),
            ("addresses", links.of(&view)),
            ("moving", json!(PtzStatus::of(&now, &view).is_moving())),
            ("now", json!({"yaw": now.yaw, "pitch": now.pitch, "roll": now.roll, "fov": now.fov, "shift": now.shift})),
            ("outline", json!(mapping.as_ref().map(outline).unwrap_or_default())),
            ("aim", json!(mapping.and_then(|mapping| in_frame(&mapping, mapping.size.centre())))),
        ];
        let pairs = view.pairs();
        let keys = pairs.iter().filter(|(key, _)| !key.starts_with(PARAMETER_PREFIX));
        let keys = keys.map(|(key, value)| (key.as_str(), json!(value)));
        let parameters =
            Some(&view.formulas.parameters).filter(|all| !all.is_empty()).map(|all| ("params", json!(all)));
        let matrix = view.camera_matrix(camera.as_ref()).map(|matrix| ("camera_matrix", json!(matrix)));
        let warning = snapshot.unsaved.as_ref().map(|error| ("warning", json!(error.to_string())));
        let error = steering.pipeline.view_error(&view.name).map(|error| ("error", json!(error.to_string())));
        let reading = steering.pipeline.reading(&view.name).into_iter();
        let figures =
            reading.flat_map(|reading| [("brightness", json!(reading.brightness)), ("motion", json!(reading.motion))]);
        let all =
            facts.into_iter().chain(keys).chain(parameters).chain(figures).chain(matrix).chain(warning).chain(error);
        described.push(all.map(|(key, value)| (key.to_owned(), value)).collect::<Map<_, _>>().into());
    }
    described
}

/// Returns where a point of the view lies, from 0 to 1 across the frame.
fn in_frame(mapping: &Mapping, pixel: Point) -> Option<Point> {
    let ([x, y], frame) = (mapping.source(pixel)?, mapping.frame_size);
    Some([(x + 0.5) / f64::from(frame.width), (y + 0.5) / f64::from(frame.height)].map(|at| (at * 1e4).round() / 1e4))
}

/// Returns the view's border on the frame, broken where it leaves the picture or jumps a seam.
fn outline(mapping: &Mapping) -> Vec<Vec<Point>> {
    let (right, bottom) = (f64::from(mapping.size.width - 1), f64::from(mapping.size.height - 1));
    let corners = [[0.0, 0.0], [right, 0.0], [right, bottom], [0.0, bottom], [0.0, 0.0], [0.0, 0.0]];
    let mut lines = vec![Vec::<Point>::new()];
    for step in 0..=4 * EDGE_STEPS {
        let (edge, along) = ((step / EDGE_STEPS) as usize, f64::from(step % EDGE_STEPS) / f64::from(EDGE_STEPS));
        let pixel = [0, 1].map(|axis| corners[edge][axis] * (1.0 - along) + corners[edge + 1][axis] * along);
        let point = in_frame(mapping, pixel);
        let last = lines.last().and_then(|line| line.last());
        match point.zip(last).filter(|(point, last)| (point[0] - last[0]).hypot(point[1] - last[1]) < 0.25) {
            Some(_) => lines.last_mut().into_iter().for_each(|line| line.extend(point)),
            None => lines.push(point.into_iter().collect()),
        }
    }
    lines.retain(|line| line.len() > 1);
    lines
}

/// Returns the lens, the mount, the views and the masks as text for a settings file. The input is left out, since it may hold a password.
pub fn setup(steering: &Steering) -> Value {
    let (snapshot, camera) = (steering.snapshot(), steering.pipeline.health.status().camera);
    let settings = &snapshot.settings;
    let lens = match camera.filter(|_| settings.lens.is_auto()) {
        Some(camera) => inline_spec(&camera.lens),
        None => settings.lens_text(&std::env::current_dir().unwrap_or_default()),
    };
    let mount = settings.mount.to_string();
    let mut text = format!("lens = {}\nmount = \"{mount}\"\n", toml::Value::from(lens.as_str()));
    for (view, ..) in &snapshot.views {
        text += &format!("\n[views.{}]\n", view.name);
        text.extend(view.toml_lines().into_iter().map(|(_, line)| line + "\n"));
    }
    text += &masks_to_toml(&snapshot.masks);
    let persistent = settings.state_file.is_some() && snapshot.unsaved.is_none();
    json!({"lens": lens, "mount": mount, "persistent": persistent, "toml": text})
}
