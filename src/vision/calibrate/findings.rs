//! A fitted lens, with what the fit has to say about it.

use serde_json::{Value, json};

use crate::optics::calibration::{inline_spec, model_name};
use crate::optics::geometry::{Camera, Lens};

pub struct FitFindings {
    pub camera: Camera,
    /// The picture ends at this angle off the axis, which limits the field of view.
    pub picture_angle: f64,
    /// Text that is printed first, as it is.
    pub preface: String,
    /// Labelled lines, which follow those that describe the lens.
    pub rows: Vec<(&'static str, String)>,
    /// An object with the same facts.
    pub json: Value,
    pub notes: Vec<String>,
}

impl FitFindings {
    /// Returns the horizontal, vertical and diagonal field of view, in degrees.
    pub fn field_of_view(&self) -> [f64; 3] {
        let Camera { lens, frame_size, .. } = self.camera;
        let lit = Camera::new(Lens { max_angle: self.picture_angle.min(lens.max_angle), ..lens }, frame_size);
        lit.field_of_view().map(|angle| (angle.to_degrees() * 10.0).round() / 10.0)
    }

    /// Returns `json` together with the lens and the notes.
    pub fn report(&self) -> Value {
        let Camera { lens, frame_size: size, .. } = &self.camera;
        let ([fx, fy], [cx, cy], [horizontal, vertical, diagonal]) = (lens.focal, lens.centre, self.field_of_view());
        let mut object = json!({
            "spec": inline_spec(lens), "model": model_name(lens), "width": size.width, "height": size.height,
            "fx": fx, "fy": fy, "cx": cx, "cy": cy,
            "fov": { "horizontal": horizontal, "vertical": vertical, "diagonal": diagonal }, "notes": self.notes,
        });
        for (key, value) in self.json.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        object
    }
}
