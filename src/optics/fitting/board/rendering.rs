//! Renders pictures of a board through a known lens, for the tests.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::coverage::Backdrop;
use super::detect::{BoardCorner, Sighting};
use super::size::BoardSize;
use crate::media::frame::Size;
use crate::media::grey::GreyImage;
use crate::optics::geometry::{Lens, Point, Ray, Rotation, angle_of, ray_at};

/// A board before the camera.
#[derive(Clone, Copy)]
pub struct Placement {
    pub size: BoardSize,
    /// Turns the board's axes into the camera's.
    pub rotation: Rotation,
    /// The board's middle in the camera's axes, in squares.
    pub middle: Ray,
}

impl Placement {
    /// Places a board so that its middle lies along `sight`, and its diagonal spans about `spread` radians. It faces
    /// the camera, but for a yaw, pitch and roll in degrees.
    pub fn new(size: BoardSize, sight: Ray, spread: f64, [yaw, pitch, roll]: [f64; 3]) -> Self {
        let facing = Rotation::from_degrees(sight[0].atan2(sight[2]).to_degrees(), -sight[1].asin().to_degrees(), 0.0);
        let distance = (size.0[0] as f64).hypot(size.0[1] as f64) / 2.0 / (spread / 2.0).tan();
        Self { size, rotation: facing * Rotation::from_degrees(yaw, pitch, roll), middle: sight.map(|v| v * distance) }
    }

    fn half(&self) -> Point {
        self.size.0.map(|corners| (corners - 1) as f64 / 2.0)
    }
}

/// How a picture is spoilt. The blur is in pixels, and the rest in grey levels.
#[derive(Clone, Copy, Debug)]
pub struct Flaws {
    pub blur: f32,
    pub noise: f64,
    pub contrast: f64,
}

pub struct BoardStudio {
    pub lens: Lens,
    pub size: Size,
    /// The ray through the top left corner of each pixel, with one more row and column.
    rays: Vec<Option<Ray>>,
}

impl BoardStudio {
    /// The lens must be symmetric about its axis.
    pub fn new(lens: Lens, size: Size) -> Self {
        // A table inverts the lens far faster than `unproject` does.
        let angle = |step: usize| lens.max_angle * step as f64 / 4000.0;
        let radii = Vec::from_iter((0..=4000).map(|step| lens.model.radius(angle(step), 0.0)));
        let corners = (0..=size.height).flat_map(|y| (0..=size.width).map(move |x| [x, y]));
        let rays = corners.map(|corner| {
            let [x, y] = [0, 1].map(|axis| (f64::from(corner[axis]) - 0.5 - lens.centre[axis]) / lens.focal[axis]);
            let step = radii.partition_point(|&radius| radius <= x.hypot(y)).max(1);
            let share = (x.hypot(y) - radii[step - 1]) / (radii.get(step)? - radii[step - 1]);
            Some(ray_at(angle(step - 1) + share * angle(1), y.atan2(x)))
        });
        Self { lens, size, rays: rays.collect() }
    }

    /// Returns places for boards all over the picture, at all tilts.
    pub fn placements(&self, board: BoardSize, count: usize, random: &mut Rng) -> Vec<Placement> {
        let place = |number: usize| {
            let azimuth = TAU * 0.382 * number as f64;
            let angles = (1..).map(|step| f64::from(step) * 0.01);
            let edge = angles.take_while(|&angle| self.project(ray_at(angle, azimuth)).is_some()).last().unwrap();
            let sight = ray_at(edge * [0.15, 0.7, 0.55, 0.75][number % 4], azimuth);
            let spread = (edge * (0.7 + 0.4 * random.f64())).min(1.5);
            Placement::new(board, sight, spread, [70.0, 70.0, 360.0].map(|range| range * (random.f64() - 0.5)))
        };
        (0..count).map(place).collect()
    }

    fn project(&self, ray: Ray) -> Option<Point> {
        let sides = [self.size.width, self.size.height].map(f64::from);
        self.lens.project(ray).filter(|at| (0..2).all(|axis| (3.0..sides[axis] - 4.0).contains(&at[axis])))
    }

