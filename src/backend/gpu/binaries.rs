//! Embeds the prebuilt kernels, and chooses the builds that suit a GPU and its driver.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use super::driver::{CudaVersion, Device, Module};
use crate::base::error::{Error, Result};

/// One build of a module of kernels: either a cubin (machine code for one GPU) or PTX, which the driver compiles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Image {
    /// The compute capability that the image is built for, such as 72 for 7.2.
    sm: u32,
    is_ptx: bool,
    /// The service's images for the Xavier are stored as they are, and all others are compressed with gzip.
    stored: &'static [u8],
}

const XAVIER: u32 = 72;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

macro_rules! image {
    (72, $kind:literal, $is_ptx:literal) => {
        Image {
            sm: XAVIER,
            is_ptx: $is_ptx,
            stored: include_bytes!(concat!("../../../kernels/prebuilt/sm_72.", $kind)),
        }
    };
    ($sm:literal, $kind:literal, $is_ptx:literal) => {
        Image {
            sm: $sm,
            is_ptx: $is_ptx,
            stored: include_bytes!(concat!("../../../kernels/prebuilt/sm_", $sm, ".", $kind, ".gz")),
        }
    };
}

macro_rules! cubins {
    ($($sm:tt)*) => { &[$(image!($sm, "cubin", false)),*] };
}

/// An Arm build embeds cubins for the Jetsons and Grace Hopper. Any other card in an Arm server uses the PTX.
#[cfg(target_arch = "aarch64")]
static CUBINS: &[Image] = cubins![53 62 72 87 90];
/// Other builds embed cubins for discrete cards, and for the two Jetsons that the tests simulate.
#[cfg(not(target_arch = "aarch64"))]
static CUBINS: &[Image] = cubins![70 72 75 80 86 87 89 90];
pub static XAVIER_PTX: Image = image!(72, "ptx", true);
pub static GENERIC_PTX: Image = image!(53, "ptx", true);

/// The builds of one `kernels/library/NAME.cu`, which `library_module!` embeds.
pub struct LibraryModule {
    pub cubins: &'static [Image],
    pub ptx: Image,
}

/// Embeds `kernels/prebuilt/NAME/`. Keep the result in a `static` that only the library reaches, so that the linker
/// leaves it out of the `warpline` command.
macro_rules! library_module {
    ($name:literal) => {{
        #[cfg(target_arch = "aarch64")]
        let module = library_module!($name: 53 62 72 87 90);
        #[cfg(not(target_arch = "aarch64"))]
        let module = library_module!($name: 70 72 75 80 86 87 89 90);
        module
    }};
    ($name:literal: $($sm:literal)*) => {
        $crate::backend::gpu::binaries::LibraryModule {
            cubins: const { &[$(library_module!($name, $sm, "cubin", false)),*] },
            ptx: library_module!($name, 53, "ptx", true),
        }
    };
    ($name:literal, $sm:literal, $kind:literal, $is_ptx:literal) => {
        $crate::backend::gpu::binaries::Image::new(
            $sm,
            $is_ptx,
            include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/prebuilt/", $name, "/sm_", $sm, ".", $kind, ".gz")),
        )
    };
}
pub(crate) use library_module;

impl LibraryModule {
    /// Loads the best build that the driver takes. Call this on first use, and keep the result.
    pub fn load(&self, device: &Arc<Device>) -> Result<Arc<Module>> {
        let capability = device.properties.capability;
        let cubin = matching_cubin(self.cubins, capability, device.driver.version);
        let images: Vec<_> =
            cubin.into_iter().chain(has_kernels_for(capability).then_some(&self.ptx)).copied().collect();
        load_first(device, &images, |image| Module::load_directly(device, &image.bytes()?))
    }
}

/// Returns what `load` makes of the first of `images` that the driver takes.
pub fn load_first<T>(device: &Device, images: &[Image], load: impl Fn(Image) -> Result<T>) -> Result<T> {
    let (name, capability) = (&device.properties.name, device.properties.capability);
    let mut refusals = Vec::new();
    for image in images {
        if let Some(refusal) = refusals.last() {
            log::warn!("{refusal}; trying the {image}");
        }
        if image.is_ptx() {
            log::info!("the driver is compiling the {image}, which is slow only until it has cached the result");
        }
        match load(*image) {
            Ok(loaded) => return Ok(loaded),
            Err(error) => refusals.push(format!("the {image} was refused: {error}")),
        }
    }
    let cause = if images.is_empty() { "the oldest supported is 5.3".to_owned() } else { refusals.join("; ") };
    Err(Error::failed(format!("no kernel for this GPU ({name}, compute capability {capability}): {cause}")))
}

/// The cubins come from CUDA 11, so a 10.x driver cannot load them. NVIDIA promises no compatibility between Tegra's
/// GPUs, so a cubin must match the compute capability exactly.
fn matching_cubin(cubins: &[Image], capability: CudaVersion, driver: CudaVersion) -> Option<&Image> {
    cubins.iter().find(|image| image.sm == 10 * capability.0 + capability.1 && driver.0 >= 11)
}

