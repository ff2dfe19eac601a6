//! Binds `libnvcuvid`, the driver's library for the NVDEC video decoder.
//!
//! The structures follow `cuviddec.h` and `nvcuvid.h` of NVIDIA's Video Codec SDK 11.1. No crate offers them without
//! needing a toolkit to build.

use std::ffi::{c_int, c_uint, c_ulong, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::CUstream;
use libloading::Library;

use super::{CudaStatus, Device, Driver};
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::media::video::VideoCodec;
use crate::os::IS_WINDOWS;
use crate::os::dylib::{VIDEO_DECODER, bare_name};

pub(super) type Handle = *mut c_void;

pub(super) const CHROMA_420: c_uint = 1;
/// This creation flag asks for the video engine, and not for a decoder in CUDA kernels.
pub(super) const PREFER_VIDEO_ENGINE: c_ulong = 4;
pub(super) const END_OF_STREAM: c_ulong = 1;
/// This packet flag says that the packet holds a whole picture, so the parser need not wait for the next one.
pub(super) const END_OF_PICTURE: c_ulong = 8;
/// The decode statuses of a picture with errors, which the decoder has left or has concealed.
pub(super) const DECODE_ERRORS: [c_uint; 2] = [8, 9];

pub(super) fn codec_id(codec: VideoCodec) -> c_uint {
    if codec == VideoCodec::H264 { 4 } else { 8 }
}

/// `CUVIDDECODECAPS`.
#[repr(C)]
#[derive(Default)]
struct RawCapabilities {
    codec: c_uint,
    chroma_format: c_uint,
    bit_depth_minus_8: c_uint,
    reserved: [c_uint; 3],
    is_supported: u8,
    engines: u8,
    output_formats: u16,
    max_size: [c_uint; 2],
    max_macroblocks: c_uint,
    min_size: [u16; 2],
    reserved_end: [c_uint; 11],
}

/// `CUVIDEOFORMAT`, which the parser fills.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct SequenceFormat {
    pub codec: c_uint,
    frame_rate: [c_uint; 2],
    pub is_progressive: u8,
    pub bit_depth_minus_8: u8,
    chroma_bit_depth_minus_8: u8,
    pub min_surfaces: u8,
    pub coded_size: [c_uint; 2],
    /// The left, top, right and bottom of the part that is shown.
    pub display_area: [c_int; 4],
    pub chroma_format: c_uint,
    rest: [c_uint; 5],
}

/// `CUVIDDECODECREATEINFO`. An output format of 0 is NV12, and a deinterlacing mode of 0 leaves the fields woven.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct DecoderSettings {
    pub coded_size: [c_ulong; 2],
    pub decode_surfaces: c_ulong,
    pub codec: c_uint,
    pub chroma_format: c_uint,
    pub flags: c_ulong,
    pub bit_depth_minus_8: c_ulong,
    pub is_intra_only: c_ulong,
    pub max_size: [c_ulong; 2],
    pub reserved: c_ulong,
    pub display_area: [i16; 4],
    pub output_format: c_uint,
    pub deinterlacing: c_uint,
    pub output_size: [c_ulong; 2],
    pub output_surfaces: c_ulong,
    pub context_lock: usize,
    pub output_area: [i16; 4],
    pub reserved_end: [c_ulong; 5],
}

/// The first fields of `CUVIDPICPARAMS`, which only the parser creates.
#[repr(C)]
pub(super) struct PictureToDecode {
    size_in_macroblocks: [c_int; 2],
    pub surface: c_int,
    is_field: c_int,
    is_bottom_field: c_int,
    pub is_second_field: c_int,
}

/// The first field of `CUVIDPARSERDISPINFO`, which only the parser creates.
#[repr(C)]
pub(super) struct PictureToShow {
    pub surface: c_int,
}

/// `CUVIDPARSERPARAMS`. Each callback returns 0 to report a failure.
#[repr(C)]
pub(super) struct ParserSettings {
    pub codec: c_uint,
    pub max_surfaces: c_uint,
    pub clock_rate: c_uint,
    pub error_threshold: c_uint,
    pub display_delay: c_uint,
    pub reserved: [c_uint; 5],
    pub user_data: *mut c_void,
    pub on_sequence: unsafe extern "C" fn(*mut c_void, *mut SequenceFormat) -> c_int,
    pub on_decode: unsafe extern "C" fn(*mut c_void, *mut PictureToDecode) -> c_int,
    pub on_display: unsafe extern "C" fn(*mut c_void, *mut PictureToShow) -> c_int,
    pub reserved_end: [usize; 8],
}

/// `CUVIDSOURCEDATAPACKET`.
#[repr(C)]
pub(super) struct SourcePacket {
    pub flags: c_ulong,
    pub len: c_ulong,
    pub data: *const u8,
    pub timestamp: i64,
}

/// `CUVIDPROCPARAMS`.
#[repr(C)]
pub(super) struct MapSettings {
    pub is_progressive: c_int,
    pub unused: [c_uint; 13],
    pub stream: CUstream,
    pub reserved: [u64; 25],
}

