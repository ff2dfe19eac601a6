//! Finds edges to a fraction of a pixel, by Canny's method with Devernay's correction, and links them into chains.

use crate::base::statistics::quantile;
use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::distance;

/// The weakest slope that counts as an edge in a picture without noise, in grey levels a pixel.
const MIN_SLOPE: f32 = 0.8;
/// The cosine of the largest turn between neighbours in a chain.
const MIN_AGREEMENT: f32 = 0.92;
const NONE: usize = usize::MAX;

/// A point on an edge.
struct Edgel {
    pixel: usize,
    at: Point,
    /// The unit direction in which the picture gets brighter.
    uphill: [f32; 2],
}

/// Returns the chains of at least `min_length` points, about a pixel apart, among the points that `is_scene` accepts.
pub fn chains(picture: &GreyImage, sigma: f32, min_length: usize, is_scene: &dyn Fn(Point) -> bool) -> Vec<Vec<Point>> {
    let edgels = edgels(&picture.blurred(sigma), is_scene);
    let mut index_at = vec![NONE; picture.values.len()];
    for (index, edgel) in edgels.iter().enumerate() {
        index_at[edgel.pixel] = index;
    }
    let neighbour = |edgel: &Edgel, way: f64| {
        let (width, mut best) = (picture.width, (f64::INFINITY, NONE));
        for row in [edgel.pixel - width, edgel.pixel, edgel.pixel + width] {
            for &index in index_at[row - 1..=row + 1].iter().filter(|&&index| index != NONE) {
                let (other, [x, y]) = (&edgels[index], edgel.uphill);
                let ahead = f64::from(y) * (other.at[0] - edgel.at[0]) - f64::from(x) * (other.at[1] - edgel.at[1]);
                let gap = distance(edgel.at, other.at);
                let agrees = x * other.uphill[0] + y * other.uphill[1] > MIN_AGREEMENT;
                if agrees && way * ahead > 0.7 * gap && gap < best.0 {
                    best = (gap, index);
                }
            }
        }
        best.1
    };
    let [forward, backward] =
        [1.0, -1.0].map(|way| edgels.iter().map(|edgel| neighbour(edgel, way)).collect::<Vec<_>>());
    let next = |index: usize| Some(forward[index]).filter(|&next| next != NONE && backward[next] == index);
    // A closed loop has no start and is left out, which loses nothing: it is no straight line.
    let starts = (0..edgels.len()).filter(|&index| backward[index] == NONE || forward[backward[index]] != index);
    let chain =
        |start| std::iter::successors(Some(start), |&index| next(index)).map(|index| edgels[index].at).collect();
    starts.map(chain).filter(|chain: &Vec<Point>| chain.len() >= min_length).collect()
}

/// Returns the points at which the slope peaks, across the edge.
fn edgels(smooth: &GreyImage, is_scene: &dyn Fn(Point) -> bool) -> Vec<Edgel> {
    let (width, height, values) = (smooth.width, smooth.height, &smooth.values);
    let gradient =
        |at: usize| [(values[at + 1] - values[at - 1]) / 2.0, (values[at + width] - values[at - width]) / 2.0];
    let mut slopes = vec![0.0; values.len()];
    for (pixel, slope) in slopes.iter_mut().enumerate().take(values.len().saturating_sub(width)).skip(width) {
        let [x, y] = gradient(pixel);
        *slope = (x * x + y * y).sqrt();
    }
    // The flattest parts of the picture show its noise. Parts that are clipped to black or white show none.
    let unclipped = slopes.iter().step_by(17).map(|&slope| f64::from(slope)).filter(|&slope| slope > 0.02);
    let threshold = MIN_SLOPE.max(3.0 * quantile(unclipped, 0.2) as f32);
    let mut edgels = Vec::new();
    for y in 3..height.saturating_sub(3) {
        for x in 3..width.saturating_sub(3) {
            let (pixel, slope) = (y * width + x, slopes[y * width + x]);
            if slope < threshold {
                continue;
            }
            let [across, down] = gradient(pixel);
            let (axis, stride) = if across.abs() >= down.abs() { (0, 1) } else { (1, width) };
            let (before, after) = (slopes[pixel - stride], slopes[pixel + stride]);
            if slope > before && slope >= after {
                let mut at = [x as f64, y as f64];
                at[axis] += f64::from(0.5 * (before - after) / (before - 2.0 * slope + after).min(-1e-6));
                edgels.extend(is_scene(at).then_some(Edgel { pixel, at, uphill: [across / slope, down / slope] }));
            }
        }
    }
    edgels
}
