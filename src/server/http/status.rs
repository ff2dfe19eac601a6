//! Serves `/healthz` and `/state`, which tell how the service is doing.

use hyper::StatusCode;
use serde_json::json;

use super::context::ServerContext;
use super::reply::{self, Reply};
use crate::output::alarms;

/// `warpline health --alive` fails on this answer, because only a restart helps.
pub const HUNG: &str = "the pipeline has hung\n";

/// This route needs no token, so it leaves the cause of any trouble to `/state`.
pub fn health(server: &ServerContext) -> Reply {
    let pipeline = &server.served.pipeline;
    let (status, text) = match pipeline.health.status().online {
        _ if pipeline.liveness.has_hung(&pipeline.stats) => (StatusCode::SERVICE_UNAVAILABLE, HUNG),
        true if pipeline.has_every_view_failed() => (StatusCode::SERVICE_UNAVAILABLE, "no view can be rendered\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "no frames\n"),
        true if alarms(&server.served.publications).is_empty() => (StatusCode::OK, "ok\n"),
        true => (StatusCode::SERVICE_UNAVAILABLE, "an RTSP output keeps losing its stream\n"),
    };
    let mut reply = reply::whole("text/plain", text);
    *reply.status_mut() = status;
    reply
}

/// Describes the first view as ustreamer would, and the whole service under `warpline`.
pub fn state(server: &ServerContext) -> Reply {
    let (served, pipeline) = (&server.served, &server.served.pipeline);
    let (status, scene) = (pipeline.health.status(), pipeline.scene.get());
    let frame_size = status.camera.map(|camera| camera.frame_size);
    let first = scene.views.first();
    let (width, height) =
        first.and_then(|view| view.size).or(frame_size).map_or((0, 0), |size| (size.width, size.height));
    let viewers = first.map_or(0, |view| pipeline.viewer_count(&view.name));
    let alarms = [alarms(&served.publications), pipeline.alarms()].concat();
    let whole_fps = status.fps.round() as u64;
    reply::json(&json!({
        "ok": true,
        "result": {
            "instance_id": "",
            "encoder": {"type": served.backend.to_uppercase(), "quality": scene.quality},
            "source": {
                "resolution": {"width": width, "height": height},
                "online": status.online,
                "desired_fps": status.nominal_fps.round() as u64,
                "captured_fps": whole_fps,
            },
            "stream": {"queued_fps": if viewers > 0 { whole_fps } else { 0 }, "clients": viewers, "clients_stat": {}},
        },
        "warpline": {
            "version": env!("CARGO_PKG_VERSION"),
            "backend": served.backend,
            "hardware": served.hardware,
            "online": status.online,
            "trouble": status.trouble,
            "alarms": alarms,
            "fps": (status.fps * 100.0).round() / 100.0,
            "frame_size": frame_size.map(|size| size.to_string()),
            "frames": pipeline.stats.frames.get(),
            "dropped": pipeline.stats.dropped.get(),
            "bad": pipeline.stats.bad.get(),
            "clients": server.gate.streams(),
        },
    }))
}
