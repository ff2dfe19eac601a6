//! Keeps track of which parts of the frame show a picture, and in which of them the board was seen.

use std::collections::BTreeMap;

use super::detect::Sighting;
use crate::base::statistics::quantile;
use crate::media::frame::Size;
use crate::media::grey::GreyImage;
use crate::optics::geometry::points::{along, centroid, distance, minus};
use crate::optics::geometry::{Lens, Point};

/// The frame is divided into this many cells along its longer side.
const CELLS: u32 = 64;
/// A ninth of the picture needs no more boards once this share of it is covered.
const ENOUGH_OF_A_ZONE: f64 = 0.3;
const ZONES: [&str; 9] =
    ["top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right"];

/// A thumbnail with the greatest brightness that each cell has had. It stays dark outside a fisheye's image circle.
#[derive(Clone, Debug)]
pub struct Backdrop {
    pub size: Size,
    pub brightest: GreyImage,
}

impl Backdrop {
    pub fn of(picture: &GreyImage) -> Self {
        let size = Size::new(picture.width as u32, picture.height as u32);
        let Size { width: columns, height: rows } = size.shrunk_to(CELLS);
        let (columns, rows) = (columns as usize, rows as usize);
        let pixel =
            |cell: usize, part: usize, cells: usize, side: usize| (8 * cell + 2 * part + 1) * side / (8 * cells);
        let brightest = GreyImage::from_fn(columns, rows, |column, row| {
            let x = |part: usize| pixel(column, part % 4, columns, picture.width);
            (0..16).map(|part| picture.at(x(part), pixel(row, part / 4, rows, picture.height))).sum::<f32>() / 16.0
        });
        Self { size, brightest }
    }

