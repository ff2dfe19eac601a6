//! Times what privacy masks and labels add to the benchmark's 1080p views. That is too little to show between two cases of the
//! sweep, so the variants take turns, a second of video each.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::report::OverlayCost;
use crate::backend::label::LabelPainter;
use crate::backend::{Backend, Job};
use crate::base::error::Result;
use crate::diagnose::bench::moving_scene;
use crate::diagnose::bench::workload::{self, InputFrames};
use crate::media::codec::{BatchHint, Encoder, StreamSpec};
use crate::media::frame::{Frame, MaskedBytes, Size};
use crate::media::h264::FrameMeta;
use crate::media::h264::encoder::H264Settings;
use crate::media::picture::Encoding;
use crate::optics::geometry::{Mapping, Projection};

const FPS: u32 = 30;
const SMALL: Size = Size::new(640, 360);
const TIME_BUDGET: Duration = Duration::from_secs(2);
/// A slow machine takes longer than the budget, since a median of fewer rounds would show only noise.
const MIN_ROUNDS: usize = 5;
/// These cover a tenth of the frame. They lie outside the views, since a flat area would make those cheaper to compress.
const MASKS: [&[[f64; 2]]; 2] =
    [&[[0.1, 0.88], [0.6, 0.88], [0.6, 0.98], [0.1, 0.98]], &[[0.1, 0.0], [0.9, 0.0], [0.5, 0.125]]];

/// Returns the costs for each kind of work, on the moving scene that is made from `input`.
pub fn time(backend: &mut dyn Backend, input: &InputFrames) -> Result<Vec<OverlayCost>> {
    let mut scene = moving_scene::frames(input, backend)?;
    // Only this many stay on a GPU.
    let frames = &mut scene[..workload::FRAMES];
    let (masks, mut costs) = (Arc::new(MaskedBytes::new(MASKS, frames[0].layout)?), Vec::new());
    let (views, encoders) = (workload::views(frames[0].layout.size), backend.h264_encoders(H264Settings::default()));
    let (size, projection) = (SMALL, Projection::flat(SMALL, FRAC_PI_2));
    let small = Job { mapping: Mapping { size, projection, ..views[0].mapping }, ..views[0] };
    let raw = Job { encoding: encoders.as_ref().map_or(Encoding::Nv12, |encoders| encoders.input()), ..views[0] };
    let works = [
        ("1 view as JPEG", &views[..1], None),
        ("4 views as JPEG", &views, None),
        ("1 view of 640x360 as JPEG", &[small], None),
        ("1 view as NV12, for an encoder", &[raw], None),
    ];
    let h264 = encoders.as_ref().map(|encoders| ("1 view as H.264", std::slice::from_ref(&raw), Some(encoders)));
    for (work, jobs, encoders) in works.into_iter().chain(h264) {
        let size = jobs[0].mapping.size;
        let variant = |masks: Option<&Arc<MaskedBytes>>, labels: usize| -> Result<Variant> {
            let stream = StreamSpec { view: "timed", size, fps: FPS.into(), bitrate: None };
            Ok(Variant {
                masks: masks.cloned(),
                painters: (0..labels).map(|_| LabelPainter::new("", size)).collect::<Result<_>>()?,
                encoder: encoders.map(|encoders| encoders.start(stream, Box::new(|_| ()))).transpose()?,
            })
        };
        let mut variants = [variant(None, 0)?, variant(Some(&masks), 0)?, variant(None, jobs.len())?];
        let (mut rounds, start) = (Vec::new(), Instant::now());
        // The first round only warms up.
        while rounds.len() <= MIN_ROUNDS || start.elapsed() < TIME_BUDGET {
            let mut times = [0.0; 3];
            for (time, variant) in times.iter_mut().zip(&mut variants) {
                *time = variant.time_second(rounds.len() as u32, backend, frames, jobs)?;
            }
            rounds.push(times);
        }
        let median = |figure: fn(&[f64; 3]) -> f64| {
            let mut figures: Vec<f64> = rounds[1..].iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        costs.push(OverlayCost {
            work,
            us: median(|[plain, ..]| *plain),
            masks_percent: median(|[plain, masked, _]| 100.0 * (masked / plain - 1.0)),
            labels_percent: median(|[plain, _, labelled]| 100.0 * (labelled / plain - 1.0)),
        });
    }
    Ok(costs)
}

struct Variant {
    masks: Option<Arc<MaskedBytes>>,
    /// There is one for each job, or none at all.
    painters: Vec<LabelPainter>,
    encoder: Option<Box<dyn Encoder>>,
}

impl Variant {
    /// Returns the mean time of a frame in microseconds, with its share in one change of the labels' text.
    fn time_second(
        &mut self,
        second: u32,
        backend: &mut dyn Backend,
        frames: &mut [Frame],
        jobs: &[Job],
    ) -> Result<f64> {
        let (mut pictures, mut labels, start) = (Vec::new(), Vec::new(), Instant::now());
        for painter in &mut self.painters {
            painter.set_text(&format!("entrance 2026-01-01 12:00:{:02} UTC", second % 60))?;
            labels.push(Some(painter.image().clone()));
        }
        for index in second * FPS..(second + 1) * FPS {
            // Unlike `cover`, this keeps the frame's identity, so that its copy on a GPU stays valid.
            let frame = &mut frames[index as usize % frames.len()];
            frame.masks = self.masks.clone();
            backend.render_labelled(frame, jobs, &labels, &mut pictures)?;
            for picture in pictures.drain(..) {
                let Some(encoder) = &mut self.encoder else { continue };
                let meta = FrameMeta::generated(Duration::from_secs(index.into()) / FPS, picture.size, FPS.into());
                encoder.encode(&Arc::new(picture), meta, BatchHint::ALONE, TIME_BUDGET)?;
            }
        }
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(FPS))
    }
}
