//! Prints the effective settings for `warpline check`: TOML that loads again, with each value's origin beside it.

use std::path::Path;

use toml::Value;

use super::layer::Presets;
use super::{Settings, Token};
use crate::backend::Processor;
use crate::backend::gpu::MemoryKind;
use crate::media::audio::AudioSetting;
use crate::media::h264::encoder::EncoderKind;
use crate::optics::mask::Mask;
use crate::optics::view::{ProjectionKind, View};

impl Settings {
    /// Returns the settings as TOML. Relative paths are joined to `folder`, so that the text means the same wherever
    /// it is saved.
    pub fn to_toml(&self, folder: &Path) -> String {
        let outputs: Vec<String> =
            self.outputs.iter().map(|output| output.clone().relative_to(folder).to_string()).collect();
        let values: [(&str, Option<Value>); _] = [
            ("input", Some(self.input.clone().relative_to(folder).to_string().into())),
            ("lens", Some(self.lens_text(folder).into())),
            ("mount", Some(self.mount.to_string().into())),
            ("layout", Some(self.layout.name().into())),
            ("output", Some(outputs.into())),
            ("listen", self.listen.map(|address| address.to_string().into())),
            ("no_auth", Some(self.access.no_auth.into())),
            ("allow_host", Some(self.access.hosts.clone().into())),
            ("exit_after", self.exit_after.map(|time| time.as_secs_f64().into())),
            ("backend", Some(self.backend.name().into())),
            ("device", Some(self.gpu.device.into())),
            ("memory", Some(self.gpu.memory.map_or("auto", MemoryKind::name).into())),
            ("jpeg_decoder", Some(Processor::name(self.jpeg_decoder).into())),
            ("quality", Some(self.quality.into())),
            ("frames", self.frames.map(|frames| (frames as i64).into())),
            ("fps", self.fps.map(Into::into)),
            ("state_file", self.state_file.as_ref().map(|file| folder.join(file).display().to_string().into())),
            ("encoder", Some(EncoderKind::name(self.video.kind).into())),
            ("bitrate", Some(self.video.bitrate.map_or_else(|| "auto".into(), Into::into))),
            ("keyframe_interval", Some(self.video.keyframe_interval.as_secs_f64().into())),
            ("video_fps", self.video.fps.map(Into::into)),
            // The first release refuses keys that it does not know, so a newer one is printed only if it is set.
            ("audio", (self.audio != AudioSetting::Auto).then(|| self.audio.name().into())),
            ("discovery", (!self.discovery).then(|| false.into())),
            ("loop", Some(self.looped.into())),
        ];
        let mut text = String::new();
        for (key, value) in values {
            text += &match value {
                Some(value) => line(&format!("{key} = {value}"), self.origin(key)),
                None => format!("# {key} is not set\n"),
            };
        }
        text += &self.rtsp_line();
        text += &self.token_line("token", self.access.token.as_ref(), folder);
        text += &self.token_line("watch_token", self.access.watch_token.as_ref(), folder);
        for view in &self.views {
            text += "\n";
            text += &line(&format!("[views.{}]", view.name), self.layers.view_label(&view.name).map(str::to_owned));
            for (key, setting) in view.toml_lines() {
                text += &line(&setting, self.view_key_origin(&view.name, &key));
            }
            text += &self.matrix_comment(view).unwrap_or_default();
            text += &presets_to_toml(&format!("views.{}", view.name), &self.presets(&view.name));
        }
        text + &masks_to_toml("", &self.masks)
    }

    /// Returns the line of `rtsp_listen`. The bare demo's port is only a comment, which the first release can load.
    fn rtsp_line(&self) -> String {
        match (self.rtsp_listen, self.origin("rtsp_listen")) {
            (Some(address), None) => format!("# rtsp_listen is not set, and the bare demo uses {address}\n"),
            (Some(address), origin) => line(&format!("rtsp_listen = \"{address}\""), origin),
            (None, _) => "# rtsp_listen is not set\n".to_owned(),
        }
    }

    /// Returns the lens as it was written, with a calibration file's relative path joined to `folder`.
    pub fn lens_text(&self, folder: &Path) -> String {
        match self.lens.origin() {
            Some(_) => folder.join(&self.lens_folder).join(self.lens_text.trim()).display().to_string(),
            None => self.lens_text.trim().to_owned(),
        }
    }

    /// Returns a TOML comment with the camera matrix of a pinhole view. A rectified view's matrix depends on the frame
    /// size, which is unknown while no input is open, so the comment states the size that it assumes.
    fn matrix_comment(&self, view: &View) -> Option<String> {
        let (camera, condition) = match (view.projection, self.lens.size().or(view.size)) {
            (ProjectionKind::Rectified, None) => return Some("# camera matrix: give `size` to see it\n".to_owned()),
            (ProjectionKind::Rectified, Some(size)) => (self.lens.resolve(size).ok(), format!(" for {size} frames")),
            _ => (None, String::new()),
        };
        let matrix = view.camera_matrix(camera.as_ref())?.map(|row| row.map(|value| (value * 1e6).round() / 1e6));
        Some(format!("# camera matrix{condition}: {matrix:?}\n"))
    }

    /// Returns a token's line, which names its file but never shows the token.
    fn token_line(&self, key: &str, token: Option<&Token>, folder: &Path) -> String {
        match token.map(|token| &token.file) {
            None => format!("# {key} is not set\n"),
            Some(None) => line(&format!("# {key} is set, and not shown"), self.origin(key)),
            Some(Some(file)) => {
                let (key, path) = (format!("{key}_file"), Value::from(folder.join(file).display().to_string()));
                line(&format!("{key} = {path}"), self.origin(&key))
            }
        }
    }
}

/// Returns the masks' tables for a settings file. Each heading starts with `prefix`.
pub fn masks_to_toml(prefix: &str, masks: &[Mask]) -> String {
    masks.iter().map(|Mask { name, points }| format!("\n[{prefix}masks.{name}]\npoints = {points:?}\n")).collect()
}

/// Returns the table of the presets of the view whose own table has this heading.
pub fn presets_to_toml(heading: &str, presets: &Presets) -> String {
    let line = |(name, keys): (&String, &Vec<(String, String)>)| {
        let keys = keys.iter().filter_map(|(key, text)| Some((key.clone(), Value::Float(text.parse().ok()?))));
        // JSON's escapes are valid in a TOML key, and a name has no control characters.
        format!("{} = {}\n", serde_json::Value::from(name.as_str()), Value::Table(keys.collect()))
    };
    let lines: String = presets.iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n[{heading}.presets]\n{lines}") }
}

/// Formats one setting, with its origin in an aligned comment.
fn line(setting: &str, origin: Option<String>) -> String {
    format!("{setting:<39} # {}\n", origin.as_deref().unwrap_or("default").replace(char::is_control, " "))
}
