//! Finds the rim of the lens's image, as an upright ellipse. It shows the centre and the shape of the pixels, and its
//! own edge must not be taken for a line of the scene.

use std::f64::consts::TAU;

use crate::base::least_squares::regress;
use crate::base::statistics::quantile;
use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::distance;

const SPOKES: usize = 360;
/// The brightest that the border round the image may be. Lens flare can turn it grey.
const MAX_BORDER: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
pub struct ImageRim {
    pub centre: Point,
    pub radii: [f64; 2],
    /// The standard deviations of the centre's x and y, in pixels, and of the logarithm of the radii's ratio.
    pub doubt: [f64; 3],
}

/// A place where the dark border may give way to the image.
#[derive(Clone, Copy)]
struct RimStep {
    at: Point,
    uphill: Point,
    /// How sharp it is: the rise over two pixels, as a fraction of the brightness.
    sharpness: f64,
}

impl ImageRim {
    /// Returns how far out a point lies: 0 at the centre and 1 on the rim.
    pub fn reach(&self, point: Point) -> f64 {
        distance([0, 1].map(|axis| (point[axis] - self.centre[axis]) / self.radii[axis]), [0.0; 2])
    }

    pub fn radius(&self) -> f64 {
        (self.radii[0] * self.radii[1]).sqrt()
    }

    pub fn point_at(&self, azimuth: f64) -> Point {
        [self.centre[0] + self.radii[0] * azimuth.cos(), self.centre[1] + self.radii[1] * azimuth.sin()]
    }

    pub fn find(picture: &GreyImage) -> Option<Self> {
        let small = picture.halved().blurred((picture.width.max(picture.height) as f64 / 450.0) as f32);
        let size = [small.width as f64, small.height as f64];
        let spokes: Vec<Vec<RimStep>> =
            (0..SPOKES).map(|spoke| steps(&small, spoke)).filter(|s| !s.is_empty()).collect();
        if spokes.len() < SPOKES / 8 {
            return None;
        }
        let is_plausible = |rim: &Self| {
            (0.45..2.2).contains(&(rim.radii[0] / rim.radii[1]))
                && (0.25 * size[0].min(size[1])..0.6 * size[0].hypot(size[1])).contains(&rim.radius())
                && (0..2).all(|axis| (rim.centre[axis] / size[axis] - 0.5).abs() < 0.3)
        };
        let mut random = fastrand::Rng::with_seed(0);
        let mut pick = || random.choice(&spokes).and_then(|steps| random.choice(steps)).map(|step| step.at);
        let guesses = (0..8000).filter_map(|_| Self::through(&[pick()?, pick()?, pick()?, pick()?]));
        let score = |rim: Self| (rim.votes(&spokes), rim);
        let (_, mut rim) = guesses.filter(is_plausible).map(score).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let points_on = |rim: Self| rim.support(&spokes, 0.014).map(|step| step.at).collect::<Vec<_>>();
        for _ in 0..6 {
            rim = Self::through(&points_on(rim)).filter(is_plausible)?;
        }
        let support = points_on(rim);
        let in_frame = (0..SPOKES).filter_map(|spoke| small.sample(rim.point_at(TAU * spoke as f64 / SPOKES as f64)));
        if support.len() < (SPOKES / 8).max(in_frame.count() / 3) || !rim.is_dark_outside(&small) {
            return None;
        }
        let [x, y, aspect] = rim.doubt_from(&support)?;
        let (centre, radii) = (rim.centre.map(|value| 2.0 * value + 0.5), rim.radii.map(|radius| 2.0 * radius));
        Some(Self { centre, radii, doubt: [2.0 * x, 2.0 * y, aspect] })
    }

    /// Fits x² + y² = a (x² - y²) + b x + c y + d.
    fn through(points: &[Point]) -> Option<Self> {
        let [a, b, c, d] = regress(points.iter().map(|&[x, y]| ([x * x - y * y, x, y, 1.0], x * x + y * y)))?;
        let (weights, centre) = ([1.0 - a, 1.0 + a], [b / (2.0 - 2.0 * a), c / (2.0 + 2.0 * a)]);
        let level = d + weights[0] * centre[0].powi(2) + weights[1] * centre[1].powi(2);
        Some(Self { centre, radii: weights.map(|weight| (level / weight).sqrt()), doubt: [0.0; 3] })
    }

    /// Returns the step of each spoke that lies on the rim and faces its centre.
    fn support(self, spokes: &[Vec<RimStep>], tolerance: f64) -> impl Iterator<Item = &RimStep> {
        let fits = move |step: &&RimStep| {
            (self.reach(step.at) - 1.0).abs() < tolerance && {
                let inwards = [0, 1].map(|axis| (self.centre[axis] - step.at[axis]) / self.radii[axis].powi(2));
                inwards[0] * step.uphill[0] + inwards[1] * step.uphill[1] > 0.985 * distance(inwards, [0.0; 2])
            }
        };
        spokes.iter().filter_map(move |steps| steps.iter().find(fits))
    }

