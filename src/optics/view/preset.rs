//! A preset, which is the aim of a view as keys and values. It can aim a view of any projection at the same place.

use super::ground::{GROUND_KEYS, MAX_LENGTH, MIN_EXTENT};
use super::ptz::MAX_SHIFT;
use super::{Mount, ProjectionKind, View};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_NAME;
use crate::base::spec::{Spec, number};
use crate::optics::geometry::Rotation;

/// The keys of a view that a preset holds.
pub const PRESET_KEYS: [&str; 9] =
    ["yaw", "pitch", "roll", "fov", "shift", "vfov", GROUND_KEYS[0], GROUND_KEYS[1], GROUND_KEYS[2]];

type Keys = Vec<(String, String)>;

pub fn check_preset_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME || name.contains(char::is_control) {
        return Err(Error::invalid(format!("a preset's name has 1 to {MAX_NAME} characters, on one line")));
    }
    Ok(())
}

/// Checks the keys of a preset that a user has written, and spells them as the state file gives them back.
pub fn read_preset(keys: Keys) -> Result<Keys> {
    let (mut spec, mut preset) = (Spec::from_pairs("", keys)?, Keys::new());
    for key in PRESET_KEYS {
        preset.extend(spec.number(key)?.map(|value| (key.to_owned(), value.to_string())));
    }
    preset.sort();
    spec.finish().map(|()| preset)
}

/// Returns the key that only this projection's presets have. Those with the same one aim in the same way.
fn telling_key(has: impl Fn(&str) -> bool) -> Option<&'static str> {
    ["shift", "vfov", "extent"].into_iter().find(|key| has(key))
}

impl View {
    /// Returns the keys and values that a preset holds of this view, in alphabetical order.
    pub fn preset(&self) -> Keys {
        let aim = self.pairs().into_iter().filter(|(key, _)| PRESET_KEYS.contains(&key.as_str()));
        let mut keys: Keys = aim.map(|(key, value)| (key, value.to_string())).collect();
        keys.sort();
        keys
    }

    /// Returns the keys that aim this view at a preset. If that was saved with a projection that aims in another way,
    /// the view's centre goes to the same place, and it shows as wide a field as it can.
    pub fn keys_for_preset(&self, preset: &Keys, mount: Mount) -> Keys {
        let value = |key: &str| preset.iter().find(|pair| pair.0 == key).and_then(|pair| number(&pair.1).ok());
        let saved_with = telling_key(|key| value(key).is_some());
        let is_alike = saved_with == telling_key(|key| self.projection.takes(key));
        // A preset that a user has written may leave out the key that tells its projection.
        let is_partial = saved_with.is_none() && value("pitch").is_none();
        let keys = match is_alike || is_partial {
            true => PRESET_KEYS.into_iter().filter_map(|key| Some((key, value(key)?))).collect(),
            false => self.converted(&value, mount),
        };
        let fitted = |(key, value): (&str, f64)| match key {
            "fov" if !self.projection.fits(key, value).0 && value > 1.0 => {
                (key.to_owned(), self.widest_fov().to_string())
            }
            _ => (key.to_owned(), value.to_string()),
        };
        keys.into_iter().filter(|(key, _)| self.projection.takes(key)).map(fitted).collect()
    }

    fn converted(&self, value: &dyn Fn(&str) -> Option<f64>, mount: Mount) -> Vec<(&'static str, f64)> {
        let (or_zero, height) = (|key| value(key).unwrap_or(0.0), mount.height.unwrap_or(1.0));
        let (yaw, elevation, fov) = match value("extent") {
            Some(extent) => {
                let (right, forward) = (or_zero("right"), or_zero("forward"));
                let level = right.hypot(forward);
                let yaw = if level > 0.0 { right.atan2(forward).to_degrees() } else { or_zero("yaw") };
                let fov = 2.0 * (extent / 2.0).atan2(level.hypot(height)).to_degrees();
                (yaw, -height.atan2(level).to_degrees(), Some(fov))
            }
            None => (value("yaw").unwrap_or(self.yaw), or_zero("pitch") + or_zero("shift"), value("fov")),
        };
        let mut keys = vec![("yaw", yaw)];
        match self.projection {
            // A polar view has no centre to tilt, so only the yaw carries over, either way.
            ProjectionKind::Polar => {}
            _ if value("vfov").is_some() => {}
            ProjectionKind::Ground => {
                let ray = Rotation::from_degrees(yaw, elevation, 0.0).apply([0.0, 0.0, 1.0]);
                if let Some([right, forward]) = mount.floor_point(ray).filter(|[x, y]| x.hypot(*y) <= MAX_LENGTH) {
                    let width = |fov: f64| 2.0 * height / ray[1] * (fov.min(120.0) / 2.0).to_radians().tan();
                    keys.extend([("right", right), ("forward", forward)]);
                    keys.extend(fov.map(|fov| ("extent", width(fov).clamp(MIN_EXTENT, MAX_LENGTH))));
                }
            }
            projection => {
                let shift = if projection.takes("shift") { elevation.clamp(-MAX_SHIFT, MAX_SHIFT) } else { 0.0 };
                keys.extend([("pitch", elevation - shift), ("shift", shift), ("roll", 0.0)]);
                keys.extend(fov.map(|fov| ("fov", fov)));
            }
        }
        keys.into_iter().map(|(key, value)| (key, (value * 1e6).round() / 1e6 + 0.0)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::frame::Size;
    use crate::optics::calibration::LensSpec;

    #[test]
    fn a_preset_of_any_projection_centres_a_view_of_any_other_on_the_same_place() {
        let mount = Mount::parse("ceiling,height=3").unwrap();
        let camera = LensSpec::parse("equidistant").unwrap().resolve(Size::new(999, 999)).unwrap();
        let view = |spec: &str| View::from_spec(Spec::parse(&format!("projection={spec}")).unwrap(), mount, 0).unwrap();
        let centre = |view: &View| view.mapping(mount, &camera).source(view.size.unwrap().centre()).unwrap();
        let views = [
            "flat,yaw=30,pitch=-50,roll=9,fov=40",
            "fisheye,yaw=-100,pitch=-20,fov=300",
            "cylindrical,yaw=75,shift=-35",
            "equirect,yaw=170,shift=-10,pitch=-5",
            "ground,right=-2,forward=1,yaw=20,extent=4",
        ];
        for (saved, present) in views.iter().flat_map(|saved| views.map(|present| (view(saved), view(present)))) {
            let aimed = present.patched(present.keys_for_preset(&saved.preset(), mount), mount, false).unwrap();
            let ([x, y], [wanted_x, wanted_y]) = (centre(&aimed), centre(&saved));
            assert!((x - wanted_x).hypot(y - wanted_y) < 1e-3, "{saved:?} gave {aimed:?}");
            assert_eq!((aimed.projection, aimed.size), (present.projection, present.size));
        }
    }

    #[test]
    fn a_preset_without_a_yaw_leaves_the_yaw() {
        let (mount, preset) = (Mount::default(), vec![("pitch".to_owned(), "-20".to_owned())]);
        let view = View::from_spec(Spec::parse("projection=cylindrical,yaw=70").unwrap(), mount, 0).unwrap();
        let aimed = view.patched(view.keys_for_preset(&preset, mount), mount, false).unwrap();
        assert_eq!((aimed.yaw, aimed.pitch, aimed.shift), (70.0, 0.0, -20.0));
    }
}