/// `CUVIDGETDECODESTATUS`.
#[repr(C)]
#[derive(Default)]
pub(super) struct DecodeStatus {
    pub status: c_uint,
    reserved: [c_uint; 31],
    reserved_end: [usize; 8],
}

#[cfg(target_pointer_width = "64")]
const _: () = {
    assert!(size_of::<RawCapabilities>() == 88 && size_of::<SequenceFormat>() == 64);
    assert!(size_of::<ParserSettings>() == 136 && size_of::<MapSettings>() == 264 && size_of::<DecodeStatus>() == 192);
    // An `unsigned long` has 64 bits on Linux, and 32 on Windows.
    let (settings, packet) = if IS_WINDOWS { (112, 24) } else { (176, 32) };
    assert!(size_of::<DecoderSettings>() == settings && size_of::<SourcePacket>() == packet);
};

/// Declares the library's calls. Each becomes a field of `VideoCalls`.
macro_rules! video_calls {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case, private_interfaces)]
        pub(super) struct VideoCalls {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> CudaStatus,)*
        }

        impl VideoCalls {
            fn bind(library: &Library) -> Result<Self> {
                let missing = |name| Error::failed(format!("{VIDEO_DECODER} lacks {name}; update NVIDIA's driver"));
                Ok(Self {
                    // SAFETY: these are the signatures in NVIDIA's headers, and the library is never unloaded.
                    $($name: *unsafe { library.get(stringify!($name)) }.map_err(|_| missing(stringify!($name)))?,)*
                })
            }
        }
    };
}

video_calls! {
    cuvidGetDecoderCaps(*mut RawCapabilities);
    cuvidCreateVideoParser(*mut Handle, *mut ParserSettings);
    cuvidParseVideoData(Handle, *mut SourcePacket);
    cuvidDestroyVideoParser(Handle);
    cuvidCreateDecoder(*mut Handle, *mut DecoderSettings);
    cuvidDecodePicture(Handle, *mut PictureToDecode);
    cuvidGetDecodeStatus(Handle, c_int, *mut DecodeStatus);
    cuvidMapVideoFrame64(Handle, c_int, *mut u64, *mut c_uint, *mut MapSettings);
    cuvidUnmapVideoFrame64(Handle, u64);
    cuvidDestroyDecoder(Handle);
}

/// What a GPU's decoder can do for one codec and bit depth, in 4:2:0.
#[derive(Clone, Copy, Debug)]
pub struct DecoderLimits {
    /// The number of engines, each of which can decode a stream of its own.
    pub engines: usize,
    pub min_size: Size,
    pub max_size: Size,
    pub max_macroblocks: u32,
}

/// The loaded library.
pub struct VideoLibrary {
    pub(super) calls: VideoCalls,
}

impl VideoLibrary {
    /// Returns the process's library, which is loaded on first use.
    pub fn get(driver: &Driver) -> Result<&'static Self> {
        static LIBRARY: OnceLock<Result<VideoLibrary>> = OnceLock::new();
        LIBRARY.get_or_init(|| Self::load(driver)).as_ref().map_err(Clone::clone)
    }

    fn load(driver: &Driver) -> Result<Self> {
        // SAFETY: loading runs the library's initialisers, and libnvcuvid's ask nothing of the caller.
        let open = |path| unsafe { Library::new(path) }.ok();
        let beside_driver = || open(driver.path.with_file_name(VIDEO_DECODER));
        let library = bare_name(VIDEO_DECODER).and_then(open).or_else(beside_driver).ok_or_else(|| {
            let remedy = if IS_WINDOWS {
                "install NVIDIA's driver again"
            } else {
                "install the driver's package libnvidia-decode, or give a container \
                 NVIDIA_DRIVER_CAPABILITIES=compute,video"
            };
            Error::failed(format!("{VIDEO_DECODER} cannot be loaded; {remedy}"))
        })?;
        let calls = VideoCalls::bind(&library);
        // The library may have started threads, so its code must stay mapped.
        std::mem::forget(library);
        Ok(Self { calls: calls? })
    }

    /// Returns `None` if the GPU cannot decode such a stream into NV12.
    pub fn limits(&self, device: &Device, codec: VideoCodec, bit_depth: u32) -> Result<Option<DecoderLimits>> {
        let (codec, bit_depth_minus_8) = (codec_id(codec), bit_depth.saturating_sub(8));
        let mut raw = RawCapabilities { codec, chroma_format: CHROMA_420, bit_depth_minus_8, ..Default::default() };
        device.enter()?;
        // SAFETY: a context is current, and the call writes only into the structure.
        unsafe { (self.calls.cuvidGetDecoderCaps)(&mut raw) }.check("cuvidGetDecoderCaps")?;
        // An old driver leaves the engines and the output formats at 0. NV12 is the first format.
        let gives_nv12 = raw.output_formats == 0 || raw.output_formats & 1 == 1;
        Ok((raw.is_supported != 0 && gives_nv12).then_some(DecoderLimits {
            engines: raw.engines.max(1).into(),
            min_size: Size::new(raw.min_size[0].into(), raw.min_size[1].into()),
            max_size: Size::new(raw.max_size[0], raw.max_size[1]),
            max_macroblocks: raw.max_macroblocks,
        }))
    }
}
