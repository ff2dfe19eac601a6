//! Unrolls what one lens of a dual fisheye sees round the seam into a strip. A column is a direction round the seam, and a
//! row is an angle from the front lens's axis, so the strips of two lenses that fit together are alike.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use crate::media::grey::GreyImage;
use crate::optics::calibration::auto::Luma;
use crate::optics::geometry::{Lens, Point, Ray, Rotation, ray_at};

/// The seam is cut into this many sectors, and each is matched on its own.
pub const SECTORS: usize = 48;
/// A row of a sector that is darker than this lies outside the image circle.
const BLACK: f32 = 10.0;
/// A row is on the rim if it has less than `RIM_BRIGHTNESS` of the brightness that lies this far inside it.
const RIM_WIDTH: f64 = 1.5f64.to_radians();
const RIM_BRIGHTNESS: f32 = 0.6;
/// A gradient of fewer levels for each cell than this may well be noise or shading, and counts for little.
const FAINT_GRADIENT: f32 = 2.0;

/// The cells of a strip, which are square.
#[derive(Clone, Copy)]
pub struct StripGrid {
    pub sector_columns: usize,
    /// The number of rows on each side of the seam.
    pub reach: usize,
}

impl StripGrid {
    /// Returns a grid that reaches the angle `reach` to each side of the seam.
    pub fn new(sector_columns: usize, reach: f64) -> Self {
        Self { sector_columns, reach: Self { sector_columns, reach: 0 }.cells(reach) }
    }

    pub fn columns(self) -> usize {
        SECTORS * self.sector_columns
    }

    pub fn rows(self) -> usize {
        2 * self.reach + 1
    }

    /// Returns the angle that a cell spans.
    pub fn step(self) -> f64 {
        TAU / self.columns() as f64
    }

    /// Returns the number of cells that span an angle.
    pub fn cells(self, angle: f64) -> usize {
        (angle / self.step()).round() as usize
    }

    pub fn ray(self, [column, row]: Point) -> Ray {
        ray_at(FRAC_PI_2 + (row - self.reach as f64) * self.step(), column * self.step())
    }
}

/// One lens of a dual fisheye, which takes and gives rays in the front lens's axes.
pub struct HalfOfPair {
    lens: Lens,
    rotation: Rotation,
}

impl HalfOfPair {
    /// Returns the front lens and the rear one.
    pub fn both(pair: &Lens) -> [Self; 2] {
        let front = Lens { back: None, ..*pair };
        let rotation = pair.back.map_or(Rotation::IDENTITY, |back| back.rotation);
        [
            Self { lens: front, rotation: Rotation::IDENTITY },
            Self { lens: pair.back_alone().unwrap_or(front), rotation },
        ]
    }

    pub fn project(&self, ray: Ray) -> Option<Point> {
        self.lens.project(self.rotation.apply(ray))
    }

    /// Ignores the lens's limits, so that a fit may move a point past them.
    pub fn unproject(&self, point: Point) -> Option<Ray> {
        let unlimited = Lens { max_angle: self.lens.max_angle + 0.2, circle: None, ..self.lens };
        let ray = unlimited.unproject(point).or_else(|| self.lens.unproject(point))?;
        Some(self.rotation.inverse().apply(ray))
    }
}

pub struct SeamStrip {
    pub grid: StripGrid,
    pub half: HalfOfPair,
    /// It is NaN where the lens sees nothing.
    brightness: GreyImage,
    /// The brightness's gradient across and down in each cell, shortened so that no one strong edge outweighs the rest.
    /// Each row is followed by its first sectors again, so that a sector can be read across the strip's joint.
    gradients: Vec<[f32; 2]>,
    /// For each sector, the rows that show the scene, and not the image's rim or what lies beyond it.
    pub clear_rows: Vec<Range<usize>>,
}

impl SeamStrip {
    /// Returns the strips of the front lens and of the rear one.
    pub fn both(luma: &Luma, pair: &Lens, grid: StripGrid) -> [Self; 2] {
        let [front, back] = HalfOfPair::both(pair);
        [(front, false), (back, true)].map(|(half, is_back)| {
            let side = half.lens.focal.map(|focal| focal * grid.step());
            let brightness = GreyImage::from_fn(grid.columns(), grid.rows(), |column, row| {
                let point = half.project(grid.ray([column as f64, row as f64]));
                let own = point.filter(|&point| pair.is_in_back_image(point) == is_back);
                own.and_then(|point| mean_round(luma, point, side)).map_or(f32::NAN, |mean| mean as f32)
            });
            let mut strip =
                Self { grid, half, gradients: gradients(&brightness, grid), brightness, clear_rows: vec![] };
            strip.clear_rows = (0..SECTORS).map(|sector| strip.find_clear_rows(sector, is_back)).collect();
            strip
        })
    }

