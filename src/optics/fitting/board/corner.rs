//! Finds one corner of a board near where it is expected, and places it to a fraction of a pixel.
//!
//! All of this works in the board's own axes, so a square that the lens has sheared or squeezed looks like any other.
//! A corner is placed at the point about which its surroundings are symmetric. Blur, gamma and overexposure all keep
//! that symmetry, and so do not move the result.

use super::pyramid::{SMOOTHING, ScaleLevel, ScaleSpace};
use crate::base::least_squares::LinearFit;
use crate::base::statistics::{quantile, root_mean_square};
use crate::optics::geometry::Point;
use crate::optics::geometry::points::{along, cross, distance, dot, length, minus};

/// Squares that are thinner than this many pixels cannot be told from noise.
const MIN_THICKNESS: f64 = 3.0;
/// The least difference between light and dark squares, in grey levels.
const MIN_CONTRAST: f64 = 4.0;

/// How the board lies in the picture around one corner.
#[derive(Clone, Copy, Debug)]
pub struct CornerShape {
    pub at: Point,
    /// The step of one square along each of the board's axes.
    pub steps: [Point; 2],
    /// How each of those steps changes from one square to the next.
    pub bends: [Point; 2],
    /// 1 if the square between the two steps is light, and -1 if it is dark.
    pub polarity: f64,
}

impl CornerShape {
    /// Returns the width of a square where it is thinnest, in pixels.
    pub fn thickness(&self) -> f64 {
        let [u, v] = self.steps;
        cross(u, v).abs() / length(u).max(length(v))
    }

    /// Returns the position that lies `a` and `b` squares from the corner.
    fn place(&self, a: f64, b: f64) -> Point {
        along(along(self.at, self.steps[0], a), self.steps[1], b)
    }

    /// Looks for the corner within 0.4 squares of `at`. Returns its position, and the contrast of its squares.
    pub fn search(&self, scales: &ScaleSpace) -> Option<(Point, f64)> {
        let thickness = Some(self.thickness()).filter(|&thickness| thickness >= MIN_THICKNESS)?;
        // The second try, with a smaller window, suits a board whose outer squares are cut short.
        [1.0, 0.5].into_iter().filter(|zoom| *zoom == 1.0 || thickness > 12.0).find_map(|zoom: f64| {
            let level = scales.level_for(thickness * zoom, 9.0);
            let rough = Self { at: self.best_match(level, zoom)?, ..*self };
            let found = Self { at: rough.centre_of_symmetry(level, 0.4 * zoom, 6)?.0, ..*self };
            Some((found.at, found.contrast(level, zoom)?))
        })
    }

    /// Slides a pattern of four squares over the surroundings, and returns where it matches best.
    fn best_match(&self, level: &ScaleLevel, zoom: f64) -> Option<Point> {
        const SIDE: usize = 15;
        let offset = |index: usize| (index as f64 - 7.0) * 0.1 * zoom;
        let mut patch = [[0.0; SIDE]; SIDE];
        for (b, row) in patch.iter_mut().enumerate() {
            for (a, value) in row.iter_mut().enumerate() {
                *value = level.sample_clamped(self.place(offset(a), offset(b)));
            }
        }
        let block =
            |a: usize, b: usize| patch[b..b + 3].iter().map(|row| row[a] + row[a + 1] + row[a + 2]).sum::<f64>();
        let mut best = (0.0, None);
        for (a, b) in (3..SIDE - 3).flat_map(|a| (3..SIDE - 3).map(move |b| (a, b))) {
            let squares = [block(a + 1, b + 1), block(a - 3, b - 3), block(a + 1, b - 3), block(a - 3, b + 1)];
            let score = self.separation(squares);
            if score > best.0 {
                best = (score, Some(self.place(offset(a), offset(b))));
            }
        }
        best.1
    }

    /// Takes two opposite squares and then the other two. Returns by how much the darker of those that should be light
    /// outshines the lighter of those that should be dark.
    fn separation(&self, squares: [f64; 4]) -> f64 {
        let [a, b, c, d] = squares.map(|value| value * self.polarity);
        a.min(b) - c.max(d)
    }

    /// Returns the difference between the light and dark squares, if the surroundings do look like four squares.
    fn contrast(&self, level: &ScaleLevel, zoom: f64) -> Option<f64> {
        let mut squares = [[0.0; 9]; 4];
        for (square, [sign_a, sign_b]) in squares.iter_mut().zip([[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]]) {
            for (index, value) in square.iter_mut().enumerate() {
                let [a, b] = [index % 3, index / 3].map(|step| (0.16 + 0.1 * step as f64) * zoom);
                *value = level.sample_clamped(self.place(sign_a * a, sign_b * b));
            }
        }
        let means = squares.map(|square| square.iter().sum::<f64>() / 9.0);
        let contrast = self.polarity * (means[0] + means[1] - means[2] - means[3]) / 2.0;
        let deviations =
            squares.iter().zip(means).flat_map(|(square, mean)| square.map(|value| (value - mean).powi(2)));
        let is_even = (deviations.sum::<f64>() / 36.0).sqrt() < 0.27 * contrast;
        (contrast > MIN_CONTRAST && is_even && self.separation(means) > 0.55 * contrast).then_some(contrast)
    }

    /// Places the corner as exactly as the picture allows, from what lies within `reach` squares of it. Also returns
    /// how far that is from symmetric, as a share of its contrast.
    pub fn refine(&self, scales: &ScaleSpace, reach: f64) -> Option<(Point, f64)> {
        self.centre_of_symmetry(scales.level_for(self.thickness() * reach, 10.0), reach, 14)
    }

