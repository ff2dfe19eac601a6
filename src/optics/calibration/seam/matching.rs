//! Finds how far each sector of the rear lens's strip is shifted against the front lens's, by correlating their gradients.

use std::ops::Range;

use super::strip::{SECTORS, SeamStrip};
use crate::optics::geometry::Point;

/// Two sectors that share less than this angle are not compared, and up to twice this their score is lowered.
const MIN_OVERLAP: f64 = 2f64.to_radians();
/// No more than this angle is compared, which bounds the work.
const MAX_OVERLAP: f64 = 9f64.to_radians();
/// This much squared gradient is added for each cell, so that two blank sectors do not correlate.
const NOISE_ENERGY: f32 = 0.01;
/// Unrelated sectors seldom correlate as well as this.
pub const MIN_SCORE: f32 = 0.3;
/// A shift at the end of the range that is searched must score this much better than one in its middle.
const DISTANCE_PENALTY: f32 = 0.05;

/// One sector's correlation, from -1 to 1, at each shift of the rear strip. Shifts are in cells, across and down.
pub struct SectorScores {
    pub sector: usize,
    reach: [isize; 2],
    scores: Vec<f32>,
}

/// One thing that both lenses see.
pub struct SeamMatch {
    /// Where it lies in the front lens's image, and in the rear one's.
    pub points: [Point; 2],
    /// How firmly the match holds in each direction, round the seam and across it, as a matrix whose larger eigenvalue
    /// is 1. A straight edge does not hold along itself.
    pub firmness: [[f64; 2]; 2],
    /// Its mean brightness through each lens.
    pub brightness: [f64; 2],
}

/// Returns the rows of the front strip that a sector shares with the rear strip, if that is shifted `down`.
fn shared_rows([front, back]: &[SeamStrip; 2], sector: usize, down: isize) -> Range<usize> {
    let (own, other) = (&front.clear_rows[sector], &back.clear_rows[sector]);
    let start = own.start.max(other.start.saturating_add_signed(-down));
    let end = own.end.min(other.end.saturating_add_signed(-down)).max(start);
    let excess = (end - start).saturating_sub(front.grid.cells(MAX_OVERLAP));
    start + excess / 2..end - excess / 2
}

fn dot(first: &[f32], second: &[f32]) -> f32 {
    // Separate sums let the compiler use vectors.
    let mut sums = [0.0; 8];
    for (first, second) in first.as_chunks::<8>().0.iter().zip(second.as_chunks::<8>().0) {
        for lane in 0..8 {
            sums[lane] += first[lane] * second[lane];
        }
    }
    sums.iter().sum()
}

impl SectorScores {
    /// Scores each sector at every shift up to the angles `reach`.
    pub fn of_all(strips: &[SeamStrip; 2], reach: [f64; 2]) -> Vec<Self> {
        let reach = reach.map(|angle| strips[0].grid.cells(angle) as isize);
        (0..SECTORS).map(|sector| Self::new(strips, sector, reach)).collect()
    }

    fn new(strips: &[SeamStrip; 2], sector: usize, reach: [isize; 2]) -> Self {
        let ([front, back], grid) = (strips, strips[0].grid);
        let energies = |strip: &SeamStrip, column| -> Vec<f32> {
            let energy = |row| dot(strip.gradients(column, row), strip.gradients(column, row));
            (0..grid.rows()).map(|row| energy(row) + NOISE_ENERGY * grid.sector_columns as f32).collect()
        };
        let (column, min_rows) = (sector * grid.sector_columns, grid.cells(MIN_OVERLAP));
        let (front_energies, mut scores) = (energies(front, column), Vec::new());
        for across in -reach[0]..=reach[0] {
            let shifted = (column + grid.columns()).wrapping_add_signed(across);
            let back_energies = energies(back, shifted);
            scores.extend((-reach[1]..=reach[1]).map(|down| {
                let (rows, mut sums) = (shared_rows(strips, sector, down), [0.0; 3]);
                if rows.len() < min_rows {
                    return 0.0;
                }
                for row in rows.clone() {
                    let other = row.wrapping_add_signed(down);
                    let product = dot(front.gradients(column, row), back.gradients(shifted, other));
                    sums = [sums[0] + product, sums[1] + front_energies[row], sums[2] + back_energies[other]];
                }
                sums[0] / (sums[1] * sums[2]).sqrt() * (rows.len() as f32 / (2 * min_rows) as f32).min(1.0).sqrt()
            }));
        }
        Self { sector, reach, scores }
    }

