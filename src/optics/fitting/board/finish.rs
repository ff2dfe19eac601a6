//! Makes the last fit of a model, by plain least squares with a guided extrapolation, and finds its uncertainty.

use super::bundle::{BoardSolution, Bundle};
use super::coverage::{BoardCoverage, radius_on};
use super::detect::Sighting;
use super::extrapolation::{GuideCurve, expected_error};
use super::outliers::weak_prior;
use super::uncertainty::LensSpread;
use super::verdict::BoardUncertainty;
use crate::base::statistics::quantile;
use crate::media::frame::Size;
use crate::optics::geometry::{Point, angle_of};

pub struct Finisher<'a> {
    pub boards: &'a [Sighting],
    guide: GuideCurve,
    covered_angle: f64,
    /// Points spread over the picture, and whether the board was seen there.
    pub places: Vec<(Point, bool)>,
    /// How far from the lens's centre the picture ends, and how far the frame does, in pixels along x.
    picture_radius: f64,
    frame_radius: f64,
}

impl<'a> Finisher<'a> {
    pub fn new(kb: &BoardSolution, boards: &'a [Sighting], coverage: &BoardCoverage) -> Self {
        let (lens, angles, Size { width, height }) = (kb.lens(), kb.corner_angles(boards), coverage.size);
        let radius_of = |at: Point| radius_on(&lens, at);
        let corners = [[0, 0], [width, 0], [0, height], [width, height]];
        let frame_radius = quantile(corners.map(|corner| radius_of(corner.map(f64::from))), 1.0);
        let picture_radius = 1.05 * quantile(coverage.picture().map(|(at, _)| radius_of(at)), 1.0);
        Self {
            boards,
            guide: GuideCurve::new(&lens, &angles),
            covered_angle: quantile(angles, 1.0),
            places: coverage.picture().step_by(5).collect(),
            picture_radius: picture_radius.min(frame_radius),
            frame_radius,
        }
    }

    pub fn finish(&self, start: &BoardSolution) -> Option<(BoardSolution, BoardUncertainty)> {
        let (model, usual) = (start.model, &start.parameters[4..]);
        let plain = Bundle { boards: self.boards, tolerance: f64::INFINITY, prior: &|at| weak_prior(at, usual, 0.1) };
        let free = plain.solve(start, 30);
        let scatter = Some(free.rms(self.boards)).filter(|rms| rms.is_finite())?;
        let prior_to = |rising: f64| {
            move |at: &[f64]| {
                let guided = self.guide.residuals(&model.lens(at), self.picture_radius, rising);
                guided.into_iter().map(|miss| miss * scatter.max(0.05)).chain(weak_prior(at, usual, 0.1)).collect()
            }
        };
        // The lens should rise right into the frame's corners, but the dark ones are not worth a worse fit.
        let mut wishes =
            [(self.frame_radius, 1.01), (self.picture_radius, 1.25)].into_iter().filter(|_| !usual.is_empty());
        let guided = wishes.find_map(|(rising, allowance)| {
            let prior = prior_to(rising);
            let solution = Bundle { prior: &prior, ..plain }.solve(&free, 60);
            (solution.rms(self.boards) <= allowance * scatter + 0.002).then_some((solution, prior))
        });
        let uncertainty = match &guided {
            Some((solution, prior)) => self.uncertainty(&Bundle { prior, ..plain }, solution)?,
            None => self.uncertainty(&plain, &free)?,
        };
        Some((guided.map_or(free, |(solution, _)| solution), uncertainty))
    }

    fn uncertainty(&self, bundle: &Bundle, solution: &BoardSolution) -> Option<BoardUncertainty> {
        let (spread, lens) = (LensSpread::new(bundle, solution)?, solution.model.finished_lens(&solution.parameters));
        // Some of the corners' error may be the lens's own, in a form that the model cannot follow.
        let unexplained = solution.rms(self.boards) / (lens.focal[0] * lens.model.magnification());
        let (mut covered, mut fitted, mut everywhere) = (Vec::new(), Vec::new(), Vec::new());
        for (ray, is_covered) in
            self.places.iter().filter_map(|&(at, is_covered)| Some((lens.unproject(at)?, is_covered)))
        {
            let (uncertainty, beyond) =
                (spread.of_direction(ray).hypot(unexplained), angle_of(ray) - self.covered_angle);
            covered.extend(is_covered.then_some(uncertainty));
            fitted.push(uncertainty);
            // The fit cannot know how a real lens departs from the model where no board was.
            everywhere.push(if beyond > 0.0 { uncertainty.hypot(expected_error(beyond)) } else { uncertainty });
        }
        (!covered.is_empty() && lens.focal.iter().all(|&focal| focal > 0.0)).then(|| BoardUncertainty {
            covered: quantile(covered, 0.95).to_degrees(),
            typical: quantile(fitted, 0.5).to_degrees(),
            edge: quantile(everywhere, 0.98).to_degrees(),
            scale: spread.of_scale(),
        })
    }

    /// Returns the largest angle between two lenses' directions for a covered pixel, in degrees.
    pub fn apart(&self, first: &BoardSolution, second: &BoardSolution) -> f64 {
        let lenses = [first, second].map(|solution| solution.model.finished_lens(&solution.parameters));
        let angles = self.places.iter().filter(|(_, is_covered)| *is_covered).filter_map(|&(at, _)| {
            let (a, b) = (lenses[0].unproject(at)?, lenses[1].unproject(at)?);
            Some((a[0] * b[0] + a[1] * b[1] + a[2] * b[2]).min(1.0).acos().to_degrees())
        });
        quantile(angles, 1.0)
    }
}
