//! Refines the lens and the scene's directions together, by robust least squares.

use nalgebra::DMatrix;

use super::line::{BENDS, LinePlane, SceneLine};
use super::priors::LensPriors;
use super::radial::{LENS_TERMS, RadialLens, SCALE};
use super::tiles::{SeenLines, Tiling};
use crate::base::least_squares::{differentiate, minimise_with, sum_of_squares};
use crate::optics::geometry::Ray;
use crate::optics::geometry::rays::{add_scaled, dot, tangents, unit};

/// The residuals of each line: its bends, and its miss of the direction that it runs in.
pub const LINE_ROWS: usize = BENDS + 1;
/// How far a typical right angle is from true, in radians.
const SKEWNESS: f64 = 0.005;

/// The directions in which the scene's lines run.
#[derive(Clone, Debug, Default)]
pub struct SceneAxes {
    /// Each unit direction, with the index of the picture that shows it.
    pub directions: Vec<(Ray, usize)>,
    /// The evidence for each direction.
    pub support: Vec<f64>,
    /// The index of each line's direction, if it has one. The list may be empty.
    pub of_line: Vec<Option<usize>>,
    /// The pairs of directions that are perpendicular.
    pub right_angles: Vec<[usize; 2]>,
    /// The tiles that are taken to be square.
    pub tilings: Vec<Tiling>,
}

impl SceneAxes {
    /// Returns the directions that are perpendicular to one.
    pub fn partners(&self, axis: usize) -> impl Iterator<Item = usize> {
        self.right_angles.iter().filter(move |pair| pair.contains(&axis)).map(move |pair| pair[0] + pair[1] - axis)
    }
}

/// A lens, with all that it is fitted to.
#[derive(Clone)]
pub struct Adjustment {
    pub lens: RadialLens,
    pub priors: LensPriors,
    pub lines: Vec<SceneLine>,
    pub axes: SceneAxes,
    /// How many times their tolerances the lines are expected to be off.
    pub noise: f64,
}

impl Adjustment {
    pub fn planes(&self) -> Vec<LinePlane> {
        self.planes_through(&self.lens)
    }

    fn planes_through(&self, lens: &RadialLens) -> Vec<LinePlane> {
        self.lines.iter().map(|line| line.plane(lens)).collect()
    }

    pub fn is_straight(&self, line: &SceneLine, plane: &LinePlane) -> bool {
        line.is_traced || plane.crookedness() < 12.0 * self.noise * self.noise
    }

    pub fn straight_lines(&self) -> Vec<&SceneLine> {
        self.lines.iter().filter(|line| self.is_straight(line, &line.plane(&self.lens))).collect()
    }

    /// Moves the lens and the directions to the nearest minimum, and returns its cost.
    pub fn solve(&mut self, max_steps: usize) -> f64 {
        let solved = minimise_with(&self.start(), &|at| self.residuals_at(at), &|at| self.jacobian_at(at), max_steps);
        let (cost, directions) = (sum_of_squares(&self.residuals_at(&solved)), self.directions_at(&solved));
        self.axes.directions.iter_mut().zip(directions).for_each(|(old, new)| old.0 = new);
        self.lens = self.lens.with(&solved);
        cost
    }

    /// Returns the residuals and their Jacobian: `LINE_ROWS` for each line, then those of the right angles, the tilings
    /// and the priors.
    pub fn linearised(&self) -> (Vec<f64>, DMatrix<f64>) {
        (self.residuals_at(&self.start()), self.jacobian_at(&self.start()))
    }

    /// Returns the parameters' covariance, if the tolerances are true.
    pub fn covariance(&self) -> Option<DMatrix<f64>> {
        Some(information(&self.jacobian_at(&self.start())).cholesky()?.inverse())
    }

    /// Returns the standard deviation of the cosine between two directions, were they at a right angle in the scene.
    pub fn cosine_doubt(&self, [a, b]: [usize; 2], covariance: &DMatrix<f64>) -> f64 {
        let cosine = |at: &[f64]| {
            let directions = self.directions_at(at);
            vec![dot(directions[a], directions[b])]
        };
        let slopes = differentiate(&self.start(), &cosine);
        (&slopes * covariance).dot(&slopes).sqrt().hypot(self.skewness([a, b]))
    }