    /// Returns the score at a shift, or `None` if that is out of reach.
    fn at(&self, [across, down]: [isize; 2]) -> Option<f32> {
        let [columns, rows] = self.reach;
        let index = || ((across + columns) * (2 * rows + 1) + down + rows) as usize;
        (across.abs() <= columns && down.abs() <= rows).then(|| self.scores[index()])
    }

    /// Returns the shift with the best score, if that score makes it a match.
    pub fn best(&self) -> Option<[isize; 2]> {
        self.best_near([0, 0], self.reach).map(|(shift, _)| shift)
    }

    /// Returns the best match within `reach` cells of `middle`, and its score. Of two shifts that score nearly alike, as
    /// those along an edge do, it takes the nearer. It keeps off the outermost shifts, which cannot be refined.
    pub fn best_near(&self, middle: [isize; 2], reach: [isize; 2]) -> Option<([isize; 2], f32)> {
        let within = |axis: usize| {
            let (first, last) = (middle[axis].saturating_sub(reach[axis]), middle[axis].saturating_add(reach[axis]));
            first.max(1 - self.reach[axis])..=last.min(self.reach[axis] - 1)
        };
        let mut best = None;
        for shift in within(0).flat_map(|across| within(1).map(move |down| [across, down])) {
            let distance = |axis: usize| (shift[axis] - middle[axis]).abs() as f32 / reach[axis] as f32;
            let score = self.at(shift)? - DISTANCE_PENALTY * (distance(0) + distance(1));
            best = if score > best.map_or(MIN_SCORE, |(_, best)| best) { Some((shift, score)) } else { best };
        }
        best
    }

    /// Returns the match at a shift, refined to a fraction of a cell by the paraboloid through the scores round it.
    pub fn match_at(&self, strips: &[SeamStrip; 2], shift: [isize; 2]) -> Option<SeamMatch> {
        let at = |across: isize, down: isize| self.at([shift[0] + across, shift[1] + down]).map(f64::from);
        let slope = [(at(1, 0)? - at(-1, 0)?) / 2.0, (at(0, 1)? - at(0, -1)?) / 2.0];
        let [xx, yy] = [2.0 * at(0, 0)? - at(1, 0)? - at(-1, 0)?, 2.0 * at(0, 0)? - at(0, 1)? - at(0, -1)?];
        let xy = (at(1, -1)? + at(-1, 1)? - at(1, 1)? - at(-1, -1)?) / 4.0;
        let (mean, spread) = (f64::midpoint(xx, yy), ((xx - yy) / 2.0).hypot(xy));
        // The ridge of an edge is never quite level, so that much of the curvature is not believed.
        let (firmest, doubt) = (mean + spread, (0.1 * (mean + spread)).min(mean - spread));
        let firmness = [[xx - doubt, xy], [xy, yy - doubt]].map(|row| row.map(|value| value / (firmest - doubt)));
        let (xx, yy) = (xx + 0.1 * firmest - doubt, yy + 0.1 * firmest - doubt);
        let fraction = [yy * slope[0] - xy * slope[1], xx * slope[1] - xy * slope[0]].map(|x| x / (xx * yy - xy * xy));
        if !(firmest > 0.0 && fraction.iter().all(|fraction| fraction.abs() < 1.5)) {
            return None;
        }

        let ([front, back], grid, rows) = (strips, strips[0].grid, shared_rows(strips, self.sector, shift[1]));
        let column = self.sector * grid.sector_columns;
        let middle = [column as f64 + (grid.sector_columns - 1) as f64 / 2.0, (rows.start + rows.end - 1) as f64 / 2.0];
        let shifted = [0, 1].map(|axis| middle[axis] + shift[axis] as f64 + fraction[axis]);
        // Both images darken towards their rims, which cancels out only where they are equally far from them.
        let seam = grid.reach.saturating_add_signed(-shift[1] / 2);
        let band =
            (seam.saturating_sub(rows.start)).min(rows.end.saturating_sub(seam + 1)).min(grid.cells(MIN_OVERLAP));
        let mean = |strip: &SeamStrip, [across, down]: [isize; 2]| {
            let column = (column + grid.columns()).wrapping_add_signed(across);
            let rows = (seam - band..=seam + band).map(|row| row.saturating_add_signed(down).min(grid.rows() - 1));
            f64::from(rows.map(|row| strip.mean(column, row)).sum::<f32>()) / (2 * band + 1) as f64
        };
        Some(SeamMatch {
            points: [front.half.project(grid.ray(middle))?, back.half.project(grid.ray(shifted))?],
            firmness,
            brightness: [mean(front, [0, 0]), mean(back, shift)],
        })
    }
}
