//! Reads the NUT container (versions 3 and 4), as ffmpeg writes it to a pipe. It is the one format in which ffmpeg
//! carries any codec, raw frames included, with exact timestamps. Checksums are skipped, since a pipe loses nothing.

use std::io::{self, Read};

use super::{garbled, read_bytes};

const FILE_ID: &[u8; 25] = b"nut/multimedia container\0";
/// Every packet that is not a frame starts with this byte and seven more that give its kind.
const START: u8 = b'N';
const MAIN_HEADER: [u8; 7] = [b'M', 0x7a, 0x56, 0x1f, 0x5f, 0x04, 0xad];
const STREAM_HEADER: [u8; 7] = [b'S', 0x11, 0x40, 0x5b, 0xf2, 0xf9, 0xdb];
const SYNC_POINT: [u8; 7] = [b'K', 0xe4, 0xad, 0xee, 0xca, 0x45, 0x69];
/// Above this length a packet's header has a checksum, and a frame never has an elided start.
const SHORT_BYTES: u64 = 4096;

// These flags say which fields a frame's header has.
const HAS_PTS: u64 = 8;
const HAS_STREAM: u64 = 16;
const HAS_SIZE: u64 = 32;
const HAS_CHECKSUM: u64 = 64;
const HAS_RESERVED: u64 = 128;
const HAS_SIDE_DATA: u64 = 256;
const HAS_ELISION: u64 = 1024;
const HAS_MATCH_TIME: u64 = 2048;
const HAS_FLAGS: u64 = 4096;
const IS_INVALID: u64 = 8192;

/// The defaults for which a frame's first byte stands.
#[derive(Clone, Copy, Default)]
struct FrameCode {
    flags: u64,
    pts_delta: i64,
    size_unit: u64,
    stream: u64,
    size: u64,
    reserved: u64,
    elision: u64,
}

#[derive(Clone, Debug, Default)]
pub struct NutStream {
    /// The codec's tag, or for raw video the pixel format's.
    pub fourcc: Vec<u8>,
    pub extradata: Vec<u8>,
    /// For video, these are the width, the height and the two terms of the pixel aspect. For sound, they are the two
    /// terms of the sample rate and the number of channels.
    pub fields: [u64; 4],
    time_base: (u64, u64),
    pts_bits: u64,
    last_pts: i64,
}

/// A frame whose bytes come next in the input.
pub struct NutFrame {
    pub stream: usize,
    pub time: f64,
    /// The frame's first bytes, which the container has left out. The other `len` must be read.
    pub elided: Vec<u8>,
    pub len: usize,
    /// The codec's new private data, if it changes with this frame.
    pub extradata: Option<Vec<u8>>,
}

pub struct NutReader<R> {
    pub input: R,
    pub streams: Vec<NutStream>,
    time_bases: Vec<(u64, u64)>,
    codes: Vec<FrameCode>,
    elisions: Vec<Vec<u8>>,
}

fn byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}

/// Reads a number in groups of seven bits, the highest first.
fn unsigned(input: &mut impl Read) -> io::Result<u64> {
    let mut value = 0;
    loop {
        let byte = byte(input)?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Ok(value);
        }
    }
}

fn signed(input: &mut impl Read) -> io::Result<i64> {
    // The codes 0, 1, 2, 3 and 4 stand for 0, 1, -1, 2 and -2.
    unsigned(input).map(|code| if code % 2 == 1 { code.div_ceil(2) as i64 } else { -((code / 2) as i64) })
}

fn sized_bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let len = unsigned(input)?;
    read_bytes(input, len as usize)
}

