//! Serves `/api/setup/straighten`, which suggests a lens from the straight edges in the present frame.

use std::sync::{Mutex, TryLockError};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::body::{camera, points};
use super::outlines::rounded;
use crate::base::error::Error;
use crate::base::spec::unknown;
use crate::media::frame::{Frame, Size};
use crate::media::grey::GreyImage;
use crate::media::picture::Encoding;
use crate::optics::calibration::lasting_spec;
use crate::optics::fitting::lines::{LineFit, LineOptions, MAX_TRACES, fit_lines};
use crate::optics::geometry::{Camera, Lens, LensModel, Point};
use crate::os;
use crate::pipeline::{Event, SharedState, Subject};
use crate::settings::steering::{ChangeError, Steering};

/// The frame is examined at this size at most. That makes it one ordinary view for the renderer, however large it is.
const EXAMINED_SIDE: u32 = 1600;
const PICTURE_TIMEOUT: Duration = Duration::from_secs(10);

/// Only one fit runs at a time, so that requests cannot take the cores that the views need.
static RUNNING: Mutex<()> = Mutex::new(());

pub fn straighten(steering: &Steering, mut keys: Map<String, Value>) -> Result<Value, ChangeError> {
    let traces = read_traces(keys.remove("traces").unwrap_or_default()).map_err(|error| error.about("traces"))?;
    if let Some(key) = keys.keys().next() {
        return Err(unknown("key", key, ["traces"]).into());
    }
    let running = RUNNING.try_lock();
    if matches!(running, Err(TryLockError::WouldBlock)) {
        return Err(ChangeError::Conflict(Error::invalid("lines are already being straightened; try again soon")));
    }
    let (picture, size) = present_frame(&steering.pipeline).map_err(ChangeError::Conflict)?;
    let (camera, scene) = (camera(steering)?, steering.pipeline.scene.get());
    if camera.lens.back.is_some() || camera.lens.model == LensModel::Equirect {
        return Err(ChangeError::Conflict(Error::invalid(
            "only a single lens can be straightened, not a 360° camera's",
        )));
    }
    let in_pixels = |line: &Vec<Point>| line.iter().map(|&point| size.to_pixels(point)).collect();
    let options = LineOptions {
        start: Some(camera.resized(size).lens),
        traces: traces.iter().map(in_pixels).collect(),
        hidden: scene.masks.iter().map(|mask| in_pixels(&mask.points)).collect(),
        down: scene.mount.down(),
        ..LineOptions::default()
    };
    let LineFit { lens, uncertainty, down, edges, notes, .. } = in_background(|| fit_lines(&[picture], &options))?;
    let fitted @ Camera { lens, .. } = Camera::new(lens, size).resized(camera.frame_size);
    let lens =
        Lens { focal: rounded(lens.focal), centre: rounded(lens.centre), circle: lens.circle.map(f64::ceil), ..lens };
    let on_frame = |edge: &Vec<Point>| edge.iter().map(|&point| rounded(size.to_unit(point))).collect::<Vec<_>>();
    Ok(json!({
        "lens": lasting_spec(&Camera { lens, ..fitted }, false),
        "mount": down.map(|down| scene.mount.levelled(down).to_string()),
        "uncertainty": (uncertainty * 100.0).ceil() / 100.0,
        "edges": edges.iter().map(on_frame).collect::<Vec<_>>(),
        "notes": notes,
    }))
}

fn read_traces(traces: Value) -> Result<Vec<Vec<Point>>, Error> {
    let traces = match traces {
        Value::Null => Vec::new(),
        Value::Array(traces) if traces.len() <= MAX_TRACES => traces.iter().map(points).collect::<Result<_, _>>()?,
        _ => return Err(Error::invalid(format!("takes a list of up to {MAX_TRACES} lines"))),
    };
    let is_valid = |trace: &Vec<Point>| trace.len() >= 2 && trace.iter().flatten().all(|at| (0.0..=1.0).contains(at));
    match traces.iter().all(is_valid) {
        true => Ok(traces),
        false => Err(Error::invalid("each has two points or more, from 0 to 1 across and down the frame")),
    }
}

/// Takes the frame as any viewer would, so the privacy masks are on it.
fn present_frame(pipeline: &SharedState) -> Result<(GreyImage, Size), Error> {
    match pipeline.watch(Subject::Frame(EXAMINED_SIDE), Encoding::Yuv420, None).next_within(PICTURE_TIMEOUT) {
        Some(Event::Item(view)) if view.signal => {
            let (size, bytes) = (view.picture.size, view.picture.bytes().to_vec());
            Ok((GreyImage::of(&Frame::new(Encoding::Yuv420.layout(size), bytes.into())), size))
        }
        Some(Event::Failed(error)) => Err(error),
        _ => Err(Error::failed("no frame is coming from the camera; try again when one is")),
    }
}

/// Runs the fit on a thread of its own, because a thread's priority cannot be raised again.
fn in_background(fit: impl FnOnce() -> Result<LineFit, Error> + Send) -> Result<LineFit, ChangeError> {
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("straighten".to_owned()).spawn_scoped(scope, || {
            os::process::lower_thread_priority();
            fit()
        });
        let thread = thread
            .map_err(|error| Error::failed(format!("cannot start a thread: {error}; raise the limit on tasks")))?;
        thread.join().map_err(|_| Error::failed("the fit has failed; please report this, with the picture"))
    });
    outcome.map_err(ChangeError::Conflict)?.map_err(ChangeError::Unsuitable)
}
