//! Decides from a few points of each tile, or of a square of tiles, how its samples map to the frame.

use std::array::from_fn;
use std::f64::consts::SQRT_2;

use super::patch::{Block, HALF, Patch, TILE};
use super::shares::PartialTile;
use super::tile::Tile;
use crate::optics::geometry::{Footprint, Mapping, Point, Ray, Shape, SingleLens, angle_of};

/// How far a patch may stray from the geometry at its check points, in pixels of the frame. It grows with the
/// filter, where a view shrinks the frame.
const TOLERANCE: f64 = 0.02;
/// A patch that decides where the picture ends must be closer, since a sample on the wrong side turns black.
const EDGE_TOLERANCE: f64 = 0.003;
/// The distance from the middle, 1/√3, at which a parabola through three points of a cubic has its largest error.
const PEAK: f64 = 0.577;
/// The values of s and t at which a patch is compared with the geometry.
const CHECK_POINTS: [[f64; 2]; 3] = [[PEAK, PEAK], [-PEAK, PEAK], [PEAK, -PEAK]];
/// How far beyond its nodes a square must be clear of the lens's limits, as a fraction of the nodes' spacing. For one
/// tile that is 6 pixels. No pixel is further than 0.71 of the spacing from a node.
const CLEARANCE: f64 = 0.8;
/// Squares of this many tiles a side are tried first. In most views one patch fits such a square, which makes a moving
/// view nearly as fast as a still one.
pub const LARGEST_SQUARE: usize = 4;

/// A few rows of a view's tiles, from pixel row `top` down. Each band is classified by one core.
pub struct Band<'a> {
    pub lens: &'a SingleLens,
    pub top: usize,
    pub columns: usize,
    pub tiles: &'a mut [Tile],
}

impl Band<'_> {
    /// Leaves as `Exact` each tile that is neither wholly seen nor wholly unseen, or that no patch fits.
    pub fn classify(&mut self) {
        (0..self.columns).step_by(LARGEST_SQUARE).for_each(|column| self.classify_square([column, 0], LARGEST_SQUARE));
    }

    /// Classifies a square of `side` by `side` tiles as a whole if it can, and otherwise each of its quarters.
    fn classify_square(&mut self, [column, row]: [usize; 2], side: usize) {
        let rows = self.tiles.len() / self.columns;
        if column >= self.columns || row >= rows {
            return;
        }
        let half = (side * TILE - 1) as f64 / 2.0;
        let whole = classify(self.lens, [column * TILE, self.top + row * TILE], half);
        if whole.is_none() && side > 1 {
            for [across, down] in [[0, 0], [1, 0], [0, 1], [1, 1]] {
                self.classify_square([column + across * side / 2, row + down * side / 2], side / 2);
            }
            return;
        }
        for down in 0..side.min(rows - row) {
            for across in 0..side.min(self.columns - column) {
                let middle = [across, down].map(|tiles| ((tiles * TILE) as f64 + HALF) / half - 1.0);
                self.tiles[(row + down) * self.columns + column + across] = match whole {
                    Some(Tile::Smooth(patch)) => {
                        let part = patch.part(middle, HALF / half);
                        let is_plain = Footprint::new(self.lens.mapping.sampling, part.slopes(), 0).is_bilinear();
                        if is_plain { Tile::Plain(part) } else { Tile::Smooth(part) }
                    }
                    other => other.unwrap_or(Tile::Exact),
                };
            }
        }
    }
}