impl<R: Read> NutReader<R> {
    /// Reads the headers of the file and of each stream.
    pub fn new(mut input: R) -> io::Result<Self> {
        if read_bytes(&mut input, FILE_ID.len())? != FILE_ID {
            return Err(garbled("it is not NUT"));
        }
        let mut reader =
            Self { input, streams: Vec::new(), time_bases: Vec::new(), codes: Vec::new(), elisions: Vec::new() };
        let mut stream_count = None;
        while stream_count != Some(reader.streams.len() as u64) {
            match (byte(&mut reader.input)?, reader.packet()?) {
                (START, (MAIN_HEADER, body)) => stream_count = Some(reader.main_header(&mut &body[..])?),
                (START, (STREAM_HEADER, body)) => reader.stream_header(&mut &body[..])?,
                _ => return Err(garbled("a header is missing")),
            }
        }
        Ok(reader)
    }

    /// Reads up to the next frame's bytes. The end of the input is reported as `UnexpectedEof`.
    pub fn next_frame(&mut self) -> io::Result<NutFrame> {
        loop {
            match byte(&mut self.input)? {
                START => {
                    if let (SYNC_POINT, body) = self.packet()? {
                        self.sync_point(unsigned(&mut &body[..])?)?;
                    }
                }
                code => return self.frame(code),
            }
        }
    }

    /// Reads the kind and the body of a packet whose first byte has been read.
    fn packet(&mut self) -> io::Result<([u8; 7], Vec<u8>)> {
        let mut kind = [0; 7];
        self.input.read_exact(&mut kind)?;
        let len = unsigned(&mut self.input)?;
        read_bytes(&mut self.input, if len > SHORT_BYTES { 4 } else { 0 })?;
        Ok((kind, read_bytes(&mut self.input, len as usize)?))
    }

    /// Returns the number of streams.
    fn main_header(&mut self, body: &mut &[u8]) -> io::Result<u64> {
        let has_minor_version = unsigned(body)? > 3;
        let _minor_version = has_minor_version.then(|| unsigned(body)).transpose()?;
        let (stream_count, _max_distance) = (unsigned(body)?, unsigned(body)?);
        self.time_bases =
            (0..unsigned(body)?).map(|_| Ok((unsigned(body)?, unsigned(body)?))).collect::<io::Result<_>>()?;
        self.codes.clear();
        let mut code = FrameCode { size_unit: 1, ..FrameCode::default() };
        while self.codes.len() < 256 {
            // Each entry gives the first of these fields, and describes a run of codes that differ only in their size.
            let (flags, fields) = (unsigned(body)?, unsigned(body)?);
            code.pts_delta = if fields > 0 { signed(body)? } else { code.pts_delta };
            let given = (1..fields).map(|_| unsigned(body)).collect::<io::Result<Vec<_>>>()?;
            let field = |index: usize, default| given.get(index).copied().unwrap_or(default);
            let (size_unit, stream, elision) =
                (field(0, code.size_unit), field(1, code.stream), field(6, code.elision));
            code = FrameCode { flags, size_unit, stream, size: field(2, 0), reserved: field(3, 0), elision, ..code };
            for step in 0..field(4, size_unit.saturating_sub(code.size)).min(256) {
                self.codes.extend((self.codes.len() == usize::from(START)).then_some(code));
                self.codes.push(FrameCode { size: code.size.wrapping_add(step), ..code });
            }
        }
        let elisions = (0..unsigned(body)?).map(|_| sized_bytes(body));
        self.elisions = [Ok(Vec::new())].into_iter().chain(elisions).collect::<io::Result<_>>()?;
        Ok(stream_count)
    }

    fn stream_header(&mut self, body: &mut &[u8]) -> io::Result<()> {
        let (_id, class, fourcc) = (unsigned(body)?, unsigned(body)?, sized_bytes(body)?);
        let time_base =
            self.time_bases.get(unsigned(body)? as usize).copied().filter(|(ticks, rate)| *ticks.min(rate) > 0);
        let time_base = time_base.ok_or_else(|| garbled("a stream has no time base"))?;
        let [pts_bits, _max_distance, _delay, _flags] =
            [unsigned(body)?, unsigned(body)?, unsigned(body)?, unsigned(body)?];
        let mut stream =
            NutStream { fourcc, extradata: sized_bytes(body)?, time_base, pts_bits, ..NutStream::default() };
        let field_count = [4, 3].get(class as usize).copied().unwrap_or(0);
        stream.fields[..field_count].iter_mut().try_for_each(|field| unsigned(body).map(|value| *field = value))?;
        self.streams.push(stream);
        if pts_bits < 32 { Ok(()) } else { Err(garbled("timestamps are too long")) }
    }

