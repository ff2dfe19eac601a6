//! Collects the views of one launch into the kernel's argument, and checks the size of each of their buffers.

use bytemuck::Zeroable;

use super::driver::{LaunchShape, Span};
use super::label_copies::LentLabel;
use super::params::{
    BATCH_VIEWS, BatchParams, COORDINATE_BYTES, LabelParams, LensParams, RUN_TILES, SHORT_RUN_TILES, SourceParams,
    THREADS, ViewParams, block_bytes, tiles_in,
};
use crate::backend::label::Ink;
use crate::base::error::{Error, Result};
use crate::media::frame::{Colour, Size};
use crate::optics::geometry::Mapping;

/// How a view is sampled. By default that is by its geometry, from the frame alone.
#[derive(Clone, Copy, Default)]
pub struct ViewOptions<'work> {
    /// The deepest level of the pyramid that it reads.
    pub depth: usize,
    /// The positions at which the frame is sampled, in place of the geometry's.
    pub coordinates: Option<Span<'work>>,
    pub has_short_runs: bool,
    /// The samples of a JPEG view, if an earlier launch has taken them.
    pub sampled: Option<Span<'work>>,
    /// The view's label, with the colour space of the view's output.
    pub label: Option<(LentLabel<'work>, Colour)>,
}

/// The views of one launch, with their output buffers. There are at most `BATCH_VIEWS`, all through one lens.
pub struct ViewBatch<'work> {
    lens: LensParams,
    params: [ViewParams; BATCH_VIEWS],
    /// There is no list until some view has a label.
    labels: Option<[LabelParams; BATCH_VIEWS]>,
    outputs: [Option<(Size, Span<'work>)>; BATCH_VIEWS],
    /// The number of runs of tiles in all the views together. Each run takes one block of threads.
    runs: u32,
}

impl<'work> ViewBatch<'work> {
    /// Starts an empty batch of views through the lens of `mapping`.
    pub fn new(mapping: &Mapping) -> Self {
        Self {
            lens: LensParams::new(mapping),
            params: Zeroable::zeroed(),
            labels: None,
            outputs: [None; BATCH_VIEWS],
            runs: 0,
        }
    }

    pub fn of_one(mapping: &Mapping, options: ViewOptions<'work>, output: Span<'work>) -> Result<Self> {
        let mut batch = Self::new(mapping);
        batch.push(mapping, options, output).map(|()| batch)
    }

    pub fn push(&mut self, mapping: &Mapping, options: ViewOptions<'work>, output: Span<'work>) -> Result<()> {
        let (index, size) = (self.sizes().count(), mapping.size);
        let Some(params) = self.params.get_mut(index) else {
            return Err(Error::failed(format!("one launch takes at most {BATCH_VIEWS} views")));
        };
        let address = |span: Option<Span>, len, what| span.map_or(Ok(0), |span| span.address_for(len, what));
        *params = ViewParams::new(mapping);
        params.coordinates = address(options.coordinates, size.pixels() * COORDINATE_BYTES, "a view's coordinates")?;
        params.sampled = address(options.sampled, block_bytes(size), "a view's samples")?;
        (params.depth, params.has_short_runs) = (options.depth as u32, options.has_short_runs.into());
        if let Some((LentLabel { ink, size }, colour)) = options.label {
            let (ink, Ink { black, gain }) = (ink.address_for(size.pixels(), "a label")?, Ink::for_output(colour));
            let label = LabelParams { ink, size: [size.width as u16, size.height as u16], black, gain };
            self.labels.get_or_insert_with(Zeroable::zeroed)[index] = label;
        }
        self.runs += tiles_in(size).div_ceil(if options.has_short_runs { SHORT_RUN_TILES } else { RUN_TILES });
        params.end_run = self.runs;
        self.outputs[index] = Some((size, output));
        Ok(())
    }

    pub fn sizes(&self) -> impl Iterator<Item = Size> {
        self.outputs.iter().flatten().map(|(size, _)| *size)
    }

    pub fn runs(&self) -> u32 {
        self.runs
    }

    /// Builds the kernel's argument and launch shape. It fails if an output is smaller than `needed` says.
    pub fn batch(&self, source: SourceParams, needed: impl Fn(Size) -> usize) -> Result<(BatchParams, LaunchShape)> {
        let mut batch = BatchParams::new(source, self.lens, self.params);
        if let Some(labels) = self.labels {
            batch.set_labels(labels);
        }
        for (view, (size, output)) in batch.views.iter_mut().zip(self.outputs.iter().flatten()) {
            view.output = output.address_for(needed(*size), "a view")?;
            view.capacity = output.len().try_into().unwrap_or(u32::MAX);
        }
        Ok((batch, LaunchShape { blocks: self.runs.into(), threads: THREADS }))
    }
}
