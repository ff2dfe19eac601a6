//! Detects the image circle in one frame: first roughly on a thumbnail, then precisely on the frame's own pixels.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::circle::{AspectFit, Circle};
use super::luma::{Luma, Thumbnail};
use super::profile::RadialProfile;
use crate::base::statistics::median;
use crate::media::frame::Size;
use crate::optics::geometry::Point;

/// The highest luma that the dark border around the circle may have. Lens flare can turn it grey.
const MAX_BORDER_LUMA: f64 = 100.0;
/// The largest fraction of the area outside the circle that may be lit, as by a timestamp or a logo.
const MAX_LIT_OUTSIDE: f64 = 0.25;
/// The number of directions from the centre in which the rim is measured.
const PROFILE_COUNT: usize = 360;
/// The aspects that an oval may have if the input does not state one. A square sensor that fills 16:9 gives 0.56.
const OVAL_ASPECTS: std::ops::Range<f64> = 0.45..2.2;
/// The usual widths of a sensor's picture, over its height.
const SENSOR_SHAPES: [f64; 3] = [1.0, 4.0 / 3.0, 16.0 / 9.0];
/// The least support for an oval. It is more than a circle needs, since more of the shapes in a scene fit one.
const MIN_OVAL_SUPPORT: f64 = 0.5;

/// An image circle that was detected in one frame.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    pub circle: Circle,
    /// The fraction of the rim inside the frame at which an edge was found. It measures confidence.
    pub support: f64,
    /// The luma above which a pixel counts as image and not as border.
    threshold: f64,
}

impl Detection {
    /// Returns whether a frame is lit in too much of the area that this circle says is border.
    pub fn is_refuted_by(&self, thumbnail: &Thumbnail) -> bool {
        let margin = 0.04 * self.circle.mean_radius() + thumbnail.cell as f64;
        self.lit_fraction(thumbnail, |distance| distance > margin) > MAX_LIT_OUTSIDE
    }

    /// Returns whether a long frame is dark halfway along both of its long sides, well inside this oval. The oval then
    /// encloses the two circles of a dual fisheye.
    fn has_waist(&self, thumbnail: &Thumbnail) -> bool {
        let sides = [thumbnail.width, thumbnail.height];
        let along = usize::from(sides[1] > sides[0]);
        let (middle, across, radii) = (sides[along] / 2, sides[1 - along], self.circle.radii());
        let cell = |at: usize| if along == 0 { [middle, at] } else { [at, middle] };
        let is_inside = |&at: &usize| self.circle.signed_distance(thumbnail.cell_centre(cell(at))) < 0.0;
        let inside: Vec<usize> = (0..across).filter(is_inside).collect();
        let is_dark = |end: &[usize]| end.iter().all(|&at| thumbnail.value(cell(at)) <= self.threshold);
        let depth = inside.len() / 10;
        10 * sides[along] >= 17 * across
            && radii[along] > radii[1 - along]
            && is_dark(&inside[..depth])
            && is_dark(&inside[inside.len() - depth..])
    }

    /// Returns the fraction of cells that are lit, among those whose signed distance from the rim passes `counts`.
    fn lit_fraction(&self, thumbnail: &Thumbnail, counts: impl Fn(f64) -> bool) -> f64 {
        let cells = thumbnail.cells().filter(|&cell| counts(self.circle.signed_distance(thumbnail.cell_centre(cell))));
        let (lit, all) =
            cells.fold((0, 0), |(lit, all), cell| (lit + u32::from(thumbnail.value(cell) > self.threshold), all + 1));
        f64::from(lit) / f64::from(all.max(1))
    }
}

