//! Lets a picture through to the decoder only if it can be decoded whole, or helps to make a later one whole.

use super::demuxer::{CodedPicture, ReadError, ReadResult};
use crate::base::error::Error;
use crate::media::video::{ParseError, PictureHeader, PictureParser, VideoCodec, VideoFormat};

/// How far a stream is from its next whole picture.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Recovery {
    /// Nothing can be decoded before a keyframe or the start of an intra refresh.
    #[default]
    Waiting,
    /// An intra refresh needs this many more pictures.
    Refreshing(u32),
    Whole,
}

impl Recovery {
    /// Moves on to the next picture, whose `PictureHeader::recovery` is given.
    pub fn advance(&mut self, entry: Option<u32>) {
        let remaining = match *self {
            Self::Waiting => entry,
            Self::Refreshing(remaining) => Some((remaining - 1).min(entry.unwrap_or(u32::MAX))),
            Self::Whole => Some(0),
        };
        *self = remaining.map_or(Self::Waiting, |count| if count == 0 { Self::Whole } else { Self::Refreshing(count) });
    }
}

/// What becomes of one picture.
pub struct GateVerdict {
    /// The header and the data for the decoder, unless the picture is dropped.
    pub admitted: Option<(PictureHeader, Vec<u8>)>,
    /// The picture will come out whole.
    pub is_whole: bool,
    /// Decoding resumes at a picture that is no IDR, so a decoder that remembers earlier ones would be misled.
    pub needs_new_decoder: bool,
}

#[derive(Default)]
pub struct KeyframeGate {
    parser: Option<PictureParser>,
    recovery: Recovery,
    /// The format of the latest picture that was admitted.
    format: Option<VideoFormat>,
    /// The time of the picture at which decoding resumed, if pictures that are shown before it may still follow.
    resumed_at: Option<f64>,
    /// The latest loss, for as long as it costs pictures.
    pub loss: Option<Error>,
}

impl KeyframeGate {
    /// Records that a picture is missing, so that the following ones cannot be decoded.
    pub fn lose(&mut self, cause: Error) {
        (self.recovery, self.loss) = (Recovery::Waiting, Some(cause));
    }

    pub fn is_waiting(&self) -> bool {
        self.recovery != Recovery::Whole
    }

    /// Returns `None` for data that holds no picture.
    pub fn check(&mut self, CodedPicture { codec, data, time, .. }: CodedPicture) -> ReadResult<Option<GateVerdict>> {
        const DROPPED: GateVerdict = GateVerdict { admitted: None, is_whole: false, needs_new_decoder: false };
        self.parser.take_if(|parser| parser.codec() != codec);
        let header = match self.parser.get_or_insert_with(|| PictureParser::new(codec)).parse(&data) {
            Ok(None) => return Ok(None),
            Ok(Some(header)) => header,
            Err(ParseError::UnreadableSps) if self.format.is_none() => {
                return Err(ReadError::NeedsDecodingChild(Error::failed(format!("its {codec} SPS cannot be read"))));
            }
            Err(_) => {
                if self.recovery != Recovery::Waiting {
                    self.lose(Error::failed("a picture's header is damaged"));
                }
                return Ok(Some(DROPPED));
            }
        };
        let changes_format = self.format.is_some_and(|format| !format.continues_as(&header.format));
        if self.recovery != Recovery::Waiting && !header.is_idr && (header.follows_gap || changes_format) {
            self.lose(Error::failed("a picture is missing from the stream"));
        }
        let resumes = self.recovery == Recovery::Waiting;
        self.recovery.advance(header.recovery);
        if self.recovery == Recovery::Waiting {
            return Ok(Some(DROPPED));
        }
        if resumes || header.recovery == Some(0) {
            self.resumed_at = (resumes && !header.is_idr).then_some(time);
        }
        if self.resumed_at.is_some() && header.is_leading {
            return Ok(Some(DROPPED));
        }
        let is_leading = codec == VideoCodec::H264 && self.resumed_at.is_some_and(|resumed_at| time < resumed_at);
        self.format = Some(header.format);
        let data = self
            .parser
            .as_ref()
            .filter(|_| header.recovery.is_some())
            .map(|parser| parser.with_parameter_sets(&data))
            .unwrap_or(data);
        Ok(Some(GateVerdict {
            admitted: Some((header, data)),
            is_whole: self.recovery == Recovery::Whole && !is_leading,
            needs_new_decoder: resumes && !header.is_idr,
        }))
    }
}
