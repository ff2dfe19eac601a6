//! Gathers what the pictures show: the rim of the image, the arcs of edges, and the lines that the user traced.

use super::arcs::{MIN_ARC, NODE_SPAN, arcs};
use super::area::WorkingArea;
use super::edges::chains;
use super::line::SceneLine;
use super::merge::NODE_NOISE;
use super::priors::LensPriors;
use super::rim::ImageRim;
use super::traces::trace;
use crate::media::grey::GreyImage;
use crate::optics::geometry::points::{between, distance};
use crate::optics::geometry::{Lens, Point, ray_at};

/// The blur before edges are looked for, in pixels.
const BLUR: f32 = 1.1;
/// The most arcs that are kept of all the pictures, which bounds the time.
const MAX_ARCS: usize = 4000;

/// The evidence in the pictures, in the pixels of `area`.
pub struct SceneEdges {
    pub area: WorkingArea,
    /// The number of different views among the pictures. A line's `picture` counts these.
    pub views: usize,
    pub rim: Option<ImageRim>,
    /// The centre of the lens that is in use.
    pub start_centre: Option<Point>,
    pub priors: LensPriors,
    pub arcs: Vec<SceneLine>,
    pub traces: Vec<SceneLine>,
    pub notes: Vec<String>,
}

impl SceneEdges {
    /// Looks at one or more pictures of one size. `start`, `strokes` and the `hidden` polygons are in frame pixels.
    pub fn gather(frames: &[GreyImage], start: Option<&Lens>, strokes: &[Vec<Point>], hidden: &[Vec<Point>]) -> Self {
        let area = WorkingArea::of(&frames[0]);
        let working = |points: &Vec<Point>| points.iter().map(|&point| area.to_working(point)).collect::<Vec<_>>();
        let pictures = distinct_views(frames.iter().map(|frame| area.resample(frame)));
        let mean = mean(&pictures);
        let rim = ImageRim::find(&mean).or_else(|| rim_of(start?, area).filter(|rim| rim.is_dark_outside(&mean)));
        let priors = LensPriors::new(area, rim.as_ref());
        let lens = priors.usual_lens(priors.centre, priors.aspect[0], 0.5);

        let on_border = borders(&Vec::from_iter(hidden.iter().map(working)), area);
        let is_scene = |point: Point| {
            let is_in_image = area.contains(point, 5.0) && rim.is_none_or(|rim| rim.reach(point) < 0.97);
            is_in_image && !on_border[point[1] as usize * area.width + point[0] as usize]
        };
        let mut found = Vec::new();
        for (index, picture) in pictures.iter().enumerate() {
            let chains = chains(picture, BLUR, MIN_ARC, &is_scene);
            found.extend(chains.iter().flat_map(|chain| arcs(chain)).map(|nodes| (index, nodes)));
        }
        let length = |nodes: &[Point]| {
            let span: f64 = nodes.windows(2).map(|pair| distance(pair[0], pair[1])).sum();
            span + (span / (nodes.len() - 1) as f64).min(NODE_SPAN as f64)
        };
        let mut found: Vec<_> = found.into_iter().map(|(index, nodes)| (length(&nodes), index, nodes)).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let line = |(length, index, nodes)| SceneLine::new(nodes, index, length, NODE_NOISE, &lens);
        let arcs = found.into_iter().take(MAX_ARCS).map(line).collect();

        let (mut traces, mut notes) = (Vec::new(), Vec::new());
        let smooth = (!strokes.is_empty()).then(|| pictures[0].blurred(1.5));
        for (number, stroke) in (1..).zip(strokes) {
            match smooth.as_ref().and_then(|smooth| trace(&working(stroke), smooth, &lens)) {
                Some(traced) => {
                    let note = || format!("no clear edge lies under trace {number}, so it is used as it was drawn");
                    notes.extend((!traced.is_snapped).then(note));
                    traces.push(traced.line);
                }
                None => {
                    notes.push(format!("trace {number} is left out; make it longer, and give it three points or more"))
                }
            }
        }
        let start_centre = start.map(|lens| area.to_working(lens.centre)).filter(|&centre| area.contains(centre, 0.0));
        if pictures.len() < frames.len() {
            notes.push(format!(
                "pictures of one view are averaged, which leaves {} of {}",
                pictures.len(),
                frames.len()
            ));
        }
        Self { area, views: pictures.len(), rim, start_centre, priors, arcs, traces, notes }
    }
}

