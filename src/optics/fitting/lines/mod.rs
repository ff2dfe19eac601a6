//! Fits a lens to the straight edges in ordinary pictures.
//!
//! Edges are found and cut into arcs. A search finds the lens through which the most arcs join into straight lines.
//! Straightness leaves the lens's scale free, so that comes from directions that are perpendicular in the scene, from a
//! stated field of view, or from what is usual for a lens that bends lines so much.
//!
//! `scene` gathers `edges`, `arcs`, `traces` and the `rim`. `search` finds a `radial` lens, by turns of `merge` and
//! `adjust`. `vanishing` adds directions and `tiles`, `scale` finishes the fit, and `verdict` judges it by its
//! `uncertainty`. `convert` gives it in the user's model.

mod adjust;
mod arcs;
mod area;
mod convert;
mod edges;
mod gravity;
mod line;
mod merge;
mod priors;
mod radial;
mod rim;
#[cfg(test)]
mod rooms;
mod scale;
mod scene;
mod search;
#[cfg(test)]
mod tests;
mod tiles;
mod traces;
mod uncertainty;
mod vanishing;
mod verdict;

use convert::{Converted, convert};
pub use scale::ScaleSource;
use scale::Settled;
use scene::SceneEdges;
pub use uncertainty::STATED_FIELD;

use crate::base::error::{Error, Result};
use crate::media::grey::GreyImage;
use crate::optics::geometry::{Lens, LensModel, Point, Ray};

/// The most pictures and traces that one fit takes.
pub const MAX_PICTURES: usize = 8;
pub const MAX_TRACES: usize = 32;
/// The shortest side of a picture, in pixels.
const MIN_SIDE: usize = 96;
/// What is said of a frame that is twice as long one way as the other.
const ALL_ROUND_HINT: &str =
    "if the picture is from a 360° camera, it needs `--lens dual` or `--lens equirect` instead";

#[derive(Clone, Debug)]
pub struct LineOptions {
    /// A model of the kind to fit. Its coefficients do not matter, except that `EQUIDISTANT` stays without any.
    pub model: LensModel,
    /// The lens that is in use. Its centre and its rim are hints.
    pub start: Option<Lens>,
    /// The stated field of view in degrees: across the image circle, or along the frame's longer side if none shows.
    pub fov: Option<f64>,
    /// Rough strokes on the first picture, in frame pixels, along edges that are straight in the scene.
    pub traces: Vec<Vec<Point>>,
    /// Polygons in frame pixels whose borders are no edges of the scene, such as privacy masks.
    pub hidden: Vec<Vec<Point>>,
    /// Roughly where gravity points, in the camera's axes.
    pub down: Ray,
}

impl Default for LineOptions {
    fn default() -> Self {
        let model = LensModel::KannalaBrandt([1e-3; 4]);
        Self { model, start: None, fov: None, traces: Vec::new(), hidden: Vec::new(), down: [0.0, 1.0, 0.0] }
    }
}

