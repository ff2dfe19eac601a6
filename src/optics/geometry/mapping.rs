//! Chains a projection, a rotation and a lens, to map each pixel of a view to a position in the frame.

use std::f64::consts::TAU;

use super::{Footprint, Lens, LensModel, MAX_LEVEL, Point, Projection, Ray, Rotation, Sampling, TILE};
use crate::media::frame::Size;

/// A lens, together with the size of the frames that its numbers are for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub lens: Lens,
    pub frame_size: Size,
    /// The rectified view that a calibration file defines, scaled to the frame's size. It holds ROS's projection matrix
    /// P and the inverse of its rectification matrix R.
    pub rectified: Option<(Projection, Rotation)>,
}

impl Camera {
    pub fn new(lens: Lens, frame_size: Size) -> Self {
        Self { lens, frame_size, rectified: None }
    }
}

/// Everything that decides which position in the frame each pixel of one view is sampled from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    /// The size of the view.
    pub size: Size,
    pub projection: Projection,
    /// Rotates a ray from the view's axes into the camera's.
    pub rotation: Rotation,
    pub lens: Lens,
    pub frame_size: Size,
    pub sampling: Sampling,
}

impl Mapping {
    pub fn new(size: Size, projection: Projection, rotation: Rotation, lens: Lens, frame_size: Size) -> Self {
        Self { size, projection, rotation, lens, frame_size, sampling: Sampling::default() }
    }

    /// Creates a mapping that shows the whole frame without dewarping, stretched to `size`.
    pub fn whole_frame(frame_size: Size, size: Size) -> Self {
        let focal = [2.0 * f64::from(frame_size.width.max(frame_size.height)); 2];
        let projection = Projection { focal, ..Projection::flat(frame_size, 1.0) };
        let lens = Lens { focal, ..Lens::ideal(LensModel::Pinhole, 3.0, projection.centre, 1.0) };
        Self::new(size, projection.resized(frame_size, size), Rotation::IDENTITY, lens, frame_size)
    }

    /// Returns the ray through a position in the view, in the camera's axes. It ignores the projection's limits.
    pub fn ray(&self, pixel: Point) -> Ray {
        self.rotation.apply(self.projection.ray(pixel))
    }

    /// Returns the position in the frame that a position in the view shows, or `None` where the view is black.
    pub fn source(&self, pixel: Point) -> Option<Point> {
        let ray = (self.projection.angle_past_pole(pixel) <= 0.0).then(|| self.ray(pixel))?;
        self.lens.project(ray).filter(|&point| self.in_frame(point))
    }

    /// Returns the position in the frame for a ray in the view's axes, such as one from a `map` formula. A ray that is
    /// zero, not a number or too long for f32 has no position.
    pub fn source_of_ray(&self, ray: Ray) -> Option<Point> {
        let square: f64 = ray.iter().map(|part| part * part).sum();
        self.lens
            .project(self.rotation.apply(ray))
            .filter(|&point| square > 0.0 && square < 1e38 && self.in_frame(point))
    }

    /// At the joint of a 360° panorama, returns the position on the other side to blend in, and its weight.
    pub fn wrapped_source(&self, [x, y]: Point) -> Option<(Point, f64)> {
        let width = f64::from(self.frame_size.width);
        let (across, weight) = if x < 0.0 { (width, -x) } else { (-width, x + 1.0 - width) };
        (weight > 0.0 && self.wraps()).then_some(([x + across, y], weight))
    }

    /// Returns whether the frame is a 360° panorama, whose right edge joins its left.
    pub fn wraps(&self) -> bool {
        self.lens.model == LensModel::Equirect
            && (TAU * self.lens.focal[0] - f64::from(self.frame_size.width)).abs() < 0.5
    }

    /// Returns the frame pixels that one pixel at the view's centre would span if it looked along the lens's axis.
    pub fn central_scale(&self) -> f64 {
        let ([fx, fy], [across, down]) = (self.lens.focal, self.projection.focal);
        fx.max(fy) * self.lens.model.magnification() / across.min(down)
    }

    /// Returns the deepest level of the pyramid that the view reads. It is judged by a grid of points, so it is quick
    /// to find. A tile between them that could use a deeper level takes more taps instead.
    pub fn pyramid_depth(&self) -> usize {
        const GRID: u32 = 5;
        // Few lenses stretch the picture anywhere to twice its scale at the centre.
        if !self.sampling.needs_pyramid_at(2.0 * self.central_scale()) {
            return 0;
        }
        let place = |index: u32, side: u32| (f64::from(index) + 0.5) * f64::from(side) / f64::from(GRID) - 0.5;
        let pixel = |index: u32| [place(index % GRID, self.size.width), place(index / GRID, self.size.height)];
        let level = |pixel| Footprint::new(self.sampling, self.slopes(pixel), MAX_LEVEL).level;
        let seen = (0..GRID * GRID).map(pixel).filter(|&pixel| self.source(pixel).is_some());
        seen.map(level).max().unwrap_or_else(|| level(self.size.centre()))
    }

    /// Returns the sampling filter of the tile that holds `pixel`, from the slopes at the tile's middle. `depth` is the
    /// view's `pyramid_depth`.
    pub fn footprint(&self, pixel: [usize; 2], depth: usize) -> Footprint {
        let middle = pixel.map(|at| (at / TILE * TILE) as f64 + (TILE - 1) as f64 / 2.0);
        Footprint::new(self.sampling, self.slopes(middle), depth)
    }

    /// Returns how far the position in the frame moves for one pixel across the view, and for one pixel down.
    pub fn slopes(&self, [x, y]: Point) -> [Point; 2] {
        let project_unclipped = |pixel| self.lens.project_unclipped(self.ray(pixel));
        let middle = project_unclipped([x, y]);
        let slope = |[across, down]: Point| {
            let (before, after) =
                (project_unclipped([x - across, y - down]), project_unclipped([x + across, y + down]));
            let sides = [[middle[0] - before[0], middle[1] - before[1]], [after[0] - middle[0], after[1] - middle[1]]];
            // A difference that is much longer than the other one has crossed a seam, so only the shorter is used.
            match sides.map(|[x, y]| x * x + y * y) {
                [first, second] if first > 4.0 * second => sides[1],
                [first, second] if second > 4.0 * first => sides[0],
                _ => [0, 1].map(|axis| (after[axis] - before[axis]) / 2.0),
            }
        };
        [[1.0, 0.0], [0.0, 1.0]].map(slope)
    }

    /// Returns whether a position lies in the frame, which extends half a pixel past its outermost pixel centres.
    pub fn in_frame(&self, [x, y]: Point) -> bool {
        (-0.5..=f64::from(self.frame_size.width) - 0.5).contains(&x)
            && (-0.5..=f64::from(self.frame_size.height) - 0.5).contains(&y)
    }
}
