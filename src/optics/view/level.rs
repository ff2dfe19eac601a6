//! Finds which way gravity points from level or upright things that a user has marked on the frame.

use super::Mount;
use crate::base::error::{Error, Result};
use crate::optics::geometry::Ray;
use crate::optics::geometry::rays::{add_scaled, cross, dot, norm, unit};

/// The sine of the least angle between two directions whose cross product is trusted.
const MIN_SINE: f64 = 0.05;

impl Mount {
    /// Returns the mount that puts two unit rays, in the camera's axes, on the horizon.
    pub fn levelled_by_horizon(self, rays: [Ray; 2]) -> Result<Self> {
        self.levelled_across(&rays)
            .ok_or_else(|| Error::invalid("the two points are too close, or opposite; pick two about 90 degrees apart"))
    }

    /// Returns the mount on which the edges are upright. Each is two unit rays in the camera's axes.
    pub fn levelled_by_verticals(self, edges: &[[Ray; 2]]) -> Result<Self> {
        // The plane through the camera and an upright edge is upright too, so its normal is level.
        let normals = edges.iter().map(|&[from, to]| cross(from, to));
        self.levelled_across(&normals.filter(|&normal| norm(normal) > 1e-3).map(unit).collect::<Vec<_>>())
            .ok_or_else(|| Error::invalid("that needs two upright edges in different directions; mark some far apart"))
    }

    /// Returns the mount on which these unit directions are level. Up and down look alike, so it turns the least.
    fn levelled_across(self, level: &[Ray]) -> Option<Self> {
        let (mut sum, before) = ([0.0; 3], self.down());
        for (index, &first) in level.iter().enumerate() {
            for down in level[..index].iter().map(|&second| cross(first, second)) {
                sum = add_scaled(sum, down, dot(down, before).signum());
            }
        }
        (norm(sum) >= MIN_SINE).then(|| self.levelled(sum))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::optics::geometry::Rotation;

    #[test]
    fn the_horizon_or_upright_edges_give_the_true_tilt() {
        for (assumed, actual) in [("wall", "wall,pitch=-20,roll=7"), ("wall,roll=180", "wall,pitch=5,roll=-172")] {
            let [assumed, actual] = [assumed, actual].map(|text| Mount::parse(text).unwrap());
            let ray = |yaw, pitch| {
                (actual.rotation().inverse() * Rotation::from_degrees(yaw, pitch, 0.0)).apply([0.0, 0.0, 1.0])
            };
            let edge = |yaw| [ray(yaw, -10.0), ray(yaw, 25.0)];
            assert_eq!(assumed.levelled_by_horizon([ray(40.0, 0.0), ray(-30.0, 0.0)]), Ok(actual));
            assert_eq!(assumed.levelled_by_verticals(&[-50.0, 60.0, 5.0].map(edge)), Ok(actual));
            assert!(assumed.levelled_by_horizon([ray(1.0, 0.0), ray(2.0, 0.0)]).is_err());
            assert!(assumed.levelled_by_verticals(&[edge(9.0)]).is_err());
        }
    }
}