    /// Moves the corner by Gauss-Newton steps, until opposite points within `reach` squares of it are equally bright.
    /// It samples at most `max_samples` points along each half of an axis.
    fn centre_of_symmetry(&self, level: &ScaleLevel, reach: f64, max_samples: i32) -> Option<(Point, f64)> {
        let pairs = self.opposite_pairs(level, reach, max_samples);
        // Uneven light is fitted along with the position, since it would otherwise pull the corner to the dim side.
        let (mut at, mut shading, mut tolerance, mut asymmetry) = (self.at, [0.0; 2], f64::INFINITY, 0.0);
        for _ in 0..20 {
            let (mut equations, mut misfits) = (LinearFit::new(), Vec::with_capacity(pairs.len()));
            let (mut darkest, mut lightest) = (f64::MAX, f64::MIN);
            for &(offset, bow, weight) in &pairs {
                let side = |sign: f64| level.sample_with_slope(along(along(at, bow, 1.0), offset, sign));
                let (Some((here, slope)), Some((there, opposite_slope))) = (side(1.0), side(-1.0)) else { continue };
                let (sum, [dx, dy]) = (here + there, minus(slope, opposite_slope));
                let misfit = here - there - sum * dot(shading, offset);
                // A finger or a glint gives a large misfit, and loses its say.
                let weight = weight / (1.0 + (misfit / tolerance).powi(2));
                equations.add([-dx, -dy, sum * offset[0], sum * offset[1]], misfit, weight);
                misfits.push(misfit.abs());
                (darkest, lightest) = (darkest.min(here), lightest.max(here));
            }
            if misfits.len() < (pairs.len() / 5).max(8) {
                return None;
            }
            let [dx, dy, shade_x, shade_y] = equations.solve()?;
            (at, shading) = (along(at, [dx, dy], 1.0), along(shading, [shade_x, shade_y], 1.0));
            if distance(at, self.at) > (0.6 * reach * length(self.steps[0]).max(length(self.steps[1]))).max(1.5) {
                return None;
            }
            asymmetry = root_mean_square(misfits.iter().copied()) / (lightest - darkest);
            if tolerance.is_finite() && length([dx, dy]) < 0.004 * level.scale {
                break;
            }
            tolerance = (4.0 * quantile(misfits, 0.5)).max(0.15 * (lightest - darkest));
        }
        // Near the frame's edge, the blur has mixed in pixels that were made up.
        let margin = 2.0 * level.scale;
        level
            .sample(along(at, [margin; 2], 1.0))
            .and(level.sample(along(at, [margin; 2], -1.0)))
            .map(|_| (at, asymmetry))
    }

    /// Returns the pairs of points to compare. Each has an offset that is taken both ways, a shift of both points that
    /// follows the bending of the board's lines, and a weight.
    fn opposite_pairs(&self, level: &ScaleLevel, reach: f64, max_samples: i32) -> Vec<(Point, Point, f64)> {
        // A window needs a few pixels, however small the squares are.
        let reaches = self.steps.map(|step| reach.max(2.5 * level.scale / length(step)));
        let [across, down] = [0, 1]
            .map(|axis| ((reaches[axis] * length(self.steps[axis]) / level.scale).ceil() as i32).clamp(4, max_samples));
        let sideways = [0, 1].map(|axis| {
            let (step, bend) = (self.steps[axis], self.bends[axis]);
            along(bend, step, -dot(bend, step) / dot(step, step))
        });
        let mut pairs = Vec::new();
        for (column, row) in (-across..across).flat_map(|column| (0..down).map(move |row| (column, row))) {
            let (a, b) = ((f64::from(column) + 0.5) / f64::from(across), (f64::from(row) + 0.5) / f64::from(down));
            let weight = 1.0 - (a * a + b * b).powi(2);
            if weight > 0.0 {
                let (a, b) = (a * reaches[0], b * reaches[1]);
                let bow = along(along([0.0; 2], sideways[0], a * a / 2.0), sideways[1], b * b / 2.0);
                pairs.push((minus(self.place(a, b), self.at), bow, weight));
            }
        }
        pairs
    }

    /// Returns how blurred the edge is that leaves the corner along `axis`, as the sigma of a Gaussian in pixels.
    pub fn edge_blur(&self, scales: &ScaleSpace, axis: usize) -> Option<f64> {
        let (level, step) = (scales.level_for(self.thickness(), 40.0), self.steps[axis]);
        let normal = [-step[1], step[0]].map(|value| value / length(step));
        let middle = along(along(self.at, step, 0.5), self.bends[axis], 0.125);
        let reach =
            (0.4 * cross(step, self.steps[1 - axis]).abs() / length(step) / level.scale).clamp(2.0, 30.0) as i32;
        let strip = |shift: i32| {
            let centre = along(middle, normal, f64::from(shift) * level.scale);
            [-1.5, 0.0, 1.5].into_iter().map(|aside| level.sample(along(centre, step, aside / length(step)))).sum()
        };
        let profile: Vec<f64> = (-reach..=reach).map(strip).collect::<Option<_>>()?;
        let steepest = profile.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(1e-9, f64::max);
        let sigma = (profile[profile.len() - 1] - profile[0]).abs() / steepest / std::f64::consts::TAU.sqrt();
        Some((sigma * sigma - f64::from(SMOOTHING * SMOOTHING)).max(0.0).sqrt() * level.scale)
    }
}
