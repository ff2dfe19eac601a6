//! Names the cameras of a file, and finds the one that the user asks for.

use super::tree::normalise;
use crate::base::error::Result;
use crate::base::spec::{number, unknown};

/// What one camera of a file can be called.
pub struct CameraNames {
    /// The keys that lead to the camera in the file, or its position in a list, as in `cam0`.
    pub place: String,
    /// The ids and names that the file states in the camera's own entry of a list.
    pub ids: Vec<String>,
}

/// Returns the name by which each camera is shown: its own id if it has one. A repeated id gets a count.
pub fn labels(cameras: &[CameraNames]) -> Vec<String> {
    let label = |(index, camera): (usize, &CameraNames)| {
        let Some(id) = camera.ids.first() else { return camera.place.clone() };
        match cameras[..index].iter().filter(|earlier| earlier.ids.first() == Some(id)).count() {
            0 => id.clone(),
            earlier => format!("{id}_take{}", earlier + 1),
        }
    };
    cameras.iter().enumerate().map(label).collect()
}

/// Returns an id as it can be typed after `camera=`. OpenCV writes the id 2 as `2.`.
pub fn typable(id: &str) -> String {
    let letters = id.chars().map(|letter| if letter.is_alphanumeric() || letter == '-' { letter } else { '_' });
    number(id).ok().filter(|id| id.abs() < 1e9).map_or_else(|| letters.take(40).collect(), |id| id.to_string())
}

/// Returns the index of the camera named `wanted`. A file's own ids come before places in a list. `1`, `cam1` and
/// `camera1` are the same name, and `left` and `right` also select the cameras of a numbered pair.
pub fn find(cameras: &[CameraNames], wanted: &str) -> Result<usize> {
    let short = |name: &str| {
        let name = normalise(name);
        let rest = ["camera", "cam", "surface"].iter().fold(&name[..], |rest, word| rest.trim_start_matches(word));
        rest.parse::<u32>().map_or_else(|_| rest.to_owned(), |number| number.to_string())
    };
    let (name, labels) = (short(wanted), labels(cameras));
    let side = || {
        let at = ["left", "right"].iter().position(|side| *side == name)?;
        let numbered = cameras.len() == 2 && cameras.iter().all(|camera| short(&camera.place).parse::<u32>().is_ok());
        let is_named = |own: &String| own.to_lowercase().contains(&name) || *own == name[..1];
        let by_name = cameras.iter().position(|camera| camera.ids.iter().chain([&camera.place]).any(is_named));
        by_name.or(numbered.then_some(at))
    };
    let by_id = cameras.iter().position(|camera| camera.ids.iter().any(|id| short(id) == name));
    let by_label = || labels.iter().position(|label| short(label) == name);
    let by_place = || cameras.iter().position(|camera| short(&camera.place) == name);
    let found = by_id.or_else(by_label).or_else(by_place).or_else(side);
    found.ok_or_else(|| unknown("camera", wanted, labels.iter().map(String::as_str)))
}
