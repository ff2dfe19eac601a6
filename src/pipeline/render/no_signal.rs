//! Makes the "no signal" picture, which viewers get while no frames come. It states the cause in words.

use std::sync::Arc;
use std::time::{Duration, Instant};

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::batch::{ViewResult, render_one};
use crate::backend::{Backend, Job};
use crate::base::error::Result;
use crate::media::codec::BatchHint;
use crate::media::frame::{Frame, Layout, PixelFormat, Size, Timestamp, try_vec};
use crate::media::picture::{Encoding, FrameInfo, Picture};
use crate::optics::geometry::Mapping;
use crate::pipeline::deliver::RenderedView;
use crate::pipeline::shared::SharedState;

/// The picture is sent this often, so that no client times out.
const SEND_INTERVAL: Duration = Duration::from_millis(200);
/// Until a frame has come, this size stands in for the frame's in views that follow it.
pub const ASSUMED_FRAME_SIZE: Size = Size::new(1280, 720);
const COLUMNS: usize = 56;
const MAX_LINES: usize = 8;
/// The width and the height of a letter, in pixels.
const GLYPH: [usize; 2] = [get_raster_width(FontWeight::Regular, RasterHeight::Size32), 32];
const BACKGROUND: u8 = 32;

type PictureForm = (Size, Encoding);

#[derive(Default)]
pub struct NoSignal {
    cause: String,
    /// The picture of `cause` in each size and encoding that is watched, or the reason why it cannot be made.
    pictures: Vec<(PictureForm, Result<Arc<Picture>>)>,
    last_sent: Option<Instant>,
}

impl NoSignal {
    /// Sends the picture to every viewer, if that is due.
    pub fn send(&mut self, cause: &str, shared: &SharedState, backend: &mut dyn Backend) -> Result<()> {
        if self.last_sent.is_some_and(|last| last.elapsed() < SEND_INTERVAL) {
            return Ok(());
        }
        let (captured, status, snapshot) = (Timestamp::now(), shared.health.status(), shared.scene.snapshot());
        self.last_sent = Some(captured.monotonic);
        let frame_size = status.camera.map_or(ASSUMED_FRAME_SIZE, |camera| camera.frame_size);
        let mut viewers = Vec::new();
        shared.subscribers.for_each(|subscriber| match snapshot.size(&subscriber.request.subject, frame_size) {
            Some(size) if subscriber.is_viewer() => {
                viewers.push((subscriber.clone(), (size, subscriber.request.encoding())))
            }
            Some(_) => {}
            None => subscriber.end(),
        });
        self.pictures.retain(|(form, _)| self.cause == cause && viewers.iter().any(|(_, wanted)| wanted == form));
        cause.clone_into(&mut self.cause);
        let frame = FrameInfo::untimed(shared.stats.frames.get(), captured, status.nominal_fps);
        for (viewer, form @ (size, encoding)) in viewers {
            let index = self.pictures.iter().position(|(known, _)| *known == form).unwrap_or(self.pictures.len());
            if index == self.pictures.len() {
                self.pictures.push((form, render(cause, size, encoding, backend).isolate_view_error(backend)?));
            }
            match self.pictures[index].1.clone() {
                Ok(picture) => {
                    let (rendered_at, batch) = (Instant::now(), BatchHint::ALONE);
                    viewer.deliver(RenderedView { picture, frame, signal: false, rendered_at, batch });
                }
                Err(error) => viewer.fail(&error),
            }
        }
        Ok(())
    }
}

fn render(cause: &str, size: Size, encoding: Encoding, backend: &mut dyn Backend) -> Result<Arc<Picture>> {
    let mut frame = draw(cause, size);
    let job = Job { mapping: Mapping::whole_frame(frame.layout.size, size), encoding };
    let picture = render_one(backend, &mut frame, job)?;
    if picture.is_on_device() {
        return Ok(Arc::new(picture));
    }
    // The picture is kept for long, so it moves to ordinary memory and its buffer goes back to the backend.
    Ok(Arc::new(picture.copy_into(try_vec(0_u8, picture.byte_len())?.into())))
}

/// Draws centred text on a grey frame that has the view's shape, as far as that is reasonable.
fn draw(cause: &str, view: Size) -> Frame {
    let mut lines = vec!["NO SIGNAL".to_owned(), String::new()];
    lines.extend(wrap(cause).into_iter().take(MAX_LINES));
    let least = [(COLUMNS + 6) * GLYPH[0], (lines.len() + 2) * GLYPH[1]];
    let aspect = (f64::from(view.width) / f64::from(view.height)).clamp(0.25, 8.0);
    let width = least[0].max((least[1] as f64 * aspect).ceil() as usize);
    let height = least[1].max((width as f64 / aspect) as usize);
    let mut samples = vec![BACKGROUND; width * height];
    for (row, line) in lines.iter().enumerate() {
        let left = (width - line.chars().count() * GLYPH[0]) / 2;
        let top = (height - lines.len() * GLYPH[1]) / 2 + row * GLYPH[1];
        let contrast = if row == 0 { 223 } else { 160 };
        for (column, letter) in line.chars().enumerate() {
            let glyph =
                [letter, '?'].into_iter().find_map(|c| get_raster(c, FontWeight::Regular, RasterHeight::Size32));
            for (y, coverage) in glyph.iter().flat_map(|glyph| glyph.rows()).enumerate() {
                for (sample, &coverage) in
                    samples[(top + y) * width + left + column * GLYPH[0]..].iter_mut().zip(coverage)
                {
                    *sample = BACKGROUND + (u32::from(coverage) * contrast / 255) as u8;
                }
            }
        }
    }
    Frame::new(Layout::packed(PixelFormat::Grey, Size::new(width as u32, height as u32)), samples.into())
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        for piece in word.chars().collect::<Vec<_>>().chunks(COLUMNS) {
            match lines.last_mut().filter(|line| line.chars().count() + piece.len() < COLUMNS) {
                Some(line) => line.extend([&' '].into_iter().chain(piece)),
                None => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_fits_a_picture_of_any_shape() {
        let long = format!("{} ü 世界\n{}", "x".repeat(300), "word ".repeat(500));
        for (text, size) in [("", Size::new(1, 1)), (&long, Size::new(32768, 1)), (&long, Size::new(1, 32768))] {
            let frame = draw(text, size);
            assert!(frame.buffer.len() < 8 << 20 && frame.buffer.contains(&255));
        }
        assert_eq!(wrap(&format!("a b {}", "c".repeat(57))), ["a b", &"c".repeat(56), "c"]);
    }
}
