//! The sweep's results, as a table and as JSON. The field names are the JSON keys.

use serde::Serialize;

#[derive(Serialize)]
pub struct SweepReport {
    /// The size of the frames.
    pub frame: String,
    pub backends: Vec<BackendCosts>,
}

#[derive(Serialize)]
pub struct BackendCosts {
    pub backend: &'static str,
    pub hardware: String,
    /// The case with the highest cost for each pixel comes first.
    pub cases: Vec<CaseCost>,
    pub overlays: Vec<OverlayCost>,
}

/// What privacy masks and labels each add to the time of some work.
#[derive(Serialize)]
pub struct OverlayCost {
    pub work: &'static str,
    /// The time for each frame without either.
    pub us: f64,
    pub masks_percent: f64,
    pub labels_percent: f64,
}

#[derive(Serialize)]
pub struct CaseCost {
    pub name: &'static str,
    pub lens: String,
    pub mount: &'static str,
    pub view: &'static str,
    /// The number of views that one call makes.
    pub copies: usize,
    /// The time of that call.
    pub us: f64,
    /// The time of a call that makes only one of the views.
    pub alone_us: f64,
    pub ns_per_pixel: f64,
    /// The cost for each pixel, divided by the plain view's.
    pub multiple: f64,
}

const LEGEND: &str = "\
The plain view is flat, 90° and 1920x1080, from a 190° lens on a ceiling, and goes from 4:2:0 to JPEG.
One small view cannot fill a GPU, so a call makes copies of it at slightly different yaws, with about the plain
view's pixels in all. They share the work on the frame; `alone` is the time of one by itself. Times are medians.";

impl SweepReport {
    pub fn table(&self) -> String {
        let mut text = format!("The cost for each pixel of a view of {} frames, worst first\n{LEGEND}\n", self.frame);
        for BackendCosts { backend, hardware, cases, overlays } in &self.backends {
            text += &format!("\n{backend}: {hardware}\n");
            text += &format!("{:32}  ns a pixel   x plain  copies    call, us   alone, us\n", "case");
            text.extend(cases.iter().map(|CaseCost { name, copies, us, alone_us, ns_per_pixel, multiple, .. }| {
                format!("{name:32}{ns_per_pixel:>12.4}{multiple:>10.2}{copies:>8}{us:>12.1}{alone_us:>12.1}\n")
            }));
            text += &format!("\n{:32}   frame, us   masks on a tenth of it   labels\n", "what masks and labels add to");
            text.extend(overlays.iter().map(|OverlayCost { work, us, masks_percent, labels_percent }| {
                format!("{work:32}{us:>12.1}{masks_percent:>24.1}%{labels_percent:>8.1}%\n")
            }));
        }
        text
    }
}
