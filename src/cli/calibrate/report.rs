//! Prints a fitted lens, and writes its calibration file.

use serde_json::json;

use super::flags::CalibrateFlags;
use crate::base::error::Result;
use crate::cli::stdout::print;
use crate::optics::calibration::{inline_spec, model_name, write_calibration};
use crate::vision::calibrate::findings::FitFindings;
use crate::vision::calibrate::save::save;

/// Writes the file that the flags ask for, and prints the result.
pub fn deliver(flags: &CalibrateFlags, findings: FitFindings) -> Result<()> {
    let (mut object, [horizontal, vertical, diagonal]) = (findings.report(), findings.field_of_view());
    let FitFindings { camera, preface, rows, notes, .. } = findings;
    let mut readers = Vec::new();
    if let Some(path) = &flags.output {
        let file = write_calibration(&camera, path)?;
        save(path, file.text.as_bytes())?;
        readers = [vec!["warpline"], file.readers].concat();
    }
    let (lens, size, file) = (&camera.lens, camera.frame_size, flags.output.as_ref().map(|path| path.display()));
    let ([fx, fy], [cx, cy], model, spec) = (lens.focal, lens.centre, model_name(lens), inline_spec(lens));
    if flags.json {
        (object["file"], object["readers"]) = (json!(file.map(|file| file.to_string())), json!(readers));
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
