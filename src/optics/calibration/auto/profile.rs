//! Measures where the image circle's rim lies in one direction, to a fraction of a pixel.

use super::circle::Circle;
use super::luma::Luma;
use crate::optics::geometry::Point;

/// The luma along a line that crosses the rim, pixel by pixel from the outside in.
pub struct RadialProfile {
    start: Point,
    inwards: Point,
    values: Vec<f64>,
}

impl RadialProfile {
    /// The number of pixels over which a sharp edge may rise.
    const RISE: usize = 4;

    /// Samples up to `reach` pixels on each side of the rim at `azimuth`. Returns `None` where the rim is outside the
    /// frame.
    pub fn read(luma: &Luma, circle: Circle, azimuth: f64, reach: f64) -> Option<Self> {
        let ([x, y], [cos, sin]) = circle.rim_at(azimuth);
        let at = |out: f64, aside: f64| [x + out * cos - aside * sin, y + out * sin + aside * cos];
        // Averaging along the rim removes noise and leaves the edge sharp.
        let mean =
            |out: f64| (-3..=3).map(|aside| Some(luma.nearest(at(out, aside.into()))? / 7.0)).sum::<Option<f64>>();
        let outermost = (2..=reach as u32).rev().map(f64::from).find(|&out| mean(out).is_some())?;
        let values = (0..(outermost + reach) as u32).map_while(|step| mean(outermost - f64::from(step))).collect();
        Some(Self { start: at(outermost, 0.0), inwards: [-cos, -sin], values })
    }

    /// Returns the point at which the first lasting rise in luma is half complete. Unlike a threshold crossing, that
    /// point does not depend on how bright the scene is.
    pub fn edge(&self, border: f64, threshold: f64) -> Option<Point> {
        let foot = self.values.windows(Self::RISE).position(|run| run.iter().all(|&value| value > threshold))?;
        let rise = &self.values[foot.checked_sub(1)?..foot + Self::RISE];
        let half = (border + rise[Self::RISE]) / 2.0;
        let step = rise.windows(2).position(|pair| pair[1] >= half)?;
        let part = ((half - rise[step]) / (rise[step + 1] - rise[step]).max(1e-9)).clamp(0.0, 1.0);
        let along = (foot - 1 + step) as f64 + part;
        Some([0, 1].map(|axis| self.start[axis] + along * self.inwards[axis]))
    }
}
