//! Grows a grid of corners outwards from one square. Each new corner is predicted from those near it, so the grid
//! follows a board however the lens bends it. It grows as far as the pattern goes, whatever size was asked for.

use std::collections::{BTreeMap, VecDeque};

use super::corner::CornerShape;
use super::pyramid::ScaleSpace;
use super::saddles::Saddle;
use super::size::MAX_CORNERS_A_SIDE;
use crate::base::least_squares::LinearFit;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::{along, cross, distance, dot, length, minus};

/// A corner's column and row.
pub type GridIndex = [i32; 2];

/// The number of terms in a polynomial of two variables.
const QUADRATIC: usize = 6;
pub const CUBIC: usize = 10;
const SIDES: [GridIndex; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];

pub struct CornerGrid {
    /// Each corner's position, and the contrast of its squares.
    pub corners: BTreeMap<GridIndex, (Point, f64)>,
    /// The polarity of the corner at column 0 and row 0.
    polarity: f64,
}

impl CornerGrid {
    /// Makes a grid of one square, if `saddle` and its neighbours are the corners of one.
    pub fn seed(scales: &ScaleSpace, saddle: &Saddle, saddles: &[Saddle]) -> Option<Self> {
        let steps = [step_to_neighbour(saddle, 0, saddles)?, step_to_neighbour(saddle, 1, saddles)?];
        let shape = CornerShape { at: saddle.at, steps, bends: [[0.0; 2]; 2], polarity: 1.0 };
        let place = |a: f64, b: f64| along(along(saddle.at, steps[0], a), steps[1], b);
        let level = scales.level_for(shape.thickness(), 9.0);
        let polarity = (level.sample(place(0.3, 0.3))? - level.sample(place(0.3, -0.3))?).signum();
        let mut grid = Self { corners: BTreeMap::new(), polarity };
        for index in [[0, 0], [1, 0], [0, 1], [1, 1]] {
            let at = place(index[0].into(), index[1].into());
            grid.try_to_add(scales, index, CornerShape { at, polarity: grid.polarity_at(index), ..shape })?;
        }
        Some(grid)
    }

    fn polarity_at(&self, [column, row]: GridIndex) -> f64 {
        if (column + row) % 2 == 0 { self.polarity } else { -self.polarity }
    }

    /// Adds every corner that can be reached. One that is not found is tried again whenever it gains a neighbour.
    pub fn grow(&mut self, scales: &ScaleSpace) {
        let around = |index: GridIndex| SIDES.map(|side| shifted(index, side));
        let mut waiting: VecDeque<GridIndex> = self.corners.keys().copied().flat_map(around).collect();
        while let Some(index) = waiting.pop_front() {
            let is_near = index.iter().all(|step| step.unsigned_abs() as usize <= MAX_CORNERS_A_SIDE);
            if is_near
                && !self.corners.contains_key(&index)
                && self.shape_at::<QUADRATIC>(index).and_then(|shape| self.try_to_add(scales, index, shape)).is_some()
            {
                waiting.extend(around(index));
            }
        }
        // A corner that is part of no whole square is likely a chance crossing beside the board.
        let has = |index| self.corners.contains_key(&index);
        let is_in_square = |index: GridIndex| {
            let steps = [[1, 1], [1, -1], [-1, 1], [-1, -1]];
            steps.into_iter().any(|[a, b]| [[a, 0], [0, b], [a, b]].into_iter().all(|step| has(shifted(index, step))))
        };
        self.corners = self.corners.iter().filter(|(index, _)| is_in_square(**index)).map(|(a, b)| (*a, *b)).collect();
    }

    /// Adds the corner, if it is found and an edge of the right colours joins it to each of its neighbours.
    fn try_to_add(&mut self, scales: &ScaleSpace, index: GridIndex, shape: CornerShape) -> Option<()> {
        let (at, contrast) = shape.search(scales)?;
        let level = scales.level_for(shape.thickness(), 12.0);
        for (number, side) in SIDES.into_iter().enumerate() {
            let Some(&(neighbour, its_contrast)) = self.corners.get(&shifted(index, side)) else { continue };
            let (link, aside, sign) = (minus(neighbour, at), shape.steps[1 - number % 2], f64::from(side[0] + side[1]));
            let is_edge = |share: f64| {
                let brightness = |shift: f64| level.sample_clamped(along(along(at, link, share), aside, shift));
                sign * shape.polarity * (brightness(0.25) - brightness(-0.25)) > 0.25 * contrast.min(its_contrast)
            };
            if contrast < 0.25 * its_contrast || length(link) < 2.5 || ![0.3, 0.5, 0.7].into_iter().all(is_edge) {
                return None;
            }
        }
        self.corners.insert(index, (at, contrast));
        Some(())
    }

    /// Estimates how the board lies at a corner, from a polynomial that is fitted to the known corners near it. It has
    /// `TERMS` terms: a quadratic predicts more safely, and a cubic measures the bend better.
    pub fn shape_at<const TERMS: usize>(&self, index: GridIndex) -> Option<CornerShape> {
        let mut fits = [LinearFit::<TERMS>::new(), LinearFit::new()];
        for step in (-3..=3).flat_map(|a| (-3..=3).map(move |b| [a, b])) {
            let Some((at, _)) = self.corners.get(&shifted(index, step)) else { continue };
            let [a, b] = step.map(f64::from);
            let terms = [1.0, a, b, a * a / 2.0, b * b / 2.0, a * b, a * a * b, a * b * b, a * a * a, b * b * b];
            for (fit, value) in fits.iter_mut().zip(at) {
                fit.add(std::array::from_fn(|term| terms[term]), *value, (1.0 + a * a + b * b).powi(-3));
            }
        }
        // Two rows of corners cannot show a bend, which is then taken to be none.
        fits.iter_mut().for_each(|fit| {
            (3..TERMS).for_each(|term| fit.matrix[term][term] += if term < QUADRATIC { 1e-6 } else { 1e-4 })
        });
        let (x, y) = (fits[0].solve()?, fits[1].solve()?);
        let [at, u, v, bend_u, bend_v] = [0, 1, 2, 3, 4].map(|term| [x[term], y[term]]);
        let at = self.corners.get(&index).map_or(at, |corner| corner.0);
        Some(CornerShape { at, steps: [u, v], bends: [bend_u, bend_v], polarity: self.polarity_at(index) })
    }

    pub fn is_on_border(&self, index: GridIndex) -> bool {
        SIDES.into_iter().any(|side| !self.corners.contains_key(&shifted(index, side)))
    }

    pub fn has_corner_near(&self, point: Point, reach: f64) -> bool {
        self.corners.values().any(|(at, _)| distance(*at, point) < reach)
    }
}

fn shifted(index: GridIndex, step: GridIndex) -> GridIndex {
    [index[0] + step[0], index[1] + step[1]]
}

/// Returns the step to the nearest saddle that shares one of this saddle's edges.
fn step_to_neighbour(saddle: &Saddle, edge: usize, saddles: &[Saddle]) -> Option<Point> {
    let is_along = |step: Point, edge: Point| cross(step, edge).powi(2) < 0.07 * dot(step, step);
    let steps = saddles.iter().filter_map(|other| {
        let step = minus(other.at, saddle.at);
        let is_shared = is_along(step, saddle.edges[edge]) && other.edges.iter().any(|&edge| is_along(step, edge));
        (is_shared && dot(step, step) > 9.0).then_some(step)
    });
    steps.min_by(|a, b| dot(*a, *a).total_cmp(&dot(*b, *b)))
}
