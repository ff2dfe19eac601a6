//! Finds the cells of a grid that a polygon touches, one row at a time.

use std::ops::Range;

/// A polygon whose coordinates count cells, so that cell (x, y) is the square from there to (x + 1, y + 1).
pub struct Polygon {
    points: Vec<[f64; 2]>,
    rows: Range<f64>,
    /// Where the edges cross the middle of the present row, each with 1 if it leads down and -1 if it leads up.
    crossings: Vec<(f64, i32)>,
}

impl Polygon {
    pub fn new(points: Vec<[f64; 2]>) -> Self {
        let ys = || points.iter().map(|[_, y]| *y);
        let rows = ys().fold(f64::INFINITY, f64::min)..ys().fold(f64::NEG_INFINITY, f64::max);
        Self { points, rows, crossings: Vec::new() }
    }

    /// Appends the ranges of columns that the polygon touches in a row. They come in any order, and may overlap.
    ///
    /// A cell is touched if an edge passes through it, or else if it lies inside by the non-zero rule.
    pub fn touched_in_row(&mut self, row: u32, columns: &mut Vec<Range<u32>>) {
        let (top, middle, bottom) = (f64::from(row), f64::from(row) + 0.5, f64::from(row) + 1.0);
        if self.rows.end <= top || self.rows.start >= bottom {
            return;
        }
        let mut touch = |a: f64, b: f64| columns.push(a.min(b).floor() as u32..a.max(b).ceil() as u32);
        self.crossings.clear();
        for (&[x0, y0], &[x1, y1]) in self.points.iter().zip(self.points.iter().cycle().skip(1)) {
            if y0.max(y1) <= top || y0.min(y1) >= bottom {
                continue;
            }
            let x_at = |y: f64| x0 + (x1 - x0) * ((y - y0) / (y1 - y0));
            let clipped = |x: f64, y: f64| if (top..=bottom).contains(&y) { x } else { x_at(y.clamp(top, bottom)) };
            touch(clipped(x0, y0), clipped(x1, y1));
            if (y0 <= middle) != (y1 <= middle) {
                self.crossings.push((x_at(middle), if y0 < y1 { 1 } else { -1 }));
            }
        }
        self.crossings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut winding = 0;
        for pair in self.crossings.windows(2) {
            winding += pair[0].1;
            if winding != 0 {
                touch(pair[0].0, pair[1].0);
            }
        }
    }
}
