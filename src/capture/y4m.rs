//! Reads YUV4MPEG2 frames straight into the pool's buffers.

use std::io::IoSliceMut;
use std::ops::Range as Span;
use std::time::Instant;

use smallvec::SmallVec;

use super::Capture;
use super::feed::{ByteFeed, ReadOutcome};
use crate::base::error::{Error, Result};
use crate::media::frame::{Buffer, Colour, Frame, Layout, Matrix, PixelFormat, Pool, Range, Siting, Size};

pub const MAGIC: &[u8] = b"YUV4MPEG2";
const FRAME_MARKER: &[u8] = b"FRAME";
/// The longest stream header or FRAME line that is accepted, in bytes.
const MAX_LINE_BYTES: usize = 4096;
/// Linux fills at most this many slices in one vectored read (`IOV_MAX`).
const MAX_READ_SLICES: usize = 1024;

/// A reader that can stop at a deadline in the middle of a frame, and resume on the next call.
pub struct Y4m {
    layout: Layout,
    fps: Option<f64>,
    pixel_aspect: f64,
    /// The byte ranges of a frame buffer that the pixels fill, in the stream's order. Rows with no padding between them
    /// share one range.
    spans: Vec<Span<usize>>,
    state: Y4mState,
}

enum Y4mState {
    /// The reader expects a FRAME line. `resyncing` is set while it skips damage that it has already reported.
    BetweenFrames { resyncing: bool },
    /// The FRAME line has been read, and the reader waits for a free buffer.
    NeedsBuffer,
    /// The reader has put this many bytes of the frame into the buffer.
    Filling(Buffer, usize),
}

impl Y4m {
    /// Parses the stream header, and returns a reader and the header's length. Returns `None` while `bytes` holds only
    /// part of the header.
    pub fn start(bytes: &[u8]) -> Result<Option<(Self, usize)>> {
        let Some(len) = line_len(bytes) else {
            let endless = || Error::failed(format!("the Y4M header does not end within {MAX_LINE_BYTES} bytes"));
            return if bytes.len() < MAX_LINE_BYTES { Ok(None) } else { Err(endless()) };
        };
        Ok(Some((Self::new(parse_header(&bytes[..len])?, Vec::new()), len)))
    }

    /// Creates a reader. The contents of `spans` are discarded, and only its allocation is reused.
    fn new((layout, fps, pixel_aspect): (Layout, Option<f64>, f64), mut spans: Vec<Span<usize>>) -> Self {
        spans.clear();
        for row in layout.rows() {
            match spans.last_mut() {
                Some(last) if last.end == row.start => last.end = row.end,
                _ => spans.push(row),
            }
        }
        Self { layout, fps, pixel_aspect, spans, state: Y4mState::BetweenFrames { resyncing: false } }
    }

    pub fn fps(&self) -> Option<f64> {
        self.fps
    }

    /// Returns the number of frames in `len` bytes, assuming FRAME lines without parameters. Returns `None` if they do
    /// not divide `len` evenly.
    pub fn frames_in(&self, len: u64) -> Option<u64> {
        let bytes_per_frame = (FRAME_MARKER.len() + 1 + self.frame_len()) as u64;
        len.is_multiple_of(bytes_per_frame).then_some(len / bytes_per_frame)
    }

    fn frame_len(&self) -> usize {
        self.spans.iter().map(Span::len).sum()
    }

    pub fn next(&mut self, feed: &mut ByteFeed, pool: &Pool, deadline: Instant) -> Result<Capture> {
        loop {
            match std::mem::replace(&mut self.state, Y4mState::BetweenFrames { resyncing: false }) {
                Y4mState::BetweenFrames { resyncing } => {
                    if let Some(capture) = self.read_line(feed, resyncing, deadline)? {
                        return Ok(capture);
                    }
                }
                Y4mState::NeedsBuffer => {
                    let Some(buffer) =
                        pool.take(self.layout.byte_len(), deadline.saturating_duration_since(Instant::now()))?
                    else {
                        self.state = Y4mState::NeedsBuffer;
                        return Ok(Capture::Idle);
                    };
                    self.state = Y4mState::Filling(buffer, 0);
                }
                Y4mState::Filling(buffer, filled) => return self.fill(feed, buffer, filled, deadline),
            }
        }
    }

    /// Consumes a FRAME line, a new stream header or junk, or else reads more input. Returns `Some` if the caller must
    /// be told of damage, a timeout or the end.
    fn read_line(&mut self, feed: &mut ByteFeed, resyncing: bool, deadline: Instant) -> Result<Option<Capture>> {
        let bytes = &feed.ahead;
        let may_start =
            |at: usize| [FRAME_MARKER, MAGIC].iter().any(|word| word.iter().zip(&bytes[at..]).all(|(a, b)| a == b));
        let line = line_len(bytes);
        let is_frame = bytes.starts_with(FRAME_MARKER) && matches!(bytes.get(FRAME_MARKER.len()), Some(b' ' | b'\n'));
        self.state = Y4mState::BetweenFrames { resyncing };
        if let Some(len) = line.filter(|_| is_frame) {
            self.state = Y4mState::NeedsBuffer;
            feed.ahead.drain(..len);
        } else if let Some(len) = line.filter(|_| bytes.starts_with(MAGIC)) {
            // A second header appears when the input loops, files are concatenated, or the writer restarts.
            let header = parse_header(&bytes[..len]).map_err(|error| error.about(&feed.name))?;
            *self = Self::new(header, std::mem::take(&mut self.spans));
            feed.ahead.drain(..len);
        } else if line.is_some() || bytes.len() >= MAX_LINE_BYTES || !may_start(0) {
            let junk = (1..bytes.len()).find(|&at| may_start(at)).unwrap_or(bytes.len());
            feed.ahead.drain(..junk);
            self.state = Y4mState::BetweenFrames { resyncing: true };
            return Ok((!resyncing).then(|| Capture::Bad(Error::failed("the Y4M FRAME line is missing or damaged"))));
        } else {
            match feed.look_ahead(MAX_LINE_BYTES, deadline)? {
                ReadOutcome::Bytes(_) => {}
                ReadOutcome::TimedOut => return Ok(Some(Capture::Idle)),
                ReadOutcome::End if resyncing || feed.ahead.is_empty() => return Ok(Some(Capture::End)),
                ReadOutcome::End => {
                    feed.ahead.clear();
                    return Ok(Some(self.truncated_frame(0)));
                }
            }
        }
        Ok(None)
    }