/// Returns `Unseen` or `Smooth` if a few points prove that of a whole square, and `None` otherwise. The square's middle
/// lies `half` pixels right of and below `corner`.
fn classify(single: &SingleLens, corner: [usize; 2], half: f64) -> Option<Tile> {
    let (mapping, lens) = (&single.mapping, &single.mapping.lens);
    let pixel = |at: [f64; 2]| from_fn(|axis| corner[axis] as f64 + half * (1.0 + at[axis]));
    let ray = |at| mapping.ray(pixel(at));
    let rays: Block<Ray, 3> = nodes(|row, column| Some(ray([column as f64 - 1.0, row as f64 - 1.0])))?;

    // No pixel spans more than this angle.
    let span = 1.0 / mapping.projection.focal[0].min(mapping.projection.focal[1]);
    let (overshoot, radius) = (mapping.projection.angle_past_pole(pixel([0.0; 2])), half * span * SQRT_2);
    if overshoot > -radius {
        return (overshoot > radius).then_some(Tile::Unseen);
    }
    // A square this large could wrap round the sphere, so that its nodes coincide and prove nothing.
    if radius > 1.0 && mapping.projection.shape != Shape::Flat {
        return None;
    }

    let reach = angular_radius(&rays)?;
    let margin = reach * CLEARANCE / SQRT_2;
    if single.sole_angle - angle_of(rays[1][1]) < reach + margin {
        let angles = rays.map(|row| row.map(angle_of));
        if angles.as_flattened().iter().all(|angle| *angle > lens.max_angle + margin) {
            return Some(Tile::Unseen);
        }
        if angles.as_flattened().iter().any(|angle| *angle > single.sole_angle - margin) {
            return None;
        }
    }

    let patch = Patch::through(&nodes(|row, column| lens.project(rays[row][column]))?);
    let mut worst: f64 = 0.0;
    for at in CHECK_POINTS {
        let (exact, fitted) = (lens.project(ray(at))?, patch.at(at));
        let square = (exact[0] - fitted[0]).powi(2) + (exact[1] - fitted[1]).powi(2);
        worst = worst.max(Some(square).filter(|square| square.is_finite())?);
    }
    let slack = mapping.sampling.slack(patch.slopes().map(|slope| slope.map(|slope| slope * HALF / half)));
    if worst > (TOLERANCE * slack).powi(2) {
        // Even a rough patch proves that a square is black if it lies far outside the frame.
        return (worst < 1.0 && misses_frame(mapping, patch.bounds(8.0))).then_some(Tile::Unseen);
    }
    let bounds = patch.bounds(edge_margin(mapping, slack));
    if !bounds.iter().all(|&corner| mapping.in_frame(corner)) {
        return misses_frame(mapping, bounds).then_some(Tile::Unseen);
    }

    // The edge of the image circle could pass between two nodes. It would then cut off a corner of a larger square, so
    // those corners are tested.
    let far = 1.0 + CLEARANCE;
    for at in [[-far, -far], [far, -far], [-far, far], [far, far]] {
        lens.project(ray(at))?;
    }
    Some(Tile::Smooth(patch))
}

/// Returns how far a patch must keep from the frame's edge to be sure of being inside it.
fn edge_margin(mapping: &Mapping, slack: f64) -> f64 {
    // In a frame that wraps round, the outermost half pixel is a seam, which a patch must keep off.
    0.25 * slack + if mapping.wraps() { 0.5 } else { 0.0 }
}

/// What a second look at a tile finds, if `Band::classify` has left it as `Exact`.
pub enum EdgeTile {
    Unseen,
    Partial(PartialTile),
    Exact,
}

/// Tries to describe the tile whose first pixel is `corner` by patches that ignore the limits of the lens.
pub fn classify_edge(lens: &SingleLens, corner: [usize; 2]) -> EdgeTile {
    let Some(tile) = fit_partial(lens, corner) else { return EdgeTile::Exact };
    let (optics, margin) =
        (&lens.mapping.lens, edge_margin(&lens.mapping, lens.mapping.sampling.slack(tile.position.slopes())));
    let [low, high] = tile.position.bounds(margin);
    let [x, y] = from_fn(|axis| optics.centre[axis] - optics.centre[axis].max(low[axis]).min(high[axis]));
    let is_past_a_limit = tile.clearance.bounds(0.0)[1].iter().any(|clearance| *clearance < 0.0);
    if is_past_a_limit
        || misses_frame(&lens.mapping, [low, high])
        || optics.circle.is_some_and(|radius| x.hypot(y) > radius)
    {
        EdgeTile::Unseen
    } else if lens.mapping.wraps() && (low[0] < -0.5 || high[0] > f64::from(lens.mapping.frame_size.width) - 0.5) {
        EdgeTile::Exact
    } else {
        EdgeTile::Partial(tile)
    }
}

