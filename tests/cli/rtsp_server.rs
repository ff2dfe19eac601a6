//! Tests the built-in RTSP server, with real clients and with one of our own that can see every packet.

mod client;
mod players;
mod protocol;

use crate::rig::Rig;
use crate::served::Served;

/// Arguments for an endless clip of grey frames at 30 a second. They need a folder from `with_clip`.
const GREY_VIEWS: &str = "-i clip.y4m --loop --lens pinhole,fov=90 --view name=door,size=64x48,fov=40,sub=32x24";

/// A running warpline with both of its ports.
struct RtspServed {
    http: Served,
    address: String,
}

impl RtspServed {
    fn start(rig: &Rig, arguments: &str) -> Self {
        let quick = "--backend cpu --encoder x264 --keyframe-interval 0.3 --rtsp-listen 127.0.0.1:0";
        Self::of(Served::start(rig, &format!("{quick} {arguments}")))
    }

    fn of(http: Served) -> Self {
        http.await_log("serving on rtsp://");
        let address = http.log().split_once("serving on rtsp://").unwrap().1.split('/').next().unwrap().to_owned();
        Self { http, address }
    }

    /// Waits until a metric has a value. A server that has a token must have `steer` as that.
    #[track_caller]
    fn await_metric(&self, name: &str, wanted: f64) {
        let start = format!("warpline_{name} ");
        crate::served::eventually(&format!("{name} to be {wanted}"), || {
            let text = self.http.get("/metrics?token=steer").text();
            text.lines()
                .find_map(|line| line.strip_prefix(&start))
                .filter(|value| value.parse() == Ok(wanted))
                .map(drop)
        });
    }
}
