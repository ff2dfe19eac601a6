//! Finds the real driver library, passing over any toolkit's stub, and binds its calls.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUDA_RESOURCE_DESC, CUDA_RESOURCE_VIEW_DESC, CUDA_TEXTURE_DESC, CUcontext, CUdevice,
    CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUfunction_attribute, CUjit_option, CUjitInputType,
    CUlinkState, CUmodule, CUpointer_attribute, CUstream, CUtexObject,
};
use libloading::Library;

use super::CudaStatus;
use crate::os::board::Board;
use crate::os::dylib::{self, CUDA_DRIVER};
use crate::os::host;

/// The folders in which Linux systems install the driver. They are searched if the loader finds a stub or nothing.
pub const DRIVER_FOLDERS: [&str; 10] = [
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/wsl/lib",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/nvidia/lib64",
    "/usr/local/nvidia/lib",
    "/run/opengl-driver/lib",
];

/// Fails to compile unless cudarc, whose declarations are generated from `cuda.h`, gives the call these arguments.
/// Each check is an unused constant, so none of cudarc's loader reaches the binary. A name after `as` is the
/// successor that cudarc declares in place of a CUDA 10.2 call; the two have the same signature.
macro_rules! check_against_cudarc {
    ($name:ident($($argument:ty),*) as $successor:ident) => {
        check_against_cudarc!($successor($($argument),*));
    };
    ($name:ident($($argument:ty),*)) => {
        const _: unsafe fn($($argument),*) -> cudarc::driver::sys::CUresult = cudarc::driver::sys::$name;
    };
}
#[cfg(all(test, planted_wrong_access))]
pub(super) use check_against_cudarc;

// Our calls return `CudaStatus` where cudarc's return the enum `CUresult`, which cannot hold a newer driver's codes.
const _: () = assert!(size_of::<CudaStatus>() == size_of::<cudarc::driver::sys::CUresult>());

/// Declares the driver's calls. Each becomes a field of `Calls`, and is checked against cudarc.
macro_rules! calls {
    ($($name:ident($($argument:ty),*) $(as $successor:ident)?;)*) => {
        $(check_against_cudarc!($name($($argument),*) $(as $successor)?);)*

        #[allow(non_snake_case)]
        pub(super) struct Calls {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> CudaStatus,)*
        }

        impl Calls {
            /// Looks up every call. The error is the name of the first one that the library lacks.
            fn bind(library: &Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: each signature is checked against cudarc's, and `Driver` keeps the library loaded.
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|_| stringify!($name))?,)*
                })
            }
        }
    };
}

/// The argument of `cuInit`. That call is bound before the others, because a toolkit's stub may lack them.
type InitFlags = c_uint;
check_against_cudarc!(cuInit(InitFlags));

calls! {
    cuDriverGetVersion(*mut c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxSetFlags(CUdevice, c_uint) as cuDevicePrimaryCtxSetFlags_v2;
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease(CUdevice) as cuDevicePrimaryCtxRelease_v2;
    cuCtxSetCurrent(CUcontext);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSynchronize();
    cuLinkCreate_v2(c_uint, *mut CUjit_option, *mut *mut c_void, *mut CUlinkState);
    cuLinkAddData_v2(
        CUlinkState, CUjitInputType, *mut c_void, usize, *const c_char, c_uint, *mut CUjit_option, *mut *mut c_void
    );
    cuLinkComplete(CUlinkState, *mut *mut c_void, *mut usize);
    cuLinkDestroy(CUlinkState);
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, c_uint, *mut CUjit_option, *mut *mut c_void);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleUnload(CUmodule);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuLaunchKernel(
        CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void
    );
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemAllocManaged(*mut CUdeviceptr, usize, c_uint);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuPointerGetAttribute(*mut c_void, CUpointer_attribute, CUdeviceptr);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventDestroy_v2(CUevent);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamAttachMemAsync(CUstream, CUdeviceptr, usize, c_uint);
    cuStreamQuery(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamDestroy_v2(CUstream);
    cuTexObjectCreate(
        *mut CUtexObject, *const CUDA_RESOURCE_DESC, *const CUDA_TEXTURE_DESC, *const CUDA_RESOURCE_VIEW_DESC
    );
    cuTexObjectDestroy(CUtexObject);
}

/// A CUDA version or a compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CudaVersion(pub u32, pub u32);

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The reason why no driver can be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DriverProblem {
    Missing,
    /// The file is there, but the loader refuses it or it lacks a call.
    Unusable {
        path: PathBuf,
        cause: String,
    },
    /// Only a toolkit's stub was found.
    Stub(PathBuf),
    /// `cuInit` failed.
    Refused {
        path: PathBuf,
        status: CudaStatus,
    },
}

impl DriverProblem {
    /// Describes the problem, with its likeliest cause on this board. A Jetson's driver gives several different codes
    /// when the user may not open its device nodes.
    pub fn explain(&self, board: &Board) -> String {
        match self {
            Self::Refused { status: CudaStatus(100 | 801 | 999), .. } if board.is_jetson() => format!(
                "{self}. This user is probably not in the `video` group, or on JetPack 6 in `render`; add it with \
                 `sudo usermod -aG video USER`, and log in again"
            ),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for DriverProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "no NVIDIA driver is installed ({CUDA_DRIVER} was not found)"),
            Self::Unusable { path, cause } => {
                write!(f, "the NVIDIA driver {} cannot be used: {cause}; reinstall it", path.display())
            }
            Self::Stub(path) => {
                write!(f, "{} is a CUDA toolkit's stub and no real driver was found; install one", path.display())
            }
            Self::Refused { path, status } => write!(f, "cuInit in {} failed with {status}", path.display()),
        }
    }
}

