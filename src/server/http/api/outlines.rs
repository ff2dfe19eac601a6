//! Traces a view's border and the horizon on the frame, as lines for the page to draw.

use crate::optics::geometry::{Camera, Mapping, Point};
use crate::optics::view::{Location, Mount};

/// An outline has this many points along each edge of its view.
const EDGE_STEPS: u32 = 32;

/// Returns where a point of the view lies, from 0 to 1 across the frame.
pub fn in_frame(mapping: &Mapping, pixel: Point) -> Option<Point> {
    mapping.source(pixel).map(|point| rounded(mapping.frame_size.to_unit(point)))
}

pub fn rounded(point: Point) -> Point {
    point.map(|at| (at * 1e4).round() / 1e4)
}

pub fn border(mapping: &Mapping) -> Vec<Vec<Point>> {
    let (right, bottom) = (f64::from(mapping.size.width - 1), f64::from(mapping.size.height - 1));
    let corners = [[0.0, 0.0], [right, 0.0], [right, bottom], [0.0, bottom], [0.0, 0.0], [0.0, 0.0]];
    joined((0..=4 * EDGE_STEPS).map(|step| {
        let (edge, along) = ((step / EDGE_STEPS) as usize, f64::from(step % EDGE_STEPS) / f64::from(EDGE_STEPS));
        in_frame(mapping, [0, 1].map(|axis| corners[edge][axis] * (1.0 - along) + corners[edge + 1][axis] * along))
    }))
}

pub fn horizon(mount: Mount, camera: &Camera) -> Vec<Vec<Point>> {
    joined((-90..=90).map(|step| {
        let (right, forward) = f64::from(2 * step).to_radians().sin_cos();
        let point = Location::of_ray([right, 0.0, forward], mount, camera).ok()?.frame?;
        Some(rounded(camera.frame_size.to_unit(point)))
    }))
}

/// Joins points into lines, which are broken where they leave the picture or jump a seam.
fn joined(points: impl Iterator<Item = Option<Point>>) -> Vec<Vec<Point>> {
    let mut lines = vec![Vec::<Point>::new()];
    for point in points {
        let last = lines.last().and_then(|line| line.last());
        match point.zip(last).filter(|(point, last)| (point[0] - last[0]).hypot(point[1] - last[1]) < 0.25) {
            Some(_) => lines.last_mut().into_iter().for_each(|line| line.extend(point)),
            None => lines.push(point.into_iter().collect()),
        }
    }
    lines.retain(|line| line.len() > 1);
    lines
}
