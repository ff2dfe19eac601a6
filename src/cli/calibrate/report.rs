//! Prints a fitted lens, and writes its calibration file.

use serde_json::{Value, json};

use super::flags::CalibrateFlags;
use super::save::save;
use crate::base::error::Result;
use crate::cli::stdout::print;
use crate::optics::calibration::{inline_spec, model_name, write_calibration};
use crate::optics::geometry::{Camera, Lens};

/// What a way of fitting has to say beside the lens itself.
pub struct FitFindings {
    /// Text that is printed first, as it is.
    pub preface: String,
    /// Labelled lines, which follow those that describe the lens.
    pub rows: Vec<(&'static str, String)>,
    /// An object with the same facts for `--json`.
    pub json: Value,
    pub notes: Vec<String>,
}

/// Writes the file that the flags ask for, and prints the result.
pub fn deliver(flags: &CalibrateFlags, camera: &Camera, findings: FitFindings) -> Result<()> {
    deliver_within(flags, camera, camera.lens.max_angle, findings)
}

/// Does what `deliver` does for a picture that ends at `angle` off the axis, which limits the field of view.
pub fn deliver_within(flags: &CalibrateFlags, camera: &Camera, angle: f64, findings: FitFindings) -> Result<()> {
    let FitFindings { preface, rows, json: mut object, notes } = findings;
    let mut readers = Vec::new();
    if let Some(path) = &flags.output {
        let file = write_calibration(camera, path)?;
        save(path, file.text.as_bytes())?;
        readers = [vec!["warpline"], file.readers].concat();
    }
    let (lens, size, file) = (&camera.lens, camera.frame_size, flags.output.as_ref().map(|path| path.display()));
    let ([fx, fy], [cx, cy], model, spec) = (lens.focal, lens.centre, model_name(lens), inline_spec(lens));
    let lit = Camera::new(Lens { max_angle: angle.min(lens.max_angle), ..*lens }, size);
    let [horizontal, vertical, diagonal] = lit.field_of_view().map(|angle| (angle.to_degrees() * 10.0).round() / 10.0);
    if flags.json {
        let shared = json!({
            "spec": spec, "model": model, "width": size.width, "height": size.height,
            "fx": fx, "fy": fy, "cx": cx, "cy": cy,
            "fov": { "horizontal": horizontal, "vertical": vertical, "diagonal": diagonal },
            "file": file.map(|file| file.to_string()), "readers": readers, "notes": notes,
        });
        for (key, value) in shared.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        return print(&format!("{object:#}\n"));
    }
    let mut lines = vec![
        ("model", model.to_owned()),
        ("frame", size.to_string()),
        ("focal length", format!("{fx:.2}, {fy:.2}")),
        ("centre", format!("{cx:.2}, {cy:.2}")),
        ("field of view", format!("{horizontal:.1}° horizontal, {vertical:.1}° vertical, {diagonal:.1}° diagonal")),
    ];
    lines.extend(rows);
    lines.extend(notes.into_iter().map(|note| ("note", note)));
    lines.push(("spec", spec));
    lines.push(match file {
        Some(file) => ("file", format!("{file}; give it to --lens (readers: {})", readers.join(", "))),
        None => ("file", "none was written; give the spec to --lens, or add -o lens.yaml".to_owned()),
    });
    print(&lines.into_iter().fold(preface, |text, (label, line)| format!("{text}{label:15}{line}\n")))
}