/// Returns the image circle of a frame, if it shows one. `pixel_aspect` is what the input states.
pub fn find(luma: &Luma, thumbnail: &Thumbnail, pixel_aspect: f64) -> Option<Detection> {
    let (border, step) = border(thumbnail)?;
    // The lowest threshold finds the rim most exactly, but flare or a grey border needs a higher one.
    let outlines = [1.0, 2.5, 6.0].map(|times| Outline::above(thumbnail, border, border + times * step));
    let best = |fit: AspectFit| {
        let rims = outlines.iter().filter_map(|outline| outline.rim(luma, thumbnail, fit));
        rims.reduce(|best, next| if next.detection.support > best.detection.support + 0.15 { next } else { best })
    };
    let stated = best(AspectFit::Fixed(pixel_aspect));
    if let Some(rim) = stated.as_ref().filter(|rim| rim.is_beyond_doubt()) {
        return Some(rim.detection);
    }
    // Few cameras say that they squeeze their picture, and some say so wrongly.
    let oval = best(AspectFit::Free).filter(|oval| oval.rules_out(pixel_aspect, stated.as_ref()));
    let oval = oval.filter(|oval| !oval.detection.has_waist(thumbnail));
    let Some(oval) = oval else { return stated.map(|rim| rim.detection) };
    // Short arcs leave the aspect loose, so that of a usual sensor, squeezed into this frame, wins if it fits as well.
    let shape = f64::from(luma.size.width) / f64::from(luma.size.height);
    let usual = SENSOR_SHAPES.map(|sensor| sensor / shape).into_iter().chain([1.0]);
    let gap = |aspect: &f64| (aspect / oval.detection.circle.aspect - 1.0).abs();
    let nearest = usual.min_by(|a, b| gap(a).total_cmp(&gap(b)));
    let usual = nearest.filter(|aspect| gap(aspect) < 0.06 && oval.error_as(*aspect) <= 1.3 * oval.error() + 0.05);
    Some(usual.and_then(|aspect| best(AspectFit::Fixed(aspect))).unwrap_or(oval).detection)
}

/// A detection, with the points of the edge that it was fitted to.
struct MeasuredRim {
    detection: Detection,
    points: Vec<Point>,
}

impl MeasuredRim {
    fn error(&self) -> f64 {
        self.detection.circle.median_error(&self.points).unwrap_or_default()
    }

    /// Returns whether most of the rim shows, and no oval near it fits much better. That spares the search for one.
    fn is_beyond_doubt(&self) -> bool {
        let oval = AspectFit::Free.fit(&self.points).and_then(|start| AspectFit::Free.refine(start, &self.points));
        let error = oval.and_then(|oval| oval.median_error(&self.points));
        let is_long = self.detection.support >= 0.7 && self.points.len() >= PROFILE_COUNT / 2;
        is_long && error.is_some_and(|error| self.error() <= 1.3 * error + 0.05)
    }

    /// Returns the error of the best circle of an aspect.
    fn error_as(&self, aspect: f64) -> f64 {
        let (fit, oval) = (AspectFit::Fixed(aspect), self.detection.circle);
        let circle =
            fit.refit(oval, &self.points, 3.0 * self.error() + 1.0).and_then(|start| fit.refine(start, &self.points));
        circle.and_then(|circle| circle.median_error(&self.points)).unwrap_or(f64::INFINITY)
    }

    /// Returns whether this oval shows that the image circle does not have an aspect. Flare and a dark scene make any
    /// rim a little uneven, so the oval must fit far better than a circle of that aspect, such as `rival`.
    fn rules_out(&self, aspect: f64, rival: Option<&Self>) -> bool {
        let Detection { circle: oval, support, .. } = self.detection;
        let (own, theirs) = (self.error(), self.error_as(aspect));
        let rival_support = rival.map_or(0.0, |rival| rival.detection.support);
        let fits_better = theirs > 2.0 * own + 0.3 || support > rival_support + 0.2 && rival.is_some();
        // Short, blurred arcs may be a lens hood's, and show only a strong squeeze.
        let least_squeeze = if self.points.len() < PROFILE_COUNT * 2 / 5 && own > 0.5 { 0.15 } else { 0.005 };
        fits_better
            && (oval.aspect / aspect - 1.0).abs() > least_squeeze
            && support >= MIN_OVAL_SUPPORT.max(rival_support - 0.1)
    }
}

/// Returns the luma of the darkest corner, and the smallest step up from it that is more than noise.
fn border(thumbnail: &Thumbnail) -> Option<(f64, f64)> {
    let Thumbnail { width, height, .. } = *thumbnail;
    let side = (width.min(height) / 20).max(3);
    if width.min(height) < 8 * side {
        return None;
    }
    let corner = |[left, top]: [usize; 2]| {
        let values = || (0..side * side).map(|n| thumbnail.value([left + n % side, top + n / side]));
        let level = median(values().collect())?;
        Some((level, median(values().map(|value| (value - level).abs()).collect())?))
    };
    let corners = [[0, 0], [width - side, 0], [0, height - side], [width - side, height - side]];
    let (level, spread) = corners.into_iter().filter_map(corner).min_by(|a, b| a.0.total_cmp(&b.0))?;
    (level <= MAX_BORDER_LUMA).then_some((level, (5.0 * spread).max(5.0)))
}

/// The rough outline of the pixels that are brighter than `threshold`.
struct Outline {
    points: Vec<Point>,
    /// The brightness of the dark border that surrounds the image circle.
    border: f64,
    threshold: f64,
}

