//! Identifies the machine, and reads its power mode, temperatures and GPU load. Each call reads a few small files.

use std::fmt;

use crate::os::root::Root;

/// A Tegra chip's name in the device tree, and its GPU's compute capability.
const CHIPS: [(&str, (u32, u32)); 4] =
    [("tegra210", (5, 3)), ("tegra186", (6, 2)), ("tegra194", (7, 2)), ("tegra234", (8, 7))];

/// Jetson modules by their part numbers. The first number that matches names the module.
const MODULES: [(&str, &str); 8] = [
    ("p2888", "AGX Xavier"),
    ("p3668", "Xavier NX"),
    ("p3701", "AGX Orin"),
    ("p3767-0003", "Orin Nano"),
    ("p3767-0004", "Orin Nano"),
    ("p3767-0005", "Orin Nano"),
    ("p3767-000", "Orin NX"),
    ("p3448", "Nano"),
];

/// The kind of machine that a root file system belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Board {
    /// The model name from the device tree, which only a running system has.
    pub model: Option<String>,
    /// The device tree's `compatible` list, which names the module's part number and the chip.
    compatible: String,
    pub l4t: Option<L4t>,
    pub is_wsl: bool,
}

impl Board {
    pub fn read(root: &Root) -> Self {
        let folders = ["/proc/device-tree", "/sys/firmware/devicetree/base"];
        let tree = |name| folders.iter().find_map(|folder| root.text(format!("{folder}/{name}")));
        let kernel = root.text("/proc/sys/kernel/osrelease").or_else(|| root.text("/proc/version"));
        Self {
            model: tree("model").filter(|model| !model.is_empty()),
            compatible: tree("compatible").unwrap_or_default(),
            l4t: root.text("/etc/nv_tegra_release").and_then(|text| L4t::from_release_file(&text)),
            is_wsl: kernel.map_or(root.exists("/usr/lib/wsl"), |name| name.to_lowercase().contains("microsoft")),
        }
    }

    pub fn is_jetson(&self) -> bool {
        self.l4t.is_some() || self.compatible.contains("nvidia,tegra") || self.model_has("Jetson")
    }

    /// Returns true for the Orin Nano, the one Jetson without a video encoder.
    pub fn is_orin_nano(&self) -> bool {
        self.module().map_or(self.model_has("Orin Nano"), |module| module == "Orin Nano")
    }

    /// Returns whether this is a Jetson with a hardware H.264 encoder, which all but the Orin Nano have.
    pub fn has_hardware_encoder(&self) -> bool {
        self.is_jetson() && !self.is_orin_nano()
    }

    /// Names the Jetson module from its part number, since the model name can be as vague as `Jetson-AGX`.
    pub fn module(&self) -> Option<&'static str> {
        MODULES.iter().find(|(part, _)| self.compatible.contains(part)).map(|(_, name)| *name)
    }

    /// Returns the CUDA compute capability of a known Tegra chip.
    pub fn capability(&self) -> Option<(u32, u32)> {
        CHIPS.iter().find(|(chip, _)| self.compatible.contains(chip)).map(|(_, capability)| *capability)
    }

    fn model_has(&self, words: &str) -> bool {
        self.model.as_ref().is_some_and(|model| model.contains(words))
    }
}

/// A release of Linux for Tegra, such as 35.3.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct L4t(pub u32, pub u32, pub u32);