/// Averages the pictures that show one view, as the frames of a fixed camera do. That lowers their noise, and keeps one
/// edge from counting several times.
fn distinct_views(pictures: impl Iterator<Item = GreyImage>) -> Vec<GreyImage> {
    let product = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let mut views: Vec<(Vec<f32>, Vec<GreyImage>)> = Vec::new();
    for picture in pictures {
        // Only the signs of the detail are compared, so that a strong rim, which all views share, does not decide.
        let fine = picture.halved().blurred(1.0);
        let coarse = fine.blurred(2.0);
        let sign =
            |(fine, coarse): (&f32, &f32)| if (fine - coarse).abs() > 1.5 { (fine - coarse).signum() } else { 0.0 };
        let detail: Vec<f32> = fine.values.iter().zip(&coarse.values).map(sign).collect();
        let is_same =
            |other: &[f32]| product(&detail, other) > 0.7 * (product(&detail, &detail) * product(other, other)).sqrt();
        match views.iter_mut().find(|view| is_same(&view.0)) {
            Some(view) => view.1.push(picture),
            None => views.push((detail, vec![picture])),
        }
    }
    views.iter().map(|view| mean(&view.1)).collect()
}

fn mean(pictures: &[GreyImage]) -> GreyImage {
    let at = |x, y| pictures.iter().map(|picture| picture.at(x, y)).sum::<f32>() / pictures.len() as f32;
    GreyImage::from_fn(pictures[0].width, pictures[0].height, at)
}

/// Returns for each working pixel whether it is near a side of a polygon.
fn borders(polygons: &[Vec<Point>], area: WorkingArea) -> Vec<bool> {
    // Masks are drawn in whole blocks of pixels, so their borders lie a little outside their polygons.
    let margin = 4.0 + 4.0 / area.step;
    let mut is_near = vec![false; area.width * area.height];
    for (&a, &b) in polygons.iter().flat_map(|corners| corners.iter().zip(corners.iter().cycle().skip(1))) {
        let steps = (distance(a, b) / 2.0).clamp(1.0, 4000.0) as u32;
        for [x, y] in (0..=steps).map(|step| between(a, b, f64::from(step) / f64::from(steps))) {
            let span =
                |at: f64, side: usize| ((at - margin) as usize).min(side)..((at + margin + 1.0) as usize).min(side);
            span(y, area.height).for_each(|row| is_near[row * area.width..][span(x, area.width)].fill(true));
        }
    }
    is_near
}

/// Returns the rim that a lens already has, if that cuts into the picture. It may have been placed by eye.
fn rim_of(lens: &Lens, area: WorkingArea) -> Option<ImageRim> {
    let is_limited = lens.max_angle < lens.model.valid_angle();
    let radius = |axis: usize| {
        let end = lens.project_unclipped(ray_at(lens.max_angle, std::f64::consts::FRAC_PI_2 * axis as f64));
        let limits = [is_limited.then(|| distance(end, lens.centre)), lens.circle];
        limits.into_iter().flatten().reduce(f64::min).map(|radius| radius / area.step)
    };
    let (centre, radii) = (area.to_working(lens.centre), [radius(0)?, radius(1)?]);
    let rim = ImageRim { centre, radii, doubt: [0.03 * radii[0], 0.03 * radii[1], 0.03] };
    let is_sized = radii.iter().all(|&radius| radius > 0.25 * area.size()[0].min(area.size()[1]));
    let cuts_in = area.corners().iter().any(|&corner| rim.reach(corner) > 1.0);
    (is_sized && cuts_in && area.contains(centre, 0.0)).then_some(rim)
}
