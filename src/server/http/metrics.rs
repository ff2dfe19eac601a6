//! Serves `/metrics` in the OpenMetrics text format, for Prometheus.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::context::ServerContext;
use super::reply::{self, Reply};
use crate::os::board;
use crate::os::root::Root;
use crate::output::{DiskHealth, DiskStats, Publication};
use crate::pipeline::Reading;
use crate::server::rtsp::RtspStats;

pub fn report(server: &ServerContext) -> Reply {
    let mut registry = Registry::with_prefix("warpline");
    add_counters(&mut registry, server);
    add_gauges(&mut registry, server);
    add_readings(&mut registry, server);
    add_publications(&mut registry, server);
    add_rtsp_server(&mut registry, &server.served.rtsp_stats);
    add_disks(&mut registry, &server.served.disks);
    add_times(&mut registry, server);
    add_board(&mut registry, &Root::live());
    reply::whole("application/openmetrics-text; version=1.0.0; charset=utf-8", text(&registry))
}

fn text(registry: &Registry) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, registry);
    text
}

fn add_counters(registry: &mut Registry, server: &ServerContext) {
    let (stats, traffic) = (&server.served.pipeline.stats, &server.traffic);
    for (name, help, count) in [
        ("frames", "Good frames from the input", stats.frames.get()),
        ("dropped_frames", "Live frames that the backend or an output was too slow for", stats.dropped.get()),
        ("bad_frames", "Damaged frames that were skipped", stats.bad.get()),
        ("gpu_decoded_frames", "JPEG frames that the GPU decoded", stats.gpu_decoded.get()),
        ("pictures", "Pictures that the backend made", stats.pictures.get()),
        ("skipped_pictures", "Pictures that a client was too slow for", stats.skipped.get()),
        ("view_failures", "Attempts to render a view that failed", stats.view_failures.get()),
        ("reconnects", "Times that the input came back", stats.reconnects.get()),
        ("encoder_restarts", "Times that an H.264 encoder failed or stalled", stats.encoder_restarts.get()),
        ("failed_logins", "Wrong tokens and passwords, by any protocol", server.gate.failed_logins()),
        ("http_requests", "Requests", traffic.requests.get()),
        ("http_denied", "Requests refused for their token, origin or host", traffic.denied.get()),
        ("http_turned_away", "Clients for whom there was no place", server.gate.rejected_count()),
        ("http_stalled", "Clients dropped for not reading", traffic.stalled.get()),
        ("http_sent_bytes", "Bytes written to clients", traffic.sent_bytes.get()),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
}

fn add_gauges(registry: &mut Registry, server: &ServerContext) {
    let (pipeline, gate) = (&server.served.pipeline, &server.gate);
    let status = pipeline.health.status();
    for (name, help, value) in [
        ("online", "1 while frames arrive", f64::from(u8::from(status.online))),
        ("fps", "Frames a second from the input", status.fps),
        ("frame_age_seconds", "Time since the last good frame", status.quiet_for.as_secs_f64()),
        ("clients", "Open streams", gate.streams() as f64),
        ("encoders", "H.264 encoders that are running", server.served.encoders.running() as f64),
        ("http_connections", "Open connections", gate.connections() as f64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    let version =
        vec![("version", env!("CARGO_PKG_VERSION").to_owned()), ("backend", server.served.backend.to_owned())];
    registry.register("info", "The version and the backend", labelled([(version, 1.0)]));
    let scene = pipeline.scene.get();
    let each = |figure: &dyn Fn(&str) -> f64| {
        labelled(scene.views.iter().map(|view| (vec![("view", view.name.clone())], figure(&view.name))))
    };
    registry.register("view_clients", "Clients of each view", each(&|view| pipeline.viewer_count(view) as f64));
    let is_failing = |view: &str| f64::from(u8::from(pipeline.view_error(view).is_some()));
    registry.register("view_failing", "1 while a view cannot be rendered", each(&is_failing));
}

fn add_readings(registry: &mut Registry, server: &ServerContext) {
    let pipeline = &server.served.pipeline;
    let views = &pipeline.scene.get().views;
    let each = |figure: fn(Reading) -> f64| {
        labelled(
            views
                .iter()
                .filter_map(|view| Some((vec![("view", view.name.clone())], figure(pipeline.reading(&view.name)?)))),
        )
    };
    registry.register(
        "view_brightness_ratio",
        "A measured view's mean luma, from 0 to 1",
        each(|reading| reading.brightness),
    );
    registry.register(
        "view_motion_ratio",
        "The share of a measured view that has just changed",
        each(|reading| reading.motion),
    );
}

fn add_publications(registry: &mut Registry, server: &ServerContext) {
    let each = |figure: fn(&Publication) -> &AtomicU64| {
        server.served.publications.iter().map(move |state| {
            (vec![("view", state.view.clone()), ("url", state.url.clone())], figure(state).load(Ordering::Relaxed))
        })
    };
    for (name, help, values) in [
        ("rtsp_connected", "1 while an RTSP output is publishing", each(|state| &state.connected)),
        ("rtsp_evicted", "1 while the server keeps ending an RTSP output's sessions", each(|state| &state.evicted)),
    ] {
        registry.register(name, help, labelled(values.map(|(labels, value)| (labels, value as f64))));
    }
    for (name, help, counts) in [
        ("rtsp_failures", "Connections that failed or were lost", each(|state| &state.failures)),
        ("rtsp_sent_pictures", "Pictures that were published", each(|state| &state.sent)),
        ("rtsp_missed_pictures", "Pictures that the server was absent or too slow for", each(|state| &state.missed)),
    ] {
        let family = Family::<Labels, Counter>::default();
        counts.for_each(|(labels, count)| _ = family.get_or_create(&labels).inc_by(count));
        registry.register(name, help, family);
    }
}

fn add_rtsp_server(registry: &mut Registry, stats: &RtspStats) {
    let registry = registry.sub_registry_with_prefix("rtsp_server");
    registry.register("sessions", "Open RTSP sessions", stats.sessions.clone());
    registry.register("readers", "RTSP sessions that are playing", stats.readers.clone());
    for (name, help, counter) in [
        ("requests", "RTSP requests", &stats.requests),
        ("denied", "RTSP requests refused for their login", &stats.denied),
        ("stalled", "RTSP readers dropped for not reading", &stats.stalled),
        ("timeouts", "RTSP sessions whose clients fell silent", &stats.timeouts),
        ("sent_bytes", "Bytes written to RTSP clients", &stats.sent_bytes),
        ("sent_pictures", "Pictures sent to RTSP readers", &stats.sent_pictures),
        ("lost_pictures", "Pictures that an RTSP reader or its encoder was too slow for", &stats.lost_pictures),
        ("unsent_packets", "UDP packets that could not be sent", &stats.unsent_packets),
    ] {
        registry.register(name, help, counter.clone());
    }
}

fn add_disks(registry: &mut Registry, disks: &[Arc<DiskHealth>]) {
    let labels = |disk: &DiskHealth| vec![("output", disk.output.to_string()), ("view", disk.view.clone())];
    let failing = disks.iter().map(|disk| (labels(disk), f64::from(u8::from(disk.stats().is_failing))));
    registry.register("output_failing", "1 while an output's disk is full, missing or stalled", labelled(failing));
    let mut count = |name: &str, help: &str, figure: fn(DiskStats) -> u64| {
        let family = Family::<Labels, Counter>::default();
        for disk in disks {
            family.get_or_create(&labels(disk)).inc_by(figure(disk.stats()));
        }
        registry.register(name, help, family);
    };
    count("output_errors", "Writes that failed", |figures| figures.errors);
    count("output_slow_writes", "Writes that took over two seconds", |figures| figures.slow_writes);
    count("output_lost_writes", "Pictures or MP4 fragments that were not written", |figures| figures.lost);
    count("output_deleted_files", "Files that retention deleted", |figures| figures.deleted);
}

fn add_times(registry: &mut Registry, server: &ServerContext) {
    let stats = &server.served.pipeline.stats;
    for (name, help, times) in [
        ("decode_seconds", "Time to decode a JPEG frame", &stats.decode.0),
        ("h264_latency_seconds", "From capture until a picture is H.264", &stats.h264_latency.0),
        ("transform_seconds", "Time to make and encode a frame's pictures", &stats.render.0),
        ("write_seconds", "Time to write a picture to an output", &stats.write.0),
        ("latency_seconds", "Time from capture to finished pictures", &stats.latency.0),
        ("send_seconds", "Time from a finished picture until a socket has taken all of it", &server.traffic.send),
    ] {
        registry.register(name, help, times.clone());
    }
}

fn add_board(registry: &mut Registry, root: &Root) {
    // A sensor's name is the firmware's text, and label values are not escaped.
    let plain = |name: String| name.replace(|c: char| !c.is_ascii_graphic() || c == '"' || c == '\\', "_");
    let sensors = board::temperatures(root).into_iter().map(|(name, degrees)| (vec![("sensor", plain(name))], degrees));
    registry.register("temperature_celsius", "The board's temperatures", labelled(sensors));
    if let Some(load) = board::gpu_load(root) {
        registry.register("gpu_load_ratio", "How busy the Jetson's GPU is, from 0 to 1", ConstGauge::new(load));
    }
}

type Labels = Vec<(&'static str, String)>;

fn labelled(values: impl IntoIterator<Item = (Labels, f64)>) -> Family<Labels, Gauge<f64, AtomicU64>> {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value);
    }
    family
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_board_s_sensors_are_reported_under_harmless_names() {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in [
            ("sys/class/thermal/thermal_zone0/type", "GPU\"therm\n"),
            ("sys/class/thermal/thermal_zone0/temp", "41500\n"),
            ("sys/devices/gpu.0/load", "250\n"),
        ] {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let mut registry = Registry::default();
        add_board(&mut registry, &Root::at(folder.path()));
        let text = text(&registry);
        assert!(text.contains("temperature_celsius{sensor=\"GPU_therm\"} 41.5\n"), "{text}");
        assert!(text.contains("gpu_load_ratio 0.25\n"), "{text}");
    }
}
