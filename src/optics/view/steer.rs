//! Changes a view while it runs: patches its keys, aims it at a ray, and interpolates a move.

use super::ground::MAX_LENGTH;
use super::{CAMERA_KEYS, GroundArea, Mount, PARAMETER_PREFIX, ProjectionKind, View};
use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::optics::geometry::Ray;

impl View {
    /// Returns this view with some keys replaced. An empty value resets its key to the default.
    ///
    /// A change of projection resets the other keys to the new projection's defaults. It keeps the yaw, the sampling,
    /// the formulas, `levels`, `measure` and the `CAMERA_KEYS`, and also the size if `keep_size` is true.
    pub fn patched(&self, changes: Vec<(String, String)>, mount: Mount, keep_size: bool) -> Result<Self> {
        Self::from_spec(self.patched_spec(changes, keep_size)?, mount, 0)
    }

    /// Returns the keys of the view that `patched` makes.
    pub fn patched_spec(&self, changes: Vec<(String, String)>, keep_size: bool) -> Result<Spec> {
        let mut pairs = Spec::from_pairs("", changes)?.into_pairs();
        let given =
            |pairs: &[(String, String)], key: &str| pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1.clone());
        if given(&pairs, "name").is_some_and(|name| name != self.name) {
            return Err(Error::invalid("name: a view cannot be renamed; add another and remove this one"));
        }
        let projection = Spec::from_pairs("", pairs.clone())?.choice("projection", &ProjectionKind::NAMES)?;
        let projection = projection.unwrap_or(self.projection);
        let carries_over = |key: &str| {
            projection == self.projection
                || (matches!(key, "yaw" | "sampling" | "antialias" | "levels" | "measure") && projection.takes(key))
                || CAMERA_KEYS.contains(&key)
                || (key == "size" && keep_size)
        };
        let own = self.pairs().into_iter().filter(|(key, _)| carries_over(key) && !key.starts_with(PARAMETER_PREFIX));
        let own = own.map(|(key, value)| (key, value.to_string())).chain(self.formulas.carried_over(&pairs));
        for (key, value) in own.chain([("name".to_owned(), self.name.clone())]) {
            if given(&pairs, &key).is_none() {
                pairs.push((key, value));
            }
        }
        Spec::from_pairs("", pairs.into_iter().filter(|(_, value)| !value.is_empty()))
    }

    /// Returns this view with the angles of another that has the same projection.
    #[must_use]
    pub fn aimed_like(&self, other: &Self) -> Self {
        let Self { yaw, pitch, roll, fov, shift, vfov, ground, .. } = *other;
        Self { yaw, pitch, roll, fov, shift, vfov, ground, ..self.clone() }
    }

    /// Finds the keys in which this view differs from `before`, and returns `other` with the same changes.
    pub fn rebased(&self, before: &Self, other: &Self, mount: Mount) -> Result<Self> {
        if (self.projection, before.projection) != (other.projection, other.projection) {
            return Ok(self.clone());
        }
        let (old, new) = (before.pairs(), self.pairs());
        let dropped = old.iter().filter(|(key, _)| new.iter().all(|pair| pair.0 != *key));
        let changed =
            new.iter().filter(|pair| !old.contains(pair)).map(|(key, value)| (key.clone(), value.to_string()));
        other.patched(changed.chain(dropped.map(|(key, _)| (key.clone(), String::new()))).collect(), mount, false)
    }

    /// Returns the keys that centre this view on a ray in the camera's axes. A panorama changes only its yaw.
    pub fn keys_to_aim_at(&self, ray: Ray, mount: Mount) -> Result<Vec<(String, String)>> {
        let [x, y, z] = mount.rotation().apply(ray);
        let (yaw, pitch) = (("yaw", x.atan2(z).to_degrees()), ("pitch", (-y).atan2(x.hypot(z)).to_degrees()));
        let keys = match self.projection {
            ProjectionKind::Flat | ProjectionKind::Stereographic | ProjectionKind::Fisheye => vec![yaw, pitch],
            ProjectionKind::Cylindrical | ProjectionKind::Equirect | ProjectionKind::Polar => vec![yaw],
            ProjectionKind::Source | ProjectionKind::Rectified => vec![],
            ProjectionKind::Ground => match mount.floor_point([x, y, z]) {
                Some([right, forward]) if right.hypot(forward) <= MAX_LENGTH => {
                    vec![("right", right), ("forward", forward)]
                }
                _ => return Err(Error::invalid("that point is not on the floor; pick one below the horizon")),
            },
        };
        Ok(keys.into_iter().map(|(key, value)| (key.to_owned(), format!("{value:.2}"))).collect())
    }

    /// Interpolates the angles and the formulas' parameters between `start`, at a `progress` of 0, and this view, at 1.
    /// Each rotation takes the shorter way round. A change of projection is not interpolated.
    #[must_use]
    pub fn interpolated_from(&self, start: &Self, progress: f64) -> Self {
        if start.projection != self.projection {
            return self.clone();
        }
        let remaining = 1.0 - progress;
        let turned = |from: f64, to: f64| to + remaining * ((from - to + 180.0).rem_euclid(360.0) - 180.0);
        let zoomed = |from: f64, to: f64| to * (from / to).powf(remaining);
        let slid = |from: f64, to: f64| to + remaining * (from - to);
        Self {
            yaw: turned(start.yaw, self.yaw),
            pitch: turned(start.pitch, self.pitch),
            roll: turned(start.roll, self.roll),
            fov: zoomed(start.fov, self.fov),
            vfov: zoomed(start.vfov, self.vfov),
            shift: slid(start.shift, self.shift),
            ground: GroundArea {
                extent: zoomed(start.ground.extent, self.ground.extent),
                right: slid(start.ground.right, self.ground.right),
                forward: slid(start.ground.forward, self.ground.forward),
            },
            formulas: self.formulas.interpolate_back(&start.formulas, remaining),
            ..self.clone()
        }
    }
}
