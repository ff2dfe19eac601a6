//! Renders views that have formulas or auto levels. A formula cannot be fused into a prebuilt kernel, so each leaves its
//! result in device memory for the next step.

use super::driver::DeviceMemory;
use super::formula_kernel::FormulaTarget;
use super::growing_buffer::GrowingBuffer;
use super::params::COORDINATE_BYTES;
use super::pyramid::PyramidInput;
use super::renderer::{Finish, GpuRenderer, Route};
use super::view_batch::ViewBatch;
use crate::backend::label::LabelImage;
use crate::backend::stats::LevelsTable;
use crate::backend::{BoundFormula, Effects, FormulaOutput, Job};
use crate::base::error::Result;
use crate::media::frame::{Colour, Frame, Layout, PixelFormat, Size};
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Mapping;

/// The results of a map formula.
#[derive(Default)]
pub struct GpuMapScratch {
    /// The ray of each pixel, if the formula gives rays.
    rays: GrowingBuffer,
    /// The position in the frame of each pixel.
    positions: GrowingBuffer,
}

/// The intermediate results of views with effects. All views share these buffers, one view at a time.
#[derive(Default)]
pub struct GpuEffectsScratch {
    pub(super) map: GpuMapScratch,
    /// The view in packed RGB, before any colour formula.
    warped: GrowingBuffer,
    /// The picture that the colour formula made.
    painted: GrowingBuffer,
}

impl GpuRenderer {
    /// Applies the map formula, the warp, the levels, the colour formula and the label, then encodes the result.
    pub fn render_with_effects(
        &mut self,
        scratch: &mut GpuEffectsScratch,
        frame: &mut Frame,
        job: &Job,
        effects: &Effects,
    ) -> Result<Picture> {
        let (device, size) = (self.device.clone(), job.mapping.size);
        let route = match &effects.map {
            Some(map) => Route::Coordinates(self.run_map_formula(&mut scratch.map, map, &job.mapping)?),
            None => Route::Geometry,
        };
        let finish = Finish { levels: effects.levels.as_ref(), labels: std::slice::from_ref(&effects.label) };
        let Some(color) = &effects.color else { return self.render_one(route, frame, job, finish) };
        if color.formula.reads_pixels() {
            let warped = scratch.warped.at_least(&device, 3 * size.pixels(), "a view's pixels")?;
            self.warp_rgb(route, frame, &job.mapping, finish.levels, warped)?;
        }
        let layout = self.run_color_formula(scratch, color, size, job.encoding)?;
        let painted = scratch.painted.at_least(&device, layout.byte_len(), "a formula's picture")?;
        if job.encoding == Encoding::Rgb {
            return self.download(painted, job, effects.label.as_deref());
        }
        let unchanged = Job { mapping: Mapping::whole_frame(size, size), ..*job };
        self.render_one(Route::DevicePicture(painted, layout), frame, &unchanged, Finish { levels: None, ..finish })
    }

    /// Returns the positions that a map formula gives. Rays are projected through the lens to get positions.
    pub fn run_map_formula<'a>(
        &mut self,
        scratch: &'a mut GpuMapScratch,
        bound: &BoundFormula,
        mapping: &Mapping,
    ) -> Result<&'a mut DeviceMemory> {
        let (device, size, form) = (&self.device, mapping.size, FormulaOutput::of(&bound.formula, Encoding::Rgb));
        let kernel = self.formulas.get(&bound.formula, form)?;
        let positions = scratch.positions.at_least(device, size.pixels() * COORDINATE_BYTES, "a view's coordinates")?;
        let stride = size.width as usize * form.bytes_per_pixel();
        let rays = (form == FormulaOutput::Rays)
            .then(|| scratch.rays.at_least(device, stride * size.height as usize, "a view's rays"));
        let mut rays = rays.transpose()?;
        self.loops.run((device, &mut self.stream), &bound.formula, |stream, slice| {
            stream.run(|work| {
                let (positions, rays) = (work.lend_device(positions), rays.as_mut().map(|rays| work.lend_device(rays)));
                let target = FormulaTarget { span: rays.unwrap_or(positions), size, stride };
                kernel.launch(work, bound, target, None, slice)?;
                rays.map_or(Ok(()), |rays| self.kernels.project_rays(work, mapping, rays, positions))
            })
        })?;
        Ok(positions)
    }

    /// Warps the frame into `output` as packed RGB, and applies the table of levels if there is one.
    fn warp_rgb(
        &mut self,
        route: Route,
        frame: &mut Frame,
        mapping: &Mapping,
        levels: Option<&LevelsTable>,
        output: &mut DeviceMemory,
    ) -> Result<()> {
        let Self { device, stream, frames, pyramids, kernels, .. } = self;
        let (content, keeps_rgb) = (frame.content, frame.layout.colour == Colour::Rgb);
        let pyramid = if keeps_rgb { &mut pyramids.rgb_frame } else { &mut pyramids.frame };
        let warped = stream.run(|work| {
            let input = PyramidInput { frame: frames.lend(work, frame)?, content, keeps_rgb };
            let coordinates =
                if let Route::Coordinates(memory) = route { Some(work.lend_device(memory)) } else { None };
            let pyramid =
                pyramid.lend(work, (device, kernels), input, coordinates.is_none().then_some(mapping).into_iter())?;
            let options = pyramid.options_for(mapping, coordinates, kernels.small_views);
            let views = ViewBatch::of_one(mapping, options, work.lend_device(output))?;
            kernels.warp_raw(work, &pyramid, &views, levels, Encoding::Rgb)
        });
        warped.inspect_err(|_| self.forget_frames())
    }

    /// Runs a colour formula into `scratch.painted`, and returns the layout of the picture there.
    pub fn run_color_formula(
        &mut self,
        scratch: &mut GpuEffectsScratch,
        bound: &BoundFormula,
        size: Size,
        encoding: Encoding,
    ) -> Result<Layout> {
        let form = FormulaOutput::of(&bound.formula, encoding);
        let layout = if form == FormulaOutput::Grey {
            Layout::aligned(PixelFormat::Grey, size)
        } else {
            Layout::packed(PixelFormat::Rgb, size)
        };
        let kernel = self.formulas.get(&bound.formula, form)?;
        let painted = scratch.painted.at_least(&self.device, layout.byte_len(), "a formula's picture")?;
        let mut warped = scratch.warped.0.as_mut().filter(|_| bound.formula.reads_pixels());
        self.loops.run((&self.device, &mut self.stream), &bound.formula, |stream, slice| {
            stream.run(|work| {
                let target = FormulaTarget { span: work.lend_device(painted), size, stride: layout.planes()[0].stride };
                let pixels = warped.as_mut().map(|warped| work.lend_device(warped));
                kernel.launch(work, bound, target, pixels, slice)
            })
        })?;
        Ok(layout)
    }

    /// Copies an RGB picture from device memory into an output buffer, and labels it there.
    fn download(&mut self, memory: &mut DeviceMemory, job: &Job, label: Option<&LabelImage>) -> Result<Picture> {
        self.outputs.begin_render();
        let (mut buffer, len) = (self.outputs.take(job)?, job.encoding.layout(job.mapping.size).byte_len());
        let bytes = &mut buffer[..len];
        self.stream.run(|work| {
            let span = work.lend_device(memory);
            work.download(span, bytes)
        })?;
        if let Some(label) = label {
            label.draw_on_rgb(&mut buffer[..len], job.mapping.size.width);
        }
        self.outputs.note_success(job);
        Ok(Picture::new(job.mapping.size, job.encoding, buffer, len))
    }
}