impl Outline {
    fn above(thumbnail: &Thumbnail, border: f64, threshold: f64) -> Self {
        Self { points: outline(thumbnail, threshold), border, threshold }
    }

    /// Looks for the circle that the outline follows.
    fn rim(&self, luma: &Luma, thumbnail: &Thumbnail, fit: AspectFit) -> Option<MeasuredRim> {
        let (width, height, cell) = (f64::from(luma.size.width), f64::from(luma.size.height), thumbnail.cell as f64);
        let plausible = |circle: &Circle| {
            let height = height / circle.aspect;
            let radii = 0.15 * width.min(height)..0.55 * width.hypot(height);
            let is_usual = fit != AspectFit::Free || is_usual_oval(circle, luma.size);
            is_usual && radii.contains(&circle.radius) && luma.nearest(circle.centre).is_some()
        };
        let rough = fit.fit_ransac(&self.points, 1.2 * cell, plausible)?;
        let profile =
            |turn: usize| RadialProfile::read(luma, rough, TAU * turn as f64 / PROFILE_COUNT as f64, 3.0 * cell + 4.0);
        let edge = |profile: RadialProfile| profile.edge(self.border, self.threshold);
        let edges: Vec<_> = (0..PROFILE_COUNT).filter_map(profile).map(edge).collect();
        let points: Vec<Point> = edges.iter().flatten().copied().collect();
        let circle = fit.refine(rough, &points).filter(plausible)?;
        let within =
            |pixels: f64| points.iter().copied().filter(move |&point| circle.signed_distance(point).abs() <= pixels);
        let on_rim: Vec<Point> = within(1.5 + 0.008 * circle.mean_radius()).collect();
        let detection =
            Detection { circle, support: on_rim.len() as f64 / edges.len() as f64, threshold: self.threshold };
        let is_visible = on_rim.len() >= PROFILE_COUNT / 12 && detection.support >= 0.3;
        // Blurred arcs on one side, as from a lens hood or vignetting, fit many circles. They are accepted only if the
        // circle is near the frame's middle.
        let sharp = within(1.0).count() >= PROFILE_COUNT / 5;
        let central = circle.distance_from_centre(luma.size.centre()) <= 0.06 * width.min(height);
        let is_well_located = sharp || central || widest_gap(circle.centre, &on_rim) < TAU / 3.0;
        let is_filled = || detection.lit_fraction(thumbnail, |distance| distance < 0.0) > 0.3;
        (is_visible && is_well_located && is_filled() && !detection.is_refuted_by(thumbnail))
            .then_some(MeasuredRim { detection, points })
    }
}

/// Returns whether a squeezed sensor could show this oval. Along the frame's longer side, no rim that cuts the corners
/// reaches much further than the frame does.
fn is_usual_oval(oval: &Circle, size: Size) -> bool {
    let reach = oval.radii()[usize::from(size.height > size.width)] / f64::from(size.width.max(size.height));
    OVAL_ASPECTS.contains(&oval.aspect) && reach <= FRAC_1_SQRT_2
}

/// Returns the widest angle between neighbouring points, as seen from `centre`. The points must go round it in order.
fn widest_gap(centre: Point, points: &[Point]) -> f64 {
    let azimuths = || points.iter().map(|[x, y]| (y - centre[1]).atan2(x - centre[0]));
    azimuths().zip(azimuths().cycle().skip(1)).map(|(from, to)| (to - from).rem_euclid(TAU)).fold(0.0, f64::max)
}

/// Scans each row and column from both ends, and returns the points where dark first gives way to a long run of lit
/// cells. Overlaid text has no such runs, so it is ignored.
fn outline(thumbnail: &Thumbnail, threshold: f64) -> Vec<Point> {
    const RUN: usize = 6;
    let Thumbnail { width, height, .. } = *thumbnail;
    let rows = (0..height).map(|y| (0..width).map(|x| [x, y]).collect::<Vec<_>>());
    let columns = (0..width).map(|x| (0..height).map(|y| [x, y]).collect());
    let lit = |cell: &[usize; 2]| thumbnail.value(*cell) > threshold;
    let mut points = Vec::new();
    for mut line in rows.chain(columns) {
        for _ in 0..2 {
            let start = line.windows(RUN).position(|run| run.iter().all(lit));
            if let Some(start) = start.filter(|&start| start > 0) {
                let [dark, lit] = [line[start - 1], line[start]].map(|cell| thumbnail.cell_centre(cell));
                points.push([0, 1].map(|axis| (dark[axis] + lit[axis]) / 2.0));
            }
            line.reverse();
        }
    }
    points
}
