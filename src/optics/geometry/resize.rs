//! Carries a camera over to frames of another size, which show the same picture with more or fewer pixels.

use super::{Camera, Lens, Point};
use crate::media::frame::Size;

impl Camera {
    /// Scales the intrinsics so that the edges of the two frames coincide.
    #[must_use]
    pub fn resized(self, to: Size) -> Self {
        let (Self { lens, frame_size: from, rectified }, scale) = (self, self.frame_size.scale_to(to));
        if from == to {
            return self;
        }
        let scaled = |pair: [f64; 2]| [pair[0] * scale[0], pair[1] * scale[1]];
        let moved = |point: Point| scaled(point.map(|at| at + 0.5)).map(|at| at - 0.5);
        let mut lens = Lens { focal: scaled(lens.focal), skew: scaled(lens.skew), centre: moved(lens.centre), ..lens };
        lens.circle = lens.circle.map(|radius| radius * scale[0].max(scale[1]));
        lens.back.iter_mut().for_each(|back| back.centre = moved(back.centre));
        let rectified = rectified.map(|(projection, rotation)| (projection.resized(from, to), rotation));
        Self { lens, frame_size: to, rectified }
    }
}
