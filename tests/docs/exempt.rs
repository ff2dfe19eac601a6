//! Lists everything in the docs that these tests do not run, with the reason for each exemption.

use crate::pages::read_all;
use crate::problems::Problems;

/// Commands of other programs that are not run. Each entry has the start of the command and the reason.
pub const COMMANDS: &[(&str, &str)] = &[
    ("sudo dpkg -i ", "changes the machine; the vm suite does it"),
    ("sudoedit /etc/warpline/warpline.toml", "needs a person"),
    ("sudo systemctl enable --now warpline", "needs systemd; the vm suite does it"),
    ("systemctl status warpline", "needs systemd; the vm suite reads the same status"),
    ("journalctl -u warpline", "needs systemd; the vm suite reads the same journal"),
    ("tar xf Jetson_Linux_", "needs NVIDIA's archive"),
    ("sudo tar xpf Tegra_Linux_", "needs NVIDIA's archive"),
    ("tar xf target/package/", "the install suite does it"),
    ("pip install ./python", "the python suite does it"),
    ("podman ", "needs an engine; the container suite does it"),
    ("docker compose up", "needs an engine; the container suite does it"),
    ("kubectl apply -k", "needs a cluster; the manifests suite does it"),
    ("mkdir -m 700 secrets", "prepares the Compose file's secrets, as the manifests suite does"),
    ("echo 'rtsp://USER:PASSWORD@CAMERA/live' >", "prepares a pod's secret, as the manifests suite does"),
    ("openssl rand -hex 16", "a file stands in for its result"),
];

/// Code blocks that are not run. Each entry has the page, the start of the block and the reason.
///
/// The `http` tests still request the warpline URLs in these blocks.
pub const BLOCKS: &[(&str, &str, &str)] = &[
    ("docs/design/architecture.md", "capture ──▶", "a diagram"),
    ("docs/design/architecture.md", "reader ──▶", "a diagram"),
    ("docs/reference/video.md", "rtsp://cam/live:", "a line of the log; tests/cli/video_nvdec.rs expects it"),
    ("docs/design/architecture.md", "cli/ ", "a list of folders"),
    ("docs/reference/arrays.md", "use warpline::arrays", "a doctest compiles it, and a copy runs on the CPU"),
    ("docs/reference/vision.md", "use warpline::vision", "a doctest runs it"),
    ("docs/design/library.md", "warpline/*.py", "a list of folders"),
    ("docs/guide/windows.md", "warpline doctor", "needs Windows; the wine suite runs the same commands"),
    ("docs/guide/windows.md", "input = 'D:", "needs Windows; the wine suite reads such paths"),
    ("docs/guide/integrations.md", "cameras:", "Frigate's settings"),
    ("docs/guide/integrations.md", "action: onvif.ptz", "an action of Home Assistant"),
    ("docs/guide/integrations.md", "sudo ip link add", "changes the machine's network"),
    ("docs/guide/integrations.md", "streams:", "go2rtc's settings"),
    ("docs/guide/integrations.md", "import cv2", "an endless loop in another program"),
    ("docs/guide/integrations.md", "scrape_configs:", "Prometheus's settings"),
];

/// Inline code that looks like one of warpline's commands, flags or variables, but is not one.
pub const SPANS: &[(&str, &str)] = &[
    ("warpline journal 1", "a file's first line"),
    ("warpline doctor found a failure", "a message"),
    ("--blank", "ustreamer's flag"),
];

/// warpline commands that are not run. The test checks only that their arguments parse.
pub const PARSE_ONLY: &[(&str, &str)] = &[
    ("bench", "takes too long"),
    ("accept", "takes minutes; tests/cli/accept.rs runs it"),
    ("health", "needs a service on a fixed port; tests/cli/health.rs runs it"),
    ("calibrate", "needs pictures; tests/cli/calibrate.rs runs it"),
];

/// Words that are replaced before a command runs, either to fill in a placeholder or to reduce the work.
pub const SUBSTITUTIONS: &[(&str, &str)] =
    &[("FORMULA", "x/w"), ("LENS", "equidistant"), ("524288x5120", "524288x4"), ("300", "2")];

/// Metrics that this machine may not have. src/server/http/metrics.rs tests them on a mock board.
pub const METRICS: &[&str] = &["gpu_load_ratio", "temperature_celsius"];

#[test]
fn every_exemption_is_used() {
    let (mut problems, docs) = (Problems::default(), read_all(&["README.md", "docs"]));
    let pairs = [COMMANDS, SPANS, PARSE_ONLY, SUBSTITUTIONS].concat().into_iter().map(|(text, _)| text);
    for text in pairs.chain(BLOCKS.iter().map(|(_, start, _)| *start)).chain(METRICS.iter().copied()) {
        problems.require(docs.contains(text), format!("the docs no longer have `{text}`"));
    }
}