    /// Reads the rest of a frame into `buffer`, or saves the progress if the deadline comes first.
    fn fill(
        &mut self,
        feed: &mut ByteFeed,
        mut buffer: Buffer,
        mut filled: usize,
        deadline: Instant,
    ) -> Result<Capture> {
        let frame_len = self.frame_len();
        while filled < frame_len {
            let progress = feed.read(&mut self.unfilled(&mut buffer, filled), deadline)?;
            match progress {
                ReadOutcome::Bytes(count) => filled += count,
                ReadOutcome::TimedOut => {
                    self.state = Y4mState::Filling(buffer, filled);
                    return Ok(Capture::Idle);
                }
                ReadOutcome::End => return Ok(self.truncated_frame(filled)),
            }
        }
        Ok(Capture::Raw(Frame { pixel_aspect: self.pixel_aspect, ..Frame::new(self.layout, buffer) }))
    }

    /// Returns the slices of `buffer` that come next once `filled` bytes of the frame have been read.
    fn unfilled<'a>(&self, buffer: &'a mut [u8], mut filled: usize) -> SmallVec<[IoSliceMut<'a>; MAX_READ_SLICES]> {
        let unfilled = self.spans.iter().filter_map(|span| {
            let done = filled.min(span.len());
            filled -= done;
            (done < span.len()).then_some(span.start + done..span.end)
        });
        let (mut slices, mut tail, mut at) = (SmallVec::new(), buffer, 0);
        for span in unfilled.take(MAX_READ_SLICES) {
            let (head, rest) = tail.split_at_mut(span.end - at);
            slices.push(IoSliceMut::new(&mut head[span.start - at..]));
            (tail, at) = (rest, span.end);
        }
        slices
    }

    fn truncated_frame(&self, filled: usize) -> Capture {
        Capture::Bad(Error::failed(format!("the last frame is cut off after {filled} of {} bytes", self.frame_len())))
    }
}

/// Returns the length of the first line with its newline, or `None` if no line ends within `MAX_LINE_BYTES`.
fn line_len(bytes: &[u8]) -> Option<usize> {
    memchr::memchr(b'\n', &bytes[..bytes.len().min(MAX_LINE_BYTES)]).map(|at| at + 1)
}

/// Returns the layout, the frame rate and the pixel aspect from a header such as `YUV4MPEG2 W640 H480 F30:1 A1:1`.
fn parse_header(line: &[u8]) -> Result<(Layout, Option<f64>, f64)> {
    let line = String::from_utf8_lossy(line);
    let tag = |name: &str| line.split_ascii_whitespace().skip(1).find_map(|word| word.strip_prefix(name));
    let side = |name: &str| {
        let missing = || Error::failed(format!("the Y4M header has no whole number for {name}; check what wrote it"));
        tag(name).and_then(|text| text.parse().ok()).ok_or_else(missing)
    };
    let size = Size::checked(side("W")?, side("H")?).map_err(|error| Error::failed(error.to_string()))?;
    let (format, siting) = match tag("C").unwrap_or("420jpeg") {
        "420jpeg" | "420" => (PixelFormat::Yuv420, Siting::Centre),
        "420mpeg2" => (PixelFormat::Yuv420, Siting::Left),
        "420paldv" => (PixelFormat::Yuv420, Siting::TopLeft),
        "422" => (PixelFormat::Yuv422, Siting::Left),
        "444" => (PixelFormat::Yuv444, Siting::Centre),
        "mono" => (PixelFormat::Grey, Siting::Centre),
        other => {
            return Err(Error::failed(format!(
                "Y4M in C{} is not supported, only 8-bit 420, 422, 444 and mono; give ffmpeg -pix_fmt yuv420p",
                other.escape_debug()
            )));
        }
    };
    let is_full = tag("XCOLORRANGE=").is_some_and(|range| range.eq_ignore_ascii_case("full"));
    let colour = Colour::Ycc(Matrix::Bt601, if is_full { Range::Full } else { Range::Limited });
    // 0:0 means that the value is unknown.
    let term = |text: &str| text.parse::<u32>().ok().filter(|&term| term > 0).map(f64::from);
    let ratio = |name| tag(name)?.split_once(':').and_then(|(above, below)| Some(term(above)? / term(below)?));
    Ok((Layout::aligned(format, size).with_colour(colour).with_siting(siting), ratio("F"), ratio("A").unwrap_or(1.0)))
}