/// Returns the images of the service's kernels to try, best first.
pub fn candidates(capability: CudaVersion, driver: CudaVersion) -> Vec<Image> {
    let sm = 10 * capability.0 + capability.1;
    let cubin = matching_cubin(CUBINS, capability, driver);
    let xavier = (sm == XAVIER_PTX.sm).then_some(&XAVIER_PTX);
    let generic = has_kernels_for(capability).then_some(&GENERIC_PTX);
    [cubin, xavier, generic].into_iter().flatten().copied().collect()
}

pub fn has_kernels_for(capability: CudaVersion) -> bool {
    10 * capability.0 + capability.1 >= GENERIC_PTX.sm
}

impl Image {
    pub const fn new(sm: u32, is_ptx: bool, stored: &'static [u8]) -> Self {
        Self { sm, is_ptx, stored }
    }

    pub fn is_ptx(&self) -> bool {
        self.is_ptx
    }

    pub fn bytes(&self) -> Result<Cow<'static, [u8]>> {
        if !self.stored.starts_with(GZIP_MAGIC) {
            return Ok(self.stored.into());
        }
        let mut bytes = Vec::new();
        let unpacked = flate2::read::GzDecoder::new(self.stored).read_to_end(&mut bytes);
        unpacked
            .map_err(|error| Error::failed(format!("cannot unpack the {self}: {error}; install warpline again")))?;
        Ok(bytes.into())
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_ptx, self.sm) {
            (true, sm) if sm == GENERIC_PTX.sm => write!(f, "generic PTX"),
            (true, sm) => write!(f, "sm_{sm} PTX"),
            (false, sm) => write!(f, "sm_{sm} cubin"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use sha2::{Digest, Sha256};

    use super::*;

    fn names(capability: CudaVersion, driver: CudaVersion) -> Vec<String> {
        candidates(capability, driver).iter().map(Image::to_string).collect()
    }

    #[test]
    fn each_jetpack_gets_what_it_can_load() {
        assert_eq!(names(CudaVersion(7, 2), CudaVersion(11, 4)), ["sm_72 cubin", "sm_72 PTX", "generic PTX"]);
        assert_eq!(names(CudaVersion(7, 2), CudaVersion(10, 2)), ["sm_72 PTX", "generic PTX"]);
        assert_eq!(names(CudaVersion(8, 7), CudaVersion(12, 6)), ["sm_87 cubin", "generic PTX"]);
        assert_eq!(names(CudaVersion(12, 0), CudaVersion(13, 0)), ["generic PTX"]);
        assert!(names(CudaVersion(5, 2), CudaVersion(12, 0)).is_empty());
    }

    #[test]
    fn the_ptx_is_old_enough_and_takes_our_parameters() {
        for (image, target) in [(XAVIER_PTX, "sm_72"), (GENERIC_PTX, "sm_53")] {
            let text = String::from_utf8(image.bytes().unwrap().into()).unwrap();
            assert!(text.starts_with(&format!(".version 6.3\n.target {target}\n")));
            assert!(!text.contains(".extern") && !text.contains(".f64"));
            for (kernel, size) in [
                ("warp_jpeg", size_of::<super::super::params::BatchParams>()),
                ("pyramid_halve", size_of::<super::super::pyramid_kernels::PyramidParams>()),
                ("view_stats", size_of::<super::super::stats_kernel::StatsParams>()),
                ("fill_masks", size_of::<super::super::mask_painter::MaskParams>()),
                ("h264_decide", size_of::<super::super::h264::PictureBatch>()),
            ] {
                assert!(
                    text.contains(&format!("{kernel}_param_0[{size}]")),
                    "Rust and CUDA differ on {kernel}'s argument"
                );
            }
        }
    }

    #[test]
    fn prebuilt_kernels_match_their_sources() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
        let checked_manifest = |module: &str| {
            let manifest =
                std::fs::read_to_string(folder.join("prebuilt").join(module).join("manifest.sha256")).unwrap();
            for (hash, name) in manifest.lines().map(|line| line.split_once("  ").unwrap()) {
                let digest = Sha256::digest(std::fs::read(folder.join(name)).unwrap());
                assert_eq!(hex::encode(digest), hash, "{name} has changed: run scripts/build-kernels.sh {module}");
            }
            manifest
        };
        for entry in std::fs::read_dir(folder.join("library")).into_iter().flatten() {
            if let Some(module) = entry.unwrap().file_name().to_str().unwrap().strip_suffix(".cu") {
                checked_manifest(module);
            }
        }
        let manifest = checked_manifest("");
        for entry in [&folder, &folder.join("h264")].into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap()) {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert!(!name.contains(".cu") || manifest.contains(&format!("/{name}\n")), "{name} was never built");
        }
    }
}
