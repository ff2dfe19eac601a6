//! Reads and writes the keys that make a view a camera of its own: its sub-stream, bitrate, label, tour and endpoint.

use std::net::SocketAddr;
use std::time::Duration;

use super::label::Label;
use crate::base::address::{HTTP_PORT, listen_address};
use crate::base::error::{Error, Result};
use crate::base::spec::{SWITCH, choose, duration};
use crate::media::frame::Size;
use crate::media::h264::encoder;

/// The first release knows none of these keys. None of them depends on the projection.
pub const CAMERA_KEYS: [&str; 5] = ["sub", "bitrate", "label", "tour", "onvif_listen"];
/// `label=on` stands for this.
const DEFAULT_LABEL: &str = "{view} {time}";
/// `tour=on` stays at each preset for this long.
const DEFAULT_DWELL: Duration = Duration::from_secs(10);
/// ONVIF allows a token 64 characters, and a sub-stream's token is its view's name and `.sub`.
const MAX_NAME_WITH_SUB: usize = 60;

fn is_off(text: &str) -> bool {
    text.is_empty() || choose("value", text, &SWITCH) == Ok(false)
}

/// Parses a sub-stream's size. It exists to be encoded, so a size that no encoder takes is refused at once.
pub(super) fn sub(text: &str) -> Result<Option<Size>> {
    if is_off(text) {
        return Ok(None);
    }
    let size = text.parse().map_err(|error| match choose("value", text, &SWITCH) {
        Ok(_) => Error::invalid("takes the sub-stream's size, as in sub=640x360"),
        Err(_) => error,
    })?;
    encoder::check_any_size(size).map(|()| Some(size))
}

pub(super) fn check_name_for_sub(name: &str) -> Result<()> {
    if name.chars().count() > MAX_NAME_WITH_SUB {
        return Err(Error::invalid(format!(
            "sub: the view's name is too long for a sub-stream's ONVIF token; shorten it to {MAX_NAME_WITH_SUB} characters"
        )));
    }
    Ok(())
}

/// Parses a label. A word for on or off is a switch, but a digit is the number of a camera.
pub(super) fn label(text: &str) -> Result<Option<Label>> {
    match choose("value", text, &SWITCH).ok().filter(|_| !["0", "1"].contains(&text)) {
        Some(true) => Label::parse(DEFAULT_LABEL).map(Some),
        None if !text.is_empty() => Label::parse(text).map(Some),
        _ => Ok(None),
    }
}

/// Parses how long a tour stays at each preset. A number is always seconds, even if it is 1.
pub(super) fn tour(text: &str) -> Result<Option<Duration>> {
    match choose("value", text, &SWITCH) {
        _ if is_off(text) => Ok(None),
        Ok(true) if text != "1" => Ok(Some(DEFAULT_DWELL)),
        _ => duration(text, 0.5..=86_400.0).map(Some),
    }
}

pub(super) fn onvif_listen(text: &str) -> Result<Option<SocketAddr>> {
    // Port 0 asks for any free port, so it does not mean off.
    if is_off(text) && text != "0" { Ok(None) } else { listen_address(text, "http", HTTP_PORT).map(Some) }
}
