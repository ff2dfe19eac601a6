//! Sets a camera's controls: Tegra's own, and the user's.

use super::device::{CameraDevice, Control};
use super::modes::ModeChoice;
use crate::base::spec;

/// The id of Tegra's control that hands the sensor's frames to Argus instead of to V4L2.
pub const BYPASS_MODE: u32 = 0x009a_2064;
/// The id of Tegra's control that sets the number of bytes in a row.
pub const PREFERRED_STRIDE: u32 = 0x009a_206e;
/// Tegra's capture engine starts each row on a multiple of this many bytes, whatever stride its driver reports.
const TEGRA_ROW_ALIGNMENT: usize = 64;

/// Sets the controls, and returns a warning for each one that could not be set. Capture goes on without those.
pub fn apply(device: &mut dyn CameraDevice, choice: ModeChoice, wanted: &[(String, i64)]) -> Vec<String> {
    let (controls, mut warnings) = (device.controls(), Vec::new());
    let mut settings: Vec<(&Control, i64)> =
        controls.iter().filter_map(|c| Some((c, for_tegra(c, choice, wanted)?))).collect();
    for (name, value) in wanted {
        match controls.iter().find(|control| control.name == *name) {
            Some(control) if (control.min..=control.max).contains(value) => settings.push((control, *value)),
            Some(Control { min, max, .. }) => warnings.push(format!("ctrl.{name}={value} is not from {min} to {max}")),
            None => warnings.push(spec::unknown("control", name, controls.iter().map(|c| c.name.as_str())).to_string()),
        }
    }
    // Refused controls are tried twice, since an exposure time is refused until a later key has turned automatic
    // exposure off.
    settings.retain(|(control, value)| device.set_control(control, *value).is_err());
    for (control, value) in settings {
        if let Err(error) = device.set_control(control, value) {
            let name = &control.name;
            warnings.push(format!("ctrl.{name}={value} was refused: {error}; is an automatic mode in charge of it?"));
        }
    }
    warnings
}

/// Returns the value that one of Tegra's own controls needs for capture to work, or `None` to leave it alone.
fn for_tegra(control: &Control, choice: ModeChoice, wanted: &[(String, i64)]) -> Option<i64> {
    match (control.id, control.name.as_str(), choice.fourcc.encoding()?) {
        // Argus leaves bypass mode on, and then no frame comes.
        (BYPASS_MODE, "bypass_mode", _) => Some(0),
        // The stride is always set, since the driver keeps an old value when the mode changes.
        (PREFERRED_STRIDE, "preferred_stride", encoding) => {
            let (pixels, size) = encoding.as_stored(choice.size)?;
            Some(pixels.plane_shape(0, size).0.next_multiple_of(TEGRA_ROW_ALIGNMENT) as i64)
        }
        // The sensor is powered off until it streams. The driver applies these three controls at that point only
        // if `override_enable` is set.
        (_, "override_enable", _) => {
            wanted.iter().any(|(name, _)| ["gain", "exposure", "frame_rate"].contains(&name.as_str())).then_some(1)
        }
        _ => None,
    }
}