impl L4t {
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next().unwrap_or(Some(0))?))
    }

    /// Parses `/etc/nv_tegra_release`, which starts like `# R35 (release), REVISION: 3.1, GCID: ...`.
    fn from_release_file(text: &str) -> Option<Self> {
        let major = text.trim_start_matches(['#', ' ']).strip_prefix('R')?.split_whitespace().next()?;
        let revision = text.split_once("REVISION:")?.1.trim_start().split([',', '\n']).next()?;
        Self::parse(&format!("{major}.{revision}"))
    }

    /// Returns the version of the JetPack that ships this release, as exactly as it is known.
    pub fn jetpack(self) -> Option<String> {
        let name = match self {
            Self(32, 7, patch) => return Some(format!("4.6.{patch}")),
            Self(32, 1, _) => "4.2",
            Self(32, 3, _) => "4.3",
            Self(32, 4, 3) => "4.4",
            Self(32, 4, 4) => "4.4.1",
            Self(32, 5, 0) => "4.5",
            Self(32, 5, _) => "4.5.1",
            Self(32, 6, _) => "4.6",
            Self(32, ..) => "4",
            Self(35, 1, _) => "5.0.2",
            Self(35, 2, _) => "5.1",
            Self(35, 3, _) => "5.1.1",
            Self(35, 4, _) => "5.1.2",
            Self(35, 5, _) => "5.1.3",
            Self(35, 6, 0) => "5.1.4",
            Self(35, 6, 1..=3) => "5.1.5",
            Self(35, 6, 4) => "5.1.6",
            Self(34 | 35, ..) => "5",
            Self(36, 2 | 3, _) => "6.0",
            Self(36, 4, 0) => "6.1",
            Self(36, 4, 3) => "6.2",
            Self(36, 4, 4) => "6.2.1",
            Self(36, 5, _) => "6.2.2",
            Self(36, ..) => "6",
            Self(38 | 39, ..) => "7",
            _ => return None,
        };
        Some(name.to_owned())
    }

    /// Returns the CUDA version of the driver that comes with this release.
    pub fn cuda(self) -> Option<(u32, u32)> {
        match self {
            Self(32, ..=3, _) => Some((10, 0)),
            Self(32, ..) => Some((10, 2)),
            Self(34 | 35, ..) => Some((11, 4)),
            Self(36, ..=3, _) => Some((12, 2)),
            Self(36, ..) => Some((12, 6)),
            _ => None,
        }
    }
}

impl fmt::Display for L4t {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

/// One of a Jetson's `nvpmodel` power modes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PowerMode {
    pub id: u32,
    pub name: Option<String>,
}

/// Lists the power modes that this board defines. Their numbers differ from board to board.
pub fn power_modes(root: &Root) -> Vec<PowerMode> {
    let mode = |line: &str| {
        let fields = line.trim().strip_prefix('<')?.trim().strip_prefix("POWER_MODEL")?.trim_end_matches('>');
        let field = |key| fields.split_whitespace().find_map(|field| field.strip_prefix(key));
        Some(PowerMode { id: field("ID=")?.parse().ok()?, name: field("NAME=").map(str::to_owned) })
    };
    root.text("/etc/nvpmodel.conf").unwrap_or_default().lines().filter_map(mode).collect()
}

/// Returns the power mode that is in effect.
pub fn power_mode(root: &Root) -> Option<PowerMode> {
    let status = root.text("/var/lib/nvpmodel/status")?;
    let id = status.split_whitespace().find_map(|field| field.strip_prefix("pmode:"))?.parse().ok()?;
    Some(power_modes(root).into_iter().find(|mode| mode.id == id).unwrap_or(PowerMode { id, name: None }))
}

/// Returns each working sensor's name and its temperature in degrees Celsius.
pub fn temperatures(root: &Root) -> Vec<(String, f64)> {
    let sensor = |zone: &String| {
        let read = |file| root.text(format!("/sys/class/thermal/{zone}/{file}"));
        // The PMIC reports a constant 100 degrees, and a sensor that is offline reports -256.
        let name = read("type").filter(|name| name != "PMIC-Die")?;
        let thousandths = read("temp")?.parse::<i32>().ok().filter(|value| *value > -200_000)?;
        Some((name, f64::from(thousandths) / 1000.0))
    };
    let zones = root.names("/sys/class/thermal");
    zones.iter().filter(|name| name.starts_with("thermal_zone")).filter_map(sensor).collect()
}

/// Returns the load of a Jetson's GPU, from 0 to 1.
pub fn gpu_load(root: &Root) -> Option<f64> {
    let is_gpu = |name: &String| [".gpu", ".gp10b", ".gv11b", ".ga10b"].iter().any(|end| name.ends_with(end));
    let gpus = root.names("/sys/class/devfreq").into_iter().filter(is_gpu);
    let mut files =
        gpus.map(|gpu| format!("/sys/class/devfreq/{gpu}/device/load")).chain(["/sys/devices/gpu.0/load".into()]);
    files.find_map(|file| root.text(file)?.parse::<u32>().ok()).map(|thousandths| f64::from(thousandths) / 1000.0)
}

/// Returns true if an NVIDIA display or 3D controller is on the PCI bus, with or without a driver.
pub fn has_nvidia_card(root: &Root) -> bool {
    root.names("/sys/bus/pci/devices").iter().any(|device| {
        let read = |file| root.text(format!("/sys/bus/pci/devices/{device}/{file}")).unwrap_or_default();
        read("vendor") == "0x10de" && read("class").starts_with("0x03")
    })
}
