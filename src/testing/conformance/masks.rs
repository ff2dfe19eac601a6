//! Checks that nothing under a privacy mask reaches a picture or a measurement.

use std::sync::Arc;
use std::time::Duration;

use super::{BEST_JPEG, fisheye, misaligned_layout, render, view};
use crate::backend::stats::{Decay, MotionState};
use crate::backend::{Backend, Effects, Job};
use crate::media::frame::{Frame, Layout, MASK_GREY, MaskedBytes, PixelFormat, Pool, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::testing::masks::samples_under;
use crate::testing::pictures::scene;

const FRAME: Size = Size::new(129, 97);

/// Returns a star that crosses itself, and a concave shape that reaches the frame's corner.
pub fn polygons() -> [Vec<[f64; 2]>; 2] {
    let star = vec![[0.5, 0.2], [0.68, 0.75], [0.21, 0.41], [0.79, 0.41], [0.32, 0.75]];
    [star, vec![[1.0, 1.0], [0.6, 1.0], [0.9, 0.9], [1.0, 0.5]]]
}

pub fn masks_for(layout: Layout) -> Arc<MaskedBytes> {
    Arc::new(MaskedBytes::new(polygons().iter().map(Vec::as_slice), layout).unwrap())
}

/// Returns the masked scene twice, with different samples under the masks. The second lies in the backend's memory.
pub fn frames_with_secrets(layout: Layout, backend: &dyn Backend) -> [Frame; 2] {
    let pooled = Pool::new(backend.allocator(), 1).take(layout.byte_len(), Duration::ZERO).unwrap().unwrap();
    let mut frames = [scene(layout, 1), Frame::new(layout, pooled)];
    let [first, second] = &mut frames;
    second.buffer[..layout.byte_len()].copy_from_slice(&first.buffer);
    samples_under(&polygons(), &layout).for_each(|byte| second.buffer[byte] = !first.buffer[byte]);
    frames.iter_mut().for_each(|frame| frame.cover(masks_for(layout)));
    frames
}

/// Returns views that take one tap, the bicubic filter, tents and two levels of the pyramid.
fn mappings() -> [Mapping; 5] {
    let flat = |side, fov| view(fisheye(FRAME, 190.0), FRAME, Size::new(side, side), fov, [10.0, 5.0, 20.0]);
    let mut bicubic = flat(40, 50.0);
    bicubic.sampling.bicubic = true;
    let whole = |width, height| Mapping::whole_frame(FRAME, Size::new(width, height));
    [flat(48, 80.0), bicubic, whole(50, 38), whole(26, 20), whole(11, 8)]
}

pub fn masked_frames_give_the_pictures_of_frames_that_were_grey_there(backend: &mut dyn Backend) {
    let encodings = [BEST_JPEG, Encoding::Nv12, Encoding::Rgb, Encoding::Yuv420];
    for (turn, format) in PixelFormat::ALL.into_iter().enumerate() {
        for layout in [Layout::aligned(format, FRAME), misaligned_layout(format, FRAME)] {
            let job = |(index, mapping)| Job { mapping, encoding: encodings[(turn + index) % 4] };
            let jobs: Vec<Job> = mappings().into_iter().enumerate().map(job).collect();
            let mut grey = scene(layout, 1);
            masks_for(layout)
                .spans_in(&layout)
                .unwrap()
                .iter()
                .for_each(|span| grey.buffer[span.range()].fill(MASK_GREY));
            let expected = render(backend, &mut grey, &jobs);
            for mut frame in frames_with_secrets(layout, backend) {
                for ((picture, expected), job) in render(backend, &mut frame, &jobs).iter().zip(&expected).zip(&jobs) {
                    assert!(picture.bytes() == expected.bytes(), "{job:?} from {layout:?}");
                }
            }
        }
    }
}

/// Each call is the first to read its frame, and a frame that is read again must be masked again.
pub fn every_way_to_read_a_frame_applies_its_masks(backend: &mut dyn Backend) {
    let (layout, mapping) = (Layout::aligned(PixelFormat::Yuv420, FRAME), mappings()[3]);
    let (job, levels) = (Job { mapping, encoding: BEST_JPEG }, Some(std::array::from_fn(|sample| !sample as u8)));
    let effects = Effects { levels, ..Effects::default() };
    let mut frames = frames_with_secrets(layout, backend);
    let pictures = [0, 1, 0].map(|turn| backend.render_with_effects(&mut frames[turn], &job, &effects).unwrap());
    assert!(pictures.iter().all(|picture| picture.bytes() == pictures[0].bytes()));
    let unmasked = backend.render_with_effects(&mut scene(layout, 1), &job, &effects).unwrap();
    assert!(unmasked.bytes() != pictures[0].bytes());
    assert!(backend.render_with_effects(&mut frames[0], &job, &effects).unwrap().bytes() == pictures[0].bytes());

    let (mut state, [mut first, mut second]) = (MotionState::default(), frames_with_secrets(layout, backend));
    let before = backend.collect_stats(&mut first, &mapping, None, &mut state, Decay::RESET).unwrap();
    let after = backend.collect_stats(&mut second, &mapping, None, &mut state, Decay::after(0.1)).unwrap();
    assert!(after.lumas == before.lumas && after.motion() == 0.0, "{before:?} and {after:?}");
}

pub fn masks_that_do_not_fit_give_no_picture(backend: &mut dyn Backend) {
    let (mut frame, mut pictures) = (scene(Layout::aligned(PixelFormat::Nv12, FRAME), 1), Vec::new());
    frame.cover(masks_for(Layout::aligned(PixelFormat::Yuv420, FRAME)));
    let job = Job { mapping: mappings()[0], encoding: BEST_JPEG };
    for _ in 0..2 {
        assert!(backend.render(&mut frame, &[job], &mut pictures).unwrap_err().to_string().contains("masks"));
    }
    assert!(pictures.is_empty() && backend.render_with_effects(&mut frame, &job, &Effects::default()).is_err());
}
