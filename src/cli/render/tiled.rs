//! Renders a PNG that exceeds a view's size limits. One thread renders bands of rows, tile by tile, while another
//! compresses them.

use std::sync::Arc;

use crate::backend::{Backend, BoundFormula, Effects, Job, LoopLimits};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_PIXELS, MAX_SIDE, MAX_TILED_PIXELS, MAX_TILED_SIDE};
use crate::base::sync::Flag;
use crate::formula::{Formula, ValueKind};
use crate::media::frame::{Frame, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::output::{Output, write_png};
use crate::service::console::ProgressMeter;

/// The largest tile that the backend renders at once, which takes 12 MB in RGB.
const MAX_TILE: Size = Size::new(8192, 512);
/// The pixel budget for one band, though a band always has at least one row. Up to three bands are in memory at once:
/// one being rendered, one queued and one being compressed.
const BAND_PIXELS: u32 = 1 << 24;
const MAX_JPEG_SIDE: u32 = 65_535;

/// Rejects a size or an output that `write` cannot handle. It creates no file.
pub fn check(size: Size, outputs: &[Output]) -> Result<()> {
    let longest = size.width.max(size.height);
    if size.pixels() == 0 || longest > MAX_TILED_SIDE || size.pixels() as u64 > MAX_TILED_PIXELS {
        return Err(Error::invalid(format!(
            "size {size} cannot be made; the limit is from 1 to {MAX_TILED_SIDE} pixels a side, past which x and y \
             are no longer exact, and {MAX_TILED_PIXELS} in all"
        )));
    }
    let view_limit = format!("{MAX_SIDE} pixels a side and {MAX_PIXELS} in all");
    if outputs.is_empty() {
        return Err(Error::invalid(format!(
            "size {size} is too large for a live stream, whose limit is {view_limit}; add -o NAME.png, or lower the size"
        )));
    }
    for output in outputs {
        let cause = match output.encoding(0) {
            Encoding::Rgb => continue,
            Encoding::Jpeg { .. } if longest > MAX_JPEG_SIDE => {
                format!("the JPEG format cannot hold more than {MAX_JPEG_SIDE} pixels a side, and the size is {size}")
            }
            _ => format!("only PNG can be written in tiles, which {size} needs"),
        };
        return Err(Error::invalid(format!("output `{output}`: {cause}; write a .png, or keep within {view_limit}")));
    }
    Ok(())
}

/// Writes the formula's first frame to each output. A file appears only once it is complete.
pub fn write(
    backend: &mut dyn Backend,
    formula: Arc<Formula>,
    parameters: Vec<f32>,
    size: Size,
    outputs: &[Output],
    stop: &Flag,
) -> Result<()> {
    check(size, outputs)?;
    let tile = Size::new(MAX_TILE.width, (BAND_PIXELS / size.width).clamp(1, MAX_TILE.height));
    let bound = BoundFormula::new(formula, parameters, &Mapping::whole_frame(size, size), 0.0, 0);
    backend.limit_loops(LoopLimits { time: None, stop: stop.clone() });
    TileRenderer { backend, bound, size, tile }.write(outputs, stop)
}

struct TileRenderer<'a> {
    backend: &'a mut dyn Backend,
    bound: BoundFormula,
    size: Size,
    tile: Size,
}

