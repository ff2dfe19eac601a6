//! Checks that a label replaces its corner of a picture, and changes nothing else.

use std::sync::Arc;

use super::{BEST_JPEG, FRAME, decode, fisheye, render, view};
use crate::backend::label::{LabelImage, LabelPainter};
use crate::backend::{Backend, Effects, Job};
use crate::media::frame::{Colour, ColourTransform, Layout, PixelFormat, Size};
use crate::media::picture::{Encoding, Picture};
use crate::testing::pictures::scene;

pub fn label_for(text: &str, size: Size) -> Arc<LabelImage> {
    LabelPainter::new(text, size).unwrap().image().clone()
}

/// Asserts that `picture` is `plain` with the label on it. A JPEG must have quality 100.
pub fn assert_labelled(picture: &Picture, plain: &Picture, label: &LabelImage) {
    let is_jpeg = picture.encoding == BEST_JPEG;
    let samples = |picture| if is_jpeg { decode(picture) } else { picture.bytes().to_vec() };
    let layout = if is_jpeg { Encoding::Rgb } else { picture.encoding }.layout(picture.size);
    let (actual, plain, from_rgb) =
        (samples(picture), samples(plain), ColourTransform::between(Colour::Rgb, layout.colour));
    for (index, part) in layout.components().enumerate() {
        for (column, row) in (0..part.size.height).flat_map(|row| (0..part.size.width).map(move |column| (column, row)))
        {
            let [x, y] = [f64::from(column) / part.scale[0], f64::from(row) / part.scale[1]].map(|at| at as u32);
            let at = part.offset + row as usize * part.stride + column as usize * part.step;
            let past =
                (i64::from(x) - i64::from(label.size().width)).max(i64::from(y) - i64::from(label.size().height));
            // A JPEG's decoder blends the chroma across the label's edge.
            if is_jpeg && matches!(past, -1..=0) {
                continue;
            }
            let (expected, tolerance) = if past < 0 {
                let ink = label.ink()[(y * label.size().width + x) as usize];
                (from_rgb.apply([ink.into(); 3])[index].round() as u8, if is_jpeg { 2 } else { 1 })
            } else {
                (plain[at], 0)
            };
            let (size, encoding) = (picture.size, picture.encoding);
            assert!(
                actual[at].abs_diff(expected) <= tolerance,
                "{} for {expected} at {x},{y} of {size} {encoding:?}",
                actual[at]
            );
        }
    }
}

/// Returns a job of each kind that a backend treats apart: with cut tiles, shrunk, in BT.709, and wider than a run.
fn jobs(encoding: Encoding) -> [Job; 6] {
    let sizes = [(203, 71, 60.0), (50, 30, 150.0), (18, 578, 3.0), (21, 11, 40.0), (64, 48, 60.0), (600, 40, 90.0)];
    sizes.map(|(width, height, fov)| Job {
        mapping: view(fisheye(FRAME, 190.0), FRAME, Size::new(width, height), fov, [10.0, 5.0, 20.0]),
        encoding,
    })
}

pub fn labels_replace_their_corner_in_every_encoding(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 1);
    for jobs in [BEST_JPEG, Encoding::Yuv420, Encoding::Nv12, Encoding::Rgb].map(jobs) {
        let long = "A text that needs more than a run of sixteen tiles, or several lines";
        let texts = [Some(long), Some("Ωж 1"), Some("ab"), Some("cut short"), None, Some(long)];
        let labels: Vec<_> =
            jobs.iter().zip(texts).map(|(job, text)| Some(label_for(text?, job.mapping.size))).collect();
        let (plain, mut pictures) = (render(backend, &mut frame, &jobs), Vec::new());
        backend.render_labelled(&mut frame, &jobs, &labels, &mut pictures).unwrap();
        assert_eq!(pictures.len(), jobs.len());
        for ((picture, plain), label) in pictures.iter().zip(&plain).zip(labels) {
            match label {
                Some(label) => assert_labelled(picture, plain, &label),
                None => assert!(picture.bytes() == plain.bytes()),
            }
        }
    }
}

pub fn a_label_follows_its_text_and_comes_after_the_levels(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::aligned(PixelFormat::Nv12, FRAME), 2);
    let levels = Effects { levels: Some(std::array::from_fn(|sample| !sample as u8)), ..Effects::default() };
    let mut painter = LabelPainter::new("", jobs(BEST_JPEG)[0].mapping.size).unwrap();
    for (second, encoding) in [BEST_JPEG, BEST_JPEG, Encoding::Nv12, Encoding::Rgb].into_iter().enumerate() {
        painter.set_text(&format!("12:00:0{second}")).unwrap();
        let (job, effects) = (jobs(encoding)[0], Effects { label: Some(painter.image().clone()), ..levels.clone() });
        let [picture, plain] =
            [&effects, &levels].map(|effects| backend.render_with_effects(&mut frame, &job, effects));
        assert_labelled(&picture.unwrap(), &plain.unwrap(), painter.image());
    }
}