    /// Counts the spokes that have a step on the rim. A dark scene can hide the rim, but nothing shows beyond it, so a
    /// sharp step outside counts against it.
    fn votes(self, spokes: &[Vec<RimStep>]) -> f64 {
        let vote = |step: &RimStep| step.sharpness.min(0.05);
        let outside = spokes.iter().filter_map(|steps| steps.iter().find(|step| self.reach(step.at) > 1.02));
        self.support(spokes, 0.01).map(vote).sum::<f64>() - 0.3 * outside.map(vote).sum::<f64>()
    }

    pub fn is_dark_outside(&self, picture: &GreyImage) -> bool {
        let grid = (0..picture.height).step_by(4).flat_map(|y| (0..picture.width).step_by(4).map(move |x| (x, y)));
        let values = |counts: &dyn Fn(f64) -> bool| -> Vec<f64> {
            let cells = grid.clone().filter(|&(x, y)| counts(self.reach([x as f64, y as f64])));
            cells.map(|(x, y)| picture.at(x, y).into()).collect()
        };
        let outside = quantile(values(&|reach| reach > 1.04), 0.8);
        outside < MAX_BORDER.min(0.8 * quantile(values(&|reach| reach < 1.0), 0.7))
    }

    /// Estimates how well the points fix the ellipse. A soft rim seems to lie further out where the scene is bright, so
    /// neighbours err together, and all the points count as only a few.
    fn doubt_from(&self, points: &[Point]) -> Option<[f64; 3]> {
        const INDEPENDENT_POINTS: f64 = 4.0;
        let count = points.len() as f64;
        let scatter = (points.iter().map(|&point| (self.reach(point) - 1.0).powi(2)).sum::<f64>() / count).sqrt();
        let slopes = nalgebra::DMatrix::from_fn(points.len(), 4, |row, column| {
            let [cos, sin] = [0, 1].map(|axis| (points[row][axis] - self.centre[axis]) / self.radii[axis]);
            [cos / self.radii[0], sin / self.radii[1], (cos * cos - sin * sin) / 2.0, 1.0][column]
        });
        let covariance = crate::base::least_squares::covariance(&slopes)?;
        Some([0, 1, 2].map(|index| scatter * (covariance[(index, index)] * count / INDEPENDENT_POINTS).sqrt()))
    }
}

/// Walks along a spoke from the frame's edge towards its middle, and returns the first few steps up in brightness.
fn steps(picture: &GreyImage, spoke: usize) -> Vec<RimStep> {
    let middle = [picture.width as f64 / 2.0, picture.height as f64 / 2.0];
    let (sin, cos) = (TAU * spoke as f64 / SPOKES as f64).sin_cos();
    let place = |radius: f64| [middle[0] + radius * cos, middle[1] + radius * sin];
    let level = |x: f64, y: f64| picture.sample([x, y]).map(f64::from);
    let length = (middle[0] / cos.abs()).min(middle[1] / sin.abs()) as usize;
    let samples = (length / 3..length).rev().filter_map(|radius| {
        let [x, y] = place(radius as f64);
        let gradient = [level(x + 1.0, y)? - level(x - 1.0, y)?, level(x, y + 1.0)? - level(x, y - 1.0)?];
        Some((radius as f64, gradient, level(x, y)?))
    });
    let samples: Vec<_> = samples.collect();
    let rises: Vec<f64> = samples.iter().map(|(_, gradient, _)| -gradient[0] * cos - gradient[1] * sin).collect();
    let (mut steps, mut lit) = (Vec::new(), 0);
    for index in 1..samples.len().saturating_sub(1) {
        let ((radius, gradient, level), rise) = (samples[index], rises[index]);
        // A ripple on the flank of a soft rim is no step: the rise must fall well off before any higher one.
        let decides = |other: &&f64| **other > rise || **other < 0.8 * rise;
        let sides = || [rises[..index].iter().rfind(decides), rises[index + 1..].iter().find(decides)];
        let sharpness = rise / (level.max(0.0) + 30.0);
        if sharpness > 0.015 && sides().into_iter().flatten().all(|&other| other < rise) {
            let (before, after) = (rises[index - 1], rises[index + 1]);
            let at = place(radius - 0.5 * (before - after) / (before - 2.0 * rise + after).min(-1e-9));
            steps.push(RimStep { at, uphill: gradient.map(|part| part / distance(gradient, [0.0; 2])), sharpness });
        }
        // The walk goes through overlaid text, and ends well inside the image.
        lit += usize::from(level > MAX_BORDER);
        if lit > 12 || steps.len() == 3 {
            break;
        }
    }
    steps
}