impl TileRenderer<'_> {
    fn is_grey(&self) -> bool {
        self.bound.formula.kind == ValueKind::Number
    }

    fn write(&mut self, outputs: &[Output], stop: &Flag) -> Result<()> {
        let drafts = outputs.iter().map(|output| output.open_pending_file("main")).collect::<Result<_>>()?;
        let (size, is_grey) = (self.size, self.is_grey());
        let (sender, bands) = crossbeam_channel::bounded(1);
        std::thread::scope(|scope| {
            let compressor = std::thread::Builder::new()
                .name("png".to_owned())
                .spawn_scoped(scope, move || write_png(drafts, size, is_grey, bands.into_iter()))
                .map_err(|error| Error::failed(format!("cannot start a thread: {error}; raise the limit on tasks")))?;
            let rendered = self.send_bands(sender, stop);
            let written = compressor.join().unwrap_or_else(|_| Err(Error::failed("the PNG encoder failed")));
            rendered.and(written)
        })
    }

    fn send_bands(&mut self, sender: crossbeam_channel::Sender<Vec<u8>>, stop: &Flag) -> Result<()> {
        let mut progress = ProgressMeter::for_rows(self.size.height.into());
        for top in (0..self.size.height).step_by(self.tile.height as usize) {
            // A failed send means that the compressor has stopped, and its thread returns the error.
            if sender.send(self.band(top, stop)?).is_err() {
                break;
            }
            progress.show(top.into());
        }
        Ok(())
    }

    /// Renders the band of rows that starts at `top`, as packed grey or RGB.
    fn band(&mut self, top: u32, stop: &Flag) -> Result<Vec<u8>> {
        let (height, channels) = (self.tile.height.min(self.size.height - top), if self.is_grey() { 1 } else { 3 });
        let row_bytes = self.size.width as usize * channels;
        let mut band = vec![0; row_bytes * height as usize];
        // The backend needs an input frame, but this formula never reads it, so one pixel is enough.
        let mut frame = Frame::new(Encoding::Rgb.layout(Size::new(1, 1)), vec![0; 3].into());
        for left in (0..self.size.width).step_by(self.tile.width as usize) {
            if stop.is_raised() {
                return Err(Error::failed("stopped before the picture was whole, so no file is written"));
            }
            let size = Size::new(self.tile.width.min(self.size.width - left), height);
            let job = Job { mapping: Mapping::whole_frame(frame.layout.size, size), encoding: Encoding::Rgb };
            let color = Some(BoundFormula { origin: [left as f32, top as f32], ..self.bound.clone() });
            let picture =
                self.backend.render_with_effects(&mut frame, &job, &Effects { color, ..Effects::default() })?;
            for (row, part) in band.chunks_mut(row_bytes).zip(picture.bytes().chunks(3 * size.width as usize)) {
                let row = &mut row[left as usize * channels..];
                if channels == 1 {
                    row.iter_mut().zip(part.as_chunks::<3>().0).for_each(|(grey, pixel)| *grey = pixel[0]);
                } else {
                    row[..part.len()].copy_from_slice(part);
                }
            }
        }
        Ok(band)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::backend::cpu::CpuBackend;
    use crate::base::error::ErrorKind;
    use crate::formula::Context;
    use crate::testing::conformance::formulas;
    use crate::testing::outside::ffmpeg;

    fn outputs(folder: &Path, names: &[&str]) -> Vec<Output> {
        names.iter().map(|name| Output::parse(name).unwrap().relative_to(folder)).collect()
    }

    fn ramp(size: Size, outputs: &[Output], stop: &Flag) -> Result<()> {
        let formula = Arc::new(Formula::parse("x % 256 / 255", Context::RENDER).unwrap());
        write(&mut CpuBackend::new().unwrap(), formula, Vec::new(), size, outputs, stop)
    }

    #[test]
    fn tiles_give_the_picture_that_is_made_whole() {
        let (folder, size, mut backend) =
            (tempfile::tempdir().unwrap(), Size::new(101, 37), CpuBackend::new().unwrap());
        let job = Job { mapping: Mapping::whole_frame(size, size), encoding: Encoding::Rgb };
        for (text, channels) in [("param k = 3; fract(k*x/w + y*y/h)", 1), ("rgb(x/w, y/h, fract(x*y/17))", 3)] {
            let bound = formulas::bind_formula(text, Context::RENDER, &job.mapping).unwrap();
            let mut frame = Frame::new(job.encoding.layout(size), vec![0; 3 * size.pixels()].into());
            let effects = Effects { color: Some(bound.clone()), ..Effects::default() };
            let whole = backend.render_with_effects(&mut frame, &job, &effects).unwrap();
            for tile in [Size::new(16, 5), Size::new(100, 1), Size::new(200, 200)] {
                let mut tiles = TileRenderer { backend: &mut backend, bound: bound.clone(), size, tile };
                tiles.write(&outputs(folder.path(), &["a.png", "new/b.png"]), &Flag::default()).unwrap();
                let picture = image::open(folder.path().join("a.png")).unwrap();
                assert_eq!(picture.color().channel_count(), channels);
                assert_eq!(picture.into_rgb8().as_raw(), whole.bytes(), "{text} in {tile}");
            }
            let Some(mut ffmpeg) = ffmpeg() else { continue };
            ffmpeg.args(["-err_detect", "crccheck+explode", "-i"]).arg(folder.path().join("new/b.png"));
            let decoded = ffmpeg.args(["-f", "rawvideo", "-pix_fmt", "rgb24", "-"]).output().unwrap();
            assert_eq!(decoded.stdout, whole.bytes(), "{text}");
        }
    }

    #[test]
    fn a_picture_wider_than_any_view_is_exact() {
        let folder = tempfile::tempdir().unwrap();
        ramp(Size::new(70_000, 2), &outputs(folder.path(), &["a.png"]), &Flag::default()).unwrap();
        let expected: Vec<u8> = (0..140_000).map(|index| (index % 70_000) as u8).collect();
        assert_eq!(image::open(folder.path().join("a.png")).unwrap().as_bytes(), expected);
    }

    #[test]
    fn a_stop_or_a_full_disk_leaves_the_former_file_and_nothing_else() {
        let (folder, stop, size) = (tempfile::tempdir().unwrap(), Flag::default(), Size::new(300, 3));
        fs::write(folder.path().join("a.png"), "former").unwrap();
        let full = ramp(size, &outputs(folder.path(), &["a.png", "/dev/full,format=png"]), &stop);
        assert!(full.unwrap_err().to_string().contains("the disk is full"));
        stop.raise();
        assert!(ramp(size, &outputs(folder.path(), &["a.png"]), &stop).unwrap_err().to_string().contains("stopped"));
        assert_eq!(fs::read(folder.path().join("a.png")).unwrap(), b"former");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn what_cannot_be_tiled_is_explained() {
        for (width, height, names, words) in [
            (524_288, 5120, &["a.png", "a.jpg"][..], "65535 pixels a side"),
            (40_000, 10, &["a.jpg"], "only PNG"),
            (524_288, 5120, &["a.y4m"], "only PNG"),
            (524_288, 5120, &[], "live stream"),
            (MAX_TILED_SIDE + 1, 1, &["a.png"], "no longer exact"),
            (MAX_TILED_SIDE, MAX_TILED_SIDE, &["a.png"], "in all"),
        ] {
            let error = check(Size::new(width, height), &outputs(Path::new(""), names)).unwrap_err();
            assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
        }
    }
}
