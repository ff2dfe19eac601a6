//! Finds a checkerboard in a picture.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_4;
use std::iter::once;

use super::corner::CornerShape;
use super::grid::{CUBIC, CornerGrid, GridIndex};
use super::pyramid::ScaleSpace;
use super::saddles::find_saddles;
use super::size::{BoardSize, MIN_CORNERS_A_SIDE};
use crate::base::statistics::quantile;
use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::dot;

/// A part of a board must have this many corners, since six numbers are spent on its pose.
const MIN_CORNERS: usize = 12;
/// The search starts on no level with more pixels. Corners are still placed on the whole picture.
const MAX_SEARCHED_PIXELS: usize = 4_200_000;
/// This many of a level's saddles are tried as the start of a grid.
const MAX_SEEDS: usize = 400;
/// How far round a corner the picture is used to place it, in squares. The outer squares of a board may be cut short.
const INNER_REACH: f64 = 0.5;
const BORDER_REACH: f64 = 0.35;
/// A corner with less asymmetry than this is kept in any case. The sheen on a board causes that much.
const MILD_ASYMMETRY: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BoardCorner {
    /// The corner's column and row, counted from any corner of the part that was seen.
    pub on_board: Point,
    pub at: Point,
}

/// A board, or a part of one, in one picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub corners: Vec<BoardCorner>,
    /// The number of columns and rows that the corners span, the larger first.
    pub span: BoardSize,
    /// The blur of the edges in the worse direction, as the sigma of a Gaussian in pixels.
    pub blur: f64,
    /// The typical width of a square, in pixels.
    pub square: f64,
}

impl Sighting {
    /// Returns a copy with a few dozen corners at most, which is enough for a rough fit.
    #[must_use]
    pub(super) fn thinned(&self) -> Self {
        let step = ((self.corners.len() / 30).isqrt().min(self.span.sides()[1] / 3)).max(1);
        let is_kept =
            |corner: &&BoardCorner| corner.on_board.iter().all(|&index| (index as usize).is_multiple_of(step));
        Self { corners: self.corners.iter().filter(is_kept).copied().collect(), ..*self }
    }

    /// Returns how far the board has moved between two sightings, in pixels: the most by which its outline has shifted
    /// in any of eight directions. That does not depend on how the corners are numbered.
    pub fn separation_from(&self, other: &Self) -> f64 {
        let shifts = (0..8).map(|turn| {
            let direction = (f64::from(turn) * FRAC_PI_4).sin_cos().into();
            let reach = |board: &Self| board.corners.iter().map(|c| dot(c.at, direction)).fold(f64::MIN, f64::max);
            (reach(self) - reach(other)).abs()
        });
        shifts.fold(0.0, f64::max)
    }
}

/// Returns the board of the `wanted` size if the picture shows one, and otherwise the largest checkered pattern in it.
pub fn find_board(picture: &GreyImage, wanted: BoardSize) -> Option<Sighting> {
    search(picture, wanted, MAX_SEARCHED_PIXELS)
}

/// Does what `find_board` does, but gives up sooner, and may miss a board that is tiny in a large frame.
pub fn find_large_board(frame: &GreyImage, wanted: BoardSize) -> Option<Sighting> {
    search(frame, wanted, MAX_SEARCHED_PIXELS / 4)
}

fn search(picture: &GreyImage, wanted: BoardSize, max_pixels: usize) -> Option<Sighting> {
    let scales = ScaleSpace::new(picture);
    let is_wanted = |grid: &CornerGrid| span_of(&grid.corners).1.sides() == wanted.sides();
    let mut grids: Vec<CornerGrid> = Vec::new();
    for level in scales.0.iter().rev().filter(|level| level.image.values.len() <= max_pixels) {
        let (saddles, earlier) = (find_saddles(level), grids.len());
        for saddle in saddles.iter().take(MAX_SEEDS) {
            // A start on a finer level may get further, but a large grid has had its chance.
            let is_settled = |(number, grid): &(usize, &CornerGrid)| *number >= earlier || grid.corners.len() > 16;
            let mut settled = grids.iter().enumerate().filter(is_settled);
            if settled.any(|(_, grid)| grid.has_corner_near(saddle.at, 2.0 * level.scale)) {
                continue;
            }
            let Some(mut grid) = CornerGrid::seed(&scales, saddle, &saddles) else { continue };
            grid.grow(&scales);
            trim(&mut grid.corners, wanted);
            grids.push(grid);
        }
        if grids.iter().any(|grid| is_wanted(grid) && grid.corners.len() * 10 >= wanted.corners() * 9) {
            break;
        }
    }
    // A small patch of a larger board can have the wanted size by chance, so the size only doubles a grid's claim.
    let best = grids.iter().max_by_key(|grid| grid.corners.len() * if is_wanted(grid) { 2 } else { 1 })?;
    let sighting = describe(&scales, best, wanted);
    let is_enough = sighting.corners.len() >= MIN_CORNERS.min(wanted.corners());
    (is_enough && sighting.span.sides()[1] >= MIN_CORNERS_A_SIDE).then_some(sighting)
}

