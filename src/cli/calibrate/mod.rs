//! `warpline calibrate` fits a lens to pictures of a checkerboard, or to the straight edges in ordinary pictures.
//! `warpline board` makes the checkerboard.

mod flags;
mod progress;
mod report;
pub mod sheet;

use std::fs;

pub use flags::{AFTER_HELP, CalibrateFlags};

use self::progress::TerminalProgress;
use self::report::deliver;
use crate::base::error::{Error, Result};
use crate::optics::fitting::board::{BoardModel, BoardSize};
use crate::optics::geometry::Point;
use crate::optics::view::Mount;
use crate::vision::calibrate::drawing::coverage_png;
use crate::vision::calibrate::inputs::Footage;
use crate::vision::calibrate::save::save;
use crate::vision::calibrate::{board, lines};

pub fn run(flags: &CalibrateFlags) -> Result<()> {
    flags.check()?;
    match &flags.board {
        Some(size) => fit_board(flags, size.parse().map_err(|error: Error| error.about("--board"))?),
        None => fit_lines(flags),
    }
}

fn fit_board(flags: &CalibrateFlags, size: BoardSize) -> Result<()> {
    let model = model(flags)?;
    let (fit, findings) = board::fit(footage(flags)?, size, model, &TerminalProgress)?;
    if let Some(path) = &flags.coverage {
        save(path, &coverage_png(&fit)?)?;
    }
    deliver(flags, findings).inspect_err(|_| _ = flags.coverage.as_ref().map(fs::remove_file))
}

fn fit_lines(flags: &CalibrateFlags) -> Result<()> {
    let mount = flags.mount.as_deref().map(Mount::parse).transpose().map_err(|error| error.about("--mount"))?;
    let (model, traces) = (model(flags)?, flags.trace.iter().map(|text| parse_trace(text)).collect::<Result<_>>()?);
    let options = lines::options(model, flags.fov, traces, mount)?;
    deliver(flags, lines::fit(footage(flags)?, &options, mount)?)
}

fn model(flags: &CalibrateFlags) -> Result<BoardModel> {
    BoardModel::parse(&flags.model).map_err(|error| error.about("--model"))
}

/// Finds the inputs that the flags name, and fails if an output would replace one of them.
fn footage(flags: &CalibrateFlags) -> Result<Footage> {
    let footage = Footage::gather(&flags.inputs)?;
    flags.check_spares(&Vec::from_iter(footage.files())).map(|()| footage)
}

fn parse_trace(text: &str) -> Result<Vec<Point>> {
    let words = text.split([',', ';', ' ']).filter(|word| !word.is_empty());
    let numbers: Option<Vec<f64>> =
        words.map(|word| word.parse().ok().filter(|value: &f64| value.is_finite())).collect();
    match numbers.as_deref().map(<[f64]>::as_chunks::<2>) {
        Some((points, [])) if points.len() >= 2 => Ok(points.to_vec()),
        _ => Err(Error::invalid(format!(
            "--trace: `{text}` is no row of pixels; give the x and y of two points or more, as in 120,80,300,52,480,85"
        ))),
    }
}
