//! Calibrates for a library's caller, from paths or from pictures in memory.

use std::sync::Arc;

use super::inputs::{Footage, Photo};
use super::progress::CalibrationProgress;
use super::{board, lines};
use crate::base::error as base;
use crate::base::sync::Flag;
use crate::optics::calibration::lasting_spec;
use crate::optics::fitting::board::{BoardModel, BoardSize};
use crate::os::signals::block_broken_pipe_signal;
use crate::vision::error::{Error, ErrorKind, Result};
use crate::vision::lens::{Lens, checked_size};
use crate::vision::mount::Mount;
use crate::vision::open::parse_input;

/// The arguments of `warpline calibrate`.
#[derive(Default)]
pub struct CalibrationRequest {
    /// Photos, folders, patterns, clips or cameras.
    pub inputs: Vec<String>,
    /// Grey pictures, each with its size.
    pub pictures: Vec<([u32; 2], Arc<[u8]>)>,
    /// The board's inner corners, such as `9x6`. Without it, the scene's straight edges are used.
    pub board: Option<String>,
    /// The name of the lens model.
    pub model: String,
    /// Without a board: the field of view that the lens's maker states.
    pub fov: Option<f64>,
    /// Without a board: roughly how the camera hangs.
    pub mount: Option<Mount>,
    cancelled: Flag,
}

impl CalibrationRequest {
    /// Returns a function that makes the calibration give up after its present step.
    pub fn canceller(&self) -> impl Fn() + use<> {
        let cancelled = self.cancelled.clone();
        move || cancelled.raise()
    }
}

/// The result of a calibration.
pub struct Calibrated {
    /// Its spec states the frame size.
    pub lens: Lens,
    /// What `warpline calibrate --json` prints.
    pub report: String,
}

impl CalibrationProgress for CalibrationRequest {
    fn meter(&self, _: Option<u64>) -> Box<dyn FnMut(u64)> {
        Box::new(drop)
    }

    fn stop_for_videos(&self) -> base::Result<Flag> {
        Ok(self.cancelled.clone())
    }

    fn check(&self) -> base::Result<()> {
        if self.cancelled.is_raised() { Err(base::Error::failed("the calibration was interrupted")) } else { Ok(()) }
    }
}

/// Fits a lens. It blocks SIGPIPE on the calling thread for good, so it needs a thread of its own.
pub fn calibrate(request: &CalibrationRequest) -> Result<Calibrated> {
    block_broken_pipe_signal();
    let model = BoardModel::parse(&request.model).map_err(|error| Error::of(error.about("model")))?;
    let findings = match &request.board {
        Some(_) if request.fov.is_some() || request.mount.is_some() => {
            return Err(Error::invalid("`fov` and `mount` help only a fit without a board; leave them out"));
        }
        Some(size) => {
            let size = size.parse::<BoardSize>().map_err(|error| Error::of(error.about("board")))?;
            board::fit(footage(request)?, size, model, request).map(|(_, findings)| findings)
        }
        None => {
            let mount = request.mount.map(|mount| mount.0);
            let options = lines::options(model, request.fov, Vec::new(), mount).map_err(Error::of)?;
            lines::fit(footage(request)?, &options, mount)
        }
    };
    // A fit fails when its pictures do not fix the lens, which is a fault of the arguments.
    let findings = findings.map_err(Error::invalid)?;
    Ok(Calibrated { lens: Lens::parse(&lasting_spec(&findings.camera, false))?, report: findings.report().to_string() })
}

fn footage(request: &CalibrationRequest) -> Result<Footage> {
    if request.inputs.is_empty() && request.pictures.is_empty() {
        return Err(Error::invalid("there is nothing to calibrate from; give photos, a folder, a clip or a camera"));
    }
    for input in request.inputs.iter().filter(|input| !input.contains(['*', '?'])) {
        parse_input(input)?;
    }
    let mut footage = Footage::gather(&request.inputs).map_err(|error| match error.kind() {
        base::ErrorKind::Failed if request.inputs.iter().any(|input| input.contains(['*', '?'])) => {
            Error::new(ErrorKind::NotFound, error)
        }
        _ => Error::of_input(error),
    })?;
    for (index, (size, grey)) in request.pictures.iter().enumerate() {
        let size = checked_size(*size)?;
        if grey.len() != size.pixels() {
            return Err(Error::invalid(format!("image {index} has {} bytes, which is not {size}", grey.len())));
        }
        footage.photos.push(Photo::Pixels { index, size, grey: grey.clone() });
    }
    Ok(footage)
}
