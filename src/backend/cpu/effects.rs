//! Renders views that have a `map` formula, levels or a `color` formula.

use rayon::prelude::*;

use super::formula_map::FormulaMapCache;
use super::formula_pixels;
use super::renderer::{CpuRenderer, Extras};
use crate::backend::{Effects, FormulaOutput, Job};
use crate::base::error::Result;
use crate::media::frame::{Buffer, Frame, Layout, PixelFormat};
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Mapping;

/// Renders one view with its effects. A `color` formula works on an intermediate RGB picture.
pub fn render(
    renderer: &mut CpuRenderer,
    maps: &mut FormulaMapCache,
    frame: &Frame,
    job: &Job,
    effects: &Effects,
) -> Result<Picture> {
    let size = job.mapping.size;
    let map = effects
        .map
        .as_ref()
        .map(|bound| maps.get((renderer.level, &renderer.loop_limits), bound, &job.mapping))
        .transpose()?;
    let label = effects.label.as_deref();
    if effects.color.is_none() && job.encoding != Encoding::Rgb {
        return renderer.draw(frame, job, &[], Extras { map, levels: effects.levels.as_ref(), label });
    }
    let rgb = Job { encoding: Encoding::Rgb, ..*job };
    let mut layout = rgb.encoding.layout(size);
    let mut painted = Buffer::default();
    if effects.color.as_ref().is_none_or(|color| color.formula.reads_pixels()) {
        painted = renderer.draw(frame, &rgb, &[], Extras { map, ..Extras::default() })?.into_buffer();
        if let Some(table) = &effects.levels {
            let look_up =
                |samples: &mut [u8]| samples.iter_mut().for_each(|sample| *sample = table[usize::from(*sample)]);
            painted.par_chunks_mut(1 << 16).for_each(look_up);
        }
    }
    if let Some(color) = &effects.color {
        let output = FormulaOutput::of(&color.formula, job.encoding);
        layout = Layout::packed(if output == FormulaOutput::Grey { PixelFormat::Grey } else { PixelFormat::Rgb }, size);
        let warped = std::mem::replace(&mut painted, renderer.pools.take(layout.byte_len())?);
        formula_pixels::picture((renderer.level, &renderer.loop_limits), color, output, size, &warped, &mut painted)?;
    }
    if job.encoding == Encoding::Rgb {
        if let Some(label) = label {
            label.draw_on_rgb(&mut painted[..layout.byte_len()], size.width);
        }
        return Ok(Picture::new(size, job.encoding, painted, layout.byte_len()));
    }
    // Drawing the intermediate picture one to one converts it to the job's encoding.
    renderer.draw(
        &Frame::new(layout, painted),
        &Job { mapping: Mapping::whole_frame(size, size), ..*job },
        &[],
        Extras { label, ..Extras::default() },
    )
}