impl LineOptions {
    /// Refuses options that no picture could make right.
    pub fn check(&self) -> Result<()> {
        let is_all_round = |lens: Lens| lens.back.is_some() || lens.model == LensModel::Equirect;
        let fault = if self.model == LensModel::Equirect || self.start.is_some_and(is_all_round) {
            "edges can fit one lens only, not a dual fisheye or a panorama; give a picture from one lens".to_owned()
        } else if let Some(fov) = self.fov.filter(|fov| !(10.0..=300.0).contains(fov)) {
            format!("fov: {fov} must be from 10 to 300 degrees")
        } else if self.traces.len() > MAX_TRACES {
            format!("{} traces were given; give {MAX_TRACES} at most", self.traces.len())
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}

#[derive(Clone, Debug)]
pub struct LineFit {
    pub lens: Lens,
    /// The angle in degrees that the error stays below 19 times in 20, out to `STATED_FIELD` off the axis.
    pub uncertainty: f64,
    pub scale: ScaleSource,
    /// The direction of gravity in the first picture, in the camera's axes.
    pub down: Option<Ray>,
    /// Each of the scene's directions that may be the vertical, with either sign. `down` is the one nearest to the
    /// hint.
    directions: Vec<Ray>,
    /// The straight edges that were used in the first picture, in frame pixels.
    pub edges: Vec<Vec<Point>>,
    /// The number of straight edges in all the pictures.
    pub edge_count: usize,
    pub notes: Vec<String>,
}

impl LineFit {
    /// Guesses the direction of gravity in the first picture, for a camera whose mount is not known at all.
    pub fn likeliest_down(&self) -> Option<Ray> {
        gravity::likeliest(&self.directions)
    }
}

/// Fits one lens to pictures of one size. It takes a few seconds at most, on the caller's thread, and gives the same
/// result each time.
pub fn fit_lines(pictures: &[GreyImage], options: &LineOptions) -> Result<LineFit> {
    options.check()?;
    check_pictures(pictures, options)?;
    let scene = SceneEdges::gather(pictures, options.start.as_ref(), &options.traces, &options.hidden);
    let (width, height) = (pictures[0].width, pictures[0].height);
    if width.max(height).abs_diff(2 * width.min(height)) > 2 {
        return fit_scene(scene, options);
    }
    let has_rim = scene.rim.is_some();
    let mut fit = fit_scene(scene, options).map_err(|error| Error::failed(format!("{error}; {ALL_ROUND_HINT}")))?;
    fit.notes.extend((!has_rim).then(|| ALL_ROUND_HINT.to_owned()));
    Ok(fit)
}

fn fit_scene(scene: SceneEdges, options: &LineOptions) -> Result<LineFit> {
    let mut fit = search::straighten(&scene).ok_or_else(|| verdict::too_few(0))?;
    vanishing::align(&mut fit, scene.views);
    let Settled { source, uncertainty, notes } = scale::settle(&mut fit, &scene, options.fov)?;
    let (area, lines) = (scene.area, fit.straight_lines());
    let Converted { lens, error, notes: misfit } = convert(&fit, &scene, options.model);
    verdict::check_model(uncertainty, error)?;
    let in_frame = |nodes: &[Point]| nodes.iter().map(|&node| area.to_frame(node)).collect();
    let directions = gravity::candidates(&fit.axes);
    Ok(LineFit {
        lens,
        uncertainty: ((uncertainty + error) * 10.0).ceil() / 10.0,
        scale: source,
        down: gravity::nearest(&directions, options.down),
        directions,
        edges: lines.iter().filter(|line| line.picture == 0).map(|line| in_frame(&line.nodes)).collect(),
        edge_count: lines.len(),
        notes: scene.notes.into_iter().chain(notes).chain(misfit).collect(),
    })
}

fn check_pictures(pictures: &[GreyImage], options: &LineOptions) -> Result<()> {
    let Some(&GreyImage { width, height, .. }) = pictures.first().filter(|_| pictures.len() <= MAX_PICTURES) else {
        return Err(Error::invalid(format!("{} pictures were given; give 1 to {MAX_PICTURES}", pictures.len())));
    };
    let is_inside = |&[x, y]: &Point| (-1.0..=width as f64).contains(&x) && (-1.0..=height as f64).contains(&y);
    let fault = if pictures.iter().any(|picture| (picture.width, picture.height) != (width, height)) {
        "the pictures differ in size; give pictures from one camera at one size".to_owned()
    } else if width.min(height) < MIN_SIDE {
        format!("a {width}x{height} picture is too small; give one of {MIN_SIDE} pixels a side or more")
    } else if let Some(index) = options.traces.iter().position(|trace| !trace.iter().all(is_inside)) {
        format!("trace {} leaves the {width}x{height} frame; keep its points inside", index + 1)
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}
