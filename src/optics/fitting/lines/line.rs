//! An edge that may be straight in the scene, and how far it is from straight through a given lens.
//!
//! An edge's errors are not independent from point to point: a real wall bows as a whole. So its distances from the
//! best straight line are split into a few smooth modes (a bow, an S and a W), and each mode has its own tolerance.

use super::radial::{RadialLens, Sight};
use crate::base::least_squares::sum_of_squares;
use crate::optics::geometry::points::distance;
use crate::optics::geometry::rays::{add_scaled, cross, dot, norm, scaled, unit};
use crate::optics::geometry::{Point, Ray};

/// The number of modes that measure bending. Two more, an offset and a tilt, place the line.
pub const BENDS: usize = 3;
const MODES: usize = BENDS + 2;
/// How far a typical straight thing bows, as a root mean square and as a fraction of its length.
const WARP: f64 = 0.0004;
/// How far a typical edge is from parallel to its fellows, in radians on the picture. An angle between rays would
/// shrink with the lens's scale, and the fit would chase that.
const MISALIGNMENT: f64 = 0.006;

#[derive(Clone, Debug)]
pub struct SceneLine {
    /// Points on the edge, in order.
    pub nodes: Vec<Point>,
    /// The index of the picture that shows it.
    pub picture: usize,
    /// The pixels of edge that were seen, without the gaps.
    pub length: f64,
    /// Whether the user says that it is straight.
    pub is_traced: bool,
    /// How much it counts. Edges that run side by side err together, and so share one vote.
    pub weight: f64,
    /// The value of each mode at each node. The modes are orthonormal polynomials of the distance along the edge.
    modes: Vec<[f64; MODES]>,
    /// The standard deviation of the bow's amplitude on a straight edge, in pixels. The other modes' are fixed
    /// multiples.
    tolerance: f64,
}

/// The plane through the lens that best holds an edge's rays.
#[derive(Clone, Copy)]
pub struct LinePlane {
    pub normal: Ray,
    /// The amplitude of each bending mode, in standard deviations.
    pub bends: [f64; BENDS],
    /// How far the normal moves for one standard deviation of the edge's offset, and of its tilt.
    wobble: [Ray; 2],
}

impl SceneLine {
    /// Creates a line whose nodes scatter by at least `noise` pixels. `lens` need only be roughly right.
    pub fn new(nodes: Vec<Point>, picture: usize, length: f64, noise: f64, lens: &RadialLens) -> Self {
        let modes = modes(&nodes);
        let mut line = Self { nodes, picture, length, is_traced: false, weight: 1.0, modes, tolerance: 1.0 };
        let (count, mut rest) = (line.nodes.len() as f64, line.errors(lens));
        for mode in 0..MODES {
            let amplitude = rest.iter().zip(&line.modes).map(|(error, at)| error * at[mode]).sum::<f64>() / count;
            rest.iter_mut().zip(&line.modes).for_each(|(error, at)| *error -= amplitude * at[mode]);
        }
        // What no smooth mode explains shows how ragged the edge is, whatever the lens.
        let ragged = (sum_of_squares(&rest) + 3.0 * noise * noise) / ((count - MODES as f64).max(0.0) + 3.0);
        line.tolerance = (ragged * (1.5 / count + 0.1) + (noise / 5.0).powi(2) + (WARP * line.span()).powi(2)).sqrt();
        line
    }

    #[must_use]
    pub fn traced(self) -> Self {
        Self { is_traced: true, ..self }
    }

    pub fn ends(&self) -> [Point; 2] {
        [self.nodes[0], self.nodes[self.nodes.len() - 1]]
    }

    pub fn middle(&self) -> Point {
        self.nodes[self.nodes.len() / 2]
    }

    /// Returns the distance from end to end, along the edge.
    pub fn span(&self) -> f64 {
        self.nodes.windows(2).map(|pair| distance(pair[0], pair[1])).sum()
    }

    /// Returns each node's signed distance from the best straight line, in pixels.
    pub fn errors(&self, lens: &RadialLens) -> Vec<f64> {
        let normal = self.plane(lens).normal;
        self.nodes.iter().map(|&node| pixels_from(normal, lens.sight(node))).collect()
    }