    /// Sets every stream's clock to a time that holds the index of its own time base.
    fn sync_point(&mut self, time: u64) -> io::Result<()> {
        let index = time.checked_rem(self.time_bases.len() as u64).ok_or_else(|| garbled("there is no time base"))?;
        let (pts, (ticks, rate)) = (time / self.time_bases.len() as u64, self.time_bases[index as usize]);
        for NutStream { time_base, last_pts, .. } in &mut self.streams {
            let scaled = (u128::from(pts) * u128::from(ticks)).saturating_mul(time_base.1.into());
            *last_pts = scaled.checked_div(u128::from(rate) * u128::from(time_base.0)).unwrap_or(0) as i64;
        }
        Ok(())
    }

    fn frame(&mut self, code: u8) -> io::Result<NutFrame> {
        let (code, input) = (self.codes[usize::from(code)], &mut self.input);
        let flags = if code.flags & HAS_FLAGS == 0 { code.flags } else { code.flags ^ unsigned(input)? };
        let mut field = |flag: u64| (flags & flag != 0).then(|| unsigned(input)).transpose();
        let (index, coded_pts) = (field(HAS_STREAM)?.unwrap_or(code.stream) as usize, field(HAS_PTS)?);
        let size = field(HAS_SIZE)?.unwrap_or(0).saturating_mul(code.size_unit).saturating_add(code.size);
        field(HAS_MATCH_TIME)?;
        let elision = field(HAS_ELISION)?.unwrap_or(code.elision);
        (0..field(HAS_RESERVED)?.unwrap_or(code.reserved)).try_for_each(|_| unsigned(input).map(drop))?;
        read_bytes(input, if flags & HAS_CHECKSUM == 0 { 0 } else { 4 })?;

        let stream = self.streams.get_mut(index).filter(|_| flags & IS_INVALID == 0);
        let stream = stream.ok_or_else(|| garbled("a frame belongs to no stream"))?;
        let range = 1_i64 << stream.pts_bits;
        stream.last_pts = match coded_pts.map(|pts| pts as i64) {
            None => stream.last_pts.wrapping_add(code.pts_delta),
            // A short code holds the low bits of the timestamp that is nearest to the last one.
            Some(low_bits) if low_bits < range => {
                let lowest = stream.last_pts.wrapping_sub((range - 1) / 2);
                lowest.wrapping_add(low_bits.wrapping_sub(lowest) & (range - 1))
            }
            Some(pts) => pts - range,
        };
        let time = stream.last_pts as f64 * stream.time_base.0 as f64 / stream.time_base.1 as f64;
        let elided = self.elisions.get(if size > SHORT_BYTES { 0 } else { elision as usize }).cloned();
        let elided =
            elided.filter(|start| start.len() as u64 <= size).ok_or_else(|| garbled("a frame has no start"))?;
        let mut rest = input.take(size - elided.len() as u64);
        let extradata = if flags & HAS_SIDE_DATA == 0 { None } else { side_data(&mut rest)?.or(side_data(&mut rest)?) };
        Ok(NutFrame { stream: index, time, elided, len: rest.limit() as usize, extradata })
    }
}

/// Reads one list of named values, and returns the new extradata among them.
fn side_data(input: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut extradata = None;
    for _ in 0..unsigned(input)? {
        let name = sized_bytes(input)?;
        // A negative value is the type of the real one, which follows: a string, typed bytes, or a number.
        match signed(input)? {
            -1 => _ = sized_bytes(input)?,
            -2 => {
                let (_type, bytes) = (sized_bytes(input)?, sized_bytes(input)?);
                extradata = (name == b"Extradata").then_some(bytes).or(extradata);
            }
            ..=-3 => _ = unsigned(input)?,
            0.. => {}
        }
    }
    Ok(extradata)
}