fn fit_partial(lens: &SingleLens, corner: [usize; 2]) -> Option<PartialTile> {
    let mapping = &lens.mapping;
    let span = 1.0 / mapping.projection.focal[0].min(mapping.projection.focal[1]);
    // A tile this large could wrap round the sphere, so that its nodes coincide and prove nothing.
    if HALF * span * SQRT_2 > 1.0 {
        return None;
    }
    // Each point has its position, its angle off the lens's axis, and its angle past the pole.
    let evaluate = |at: [f64; 2]| {
        let pixel = from_fn(|axis| corner[axis] as f64 + HALF * (1.0 + at[axis]));
        let ray = mapping.ray(pixel);
        let [x, y] = mapping.lens.project_unclipped(ray);
        [x, y, angle_of(ray), mapping.projection.angle_past_pole(pixel)]
    };
    let grid = nodes(|row, column| Some(evaluate([column as f64 - 1.0, row as f64 - 1.0])))?;
    // Both angles have kinks, but only where they are too far from their limits to matter.
    let is_clear = |index: usize, limit: f64| grid.as_flattened().iter().all(|node| node[index] <= limit);
    let (of_lens, of_pole) = (is_clear(2, lens.sole_angle - HALF * CLEARANCE * span), is_clear(3, 0.0));
    let clearance = |[_, _, angle, past_pole]: [f64; 4]| {
        [if of_lens { 1.0 } else { mapping.lens.max_angle - angle }, if of_pole { 1.0 } else { -past_pole }]
    };
    let tile = PartialTile {
        position: Patch::through(&grid.map(|row| row.map(|[x, y, ..]| [x, y]))),
        clearance: Patch::through(&grid.map(|row| row.map(clearance))),
    };
    let is_near = |a: Point, b: Point, tolerance: f64| (a[0] - b[0]).hypot(a[1] - b[1]) < tolerance;
    let fits = CHECK_POINTS.into_iter().all(|at| {
        let exact = evaluate(at);
        is_near(
            [exact[0], exact[1]],
            tile.position.at(at),
            EDGE_TOLERANCE * mapping.sampling.slack(tile.position.slopes()),
        ) && is_near(clearance(exact), tile.clearance.at(at), EDGE_TOLERANCE * span)
    });
    fits.then_some(tile)
}

/// Evaluates `node` for each row and column of a 3x3 grid. Returns `None` if any node has no value.
fn nodes<const N: usize>(node: impl Fn(usize, usize) -> Option<[f64; N]>) -> Option<Block<[f64; N], 3>> {
    let mut nodes = [[[0.0; N]; 3]; 3];
    for (index, value) in nodes.as_flattened_mut().iter_mut().enumerate() {
        *value = node(index / 3, index % 3)?;
    }
    Some(nodes)
}

/// Returns a bound on the angle from the middle ray to the others, or `None` if they are more than 30° apart and so say
/// little about what lies between them.
fn angular_radius(rays: &Block<Ray, 3>) -> Option<f64> {
    let dot = |a: &Ray, b: &Ray| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let middle = &rays[1][1];
    let signed_square_cosine = |ray| dot(ray, middle) * dot(ray, middle).abs() / (dot(ray, ray) * dot(middle, middle));
    let smallest = rays.as_flattened().iter().map(signed_square_cosine).fold(1.0, f64::min);
    // This is the angle's tangent, which is a little more than the angle.
    (smallest > 0.75).then(|| (1.0 / smallest - 1.0).sqrt())
}

/// Returns true if the box between two corners lies wholly outside the frame.
fn misses_frame(mapping: &Mapping, [low, high]: [Point; 2]) -> bool {
    let centre = mapping.frame_size.centre();
    !mapping.in_frame(from_fn(|axis| centre[axis].max(low[axis]).min(high[axis])))
}