    /// Returns the gradients in a sector's width of a row, from `column` on.
    pub fn gradients(&self, column: usize, row: usize) -> &[f32] {
        let start = row * (self.grid.columns() + self.grid.sector_columns) + column % self.grid.columns();
        self.gradients[start..][..self.grid.sector_columns].as_flattened()
    }

    /// Returns the mean brightness in a sector's width of a row, from `column` on.
    pub fn mean(&self, column: usize, row: usize) -> f32 {
        let at = |column: usize| self.brightness.at(column % self.grid.columns(), row);
        (column..column + self.grid.sector_columns).map(at).sum::<f32>() / self.grid.sector_columns as f32
    }

    fn find_clear_rows(&self, sector: usize, is_back: bool) -> Range<usize> {
        let (rows, rim) = (self.grid.rows(), self.grid.cells(RIM_WIDTH));
        // The rows are counted from the lens's axis outwards.
        let mean = |outwards| {
            self.mean(sector * self.grid.sector_columns, if is_back { rows - 1 - outwards } else { outwards })
        };
        let means: Vec<f32> = (0..rows).map(mean).take_while(|mean| !mean.is_nan()).collect();
        let is_clear = |&row: &usize| means[row] > BLACK.max(RIM_BRIGHTNESS * means[row - rim]);
        // A glow may lie beyond the rim, so the picture must be clear for some rows on end.
        let last = (2 * rim..means.len()).rfind(|&last| (last - rim..=last).all(|row| is_clear(&row)));
        let count = last.map_or(1, |last| last - rim / 3);
        if is_back { rows - count..rows - 1 } else { 1..count }
    }
}

/// Returns the mean brightness in a box with these sides, or `None` if the box leaves the frame.
fn mean_round(luma: &Luma, middle: Point, side: [f64; 2]) -> Option<f64> {
    let taps = ((side[0].max(side[1]) / 1.5).ceil() as usize).clamp(1, 3);
    let mut sum = 0.0;
    for tap in 0..taps * taps {
        let place = |axis: usize, tap: usize| middle[axis] + side[axis] * ((tap as f64 + 0.5) / taps as f64 - 0.5);
        let (x, y) = (place(0, tap % taps), place(1, tap / taps));
        if !(x >= 0.0 && y >= 0.0 && x < f64::from(luma.size.width) - 1.0 && y < f64::from(luma.size.height) - 1.0) {
            return None;
        }
        let (left, top) = (x as usize, y as usize);
        let mix = |first: f64, second: f64, share: f64| first + share * (second - first);
        let row = |y| mix(luma.pixel(left, y), luma.pixel(left + 1, y), x - left as f64);
        sum += mix(row(top), row(top + 1), y - top as f64);
    }
    Some(sum / (taps * taps) as f64)
}

/// Applies Sobel's filter. A cell next to one that is not seen has no gradient.
fn gradients(brightness: &GreyImage, grid: StripGrid) -> Vec<[f32; 2]> {
    let (columns, stride) = (grid.columns(), grid.columns() + grid.sector_columns);
    let mut gradients = vec![[0.0; 2]; stride * grid.rows()];
    for y in 1..grid.rows() - 1 {
        for column in 0..stride {
            let (left, x, right) = ((column + columns - 1) % columns, column % columns, (column + 1) % columns);
            let down = |x| brightness.at(x, y - 1) + 2.0 * brightness.at(x, y) + brightness.at(x, y + 1);
            let across = |y| brightness.at(left, y) + 2.0 * brightness.at(x, y) + brightness.at(right, y);
            let (dx, dy) = ((down(right) - down(left)) / 8.0, (across(y + 1) - across(y - 1)) / 8.0);
            let length = (dx * dx + dy * dy + FAINT_GRADIENT * FAINT_GRADIENT).sqrt();
            if !length.is_nan() {
                gradients[y * stride + column] = [dx / length, dy / length];
            }
        }
    }
    gradients
}
