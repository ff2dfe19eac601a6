//! Compares the documented routes and metrics with those of a service on loopback.

use std::net::TcpListener;

use crate::pages::{Page, code_spans, has_word, read_all};
use crate::problems::Problems;
use crate::served::{CLIP, Served, eventually, with_clip};
use crate::{exempt, outside};

/// The flags for a small, measured view named `door`, which is the name that the docs' recipes use.
const DOOR_VIEW: &str = "--backend cpu --view name=door,size=64x64,sub=32x32,measure=true";
const SOAP_CALL: &str = "<Envelope><Body><GetScopes xmlns='http://www.onvif.org/ver10/device/wsdl'/></Body></Envelope>";
const MASK: &str = r#"{"points": [[0, 0], [1, 0], [0, 1]]}"#;

#[test]
fn every_documented_route_answers() {
    let (rig, mut problems) = (with_clip(), Problems::default());
    let service = Served::start(&rig, &format!("{CLIP} {DOOR_VIEW}"));
    let integrations = read_all(&["docs/guide/integrations.md"]);
    let recipes =
        integrations.split("http://jetson:8080").skip(1).map(|rest| rest.split(['`', '"', '\n']).next().unwrap());
    let routes = Page::named("reference/http").table("Routes");
    for path in routes.spans_in_column(0).iter().map(String::as_str).chain(recipes) {
        if !path.contains(".ts") || outside::ffmpeg().is_some() {
            let answer = match path.replace("NAME", "door") {
                path if path == "/onvif/device_service" => service.request("POST", &path, &[], SOAP_CALL),
                path => service.get(&path),
            };
            problems.require(answer.status == 200, format!("{path} is not served"));
        }
    }
    let state = &routes.rows.iter().find(|row| row[0] == "`/state`").unwrap()[1];
    let keys: Vec<_> = service.get("/state").json()["warpline"].as_object().unwrap().keys().cloned().collect();
    problems.require_same_names("/state", &code_spans(state)[1..], &keys);

    for request in Page::named("reference/http").table("The steering API").spans_in_column(0) {
        let (method, path) = request.split_once(' ').unwrap_or(("GET", &request));
        service.request("POST", "/api/views", &[], r#"{"name": "spare", "size": "32x32"}"#);
        service.request("PUT", "/api/views/spare/presets/home", &[], "");
        service.request("PUT", "/api/masks/spare", &[], MASK);
        let body = match path {
            "/api/setup/level" => r#"{"horizon": [[0.3, 0.5], [0.7, 0.5]]}"#,
            _ if path.contains("masks") => MASK,
            _ => "{}",
        };
        let status =
            service.request(method, &path.replace("NAME", "spare").replace("PRESET", "home"), &[], body).status;
        // The clip is blank, so it has no lines to straighten.
        let wanted = if path.ends_with("straighten") { 422..423 } else { 200..300 };
        problems.require(wanted.contains(&status), format!("{request} gives {status}"));
    }
}

/// A server cannot list its routes, so this test takes them from the string literals in the routers' match patterns.
#[test]
fn every_route_is_documented() {
    let (mut problems, routers) =
        (Problems::default(), read_all(&["src/server/http/routes.rs", "src/server/http/api/mod.rs"]));
    let routes = [
        Page::named("reference/http").table("Routes").spans_in_column(0),
        Page::named("reference/http").table("The steering API").spans_in_column(0),
    ];
    let routes = routes.concat().join(" ");
    let patterns = routers.lines().filter_map(|line| line.split_once(" => ")).map(|(pattern, _)| pattern.trim());
    let patterns = patterns.filter(|pattern| pattern.contains("[\"") || pattern.starts_with("\"s"));
    let words: Vec<_> = patterns.flat_map(|pattern| pattern.split('"').skip(1).step_by(2)).collect();
    assert!(words.len() > 20);
    for word in words {
        problems.require(
            word.split('.').all(|part| has_word(&routes, part)),
            format!("the route `{word}` is undocumented"),
        );
    }
}

#[test]
fn the_metrics_are_the_documented_ones() {
    let Some(_) = outside::ffmpeg() else { return };
    let (rig, silent_server) = (with_clip(), TcpListener::bind("127.0.0.1:0").unwrap());
    let outputs = format!("-o {{n}}.jpg,fps=1 -o rtsp://{}/door", silent_server.local_addr().unwrap());
    let service = Served::start(&rig, &format!("-i demo,size=64x64,fps=5 {DOOR_VIEW} {outputs}"));
    let text = eventually("a measured view", || {
        Some(service.get("/metrics").text()).filter(|text| text.contains("motion_ratio{"))
    });
    let kinds = text.lines().filter_map(|line| line.strip_prefix("# TYPE warpline_")?.split_once(' '));
    let real = kinds.map(|(name, kind)| format!("{name}{}", if kind == "counter" { "_total" } else { "" }));
    let real: Vec<_> = real.chain(exempt::METRICS.iter().map(|name| name.to_string())).collect();

    let mut listed = Vec::new();
    for page in Page::all() {
        listed.extend(
            page.tables()
                .iter()
                .filter(|table| table.header[0].starts_with("Metric"))
                .flat_map(|table| table.spans_in_column(0)),
        );
        listed.extend(
            code_spans(&page.prose).into_iter().filter(|span| span.starts_with("warpline_") && !span.contains('.')),
        );
    }
    let mut problems = Problems::default();
    let mut documented = Vec::new();
    for series in listed.iter().map(|series| series.trim_start_matches("warpline_")) {
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        if name.is_empty() || name.ends_with('…') {
            continue;
        }
        documented.push(name.to_owned());
        let line = text.lines().find(|line| line.starts_with(&format!("warpline_{name}{{")));
        for label in labels.split([',', '}']).filter(|label| !label.is_empty() && !exempt::METRICS.contains(&name)) {
            problems.require(line.is_some_and(|line| line.contains(label)), format!("{name} has no label {label}"));
        }
    }
    problems.require_same_names("metrics", &documented, &real);
}