/// The loaded and initialised driver library.
pub struct Driver {
    pub(super) calls: Calls,
    pub path: PathBuf,
    pub version: CudaVersion,
    /// The path of a stub that came before the real driver on the library path.
    pub skipped_stub: Option<PathBuf>,
    _library: Library,
}

impl Driver {
    /// Returns the process's driver, which is loaded and initialised on first use.
    pub fn get() -> Result<&'static Self, &'static DriverProblem> {
        static DRIVER: OnceLock<Result<Driver, DriverProblem>> = OnceLock::new();
        DRIVER.get_or_init(Self::find).as_ref()
    }

    fn find() -> Result<Self, DriverProblem> {
        let folders = host::library_folders().into_iter();
        let files = folders.chain(DRIVER_FOLDERS.map(PathBuf::from)).map(|folder| folder.join(CUDA_DRIVER));
        let (mut stub, mut unusable) = (None, None);
        let files = files.filter(|file| file.is_absolute() && file.exists());
        for candidate in dylib::bare_name(CUDA_DRIVER).into_iter().chain(files) {
            match Self::load(&candidate) {
                Ok(driver) => return Ok(Self { skipped_stub: stub, ..driver }),
                Err(DriverProblem::Missing) => {}
                Err(DriverProblem::Stub(path)) => stub = stub.or(Some(path)),
                Err(problem @ DriverProblem::Unusable { .. }) => unusable = unusable.or(Some(problem)),
                Err(refused) => return Err(refused),
            }
        }
        Err(unusable.or(stub.map(DriverProblem::Stub)).unwrap_or(DriverProblem::Missing))
    }

    fn load(candidate: &Path) -> Result<Self, DriverProblem> {
        // SAFETY: loading runs the library's initialisers, and libcuda's ask nothing of the caller.
        let library = unsafe { Library::new(candidate) }.map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            // A failure by bare name may only mean absence. `find` tries each existing file by its full path next.
            if candidate.is_absolute() {
                DriverProblem::Unusable { path: candidate.to_owned(), cause }
            } else {
                DriverProblem::Missing
            }
        })?;
        let unusable =
            |path: &Path, call| DriverProblem::Unusable { path: path.to_owned(), cause: format!("it lacks {call}") };
        // SAFETY: this is cuInit's signature in cuda.h, and `library` outlives the call.
        let init = *unsafe { library.get::<unsafe extern "C" fn(InitFlags) -> CudaStatus>("cuInit") }
            .map_err(|_| unusable(candidate, "cuInit"))?;
        // SAFETY: `library` is still loaded.
        let path = unsafe { dylib::file_holding(init as *const c_void) }.unwrap_or_else(|| candidate.to_owned());
        // SAFETY: cuInit takes flags, which must be zero.
        let status = unsafe { init(0) };
        if status.is_stub() {
            return Err(DriverProblem::Stub(path));
        }
        let calls = match (status, Calls::bind(&library)) {
            (CudaStatus::SUCCESS, Ok(calls)) => calls,
            (status, bound) => {
                // A real driver may have started threads, so its code must stay mapped.
                std::mem::forget(library);
                return Err(match bound {
                    Err(call) if status == CudaStatus::SUCCESS => unusable(&path, call),
                    _ => DriverProblem::Refused { path, status },
                });
            }
        };
        let mut number = 0;
        // SAFETY: the call writes one integer. If it fails the version stays 0.0, and PTX is loaded.
        let _ = unsafe { (calls.cuDriverGetVersion)(&mut number) };
        let version = CudaVersion(number as u32 / 1000, number as u32 % 1000 / 10);
        Ok(Self { calls, path, version, skipped_stub: None, _library: library })
    }
}

/// Makes a driver call and turns its status into an error that names it.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        ($driver.calls.$name)($($argument),*).check(stringify!($name).trim_end_matches("_v2"))
    };
}
pub(super) use call;