    /// Returns the corners that are in the picture, each off its true place by noise of `scatter` pixels.
    pub fn sighting(&self, placement: &Placement, scatter: f64, random: &mut Rng) -> Sighting {
        let ([columns, rows], [x, y]) = (placement.size.0, placement.half());
        let corners = (0..columns * rows).filter_map(|index| {
            let on_board = [(index % columns) as f64, (index / columns) as f64];
            let offset = placement.rotation.apply([on_board[0] - x, on_board[1] - y, 0.0]);
            let at = self.project([0, 1, 2].map(|axis| placement.middle[axis] + offset[axis]))?;
            Some(BoardCorner { on_board, at: at.map(|value| value + scatter * gaussian(random)) })
        });
        Sighting { corners: corners.collect(), span: placement.size, blur: 1.0, square: 20.0 }
    }

    pub fn backdrop(&self) -> Backdrop {
        Backdrop::of(&self.picture(|x, y| self.rays[self.index(x, y)].map_or(0.0, |_| 128.0)))
    }

    fn index(&self, x: usize, y: usize) -> usize {
        y * (self.size.width as usize + 1) + x
    }

    fn picture(&self, value: impl Fn(usize, usize) -> f32) -> GreyImage {
        GreyImage::from_fn(self.size.width as usize, self.size.height as usize, value)
    }

    /// Renders a board with a white margin before a patterned wall, in light that fades across the frame.
    pub fn render(&self, placement: &Placement, flaws: Flaws, random: &mut Rng) -> GreyImage {
        let (back, half) = (placement.rotation.inverse(), placement.half());
        let origin = back.apply(placement.middle);
        let on_board = Vec::from_iter(self.rays.iter().map(|ray| {
            let ray = back.apply((*ray)?);
            let reach = origin[2] / ray[2];
            let at = [0, 1].map(|axis| ray[axis] * reach - origin[axis]);
            (reach > 0.0 && (0..2).all(|axis| at[axis].abs() < half[axis] + 1.6)).then_some(at)
        }));
        let shade = |[a, b]: Point| match a.abs() < half[0] + 1.0 && b.abs() < half[1] + 1.0 {
            true if ((a + half[0]).floor() + (b + half[1]).floor()) as i32 % 2 == 0 => -0.5,
            _ => 0.5,
        };
        let sharp = self.picture(|x, y| {
            let corners = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[a, b]| on_board[self.index(x + a, y + b)]);
            let shade = match corners {
                [Some(a), Some(b), Some(c), Some(d)] if [b, c, d].iter().all(|&at| shade(at) == shade(a)) => shade(a),
                // The pixel is sampled on a Fibonacci lattice, which favours no direction of edge.
                [Some(a), Some(b), Some(c), _] => {
                    let shares = (0..55).map(|step| [step, step * 34 % 55].map(|v| (f64::from(v) + 0.5) / 55.0));
                    let at = |[u, v]: Point| [0, 1].map(|i| a[i] + u * (b[i] - a[i]) + v * (c[i] - a[i]));
                    shares.map(|share| shade(at(share))).sum::<f64>() / 55.0
                }
                _ if self.rays[self.index(x, y)].is_none() => return 0.0,
                _ => ((x / 37 * 7 + y / 23 * 3 + x / 37 * (y / 23)) % 5) as f64 / 6.0 - 0.4,
            };
            ((128.0 + flaws.contrast * shade) * (1.0 - 0.5 * x as f64 / f64::from(self.size.width))) as f32
        });
        let mut picture = sharp.blurred(flaws.blur);
        for value in &mut picture.values {
            *value = (*value + (flaws.noise * gaussian(random)) as f32).round().clamp(0.0, 255.0);
        }
        picture
    }

    /// Returns by how many degrees `fitted` is wrong about each of some pixels. One that it has no ray for gives 180.
    pub fn errors(&self, fitted: &Lens, pixels: impl Iterator<Item = Point>) -> Vec<f64> {
        let error = |at: Point| {
            let truth = self.lens.unproject(at)?;
            let Some(ray) = fitted.unproject(at) else { return Some(180.0) };
            let along = (0..3).map(|axis| truth[axis] * ray[axis]).sum::<f64>().min(1.0);
            Some(angle_of([(1.0 - along * along).sqrt(), 0.0, along]).to_degrees())
        };
        pixels.filter_map(error).collect()
    }
}

/// Returns noise with a standard deviation of 1.
fn gaussian(random: &mut Rng) -> f64 {
    2.0 * (random.f64() + random.f64() + random.f64() - 1.5)
}