/// Returns the first column and row of some corners, and the number of columns and rows that they span.
fn span_of<T>(corners: &BTreeMap<GridIndex, T>) -> (GridIndex, BoardSize) {
    let steps = |axis: usize| corners.keys().map(move |index| index[axis]);
    let first = [0, 1].map(|axis| steps(axis).min().unwrap_or(0));
    (first, BoardSize([0, 1].map(|axis| steps(axis).max().map_or(0, |last| (last - first[axis] + 1) as usize))))
}

/// Removes a few stray corners that make a grid too large. A real extra row is fuller, and stays to be reported.
fn trim<T>(corners: &mut BTreeMap<GridIndex, T>, wanted: BoardSize) {
    for (axis, is_last) in [(0, false), (0, true), (1, false), (1, true)] {
        let (first, span) = span_of(corners);
        let line = first[axis] + if is_last { span.0[axis] as i32 - 1 } else { 0 };
        let count = corners.keys().filter(|index| index[axis] == line).count();
        if !wanted.holds(span) && 2 * count < span.0[1 - axis] {
            corners.retain(|index, _| index[axis] != line);
        }
    }
}

/// Places each of a grid's corners exactly, and leaves out those that something disturbs.
fn place_corners(scales: &ScaleSpace, grid: &CornerGrid) -> BTreeMap<GridIndex, CornerShape> {
    let tries = Vec::from_iter(grid.corners.keys().filter_map(|&index| {
        let shape = grid.shape_at::<CUBIC>(index)?;
        let reach = if grid.is_on_border(index) { BORDER_REACH } else { INNER_REACH };
        Some((index, shape, reach, shape.refine(scales, reach)?))
    }));
    let limit = 0.02 + 2.0 * quantile(tries.iter().map(|(.., (_, asymmetry))| *asymmetry), 0.75);
    let placed = tries.into_iter().filter_map(|(index, shape, reach, first_try)| {
        // A finger, a glint or the rim of the image circle spoils the symmetry. A smaller window may keep clear of it.
        let retries = [0.6, 0.35].into_iter().filter_map(|share| shape.refine(scales, share * reach));
        let clean = once(first_try).chain(retries).find(|(_, asymmetry)| *asymmetry < limit);
        let (at, _) = clean.or((first_try.1 < MILD_ASYMMETRY).then_some(first_try))?;
        Some((index, CornerShape { at, ..shape }))
    });
    placed.collect()
}

fn describe(scales: &ScaleSpace, grid: &CornerGrid, wanted: BoardSize) -> Sighting {
    let mut placed = place_corners(scales, grid);
    trim(&mut placed, wanted);
    let (first, span) = span_of(&placed);
    let inner = placed.iter().filter(|(index, _)| !grid.is_on_border(**index));
    let blur = |axis: usize| quantile(inner.clone().filter_map(|(_, shape)| shape.edge_blur(scales, axis)), 0.5);
    let on_board = |index: &GridIndex| [0, 1].map(|axis| f64::from(index[axis] - first[axis]));
    Sighting {
        corners: placed.iter().map(|(index, shape)| BoardCorner { on_board: on_board(index), at: shape.at }).collect(),
        span: BoardSize(span.sides()),
        blur: blur(0).max(blur(1)),
        square: quantile(placed.values().map(CornerShape::thickness), 0.5),
    }
}
