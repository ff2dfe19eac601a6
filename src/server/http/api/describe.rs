//! Describes the views as JSON for the API.

use std::time::Instant;

use serde_json::{Map, Value, json};

use super::links::Links;
use super::outlines::{border, in_frame};
use crate::optics::view::PARAMETER_PREFIX;
use crate::settings::steering::{Pairs, PtzStatus, Steering, resting_view};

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
            ("presets", json!(presets.keys().collect::<Vec<_>>())),
            ("preset_keys", presets.iter().map(|(name, keys)| (name.clone(), numbers(keys))).collect()),
            ("fixed", json!(fixed)),
            ("addresses", links.of(&view)),
            ("moving", json!(PtzStatus::of(&now, &view).is_moving())),
            ("now", json!({"yaw": now.yaw, "pitch": now.pitch, "roll": now.roll, "fov": now.fov, "shift": now.shift})),
            ("outline", json!(mapping.as_ref().map(border).unwrap_or_default())),
            ("aim", json!(mapping.and_then(|mapping| in_frame(&mapping, mapping.size.centre())))),
        ];
        let pairs = view.pairs();
        let keys = pairs.iter().filter(|(key, _)| !key.starts_with(PARAMETER_PREFIX));
        let keys = keys.map(|(key, value)| (key.as_str(), json!(value)));
        let parameters =
            Some(&view.formulas.parameters).filter(|all| !all.is_empty()).map(|all| ("params", json!(all)));
        let matrix = view.camera_matrix(camera.as_ref()).map(|matrix| ("camera_matrix", json!(matrix)));
        let warning = snapshot.unsaved.as_ref().map(|error| ("warning", json!(error.to_string())));
        let hints = Some(view.warnings()).filter(|all| !all.is_empty()).map(|all| ("formula_warnings", json!(all)));
        let error = steering.pipeline.view_error(&view.name).map(|error| ("error", json!(error.to_string())));
        let reading = steering.pipeline.reading(&view.name).into_iter();
        let figures =
            reading.flat_map(|reading| [("brightness", json!(reading.brightness)), ("motion", json!(reading.motion))]);
        let all = facts
            .into_iter()
            .chain(keys)
            .chain(parameters)
            .chain(figures)
            .chain(matrix)
            .chain(warning)
            .chain(hints)
            .chain(error);
        described.push(all.map(|(key, value)| (key.to_owned(), value)).collect::<Map<_, _>>().into());
    }
    described
}

fn numbers(keys: &Pairs) -> Value {
    keys.iter().map(|(key, text)| (key.clone(), text.parse::<f64>().ok())).collect()
}
