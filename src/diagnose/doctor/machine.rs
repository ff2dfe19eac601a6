//! Describes the machine under examination, and checks the board itself: its model, release, power mode and
//! temperature.

use std::collections::BTreeMap;

use super::check::Check;
use crate::os::board::{self, Board, PowerMode};
use crate::os::root::Root;

/// Jetsons start thermal throttling not far above this temperature.
const HOT_CELSIUS: f64 = 90.0;

/// The program that runs a container. Its name is the one that the report shows.
#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Kubernetes,
    Podman,
    Docker,
}

/// The facts about the machine that most checks need.
pub struct Machine<'a> {
    pub root: &'a Root,
    pub board: Board,
    /// The environment variables that a program on the machine would see.
    pub variables: BTreeMap<String, String>,
    /// The machine has a GPU or the user asked for one, so a GPU that cannot be used is a failure.
    pub expects_gpu: bool,
    pub container: Option<Engine>,
}

impl<'a> Machine<'a> {
    pub fn read(root: &'a Root, variables: BTreeMap<String, String>, asked_for_gpu: bool) -> Self {
        let board = Board::read(root);
        // The variables describe this process's own container, and not a root that it is given to read.
        let own = |name: &str| variables.get(name).map(String::as_str).filter(|_| root.is_live());
        let signs = [
            (Engine::Kubernetes, own("KUBERNETES_SERVICE_HOST").is_some()),
            // Podman leaves its file out of a read-only container.
            (Engine::Podman, root.exists("/run/.containerenv") || own("container") == Some("podman")),
            (Engine::Docker, root.exists("/.dockerenv")),
        ];
        let container = signs.into_iter().find_map(|(engine, is_there)| is_there.then_some(engine));
        // A container sees the host's PCI bus even if it was not given the GPU, so a card on the bus proves nothing
        // there.
        let has_card = root.exists("/dev/nvidiactl") || (board::has_nvidia_card(root) && container.is_none());
        Self { root, variables, expects_gpu: asked_for_gpu || board.is_jetson() || has_card, board, container }
    }

    /// Reports an unusable GPU, as a failure if the machine should have one and as a warning otherwise.
    pub fn no_gpu(&self, name: &'static str, cause: impl Into<String>, fix: impl Into<String>) -> Check {
        if self.expects_gpu { Check::fail(name, cause, fix) } else { Check::warn(name, cause, fix) }
    }

    pub fn checks(&self) -> Vec<Check> {
        let load = board::gpu_load(self.root).map(|load| Check::ok("gpu-load", format!("{:.0}%", load * 100.0)));
        [Some(self.identity()), self.release(), self.power(), self.temperatures_check(), load]
            .into_iter()
            .flatten()
            .collect()
    }

    fn identity(&self) -> Check {
        let board = &self.board;
        let mut name = match (&board.model, board.module()) {
            (Some(model), Some(module)) if !model.contains(module) => format!("Jetson {module} ({model})"),
            (Some(model), _) => model.clone(),
            (None, Some(module)) => format!("Jetson {module}"),
            (None, None) if board.is_jetson() => "a Jetson, with no device tree to say which".to_owned(),
            (None, None) if board.is_wsl => "Windows Subsystem for Linux (WSL)".to_owned(),
            (None, None) if self.root.exists("/etc") || self.root.exists("/usr") => "not a Jetson".to_owned(),
            (None, None) => {
                let cause = "this folder has neither etc nor usr, so it is likely not a root file system";
                return Check::warn(
                    "board",
                    cause,
                    "give --root the folder that has them, such as Linux_for_Tegra/rootfs",
                );
            }
        };
        if board.is_orin_nano() {
            name.push_str(", which has no video encoder");
        }
        let release = self.root.text("/etc/os-release").unwrap_or_default();
        let system = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
        name.extend(system.map(|system| format!("; {}", system.trim_matches('"'))));
        Check::ok("board", name)
    }

    fn release(&self) -> Option<Check> {
        let unknown = || {
            let cause = "/etc/nv_tegra_release is missing or unreadable, so the release is unknown";
            Check::warn("l4t", cause, "sudo apt install --reinstall nvidia-l4t-core")
        };
        let Some(l4t) = self.board.l4t else { return self.board.is_jetson().then(unknown) };
        let jetpack = l4t.jetpack().map(|name| format!(", JetPack {name}")).unwrap_or_default();
        Some(Check::ok("l4t", format!("L4T {l4t}{jetpack}")))
    }

    fn power(&self) -> Option<Check> {
        let mode = board::power_mode(self.root)?;
        let name = mode.name.as_ref().map_or(format!("mode {}", mode.id), |name| format!("{name} (mode {})", mode.id));
        let is_fastest = |mode: &PowerMode| mode.name.as_ref().is_some_and(|name| name.starts_with("MAXN"));
        Some(match board::power_modes(self.root).into_iter().find(is_fastest) {
            Some(fastest) if !is_fastest(&mode) => Check::warn(
                "power-mode",
                format!("{name} holds the clocks down, which matters only if frames are dropped"),
                format!("sudo nvpmodel -m {}  # if the supply and the cooling allow", fastest.id),
            ),
            _ => Check::ok("power-mode", name),
        })
    }

    fn temperatures_check(&self) -> Option<Check> {
        let sensors = board::temperatures(self.root);
        let (hottest, celsius) = sensors.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let all: Vec<String> = sensors.iter().map(|(name, celsius)| format!("{name} {celsius:.0}°C")).collect();
        Some(if *celsius >= HOT_CELSIUS && self.board.is_jetson() {
            let cause = format!("{hottest} is hot enough that the board will likely slow down: {}", all.join(", "));
            Check::warn("temperatures", cause, "check the fan and the airflow, or choose a lower mode with nvpmodel")
        } else {
            Check::ok("temperatures", all.join(", "))
        })
    }
}
