//! Embeds the prebuilt kernels, and chooses the builds that suit a GPU and its driver.

use std::fmt;

use super::driver::CudaVersion;

/// One build of all the kernels: either a cubin (machine code for one GPU) or PTX, which the driver compiles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Image {
    /// The compute capability that the image is built for, such as 72 for 7.2.
    sm: u32,
    is_ptx: bool,
    pub bytes: &'static [u8],
}

macro_rules! image {
    ($sm:literal, $kind:literal, $is_ptx:literal) => {
        Image {
            sm: $sm,
            is_ptx: $is_ptx,
            bytes: include_bytes!(concat!("../../../kernels/prebuilt/sm_", $sm, ".", $kind)),
        }
    };
}

macro_rules! cubins {
    ($($sm:literal)*) => { &[$(image!($sm, "cubin", false)),*] };
}

/// An Arm build embeds cubins for the Jetsons and Grace Hopper. Any other card in an Arm server uses the PTX.
#[cfg(target_arch = "aarch64")]
static CUBINS: &[Image] = cubins![53 62 72 87 90];
/// Other builds embed cubins for discrete cards, and for the two Jetsons that the tests simulate.
#[cfg(not(target_arch = "aarch64"))]
static CUBINS: &[Image] = cubins![70 72 75 80 86 87 89 90];
pub static XAVIER_PTX: Image = image!(72, "ptx", true);
pub static GENERIC_PTX: Image = image!(53, "ptx", true);

/// Returns the images to try, best first. The cubins come from CUDA 11, so a 10.x driver cannot load them. NVIDIA
/// promises no compatibility between Tegra's GPUs, so a cubin must match the compute capability exactly.
pub fn candidates(capability: CudaVersion, driver: CudaVersion) -> Vec<Image> {
    let sm = 10 * capability.0 + capability.1;
    let cubin = CUBINS.iter().find(|image| image.sm == sm && driver.0 >= 11);
    let xavier = (sm == XAVIER_PTX.sm).then_some(&XAVIER_PTX);
    let generic = has_kernels_for(capability).then_some(&GENERIC_PTX);
    [cubin, xavier, generic].into_iter().flatten().copied().collect()
}

pub fn has_kernels_for(capability: CudaVersion) -> bool {
    10 * capability.0 + capability.1 >= GENERIC_PTX.sm
}

impl Image {
    pub fn is_ptx(&self) -> bool {
        self.is_ptx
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
            let text = std::str::from_utf8(image.bytes).unwrap();
            assert!(text.starts_with(&format!(".version 6.3\n.target {target}\n")));
            assert!(!text.contains(".extern") && !text.contains(".f64"));
            let parameter = format!("warp_jpeg_param_0[{}]", size_of::<crate::backend::gpu::params::BatchParams>());
            assert!(text.contains(&parameter), "params.rs and params.cuh differ in size");
            let parameter = format!("h264_decide_param_0[{}]", size_of::<crate::backend::gpu::h264::PictureBatch>());
            assert!(text.contains(&parameter), "params.rs and params.cuh of h264/ differ in size");
        }
    }

    #[test]
    fn prebuilt_kernels_match_their_sources() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
        let manifest = std::fs::read_to_string(folder.join("prebuilt/manifest.sha256")).unwrap();
        for (hash, name) in manifest.lines().map(|line| line.split_once("  ").unwrap()) {
            let digest = Sha256::digest(std::fs::read(folder.join(name)).unwrap());
            let actual: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(actual, hash, "{name} has changed: run scripts/build-kernels.sh");
        }
        for entry in [&folder, &folder.join("h264")].into_iter().flat_map(|folder| std::fs::read_dir(folder).unwrap()) {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert!(!name.contains(".cu") || manifest.contains(&format!("/{name}\n")), "{name} was never built");
        }
    }
}
