//! The `Backend` trait, which renders views of a frame, and the jobs that it is given. `gpu` and `cpu` implement it.
//!
//! Both make the same picture. It starts black, and each `SingleLens` is blended over it by its share. A lens's sample
//! is taken at its `source` through its tile's `Footprint`, with the edge of the frame or level repeated, and is mixed
//! with any `Mapping::wrapped_source`. It is clamped and rounded, both before and after the lens's `gain`, and then
//! `colour` converts it. A 4:2:0 chroma sample is taken in the middle of the pixels that share it, with its taps twice
//! as far apart. A JPEG is the encoding of those 4:2:0 samples.
//!
//! Before a backend reads a frame for any purpose, it paints the frame's `masks`, or fails. A `label` comes last.

pub mod colour;
pub mod cpu;
pub mod gpu;
pub mod label;
mod loop_limits;
#[allow(missing_docs, reason = "it is no part of the public API")]
pub mod raster;
pub mod stats;

use std::any::Any;
use std::sync::Arc;

pub use self::loop_limits::LoopLimits;
use crate::backend::label::{LabelImage, Labels};
use crate::backend::stats::{Decay, LevelsTable, MotionState, ViewStats};
use crate::base::error::Result;
use crate::base::limits::MAX_FORMULA_PARAMETERS;
use crate::base::spec::{choose, name_of};
use crate::formula::{Formula, ValueKind, input};
use crate::media::codec::{EncoderFactory, GpuVideoDecoders};
use crate::media::frame::{Allocator, Frame};
use crate::media::h264::encoder::H264Settings;
use crate::media::jpeg::parse::PlanarScan;
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Mapping;

/// One view of a frame, in one encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    pub mapping: Mapping,
    pub encoding: Encoding,
}

/// A formula, together with the values of its inputs that are the same for every pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct BoundFormula {
    pub formula: Arc<Formula>,
    /// The values of the formula's parameters, padded with zeros.
    pub parameters: [f32; MAX_FORMULA_PARAMETERS],
    /// The values of the formula's variables w, h, t, n, sw and sh.
    pub uniforms: [f32; input::UNIFORMS],
    /// The x and y of the first pixel, which are not 0 in a tile of a larger picture.
    pub origin: [f32; 2],
}

impl BoundFormula {
    /// `t` wraps round each day and `n` at 2^24, since an f32 could not tell later frames apart.
    pub fn new(
        formula: Arc<Formula>,
        parameters: impl IntoIterator<Item = f32>,
        mapping: &Mapping,
        seconds: f64,
        index: u64,
    ) -> Self {
        let mut given = parameters.into_iter().fuse();
        let parameters = std::array::from_fn(|_| given.next().unwrap_or(0.0));
        let (size, frame) = (mapping.size, mapping.frame_size);
        let [t, n] =
            if formula.is_animated() { [(seconds % 86_400.0) as f32, (index % (1 << 24)) as f32] } else { [0.0; 2] };
        let uniforms = [size.width as f32, size.height as f32, t, n, frame.width as f32, frame.height as f32];
        Self { formula, parameters, uniforms, origin: [0.0; 2] }
    }
}

/// The kind of value that a formula writes for each pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormulaOutput {
    Grey,
    Rgb,
    Positions,
    Rays,
}

impl FormulaOutput {
    pub fn of(formula: &Formula, encoding: Encoding) -> Self {
        match formula.kind {
            ValueKind::Number if !encoding.is_rgb() => Self::Grey,
            ValueKind::Number | ValueKind::Colour => Self::Rgb,
            ValueKind::Position => Self::Positions,
            ValueKind::Ray => Self::Rays,
        }
    }

    pub fn components(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Positions => 2,
            Self::Rgb | Self::Rays => 3,
        }
    }

    pub fn bytes_per_pixel(self) -> usize {
        self.components() * if matches!(self, Self::Grey | Self::Rgb) { 1 } else { size_of::<f32>() }
    }
}

/// What is done to a view besides its geometry, in this order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effects {
    /// A map replaces the projection. Such a view is not anti-aliased, and two lenses are not blended.
    pub map: Option<BoundFormula>,
    /// This look-up table is applied to red, green and blue alike.
    pub levels: Option<LevelsTable>,
    /// If this colour formula does not read the view's pixels, the frame is not sampled at all.
    pub color: Option<BoundFormula>,
    pub label: Option<Arc<LabelImage>>,
}