    pub fn plane(&self, lens: &RadialLens) -> LinePlane {
        // The normal only sets the pixels for each unit of a ray here, so a rough one from the ends is enough.
        let [first, last] = self.ends().map(|end| unit(lens.ray(end)));
        let middle = unit(lens.ray(self.middle()));
        let rough = unit(add_scaled(cross(first, middle), cross(middle, last), 1.0));
        let mut sums = [[0.0; 3]; MODES];
        for (&node, modes) in self.nodes.iter().zip(&self.modes) {
            let sight = lens.sight(node);
            let ray = scaled(sight.ray, 1.0 / (steepness(rough, sight) * self.nodes.len() as f64));
            for mode in 0..MODES {
                sums[mode] = add_scaled(sums[mode], ray, modes[mode]);
            }
        }
        // A mode's amplitude is the normal's product with its sum, and the best plane has no offset and no tilt.
        let across = cross(sums[0], sums[1]);
        let (normal, gain) = (unit(across), self.tolerance / norm(across).max(1e-300));
        let bend = |mode: usize, share: f64| dot(normal, sums[mode]) / (share * self.tolerance);
        let tilt = 1.5f64.hypot(MISALIGNMENT * self.length / (12f64.sqrt() * self.tolerance));
        LinePlane {
            normal,
            bends: [bend(2, 1.0), bend(3, 0.8), bend(4, 0.7)],
            wobble: [scaled(cross(sums[1], normal), gain), scaled(cross(normal, sums[0]), tilt * gain)],
        }
    }
}

impl LinePlane {
    /// Returns the sum of the squared bends. It is about 3 for a straight edge.
    pub fn crookedness(&self) -> f64 {
        sum_of_squares(&self.bends)
    }

    /// Returns the standard deviation of the angle by which the plane misses a direction that the edge runs in.
    pub fn doubt_towards(&self, direction: Ray) -> f64 {
        let (offset, tilt) = (dot(self.wobble[0], direction), dot(self.wobble[1], direction));
        (offset * offset + tilt * tilt).sqrt().max(1e-9)
    }

    /// Returns by how many standard deviations the plane misses a unit direction.
    pub fn miss(&self, direction: Ray) -> f64 {
        dot(self.normal, direction) / self.doubt_towards(direction)
    }
}

/// Returns the signed distance in pixels from the image of the plane with this normal to a pixel.
pub fn pixels_from(normal: Ray, sight: Sight) -> f64 {
    dot(normal, sight.ray) / steepness(normal, sight)
}

fn steepness(normal: Ray, sight: Sight) -> f64 {
    let (across, down) = (dot(normal, sight.slopes[0]), dot(normal, sight.slopes[1]));
    (across * across + down * down).sqrt().max(1e-12)
}

/// Builds the modes by Gram-Schmidt. Those that the nodes are too few for stay zero.
fn modes(nodes: &[Point]) -> Vec<[f64; MODES]> {
    let mut along = vec![0.0; nodes.len()];
    for index in 1..nodes.len() {
        along[index] = along[index - 1] + distance(nodes[index - 1], nodes[index]);
    }
    let (count, span) = (nodes.len() as f64, along[nodes.len() - 1].max(1e-9));
    let mut modes = vec![[1.0, 0.0, 0.0, 0.0, 0.0]; nodes.len()];
    for mode in 1..MODES.min(nodes.len()) {
        modes.iter_mut().zip(&along).for_each(|(at, along)| at[mode] = at[mode - 1] * (along / span - 0.5));
        for earlier in 0..mode {
            let overlap = modes.iter().map(|at| at[mode] * at[earlier]).sum::<f64>() / count;
            modes.iter_mut().for_each(|at| at[mode] -= overlap * at[earlier]);
        }
        let size = (modes.iter().map(|at| at[mode] * at[mode]).sum::<f64>() / count).sqrt().max(1e-9);
        modes.iter_mut().for_each(|at| at[mode] /= size);
    }
    modes
}
