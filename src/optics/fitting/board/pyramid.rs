//! A picture at several scales, so that squares of any size can be looked at where they are a few pixels wide.

use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;

/// Each level is blurred by this many of its pixels, which makes interpolation accurate and calms noise.
pub const SMOOTHING: f32 = 1.0;
/// No level is made that is smaller than this on a side.
const MIN_SIDE: usize = 48;

pub struct ScaleLevel {
    pub image: GreyImage,
    /// The width of one of this level's pixels, in pixels of the picture.
    pub scale: f64,
}

impl ScaleLevel {
    /// Interpolates at a position in the picture's own pixels.
    pub fn sample(&self, [x, y]: Point) -> Option<f64> {
        self.image.sample([(x + 0.5) / self.scale - 0.5, (y + 0.5) / self.scale - 0.5]).map(f64::from)
    }

    /// Samples as if the outermost pixels went on beyond the edges.
    pub fn sample_clamped(&self, [x, y]: Point) -> f64 {
        let inside = |value: f64, side: usize| ((value + 0.5) / self.scale - 0.5).min(side as f64 - 1.001).max(0.0);
        self.image.sample([inside(x, self.image.width), inside(y, self.image.height)]).map_or(0.0, f64::from)
    }

    /// Returns the brightness, and its change per pixel of the picture.
    pub fn sample_with_slope(&self, [x, y]: Point) -> Option<(f64, Point)> {
        let half = self.scale / 2.0;
        let across = self.sample([x + half, y])? - self.sample([x - half, y])?;
        let down = self.sample([x, y + half])? - self.sample([x, y - half])?;
        Some((self.sample([x, y])?, [across / self.scale, down / self.scale]))
    }

    pub fn to_picture(&self, point: Point) -> Point {
        point.map(|value| (value + 0.5) * self.scale - 0.5)
    }
}

/// The levels, of which the first has the picture's size and each next one is half as wide.
pub struct ScaleSpace(pub Vec<ScaleLevel>);

impl ScaleSpace {
    pub fn new(picture: &GreyImage) -> Self {
        let mut levels = vec![ScaleLevel { image: picture.blurred(SMOOTHING), scale: 1.0 }];
        let mut smaller = picture.halved();
        while smaller.width.min(smaller.height) >= MIN_SIDE {
            levels.push(ScaleLevel { image: smaller.blurred(SMOOTHING), scale: f64::from(1 << levels.len()) });
            smaller = smaller.halved();
        }
        Self(levels)
    }

    /// Returns the coarsest level on which `length` pixels of the picture still span `pixels`, or else the finest.
    pub fn level_for(&self, length: f64, pixels: f64) -> &ScaleLevel {
        self.0.iter().rfind(|level| length / level.scale >= pixels).unwrap_or(&self.0[0])
    }
}
