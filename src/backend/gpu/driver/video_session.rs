//! One stream on NVDEC: NVIDIA's parser, the decoder that it drives, and the copy of each picture into our memory.
//!
//! The parser calls back from inside `cuvidParseVideoData`: at a new sequence, for each picture to decode, and for each
//! picture to show. A surface may be reused as soon as the last of these returns, so the picture is copied there.

use std::ffi::{c_int, c_ulong, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use super::library::call;
use super::nvcuvid::{
    CHROMA_420, DECODE_ERRORS, DecodeStatus, DecoderSettings, END_OF_PICTURE, END_OF_STREAM, Handle, MapSettings,
    PREFER_VIDEO_ENGINE, ParserSettings, PictureToDecode, PictureToShow, SequenceFormat, SourcePacket, VideoLibrary,
    codec_id,
};
use super::{Device, DeviceMemory, Span, Stream};
use crate::base::error::{Error, ErrorKind, Result};
use crate::media::codec::VideoPacket;
use crate::media::frame::{Layout, Plane};
use crate::media::video::VideoFormat;

/// NVDEC has no more decode surfaces than this.
const MAX_SURFACES: usize = 32;
/// An old driver does not say how many surfaces a stream needs. This many suit any stream.
const FALLBACK_SURFACES: u8 = 20;
/// Unless latency matters, the parser runs this many pictures ahead, which keeps the engine busy during each copy.
const DISPLAY_DELAY: u8 = 2;

/// Takes each picture in the order in which they are shown. An error ends the session.
pub type SurfaceHandler = Box<dyn FnMut(DecodedSurface) -> Result<()>>;

/// The picture that is decoded into a surface and has not been shown yet.
#[derive(Clone, Copy, Default)]
struct SurfaceUse {
    pts: u64,
    /// The parser has skipped a picture that this one may refer to.
    follows_skipped: bool,
}

/// A decoder and the place of the shown picture in its output surface.
struct EngineDecoder {
    handle: Handle,
    settings: DecoderSettings,
    left_and_top: [usize; 2],
    is_progressive: bool,
}

/// Everything that the callbacks work with.
struct SessionState {
    library: &'static VideoLibrary,
    device: Arc<Device>,
    stream: Stream,
    format: VideoFormat,
    is_low_latency: bool,
    handler: SurfaceHandler,
    decoder: Option<EngineDecoder>,
    surfaces: [Option<SurfaceUse>; MAX_SURFACES],
    /// The picture that is being parsed, until the parser asks for it to be decoded.
    parsing: Option<SurfaceUse>,
    may_reorder: bool,
    /// A callback can only return a number, so it leaves the reason for its failure here.
    error: Option<Error>,
}

pub struct VideoSession {
    parser: Handle,
    /// The parser holds this pointer too, so the state must not be a `Box`, which would claim to be its only owner.
    state: NonNull<SessionState>,
}

impl VideoSession {
    pub fn new(
        device: &Arc<Device>,
        format: VideoFormat,
        is_low_latency: bool,
        handler: SurfaceHandler,
    ) -> Result<Self> {
        let (library, stream) = (VideoLibrary::get(device.driver)?, Stream::new(device)?.without_polling());
        let state = SessionState {
            library,
            device: device.clone(),
            stream,
            format,
            is_low_latency,
            handler,
            decoder: None,
            surfaces: [None; MAX_SURFACES],
            parsing: None,
            may_reorder: false,
            error: None,
        };
        let mut session = Self { parser: null_mut(), state: NonNull::from(Box::leak(Box::new(state))) };
        let mut settings = ParserSettings {
            codec: codec_id(format.codec),
            // The answer to the sequence callback replaces this number.
            max_surfaces: 1,
            clock_rate: 0,
            // Damaged pictures are decoded too, so that their status can be asked for.
            error_threshold: 100,
            display_delay: if is_low_latency { 0 } else { DISPLAY_DELAY.into() },
            reserved: [0; 5],
            user_data: session.state.as_ptr().cast(),
            on_sequence,
            on_decode,
            on_display,
            reserved_end: [0; 8],
        };
        // SAFETY: the call writes one handle, and the state outlives the parser.
        unsafe { call!(library, cuvidCreateVideoParser(&mut session.parser, &mut settings)) }?;
        Ok(session)
    }

    /// Decodes one picture. The handler gets whichever pictures are then due.
    pub fn decode(&mut self, packet: &VideoPacket) -> Result<()> {
        let state = self.state();
        let follows_skipped = state.parsing.is_some() && !packet.is_idr;
        (state.parsing, state.may_reorder) =
            (Some(SurfaceUse { pts: packet.pts, follows_skipped }), packet.may_reorder);
        self.parse(END_OF_PICTURE, &packet.data)
    }

    /// Gives the handler every picture that is left. The next packet must be an IDR picture.
    pub fn flush(&mut self) -> Result<()> {
        self.parse(END_OF_STREAM, &[])
    }

    fn state(&mut self) -> &mut SessionState {
        // SAFETY: the state lives as long as the session, and the parser uses it only during `parse`.
        unsafe { self.state.as_mut() }
    }

    fn parse(&mut self, flags: c_ulong, data: &[u8]) -> Result<()> {
        let state = self.state();
        let library = state.device.enter().and(Ok(state.library))?;
        let pointer = if data.is_empty() { std::ptr::null() } else { data.as_ptr() };
        let mut packet = SourcePacket { flags, len: data.len() as c_ulong, data: pointer, timestamp: 0 };
        // SAFETY: the parser is alive, it only reads the data, and no borrow of the state is held across the call.
        let parsed = unsafe { call!(library, cuvidParseVideoData(self.parser, &mut packet)) };
        let state = self.state();
        state.error.take().map_or(parsed, Err).map_err(|error| state.stream.fatal_if_lost(error))
    }
}

impl Drop for VideoSession {
    fn drop(&mut self) {
        let (parser, library) = (self.parser, self.state().library);
        if !parser.is_null() {
            // SAFETY: the parser is ours, and is not used again.
            let _ = unsafe { (library.calls.cuvidDestroyVideoParser)(parser) };
        }
        // SAFETY: the state came from a `Box`, and the parser that shared it is gone.
        unsafe { Box::from_raw(self.state.as_ptr()) }.destroy_decoder();
    }
}

/// Runs a callback's work, and turns its result into the number that the parser expects.
///
/// # Safety
/// `state` must be a session's state, during that session's `parse`.
unsafe fn callback(state: *mut c_void, work: impl FnOnce(&mut SessionState) -> Result<c_int>) -> c_int {
    // SAFETY: the caller vouches for the pointer, and `parse` holds no other borrow of the state.
    let state = unsafe { &mut *state.cast::<SessionState>() };
    if state.error.is_some() {
        return 0;
    }
    work(state).map_err(|error| state.error = Some(error)).unwrap_or(0)
}

unsafe extern "C" fn on_sequence(state: *mut c_void, sequence: *mut SequenceFormat) -> c_int {
    // SAFETY: the parser passes our state, and a format that is valid during the call.
    unsafe { callback(state, |state| state.begin_sequence(&*sequence)) }
}

unsafe extern "C" fn on_decode(state: *mut c_void, picture: *mut PictureToDecode) -> c_int {
    // SAFETY: the parser passes our state, and a picture's whole parameters, which are valid during the call.
    unsafe { callback(state, |state| state.decode(picture).map(|()| 1)) }
}

unsafe extern "C" fn on_display(state: *mut c_void, picture: *mut PictureToShow) -> c_int {
    // SAFETY: the parser passes our state, and a picture that is valid during the call, or null at the end.
    unsafe {
        callback(state, |state| picture.as_ref().map_or(Ok(()), |picture| state.show(picture.surface)).map(|()| 1))
    }
}

fn no_decoder() -> Error {
    Error::failed("NVIDIA's parser has given a picture that belongs to no sequence")
}

impl SessionState {
    /// Makes a decoder unless the present one suits the sequence, and returns its number of surfaces.
    fn begin_sequence(&mut self, sequence: &SequenceFormat) -> Result<c_int> {
        let ([left, top, right, bottom], [width, height]) = (sequence.display_area.map(i64::from), sequence.coded_size);
        // NVIDIA's H.264 parser ignores a crop at the left or the top, so the picture is found from its other two edges.
        let size = self.format.size;
        let corner = [right - i64::from(size.width), bottom - i64::from(size.height)];
        let is_inside = corner.iter().all(|&edge| edge >= 0) && right <= width.into() && bottom <= height.into();
        if !is_inside || ![[0, 0], corner].contains(&[left, top]) {
            let (width, height) = (right - left, bottom - top);
            return Err(Error::failed(format!("NVIDIA's parser takes the {size} pictures for {width}x{height}")));
        }
        let needed = if sequence.min_surfaces == 0 { FALLBACK_SURFACES } else { sequence.min_surfaces };
        let surfaces = needed.saturating_add(DISPLAY_DELAY + 1).min(MAX_SURFACES as u8);
        // The output is the whole coded picture, so that the decoder's scaler never touches it. The copy crops it.
        let coded_size = [width, height].map(c_ulong::from);
        let mut settings = DecoderSettings {
            coded_size,
            decode_surfaces: surfaces.into(),
            codec: sequence.codec,
            chroma_format: sequence.chroma_format,
            flags: PREFER_VIDEO_ENGINE,
            bit_depth_minus_8: sequence.bit_depth_minus_8.into(),
            max_size: coded_size,
            display_area: [0, 0, width as i16, height as i16],
            output_size: coded_size,
            output_surfaces: 1,
            ..DecoderSettings::default()
        };
        let mut handle = self.decoder.as_ref().map_or(null_mut(), |decoder| decoder.handle);
        if self.decoder.as_ref().is_none_or(|decoder| decoder.settings != settings) {
            if sequence.chroma_format != CHROMA_420 {
                return Err(Error::failed("NVIDIA's parser does not take the pictures for 4:2:0"));
            }
            self.destroy_decoder();
            // SAFETY: a context is current, and the call writes one handle.
            unsafe { call!(self.library, cuvidCreateDecoder(&mut handle, &mut settings)) }?;
        }
        let (left_and_top, is_progressive) = (corner.map(|edge| edge as usize), sequence.is_progressive != 0);
        self.decoder = Some(EngineDecoder { handle, settings, left_and_top, is_progressive });
        Ok(surfaces.into())
    }

    /// # Safety
    /// `picture` must point to the parser's whole `CUVIDPICPARAMS`.
    unsafe fn decode(&mut self, picture: *mut PictureToDecode) -> Result<()> {
        let decoder = self.decoder.as_ref().ok_or_else(no_decoder)?;
        // SAFETY: the caller vouches for the picture, and the decoder is alive.
        let (surface, is_second_field) = unsafe {
            call!(self.library, cuvidDecodePicture(decoder.handle, picture))?;
            ((*picture).surface, (*picture).is_second_field != 0)
        };
        let parsed = self.parsing.take();
        if !is_second_field {
            *self.surfaces.get_mut(surface as usize).ok_or_else(no_decoder)? = parsed;
        }
        // The parser holds pictures back unless the stream promises not to reorder them, and many cameras do not.
        if self.is_low_latency && !self.may_reorder && decoder.is_progressive { self.show(surface) } else { Ok(()) }
    }

    fn show(&mut self, index: c_int) -> Result<()> {
        let Some(picture) = self.surfaces.get_mut(index as usize).and_then(Option::take) else { return Ok(()) };
        let decoder = self.decoder.as_ref().ok_or_else(no_decoder)?;
        (self.handler)(DecodedSurface { library: self.library, decoder, stream: &mut self.stream, index, picture })
    }

    fn destroy_decoder(&mut self) {
        if let Some(decoder) = self.decoder.take() {
            // SAFETY: the decoder is ours, none of its surfaces is mapped, and it is not used again.
            self.device.release(|_| unsafe { call!(self.library, cuvidDestroyDecoder(decoder.handle)) });
        }
    }
}

/// A picture in one of the decoder's surfaces.
pub struct DecodedSurface<'a> {
    library: &'static VideoLibrary,
    decoder: &'a EngineDecoder,
    stream: &'a mut Stream,
    index: c_int,
    picture: SurfaceUse,
}

