//! Finds square tiles: two perpendicular families of evenly spaced lines with the same spacing.
//!
//! A camera that faces squarely along a room learns little of its scale from the room's right angles, because they stay
//! right angles when depth is stretched. Squares do not stay square: their diagonals are a further right angle.

use super::line::{LinePlane, SceneLine};
use super::radial::RadialLens;
use crate::optics::geometry::Ray;
use crate::optics::geometry::rays::{add_scaled, cross, dot, scaled, unit};

/// At least this many parallel, evenly spaced lines must be found before they are taken for the joints of tiles.
const MIN_LINES: usize = 4;
/// How far a line may lie from its place, as a standard deviation in pixels.
const PLACING: f64 = 1.0;
/// How far the ratio of a tile's sides is taken to be from 1.
const OBLONGNESS: f64 = 0.012;

/// Lines on one plane, in two families.
#[derive(Clone, Debug)]
pub struct Tiling {
    /// The indices of the directions that the families run in.
    pub axes: [usize; 2],
    families: [Vec<Joint>; 2],
    /// The standard deviation of `oblongness`, if the tiles are square.
    pub sigma: f64,
}

/// A line between two rows of tiles. Its measures are on the plane, in units of the plane's distance from the camera.
#[derive(Clone, Copy, Debug)]
struct Joint {
    line: usize,
    /// The number of its row.
    row: f64,
    /// Where its middle lies, across its direction and along it.
    across: f64,
    along: f64,
    /// The standard deviation of `across`.
    sigma: f64,
    length: f64,
}

/// The lines of a scene, as one lens sees them.
#[derive(Clone, Copy)]
pub struct SeenLines<'a> {
    pub lens: &'a RadialLens,
    pub lines: &'a [SceneLine],
    pub planes: &'a [LinePlane],
    pub directions: &'a [Ray],
}

impl SeenLines<'_> {
    /// Returns a line's middle in the axes of a plane: across the line, along it, and towards the plane.
    fn middle(&self, line: usize, [own, other]: [usize; 2], normal: Ray) -> Ray {
        let (ray, plane) = (unit(self.lens.ray(self.lines[line].middle())), self.planes[line].normal);
        let (ray, along) = (add_scaled(ray, plane, -dot(plane, ray)), self.directions[own]);
        let across = unit(add_scaled(self.directions[other], along, -dot(self.directions[other], along)));
        [dot(ray, across), dot(ray, along), dot(ray, normal)]
    }

    fn normal(&self, [a, b]: [usize; 2]) -> Ray {
        unit(cross(self.directions[a], self.directions[b]))
    }
}

impl Tiling {
    /// Looks for tiles along two directions, on the plane that lies on the `side` (1 or -1) of their cross product.
    pub fn find(seen: SeenLines, axis_of_line: &[Option<usize>], [a, b]: [usize; 2], side: f64) -> Option<Self> {
        let normal = scaled(seen.normal([a, b]), side);
        let family = |axes: [usize; 2]| {
            let joint = |line: usize| {
                let [across, along, height] = seen.middle(line, axes, normal);
                let sigma = PLACING / seen.lens.focal()[0] * across.hypot(height) / (height * height);
                let (across, along, length) = (across / height, along / height, seen.lines[line].length);
                (height > 0.1).then_some(Joint { line, row: 0.0, across, along, sigma, length })
            };
            let own = (0..seen.lines.len()).filter(|&line| axis_of_line[line] == Some(axes[0]));
            best_comb(&own.filter_map(joint).take(60).collect::<Vec<_>>())
        };
        let families = [family([a, b])?, family([b, a])?];
        // Families that do not cross may lie on two planes, such as a floor and a table.
        let crosses = |own: &[Joint], other: &[Joint]| {
            let is_between =
                |at: f64| other.iter().any(|one| one.across < at) && other.iter().any(|one| one.across > at);
            2 * own.iter().filter(|joint| is_between(joint.along)).count() >= own.len()
        };
        let [first, second] = families.each_ref().map(|family| spacing(family, &|joint| joint.across).1);
        let sigma = first.hypot(second).hypot(OBLONGNESS);
        let is_grid = crosses(&families[0], &families[1]) && crosses(&families[1], &families[0]);
        is_grid.then_some(Self { axes: [a, b], families, sigma })
    }

