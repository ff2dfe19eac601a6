//! The plain reference for privacy masks: it asks of single points whether they lie in a polygon.

use std::f64::consts::PI;

use fastrand::Rng;

use crate::media::frame::Layout;

/// Returns a polygon that is likely to be concave and to cross itself. Some corners lie on the frame's edges.
pub fn random_polygon(random: &mut Rng) -> Vec<[f64; 2]> {
    (0..random.usize(3..9)).map(|_| [(); 2].map(|()| (1.2 * random.f64() - 0.1).clamp(0.0, 1.0))).collect()
}

/// Returns whether a polygon winds round a point, by adding up the angles at which the point sees its edges.
pub fn is_inside(polygon: &[[f64; 2]], [x, y]: [f64; 2]) -> bool {
    let offsets = || polygon.iter().map(|corner| [corner[0] - x, corner[1] - y]);
    let angle = |([ax, ay], [bx, by]): ([f64; 2], [f64; 2])| (ax * by - ay * bx).atan2(ax * bx + ay * by);
    offsets().zip(offsets().cycle().skip(1)).map(angle).sum::<f64>().abs() > PI
}

/// Yields the offset of every sample of every pixel in which some polygon holds the middle or a point near a corner.
pub fn samples_under<'a>(polygons: &'a [Vec<[f64; 2]>], layout: &'a Layout) -> impl Iterator<Item = usize> + 'a {
    let [width, height] = [layout.size.width, layout.size.height];
    let is_touched = move |&(x, y): &(u32, u32)| {
        [[0.5, 0.5], [0.01, 0.01], [0.99, 0.01], [0.01, 0.99], [0.99, 0.99]].iter().any(|[across, down]| {
            let point = [(f64::from(x) + across) / f64::from(width), (f64::from(y) + down) / f64::from(height)];
            polygons.iter().any(|polygon| is_inside(polygon, point))
        })
    };
    (0..height).flat_map(move |y| (0..width).map(move |x| (x, y))).filter(is_touched).flat_map(|(x, y)| {
        layout.components().map(move |part| {
            let [column, row] = [f64::from(x) * part.scale[0], f64::from(y) * part.scale[1]].map(|at| at as usize);
            part.offset + row * part.stride + column * part.step
        })
    })
}