/// A backend has buffers for this many pictures of each job: those that the caller still holds, and the next one.
pub const PICTURES_IN_FLIGHT: usize = 4;

/// The processor that decodes JPEG frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Gpu,
    Cpu,
}

impl Processor {
    const CHOICES: [(&str, Option<Self>); 3] = [("auto", None), ("gpu", Some(Self::Gpu)), ("cpu", Some(Self::Cpu))];

    /// Parses the `jpeg_decoder` setting. `auto` gives `None`.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        choose("JPEG decoder", text, &Self::CHOICES)
    }

    pub fn name(choice: Option<Self>) -> &'static str {
        name_of(choice, &Self::CHOICES)
    }
}

/// Decodes JPEG scans on a GPU, to the same samples that the CPU would give.
pub trait JpegDecoder: Send {
    /// Returns `None` for a scan that is damaged, or of a kind that only the CPU decodes.
    fn decode(&mut self, scan: &PlanarScan) -> Result<Option<Frame>>;
}

/// Keeps a compiled formula ready for the backend that it was compiled for, until it is dropped.
pub type CompiledFormula = Box<dyn Any + Send + Sync>;

/// Compiles formulas on a thread other than the one that renders, since a driver can take seconds over one.
pub trait FormulaCompiler: Send + Sync {
    /// While the result is kept, rendering with this formula compiles nothing, in any encoding.
    fn compile(&self, formula: &Arc<Formula>) -> Result<CompiledFormula>;
}

/// Renders views. An error that is not `ErrorKind::Fatal` concerns only that call, and the backend stays usable.
pub trait Backend: Send {
    /// Returns `cuda` or `cpu`.
    fn name(&self) -> &'static str;

    /// Describes the hardware and how it is used, in one line for people.
    fn describe(&self) -> String;

    /// Returns the allocator of the memory that this backend reads best. Frames in any other memory work too.
    fn allocator(&self) -> Arc<dyn Allocator>;

    /// Makes `count` decoders that can work side by side, or none if this backend leaves decoding to the CPU.
    fn jpeg_decoders(&self, _count: usize) -> Result<Vec<Box<dyn JpegDecoder>>> {
        Ok(Vec::new())
    }

    /// Returns `None` if this backend leaves H.264 and H.265 to other programs. `is_flat_out` says that the frames are
    /// wanted as fast as possible, which is worth much memory. Nothing is loaded until a decoder is started.
    fn video_decoders(&self, _is_flat_out: bool) -> Option<Arc<dyn GpuVideoDecoders>> {
        None
    }

    /// Returns `None` if this backend has no H.264 encoder of its own. Nothing is allocated until one is started.
    fn h264_encoders(&self, _settings: H264Settings) -> Option<Arc<dyn EncoderFactory>> {
        None
    }

    /// Returns `None` if this backend runs formulas without compiling them.
    fn formula_compiler(&self) -> Option<Arc<dyn FormulaCompiler>> {
        None
    }

    /// Sets the limits for formulas with loops. Until then, only the limit on their iterations applies.
    fn limit_loops(&mut self, _limits: LoopLimits) {}

    /// Frees the memory that is kept only to be used again. It is called after a view has failed, so that
    /// what the view did get is not kept from the others.
    fn release_spare_memory(&mut self) {}

    /// Appends one picture for each job, in order, each with its label. The frame's pixels are left as they were, except
    /// under its masks. The borrow is exclusive because on a Jetson the CPU must not touch them meanwhile.
    fn render_labelled(
        &mut self,
        frame: &mut Frame,
        jobs: &[Job],
        labels: &Labels,
        pictures: &mut Vec<Picture>,
    ) -> Result<()>;

    /// Works like `render_labelled` for jobs that have no label.
    fn render(&mut self, frame: &mut Frame, jobs: &[Job], pictures: &mut Vec<Picture>) -> Result<()> {
        self.render_labelled(frame, jobs, &[], pictures)
    }

    /// Renders one job that has a `map`, levels or a `color`.
    fn render_with_effects(&mut self, frame: &mut Frame, job: &Job, effects: &Effects) -> Result<Picture>;

    /// Collects the histograms of a view at the size of `mapping`, and compares the view with its `state` from
    /// earlier frames, which it updates.
    /// `decay` must be `RESET` if `mapping` or `map` has changed since then.
    fn collect_stats(
        &mut self,
        frame: &mut Frame,
        mapping: &Mapping,
        map: Option<&BoundFormula>,
        state: &mut MotionState,
        decay: Decay,
    ) -> Result<ViewStats>;
}
