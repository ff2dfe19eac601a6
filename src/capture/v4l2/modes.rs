//! Chooses among the modes (format, size and rate) that a camera offers.

use std::cmp::Reverse;

use super::format::{CameraEncoding, Fourcc};
use super::settings::CameraSettings;
use crate::base::error::{Error, Result};
use crate::media::frame::{PixelFormat, Size};

/// Unless the user picks a mode, a smaller size is preferred to a rate below this.
const MIN_SMOOTH_FPS: f64 = 15.0;
/// Unless the user picks a rate, the one nearest to this is used.
const PREFERRED_FPS: f64 = 30.0;

/// One format at one size, or at a range of sizes, with its frame rates.
#[derive(Clone, Debug)]
pub struct CameraMode {
    pub fourcc: Fourcc,
    pub is_bayer: bool,
    pub size: Size,
    /// The smallest size, if the driver can scale or crop to any size from that up to `size`.
    pub smallest: Option<Size>,
    /// The frame rates in rising order. The list is empty if the driver does not report them.
    pub rates: Vec<f64>,
    /// If this is set, `rates` holds the two ends of a range.
    pub any_rate_between: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModeChoice {
    pub fourcc: Fourcc,
    pub size: Size,
    pub fps: Option<f64>,
}

/// Returns true if two rates are within 1% of each other, so that 29.97 passes for 30.
pub fn same_rate(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() < 0.01
}

impl CameraMode {
    fn has_size(&self, size: Size) -> bool {
        let (min, max) = (self.smallest.unwrap_or(self.size), self.size);
        (min.width..=max.width).contains(&size.width) && (min.height..=max.height).contains(&size.height)
    }

    fn nearest_rate(&self, fps: f64) -> Option<f64> {
        match self.rates[..] {
            [slowest, fastest] if self.any_rate_between => Some(fps.clamp(slowest, fastest)),
            _ => self.rates.iter().copied().min_by(|a, b| (a - fps).abs().total_cmp(&(b - fps).abs())),
        }
    }

    /// Fits this mode to what the user wants, or returns `None` if it cannot be done.
    fn choice(&self, wanted: &CameraSettings, current: Option<Size>) -> Option<ModeChoice> {
        let encoding = self.fourcc.encoding()?;
        // The current size beats the largest in a range, which is what a scaler can do and not what the sensor has.
        let size = wanted.size.or(current.filter(|size| self.has_size(*size))).unwrap_or(self.size);
        let fps = self.nearest_rate(wanted.fps.unwrap_or(PREFERRED_FPS)).or(wanted.fps);
        let fits = wanted.format.is_none_or(|format| format == encoding)
            && self.has_size(size)
            && wanted.fps.zip(fps).is_none_or(|(wanted, fps)| same_rate(wanted, fps));
        fits.then_some(ModeChoice { fourcc: self.fourcc, size, fps })
    }

    /// Describes the sizes and rates, as in `1280x720 at 15/30 fps`.
    fn summary(&self) -> String {
        let from = self.smallest.map(|smallest| format!("{smallest} to ")).unwrap_or_default();
        let rates: Vec<String> = self.rates.iter().map(f64::to_string).collect();
        match rates.join(if self.any_rate_between { " to " } else { "/" }).as_str() {
            "" => format!("{from}{}", self.size),
            rates => format!("{from}{} at {rates} fps", self.size),
        }
    }
}

/// Picks the best mode that meets the user's keys. In falling order of weight, it prefers colour to grey, a smooth
/// rate, more pixels, the preferred rate and a cheaper format.
pub fn choose(modes: &[CameraMode], wanted: &CameraSettings, current: Option<Size>) -> Result<ModeChoice> {
    let rank = |choice: &ModeChoice| {
        let up_to = |cap: f64| (choice.fps.unwrap_or(cap) * 1.01).min(cap) as u32;
        let in_colour =
            !matches!(choice.fourcc.encoding(), Some(CameraEncoding::Raw(PixelFormat::Grey) | CameraEncoding::Grey16));
        (in_colour, up_to(MIN_SMOOTH_FPS), choice.size.pixels(), up_to(PREFERRED_FPS), Reverse(choice.fourcc.cost()))
    };
    let best = modes.iter().filter_map(|mode| mode.choice(wanted, current)).max_by_key(rank);
    best.ok_or_else(|| refusal(modes, wanted))
}

/// Builds the error for keys that no mode meets, which lists what the camera offers.
pub fn refusal(modes: &[CameraMode], wanted: &CameraSettings) -> Error {
    let mut offers = offers(modes);
    if offers.is_empty() {
        return Error::failed(match unreadable(modes).join(", ").as_str() {
            "" => "the camera offers no format; check its cable, and see `sudo dmesg`".into(),
            codes if modes.iter().any(|mode| mode.is_bayer) => format!(
                "the sensor gives only raw Bayer ({codes}), which needs an image processor; on a Jetson use csi://0"
            ),
            codes => format!("the camera gives only {codes}, which warpline cannot read; convert it in a gst: input"),
        });
    }
    offers.dedup_by(|(names, sizes), (earlier_names, earlier_sizes)| {
        let same = sizes == earlier_sizes;
        if same {
            earlier_names.extend([", ", names.as_str()]);
        }
        same
    });
    let offers: Vec<String> = offers.iter().map(|(names, sizes)| format!("{names}: {}", sizes.join(", "))).collect();
    let wanted = wanted.mode();
    let wanted = wanted.strip_prefix(',').unwrap_or("the mode that it lists first");
    Error::failed(format!("the camera does not give {wanted}; it offers {}", offers.join("; ")))
}

/// Returns each readable format's name, with its sizes and rates.
pub fn offers(modes: &[CameraMode]) -> Vec<(String, Vec<String>)> {
    let mut offers: Vec<(String, Vec<String>)> = Vec::new();
    for mode in modes.iter().filter(|mode| mode.fourcc.encoding().is_some()) {
        let (name, summary) = (mode.fourcc.to_string(), mode.summary());
        match offers.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sizes)) if sizes.contains(&summary) => {}
            Some((_, sizes)) => sizes.push(summary),
            None => offers.push((name, vec![summary])),
        }
    }
    offers
}

/// Returns the codes of the formats that we cannot read.
pub fn unreadable(modes: &[CameraMode]) -> Vec<String> {
    let unread = modes.iter().filter(|mode| mode.fourcc.encoding().is_none());
    let mut codes: Vec<String> = unread.map(|mode| mode.fourcc.to_string()).collect();
    codes.dedup();
    codes
}
