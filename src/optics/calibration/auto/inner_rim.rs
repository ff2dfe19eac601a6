//! Looks for a second rim inside the image circle. A camera that looks into a curved mirror has one: the outer circle
//! is then only its vignette, and the inner one is the mirror's edge.

use std::f64::consts::TAU;

use super::circle::{AspectFit, Circle};
use super::luma::Thumbnail;
use crate::optics::geometry::Point;

/// The inner rim's radius, as a fraction of the outer one's. Many fisheyes show their own barrel further out than this.
const RADII: std::ops::Range<f64> = 0.3..0.85;
/// How far the inner rim's centre may lie from the outer one's, as a fraction of the outer radius.
const MAX_OFFSET: f64 = 0.12;
/// The least part of a rim inside the frame along which an edge must run.
const MIN_SUPPORT: f64 = 0.6;
/// The least step in luma that counts as an edge.
const MIN_STEP: f64 = 8.0;
const SECTORS: u32 = u128::BITS;
/// A rim that the frame cuts off counts as having at least this many sectors, since short arcs are common in any scene.
const MIN_VISIBLE_SECTORS: usize = 88;

/// A cell at which the luma changes fastest. Its place and direction are in cells from the outer circle's centre, with
/// any squeeze undone.
struct EdgeCell {
    at: Point,
    normal: Point,
    /// The one bit that stands for its direction from the centre.
    sector: u128,
}

impl EdgeCell {
    /// Returns the cell's distance from a centre, if its edge runs round that centre to within about 11°.
    fn radius_about(&self, centre: Point) -> Option<f64> {
        let [x, y] = [self.at[0] - centre[0], self.at[1] - centre[1]];
        let (aside, square) = (x * self.normal[1] - y * self.normal[0], x * x + y * y);
        (aside * aside <= 0.04 * square).then(|| square.sqrt())
    }
}

/// Returns the largest circle that an edge follows most of the way round, near the middle of `outer`.
pub fn find(thumbnail: &Thumbnail, outer: Circle) -> Option<Circle> {
    let cell = thumbnail.cell as f64;
    let in_frame = |[x, y]: Point| [outer.centre[0] + x * cell, outer.centre[1] + y * cell * outer.aspect];
    let (edges, reach) = (edge_cells(thumbnail, outer), outer.radius / cell);
    let radii = (RADII.start * reach) as usize..(RADII.end * reach) as usize;
    // This is a Hough transform, in which each direction has one vote, so that a patch of texture counts for little.
    let (mut best, mut sectors) = (vec![(0, [0.0; 2]); radii.end], vec![0u128; radii.end + 1]);
    let offsets = || (-7..=7).map(|step| f64::from(step) / 7.0 * MAX_OFFSET * reach);
    for centre in offsets().flat_map(|x| offsets().map(move |y| [x, y])) {
        sectors.fill(0);
        for edge in &edges {
            if let Some(seen) = edge.radius_about(centre).and_then(|radius| sectors.get_mut(radius as usize)) {
                *seen |= edge.sector;
            }
        }
        for (best, pair) in best.iter_mut().zip(sectors.windows(2)) {
            let votes = (pair[0] | pair[1]).count_ones();
            *best = if votes > best.0 { (votes, centre) } else { *best };
        }
    }
    let rim = |radius: usize| {
        let (votes, centre) = best[radius];
        let rough = Circle { centre: in_frame(centre), radius: (radius + 1) as f64 * cell, ..outer };
        let around = (0..SECTORS).map(|sector| rough.rim_at(TAU * f64::from(sector) / f64::from(SECTORS)).0);
        let visible = around.filter(|&point| thumbnail.covers(point)).count().max(MIN_VISIBLE_SECTORS);
        let is_enough = |votes: u32| f64::from(votes) >= MIN_SUPPORT * visible as f64;
        is_enough(votes).then_some(())?;
        let round = || edges.iter().filter(|edge| edge.radius_about(centre).is_some());
        let points: Vec<Point> = round().map(|edge| in_frame(edge.at)).collect();
        let refit = |circle, cells: f64| AspectFit::Fixed(outer.aspect).refit(circle, &points, cells * cell);
        let circle = [2.5, 1.5, 1.0].into_iter().try_fold(rough, refit)?;
        // A fisheye bends a room's walls into arcs that nearly make a ring, but they do not lie this close to one.
        let close = round().filter(|edge| circle.signed_distance(in_frame(edge.at)).abs() <= 0.6 * cell);
        is_enough(close.fold(0, |seen, edge| seen | edge.sector).count_ones()).then_some(circle)
    };
    radii.rev().find_map(rim)
}

/// Returns the cells on the crests of edges that could belong to an inner rim.
fn edge_cells(thumbnail: &Thumbnail, outer: Circle) -> Vec<EdgeCell> {
    let (cell, width, height) = (thumbnail.cell as f64, thumbnail.width, thumbnail.height);
    // This is Sobel's gradient, scaled to the height of a step.
    let gradient = |[x, y]: [usize; 2]| {
        let at = |right: usize, down: usize| thumbnail.value([x + right - 1, y + down - 1]);
        let across = at(2, 0) - at(0, 0) + 2.0 * (at(2, 1) - at(0, 1)) + at(2, 2) - at(0, 2);
        let down = at(0, 2) - at(0, 0) + 2.0 * (at(1, 2) - at(1, 0)) + at(2, 2) - at(2, 0);
        [across / 4.0, down / 4.0]
    };
    let length = |[x, y]: Point| (x * x + y * y).sqrt();
    let edge = |[x, y]: [usize; 2]| {
        let [column, row] = thumbnail.cell_centre([x, y]);
        let at = [(column - outer.centre[0]) / cell, (row - outer.centre[1]) / cell / outer.aspect];
        let slope = gradient([x, y]);
        let (step, normal) = (length(slope), [slope[0], slope[1] * outer.aspect]);
        let normal = normal.map(|part| part / length(normal));
        let faces_centre = (at[0] * normal[0] + at[1] * normal[1]).abs() > 0.85 * length(at);
        let beside = if slope[0].abs() > slope[1].abs() { [[x - 1, y], [x + 1, y]] } else { [[x, y - 1], [x, y + 1]] };
        (step >= MIN_STEP && faces_centre && beside.iter().all(|&other| length(gradient(other)) <= step)).then(|| {
            let sector = (at[1].atan2(at[0]) / TAU + 0.5) * f64::from(SECTORS);
            EdgeCell { at, normal, sector: 1 << (sector as u32 % SECTORS) }
        })
    };
    thumbnail.cells().filter(|&[x, y]| x > 1 && y > 1 && x + 2 < width && y + 2 < height).filter_map(edge).collect()
}
