//! `warpline cameras` lists the V4L2 cameras, with their stable names, modes and controls.

use super::stdout::print;
use crate::base::error::Result;
use crate::capture::v4l2::{self, Listing};
use crate::os::require_linux;

#[derive(clap::Args, Debug)]
pub struct CamerasFlags {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &CamerasFlags) -> Result<()> {
    require_linux("listing V4L2 cameras", v4l2::ON_WINDOWS)?;
    let cameras = v4l2::list_cameras();
    if flags.json {
        let cameras: Vec<_> = cameras.iter().map(Listing::json).collect();
        return print(&format!("{:#}\n", serde_json::json!({ "cameras": cameras })));
    }
    if cameras.is_empty() {
        log::info!("no V4L2 camera is connected; `sudo dmesg` shows what the kernel found");
    }
    print(&cameras.iter().map(describe).collect::<Vec<_>>().join("\n"))
}

fn describe(camera: &Listing) -> String {
    let (device, identity) = (camera.device.display(), &camera.identity);
    let mut text = match camera.open_error {
        Some(_) => format!("{device}\n"),
        None => format!("{device}: {} ({} on {})\n", identity.card, identity.driver, identity.bus),
    };
    let mut rows = |label: &str, lines: Vec<String>| {
        for (index, line) in lines.iter().enumerate() {
            text += &format!("  {:9} {line}\n", if index == 0 { label } else { "" });
        }
    };
    rows("names", camera.names.iter().map(|name| name.display().to_string()).collect());
    match &camera.input {
        Ok(input) => rows("default", vec![format!("-i {input}")]),
        Err(problem) => rows("problem", vec![problem.to_string()]),
    }
    camera.offers().into_iter().for_each(|(format, sizes)| rows(&format, sizes));
    rows("not read", camera.unreadable().chunks(16).map(|codes| codes.join(" ")).collect());
    let controls = camera.controls.iter();
    rows("controls", controls.map(|c| format!("{}: {} to {}, default {}", c.name, c.min, c.max, c.default)).collect());
    text
}
