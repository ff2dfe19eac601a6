//! Gathers what the pictures show: the rim of the image, the arcs of edges, and the lines that the user traced.

use super::arcs::{MIN_ARC, NODE_SPAN, arcs};
use super::canvas::Canvas;
use super::edges::chains;
use super::line::SceneLine;
use super::merge::NODE_NOISE;
use super::priors::LensPriors;
use super::rim::ImageRim;
use super::traces::trace;
use super::vector::{distance, distance_to_segment};
use crate::media::grey::GreyImage;
use crate::optics::geometry::{Lens, Point, ray_at};

/// The blur before edges are looked for, in pixels.
const BLUR: f32 = 1.1;
/// The most arcs that are kept of all the pictures, which bounds the time.
const MAX_ARCS: usize = 4000;

/// The evidence in the pictures, in the pixels of `canvas`.
pub struct SceneEdges {
    pub canvas: Canvas,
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
        let canvas = Canvas::of(&frames[0]);
        let working = |points: &Vec<Point>| points.iter().map(|&point| canvas.to_working(point)).collect::<Vec<_>>();
        let pictures: Vec<GreyImage> = frames.iter().map(|frame| canvas.resample(frame)).collect();
        let mean = |x, y| pictures.iter().map(|picture| picture.at(x, y)).sum::<f32>() / pictures.len() as f32;
        let rim = ImageRim::find(&GreyImage::from_fn(canvas.width, canvas.height, mean));
        let rim = rim.or_else(|| rim_of(start?, canvas));
        let priors = LensPriors::new(canvas, rim.as_ref());
        let lens = priors.usual_lens(priors.centre, priors.aspect[0], 0.5);

        let hidden: Vec<Vec<Point>> = hidden.iter().map(working).collect();
        // Masks are drawn in whole blocks of pixels, so their borders lie a little outside their polygons.
        let margin = 4.0 + 4.0 / canvas.step;
        let is_in_image = |point: Point| canvas.contains(point, 5.0) && rim.is_none_or(|rim| rim.reach(point) < 0.97);
        let mut found = Vec::new();
        for (index, picture) in pictures.iter().enumerate() {
            let chains = chains(picture, BLUR, MIN_ARC, &is_in_image);
            let parts = chains.iter().flat_map(|chain| chain.split(|&point| is_on_border(point, &hidden, margin)));
            found.extend(parts.flat_map(arcs).map(|nodes| (index, nodes)));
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
        let start_centre =
            start.map(|lens| canvas.to_working(lens.centre)).filter(|&centre| canvas.contains(centre, 0.0));
        Self { canvas, rim, start_centre, priors, arcs, traces, notes }
    }
}

fn is_on_border(point: Point, polygons: &[Vec<Point>], margin: f64) -> bool {
    let mut sides = polygons.iter().flat_map(|corners| corners.iter().zip(corners.iter().cycle().skip(1)));
    sides.any(|(&a, &b)| distance_to_segment(point, a, b) < margin)
}

/// Returns the rim that a lens already has, if that cuts into the picture. It may have been placed by eye.
fn rim_of(lens: &Lens, canvas: Canvas) -> Option<ImageRim> {
    let is_limited = lens.max_angle < lens.model.valid_angle();
    let radius = |axis: usize| {
        let end = lens.project_unclipped(ray_at(lens.max_angle, std::f64::consts::FRAC_PI_2 * axis as f64));
        let limits = [is_limited.then(|| distance(end, lens.centre)), lens.circle];
        limits.into_iter().flatten().reduce(f64::min).map(|radius| radius / canvas.step)
    };
    let (centre, radii) = (canvas.to_working(lens.centre), [radius(0)?, radius(1)?]);
    let rim = ImageRim { centre, radii, doubt: [0.03 * radii[0], 0.03 * radii[1], 0.03] };
    let is_sized = radii.iter().all(|&radius| radius > 0.25 * canvas.size()[0].min(canvas.size()[1]));
    let cuts_in = canvas.corners().iter().any(|&corner| rim.reach(corner) > 1.0);
    (is_sized && cuts_in && canvas.contains(centre, 0.0)).then_some(rim)
}