    /// Returns the logarithm of the ratio of the tiles' sides.
    pub fn oblongness(&self, seen: SeenLines) -> f64 {
        let ([a, b], normal) = (self.axes, seen.normal(self.axes));
        let side = |family: &[Joint], axes: [usize; 2]| {
            let across = |joint: &Joint| {
                let [across, _, height] = seen.middle(joint.line, axes, normal);
                across / height
            };
            spacing(family, &across).0.abs()
        };
        (side(&self.families[0], [a, b]) / side(&self.families[1], [b, a])).ln()
    }
}

/// Returns the spacing of a family whose lines lie at `across`, by weighted least squares, and its relative standard deviation.
fn spacing(family: &[Joint], across: &dyn Fn(&Joint) -> f64) -> (f64, f64) {
    let sum = |term: &dyn Fn(&Joint) -> f64| family.iter().map(|joint| term(joint) / joint.sigma.powi(2)).sum::<f64>();
    let middle = sum(&|joint| joint.row) / sum(&|_| 1.0);
    let spread = sum(&|joint| (joint.row - middle).powi(2));
    let spacing = sum(&|joint| (joint.row - middle) * across(joint)) / spread;
    (spacing, 1.0 / (spacing.abs() * spread.sqrt()))
}

/// Returns the evenly spaced lines that hold the most length, if that is most of the length among them.
fn best_comb(joints: &[Joint]) -> Option<Vec<Joint>> {
    let seeds = &joints[..joints.len().min(24)];
    let pairs = seeds.iter().flat_map(|a| seeds.iter().map(move |b| (*a, *b)));
    let apart = pairs.filter(|(a, b)| b.across - a.across > 12.0 * a.sigma.max(b.sigma));
    let scored = apart.map(|(a, b)| comb(joints, a, b)).filter(|comb| comb.len() >= MIN_LINES).filter_map(|comb| {
        let (first, last) = (comb[0], comb[comb.len() - 1]);
        let among = joints.iter().filter(|joint| (first.across..=last.across).contains(&joint.across));
        let is_held = |joint: &&Joint| comb.iter().any(|tooth| (tooth.across - joint.across).abs() < 5.0 * tooth.sigma);
        let length = |joint: &Joint| joint.length;
        let (all, held) = (among.clone().map(length).sum::<f64>(), among.filter(is_held).map(length).sum::<f64>());
        let filled = comb.len() as f64 / (last.row - first.row + 1.0);
        (held > 0.6 * all && filled > 0.7).then_some(((2.0 * held - all) * filled * filled, comb))
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, comb)| comb)
}

/// Takes two lines as neighbours, and follows their spacing both ways until two rows running have no line.
fn comb(joints: &[Joint], a: Joint, b: Joint) -> Vec<Joint> {
    let mut comb = vec![a, Joint { row: 1.0, ..b }];
    for way in [1.0, -1.0] {
        loop {
            let (spacing, last) = (spacing(&comb, &|joint| joint.across).0, comb[comb.len() - 1]);
            let at_rows = |rows: f64| {
                let miss = |joint: &Joint| (joint.across - last.across - rows * spacing).abs();
                let fits = |joint: &&Joint| miss(joint) < (0.03 * spacing + 2.5 * joint.sigma).min(0.15 * spacing);
                joints.iter().find(fits).map(|&joint| Joint { row: last.row + rows, ..joint })
            };
            let Some(next) = at_rows(way).or_else(|| at_rows(2.0 * way)) else { break };
            comb.push(next);
        }
        comb.reverse();
    }
    comb
}
