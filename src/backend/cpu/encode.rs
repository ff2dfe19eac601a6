//! Draws a view's strips on all cores, and assembles them into a picture in each encoding.

use std::collections::HashMap;

use rayon::prelude::*;

use super::cache::PicturePools;
use super::patch::{CHROMA_TILE, TILE};
use super::strip::StripRenderer;
use super::strip_output::{PlaneRows, StripOutput};
use crate::base::error::Result;
use crate::media::frame::{ensure_capacity, try_resize};
use crate::media::jpeg::encode::StripEncoder;
use crate::media::jpeg::parse::marker;
use crate::media::jpeg::{end_padding, header};
use crate::media::picture::{Encoding, Picture};

/// A JPEG's buffer is a power of two of at least this size, so that a few pools serve every length.
const MIN_JPEG_BUFFER: usize = 1 << 14;

pub fn rgb(renderer: &StripRenderer, pools: &mut PicturePools) -> Result<Picture> {
    let size = renderer.view.map.mapping().size;
    let (len, stride) = (3 * size.pixels(), 3 * size.width as usize);
    let mut buffer = pools.take(len)?;
    buffer[..len].par_chunks_mut(TILE * stride).enumerate().with_max_len(1).for_each(|(strip, bytes)| {
        renderer.draw(strip, StripOutput::Rgb(PlaneRows { bytes, stride }));
    });
    Ok(Picture::new(size, Encoding::Rgb, buffer, len))
}

pub fn yuv420(renderer: &StripRenderer, pools: &mut PicturePools) -> Result<Picture> {
    let size = renderer.view.map.mapping().size;
    let (len, width) = (Encoding::Yuv420.layout(size).byte_len(), size.width as usize);
    let mut buffer = pools.take(len)?;
    let [luma, cb, cr] = planes(&mut buffer[..len], size.pixels());
    let chroma_len = CHROMA_TILE * width.div_ceil(2);
    let strips = (luma.par_chunks_mut(TILE * width), cb.par_chunks_mut(chroma_len), cr.par_chunks_mut(chroma_len));
    strips.into_par_iter().enumerate().with_max_len(1).for_each(|(strip, planes)| {
        renderer.draw(strip, planar(planes.into(), width));
    });
    Ok(Picture::new(size, Encoding::Yuv420, buffer, len))
}

pub fn nv12(renderer: &StripRenderer, pools: &mut PicturePools) -> Result<Picture> {
    let size = renderer.view.map.mapping().size;
    let (len, width) = (Encoding::Nv12.layout(size).byte_len(), size.width as usize);
    let mut buffer = pools.take(len)?;
    let ((luma, chroma), stride) = (buffer[..len].split_at_mut(size.pixels()), width.next_multiple_of(2));
    let strips = (luma.par_chunks_mut(TILE * width), chroma.par_chunks_mut(CHROMA_TILE * stride));
    strips.into_par_iter().enumerate().with_max_len(1).for_each(|(strip, (luma, bytes))| {
        renderer
            .draw(strip, StripOutput::Nv12([PlaneRows { bytes: luma, stride: width }, PlaneRows { bytes, stride }]));
    });
    Ok(Picture::new(size, Encoding::Nv12, buffer, len))
}

/// Writes JPEG files. Each strip is one restart segment, so that the cores can encode strips independently.
#[derive(Default)]
pub struct JpegWriter {
    /// An encoder for each quality that has been used.
    encoders: HashMap<u8, StripEncoder>,
    header: Vec<u8>,
    /// The coded bytes of each strip. The vectors are kept for their capacity.
    segments: Vec<Vec<u8>>,
}

impl JpegWriter {
    pub fn write(&mut self, renderer: &StripRenderer, quality: u8, pools: &mut PicturePools) -> Result<Picture> {
        let size = renderer.view.map.mapping().size;
        let (stride, height) = ((size.width as usize).next_multiple_of(TILE), size.height as usize);
        let strips = height.div_ceil(TILE);
        let encoder = &*self.encoders.entry(quality).or_insert_with(|| StripEncoder::new(quality, renderer.level));
        if self.segments.len() < strips {
            try_resize(&mut self.segments, strips, Vec::new())?;
        }
        let segments = &mut self.segments[..strips];
        for segment in &mut *segments {
            segment.clear();
            // Only noise at the highest qualities takes more bytes than its samples do.
            ensure_capacity(segment, stride * (TILE + CHROMA_TILE))?;
        }
        segments.par_iter_mut().enumerate().with_max_len(1).try_for_each(|(strip, segment)| -> Result<()> {
            let mut writer = encoder.segment(size.width, (height - strip * TILE).min(TILE) as u32, segment);
            renderer.draw(strip, StripOutput::Jpeg(&mut writer));
            writer.finish()?;
            ensure_capacity(segment, segment.len() + 2)?;
            segment.extend([
                0xff,
                if strip + 1 < strips { marker::FIRST_RESTART + (strip % 8) as u8 } else { marker::END },
            ]);
            Ok(())
        })?;

        self.header.clear();
        header::write(&mut self.header, size, quality, (stride / TILE) as u16);
        let parts = || [&self.header].into_iter().chain(&*segments);
        let len: usize = parts().map(Vec::len).sum();
        let mut buffer = pools.take((len + end_padding::MAX_PADDING).next_power_of_two().max(MIN_JPEG_BUFFER))?;
        let mut end = 0;
        for part in parts() {
            buffer[end..][..part.len()].copy_from_slice(part);
            end += part.len();
        }
        let len = end_padding::pad(&mut buffer, len);
        Ok(Picture::new(size, Encoding::Jpeg { quality }, buffer, len))
    }
}

/// Splits a packed 4:2:0 picture into its Y, Cb and Cr planes.
fn planes(bytes: &mut [u8], luma_len: usize) -> [&mut [u8]; 3] {
    let (luma, chroma) = bytes.split_at_mut(luma_len);
    let (cb, cr) = chroma.split_at_mut(chroma.len() / 2);
    [luma, cb, cr]
}

/// Describes one strip of three planes as an output. `stride` is that of the luma.
fn planar([luma, cb, cr]: [&mut [u8]; 3], stride: usize) -> StripOutput<'_, '_> {
    let half = |bytes| PlaneRows { bytes, stride: stride.div_ceil(2) };
    StripOutput::Yuv420([PlaneRows { bytes: luma, stride }, half(cb), half(cr)])
}