    /// Takes in another picture of the same size.
    pub fn merge(&mut self, other: &Self) {
        self.brightest.values.iter_mut().zip(&other.brightest.values).for_each(|(own, other)| *own = own.max(*other));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellState {
    /// The cell lies outside the image circle.
    Dark,
    Bare,
    Covered,
}

#[derive(Clone, Debug)]
pub struct BoardCoverage {
    pub size: Size,
    pub columns: usize,
    rows: usize,
    cells: Vec<CellState>,
    /// The picture ends at a clear circle about the lens's centre. Only `rounded` finds that out.
    pub has_circle: bool,
}

impl BoardCoverage {
    pub fn new<'a>(backdrop: &Backdrop, boards: impl IntoIterator<Item = &'a Sighting>) -> Self {
        let Backdrop { size, brightest } = backdrop;
        let (columns, rows) = (brightest.width, brightest.height);
        let threshold = 0.17 * quantile(brightest.values.iter().copied().map(f64::from), 0.95) as f32;
        let is_lit = |column: usize, row: usize| brightest.at(column, row) >= threshold;
        // A dark thing in the scene has light on both sides of it, which the outside of the image circle has not.
        let cells = (0..columns * rows).map(|index| {
            let (column, row) = (index % columns, index / columns);
            let across = (0..=column).any(|x| is_lit(x, row)) && (column..columns).any(|x| is_lit(x, row));
            let down = (0..=row).any(|y| is_lit(column, y)) && (row..rows).any(|y| is_lit(column, y));
            if across || down { CellState::Bare } else { CellState::Dark }
        });
        let mut coverage = Self { size: *size, columns, rows, cells: cells.collect(), has_circle: false };
        boards.into_iter().for_each(|board| _ = coverage.add(board));
        coverage
    }

    /// Makes the picture a disc about the lens's centre. That takes in dark parts of the scene, and leaves out flare.
    #[must_use]
    pub fn rounded(mut self, lens: &Lens) -> Self {
        let radii = Vec::from_iter((0..self.cells.len()).map(|index| radius_on(lens, self.middle_of(index))));
        let is_dark = |index: usize| self.cells[index] == CellState::Dark;
        let neighbours = (0..self.cells.len()).flat_map(|index| {
            let right = (index % self.columns + 1 < self.columns).then_some(index + 1);
            [right, Some(index + self.columns).filter(|&below| below < radii.len())]
                .into_iter()
                .flatten()
                .map(move |other| (index, other))
        });
        let rim = Vec::from_iter(
            neighbours.filter(|&(a, b)| is_dark(a) != is_dark(b)).map(|(a, b)| radii[a].midpoint(radii[b])),
        );
        let [inner, middle, outer] = [0.25, 0.5, 0.75].map(|share| quantile(rim.iter().copied(), share));
        let lit = || (0..radii.len()).filter(|&index| !is_dark(index)).map(|index| radii[index]);
        let is_circle = outer - inner < 0.1 * middle && quantile(lit(), 0.9) < middle;
        let radius = if is_circle { middle } else { quantile(lit(), 1.0) };
        // Dark corners alone are more often the scene's, or vignetting, than the end of the picture.
        let radius = if radius > 0.85 * quantile(radii.iter().copied(), 1.0) { f64::INFINITY } else { radius };
        self.has_circle = is_circle && radius.is_finite();
        for (cell, own) in self.cells.iter_mut().zip(radii).filter(|(cell, _)| **cell != CellState::Covered) {
            *cell = if own <= radius { CellState::Bare } else { CellState::Dark };
        }
        self
    }

    /// Marks the cells that lie between a board's corners, and returns how many of them were bare.
    pub fn add(&mut self, board: &Sighting) -> usize {
        let corners =
            BTreeMap::from_iter(board.corners.iter().map(|corner| (corner.on_board.map(|v| v as i32), corner.at)));
        let (cell_width, mut gained) = (f64::from(self.size.width) / self.columns as f64, 0);
        for (&[column, row], &first) in &corners {
            let others = [[1, 0], [0, 1], [1, 1]].map(|[a, b]| corners.get(&[column + a, row + b]).copied());
            let [Some(right), Some(below), Some(last)] = others else { continue };
            let steps = (1.5 * distance(first, last).max(distance(right, below)) / cell_width).ceil().max(1.0) as u32;
            let between =
                |from: Point, to: Point, step: u32| along(from, minus(to, from), f64::from(step) / f64::from(steps));
            for (a, b) in (0..=steps).flat_map(|a| (0..=steps).map(move |b| (a, b))) {
                let index = self.index_of(between(between(first, right, a), between(below, last, a), b));
                gained +=
                    usize::from(std::mem::replace(&mut self.cells[index], CellState::Covered) != CellState::Covered);
            }
        }
        gained
    }

    fn index_of(&self, [x, y]: Point) -> usize {
        let cell =
            |at: f64, cells: usize, side: u32| (((at + 0.5) * cells as f64 / f64::from(side)) as usize).min(cells - 1);
        cell(y, self.rows, self.size.height) * self.columns + cell(x, self.columns, self.size.width)
    }

    pub fn state_at(&self, point: Point) -> CellState {
        self.cells[self.index_of(point)]
    }

    fn middle_of(&self, index: usize) -> Point {
        let middle = |cell: usize, cells: usize, side: u32| (cell as f64 + 0.5) * f64::from(side) / cells as f64 - 0.5;
        let (column, row) = (index % self.columns, index / self.columns);
        [middle(column, self.columns, self.size.width), middle(row, self.rows, self.size.height)]
    }

    /// Returns the middle of each cell that shows a picture, and whether it is covered.
    pub fn picture(&self) -> impl Iterator<Item = (Point, bool)> + Clone {
        let lit = self.cells.iter().enumerate().filter(|(_, state)| **state != CellState::Dark);
        lit.map(|(index, state)| (self.middle_of(index), *state == CellState::Covered))
    }

    /// Returns the middle of the picture, which is not the frame's if the image circle lies to one side.
    pub fn middle(&self) -> Point {
        centroid(self.picture().map(|(at, _)| at))
    }

    /// Returns the share of the picture that is covered.
    pub fn share(&self) -> f64 {
        self.picture().filter(|(_, is_covered)| *is_covered).count() as f64 / self.picture().count().max(1) as f64
    }

    /// Names the ninths of the picture that need the board, the barest first.
    pub fn bare_zones(&self) -> Vec<&'static str> {
        let bounds = [0, 1].map(|axis| [0.0, 1.0].map(|end| quantile(self.picture().map(|(at, _)| at[axis]), end)));
        let mut counts = [[0.0; 2]; 9];
        for (at, is_covered) in self.picture() {
            let third =
                |axis: usize| (3.0 * (at[axis] - bounds[axis][0]) / (bounds[axis][1] - bounds[axis][0] + 1.0)) as usize;
            counts[3 * third(1) + third(0)][usize::from(is_covered)] += 1.0;
        }
        let shares = counts.map(|[bare, covered]| covered / (bare + covered));
        let mut zones = Vec::from_iter(shares.into_iter().zip(ZONES).filter(|(share, _)| *share < ENOUGH_OF_A_ZONE));
        zones.sort_by(|a, b| a.0.total_cmp(&b.0));
        zones.into_iter().map(|(_, name)| name).collect()
    }

    /// Says where the board is needed, or how else to hold it if it has been everywhere.
    pub fn advice(&self) -> String {
        match self.bare_zones()[..] {
            [] => "close to the lens, tilted by about 30° in different directions".to_owned(),
            [only] => format!("at the {only} of the picture, tilted by about 30°"),
            [first, second, ..] => format!("at the {first} and the {second} of the picture, tilted by about 30°"),
        }
    }
}

/// Returns a point's distance from a lens's centre, in pixels along x.
pub fn radius_on(lens: &Lens, point: Point) -> f64 {
    let [x, y] = minus(point, lens.centre);
    x.hypot(y * lens.focal[0] / lens.focal[1])
}