impl DecodedSurface<'_> {
    pub fn pts(&self) -> u64 {
        self.picture.pts
    }

    /// Waits for the picture, and copies it into an NV12 frame of the stream's size. Returns whether it is damaged.
    pub fn copy_to(self, memory: &mut DeviceMemory, layout: &Layout) -> Result<bool> {
        let Self { library, decoder, stream, index, picture } = self;
        let (mut address, mut pitch, mut status) = (0, 0, DecodeStatus::default());
        let mut settings = MapSettings { is_progressive: 1, unused: [0; 13], stream: stream.handle, reserved: [0; 25] };
        let mut is_mapped = false;
        // Mapping queues work on the stream too, so it is done where a wait is certain to follow.
        let copied = stream.run(|work| {
            // SAFETY: the decoder and the stream are alive, and the call writes one address and one pitch.
            unsafe {
                call!(library, cuvidMapVideoFrame64(decoder.handle, index, &mut address, &mut pitch, &mut settings))
            }?;
            is_mapped = true;
            let (stride, rows) = (pitch as usize, (decoder.settings.output_size[1] as usize).next_multiple_of(2));
            let [left, top] = decoder.left_and_top;
            let planes = [top, rows + top / 2].map(|row| Plane { offset: row * stride + left, stride });
            // The surface stays mapped until this work has ended.
            let (surface, frame) = (Span::new(address, stride * rows * 3 / 2), work.lend_device(memory));
            (0..).zip(planes).zip(layout.planes()).try_for_each(|((index, from), to)| {
                work.copy_rows((surface, from), (frame, *to), layout.format.plane_shape(index, layout.size))
            })
        });
        if !is_mapped {
            return copied.map(|()| false);
        }
        // SAFETY: the decoder is alive, and the GPU has finished with the mapping.
        let (asked, unmapped) = unsafe {
            let asked = call!(library, cuvidGetDecodeStatus(decoder.handle, index, &mut status));
            (asked, call!(library, cuvidUnmapVideoFrame64(decoder.handle, address)))
        };
        // GPUs before Maxwell's second generation cannot report a status, and their pictures count as whole.
        let asked = asked.or_else(|error| if error.kind() == ErrorKind::Fatal { Err(error) } else { Ok(()) });
        copied.and(asked).and(unmapped).map(|()| picture.follows_skipped || DECODE_ERRORS.contains(&status.status))
    }
}
