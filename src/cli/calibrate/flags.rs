//! The flags of `warpline calibrate`.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::vision::calibrate::picture_names::has_picture_name;
use crate::vision::calibrate::save::check_writable;

pub const AFTER_HELP: &str = "\
Examples:
  warpline calibrate photos/ --board 9x6 -o lens.yaml
  warpline calibrate /dev/video0 --board 9x6 -o lens.yaml
  warpline calibrate room.jpg -o lens.yaml

`warpline board -o board.pdf` makes the checkerboard. Give the fitted file to --lens.";

#[derive(clap::Args, Debug)]
pub struct CalibrateFlags {
    /// Photos, a folder of them, a clip or a camera
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<String>,

    /// The checkerboard's inner corners, where four squares meet. Without it, the scene's straight edges are used
    #[arg(long, value_name = "COLSxROWS")]
    pub board: Option<String>,

    /// The lens model: kb, equidistant, equisolid, stereographic, orthographic, pinhole, radtan, omni, ds, eucm or ocam
    #[arg(long, default_value = "kb")]
    pub model: String,

    /// The calibration file to write [default: only print the lens]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// With a board: draw the corners that were seen, and their errors, in this PNG
    #[arg(long, value_name = "FILE", requires = "board")]
    pub coverage: Option<PathBuf>,

    /// Without a board: the lens's field of view as its maker states it
    #[arg(long, value_name = "DEGREES", conflicts_with = "board")]
    pub fov: Option<f64>,

    /// Without a board: roughly how the camera hangs, such as `ceiling` or `wall,pitch=-30`
    #[arg(long, value_name = "SPEC", conflicts_with = "board")]
    pub mount: Option<String>,

    /// Without a board: pixels along an edge that is straight in the world. May be repeated
    #[arg(long, value_name = "X,Y,X,Y,...", conflicts_with = "board")]
    pub trace: Vec<String>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl CalibrateFlags {
    /// Refuses outputs that could not be written, before the user has spent time in front of a camera.
    pub fn check(&self) -> Result<()> {
        if let Some(path) = &self.output {
            if has_picture_name(path) {
                let name = path.display();
                return Err(Error::invalid(format!("-o: {name} names a picture; name a file such as lens.yaml")));
            }
            if path == Path::new("-") {
                return Err(Error::invalid("-o: `-` names no file; name one such as lens.yaml, or use --json"));
            }
            check_writable(path).map_err(|error| error.about("-o"))?;
        }
        if let Some(path) = &self.coverage {
            if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
                return Err(Error::invalid(format!("--coverage: {} must end in .png", path.display())));
            }
            check_writable(path).map_err(|error| error.about("--coverage"))?;
        }
        self.check_spares(&Vec::from_iter(self.inputs.iter().map(Path::new)))
    }

    /// Refuses an output that would replace one of these inputs.
    pub fn check_spares(&self, inputs: &[&Path]) -> Result<()> {
        for (flag, path) in [("-o", &self.output), ("--coverage", &self.coverage)] {
            let Some(path) = path.as_ref().filter(|path| path.is_file()) else { continue };
            if inputs.iter().any(|input| input.canonicalize().ok() == path.canonicalize().ok()) {
                return Err(Error::invalid(format!("{flag}: {} is also an input; name another file", path.display())));
            }
        }
        Ok(())
    }
}
