//! The part of the frame that is searched for edges, and the size at which that is done.

use std::ops::Range;

use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;

/// The longer side of the working picture at most. More pixels cost time, and real edges are no straighter in them.
const MAX_WORKING_SIDE: f64 = 1400.0;
/// A smaller picture is enlarged to this, so that the same tolerances in pixels suit every size.
const MIN_WORKING_SIDE: f64 = 900.0;

/// Maps between the frame and the working picture, which is the frame without its black bars, at a standard size.
#[derive(Clone, Copy, Debug)]
pub struct WorkingArea {
    /// The frame's first column and row that are no bar.
    origin: Point,
    /// Frame pixels for each working pixel.
    pub step: f64,
    pub width: usize,
    pub height: usize,
}

impl WorkingArea {
    pub fn of(picture: &GreyImage) -> Self {
        let columns = without_bars(picture.width, picture.height, &|x, y| picture.at(x, y));
        let rows = without_bars(picture.height, picture.width, &|y, x| picture.at(x, y));
        let longer = columns.len().max(rows.len()) as f64;
        let step = (longer / longer.clamp(MIN_WORKING_SIDE, MAX_WORKING_SIDE)).max(0.5);
        let [width, height] = [columns.len(), rows.len()].map(|side| (side as f64 / step) as usize);
        Self { origin: [columns.start as f64, rows.start as f64], step, width, height }
    }

    pub fn to_frame(self, point: Point) -> Point {
        [0, 1].map(|axis| self.origin[axis] + (point[axis] + 0.5) * self.step - 0.5)
    }

    pub fn to_working(self, point: Point) -> Point {
        [0, 1].map(|axis| (point[axis] - self.origin[axis] + 0.5) / self.step - 0.5)
    }

    pub fn size(self) -> Point {
        [self.width as f64, self.height as f64]
    }

    pub fn middle(self) -> Point {
        self.size().map(|side| (side - 1.0) / 2.0)
    }

    pub fn corners(self) -> [Point; 4] {
        let [right, bottom] = self.size().map(|side| side - 0.5);
        [[-0.5, -0.5], [right, -0.5], [-0.5, bottom], [right, bottom]]
    }

    pub fn contains(self, point: Point, margin: f64) -> bool {
        (0..2).all(|axis| point[axis] >= margin && point[axis] <= self.size()[axis] - 1.0 - margin)
    }

    /// Returns the working picture of a frame.
    pub fn resample(self, frame: &GreyImage) -> GreyImage {
        let (mut smaller, mut shrunk) = (None, 1.0);
        while self.step / shrunk >= 2.0 {
            (smaller, shrunk) = (Some(smaller.as_ref().unwrap_or(frame).halved()), 2.0 * shrunk);
        }
        if self.step > shrunk {
            smaller = Some(smaller.as_ref().unwrap_or(frame).blurred((0.4 * self.step / shrunk) as f32));
        }
        let source = smaller.as_ref().unwrap_or(frame);
        let inside = |value: f64, side: usize| ((value + 0.5) / shrunk - 0.5).min(side as f64 - 1.001).max(0.0);
        GreyImage::from_fn(self.width, self.height, |x, y| {
            let [x, y] = self.to_frame([x as f64, y as f64]);
            source.sample([inside(x, source.width), inside(y, source.height)]).unwrap_or(0.0)
        })
    }
}

/// Returns the lines (rows or columns) that lie between two bars. A bar is flat, and ends along much of its length at
/// once, which the dark beside an image circle does not.
fn without_bars(count: usize, length: usize, at: &dyn Fn(usize, usize) -> f32) -> Range<usize> {
    let bar = |line_at: &dyn Fn(usize) -> usize| {
        let level = at(line_at(0), 0);
        let lit = |line: usize| (0..length).filter(|&along| (at(line_at(line), along) - level).abs() > 12.0).count();
        let depth = (0..count / 3).find(|&line| lit(line) > length / 6).unwrap_or(0);
        let is_bar = depth > 2 && lit(depth.saturating_sub(8)) == 0 && lit(depth + 2) > length * 2 / 5;
        if is_bar { depth } else { 0 }
    };
    bar(&|line| line)..count - bar(&|line| count - 1 - line)
}