    /// Returns how far a right angle may be from true, in radians. A scene with rough edges is seldom square either,
    /// and a direction that few lines share is more likely a loose object's than a wall's.
    fn skewness(&self, [a, b]: [usize; 2]) -> f64 {
        let weakest = self.axes.support[a].min(self.axes.support[b]).max(1.0);
        (SKEWNESS * self.noise.max(0.8).powi(2)).hypot(0.3 / weakest)
    }

    /// Returns the parameters: the lens's, then two small turns for each direction.
    fn start(&self) -> Vec<f64> {
        [&self.lens.terms[..], &vec![0.0; 2 * self.axes.directions.len()]].concat()
    }

    fn directions_at(&self, at: &[f64]) -> Vec<Ray> {
        // A direction's vanishing point keeps its place on the picture when the scale changes.
        let widening = (at[SCALE] - self.lens.terms[SCALE]).exp();
        let turned = |(&(direction, _), turn): (&(Ray, usize), &[f64])| {
            let [first, second] = tangents(direction);
            let [x, y, z] = add_scaled(add_scaled(direction, first, turn[0]), second, turn[1]);
            unit([x * widening, y * widening, z])
        };
        self.axes.directions.iter().zip(at[LENS_TERMS..].chunks(2)).map(turned).collect()
    }

    fn residuals_at(&self, at: &[f64]) -> Vec<f64> {
        self.residuals(at, &self.planes_through(&self.lens.with(at)))
    }

    fn residuals(&self, at: &[f64], planes: &[LinePlane]) -> Vec<f64> {
        let (directions, mut rows) = (self.directions_at(at), Vec::with_capacity(LINE_ROWS * planes.len() + 32));
        for (index, (line, plane)) in self.lines.iter().zip(planes).enumerate() {
            let gain = line.weight.sqrt() / self.noise;
            let crookedness = plane.crookedness() / (self.noise * self.noise);
            let damping = cauchy(crookedness, if line.is_traced { 100.0 } else { 5.0 });
            // An edge that is parallel to no others is more often a curve.
            let trust = if line.is_traced || self.axes.of_line.get(index) != Some(&None) { 1.0 } else { 0.6 };
            rows.extend(plane.bends.map(|bend| bend * gain * damping * trust));
            let miss = self.axes.of_line.get(index).copied().flatten().map_or(0.0, |axis| plane.miss(directions[axis]));
            rows.push(miss * gain * cauchy((miss / self.noise).powi(2), 3.0));
        }
        for &[a, b] in &self.axes.right_angles {
            rows.push(dot(directions[a], directions[b]) / self.skewness([a, b]));
        }
        let lens = self.lens.with(at);
        let seen = SeenLines { lens: &lens, lines: &self.lines, planes, directions: &directions };
        rows.extend(self.axes.tilings.iter().map(|tiling| tiling.oblongness(seen) / tiling.sigma));
        rows.extend(self.priors.residuals(&lens));
        rows
    }

    /// Takes forward differences. A turn of a direction leaves the planes as they are, which saves most of the work.
    fn jacobian_at(&self, at: &[f64]) -> DMatrix<f64> {
        const STEP: f64 = 1e-6;
        let planes = self.planes_through(&self.lens.with(at));
        let here = self.residuals(at, &planes);
        let mut slopes = Vec::with_capacity(here.len() * at.len());
        for column in 0..at.len() {
            let mut moved = at.to_vec();
            moved[column] += STEP;
            let there = if column < LENS_TERMS { self.residuals_at(&moved) } else { self.residuals(&moved, &planes) };
            let column = there.iter().zip(&here).map(|(there, here)| (there - here) / STEP);
            slopes.extend(column.map(|slope| if slope.is_finite() { slope } else { 0.0 }));
        }
        DMatrix::from_vec(here.len(), at.len(), slopes)
    }
}

/// Returns the inverse of the parameters' covariance. A small ridge holds a direction that has lost its lines.
pub fn information(jacobian: &DMatrix<f64>) -> DMatrix<f64> {
    jacobian.tr_mul(jacobian) + DMatrix::identity(jacobian.ncols(), jacobian.ncols()) * 1e-3
}

/// Returns the factor on residuals that turns their sum of squares into Cauchy's loss, which levels off past `knee`.
fn cauchy(square: f64, knee: f64) -> f64 {
    if square < 1e-9 { 1.0 } else { ((square / knee).ln_1p() * knee / square).sqrt() }
}
