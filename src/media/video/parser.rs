//! Follows a stream's parameter sets and slice headers, to tell each picture's format and whether decoding can start
//! at it.

use std::collections::BTreeMap;

use h264_reader::nal::sei::{HeaderType, SeiReader};
use h264_reader::rbsp::{BitRead, BitReader, ByteReader};

use super::format::VideoFormat;
use super::h264_sps::{self, ReferenceRules};
use super::h265_sps;
use super::nal::{NalKind, VideoCodec, nal_units, push_nal};
use super::rbsp::FieldReader;

/// Neither codec has more parameter sets of one kind, nor longer ones in practice.
const MAX_SET_ID: u32 = 255;
const MAX_SET_BYTES: usize = 8 << 10;
/// Neither codec lets a decoder hold more pictures than this.
const MAX_REORDER_DEPTH: u32 = 16;

/// What the headers say about one picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PictureHeader {
    pub format: VideoFormat,
    /// No later picture refers to one before this, so a new decoder can take over here and lose nothing.
    pub is_idr: bool,
    /// If decoding can start at this picture, this is how many pictures then pass before the first whole one. It is 0
    /// at a keyframe, and more at the start of an intra refresh.
    pub recovery: Option<u32>,
    /// The picture follows a keyframe in the stream, but is shown before it and refers to earlier pictures.
    pub is_leading: bool,
    /// The picture's number shows that a picture that it may refer to is missing.
    pub follows_gap: bool,
    /// The most pictures that may be decoded before this one and shown after it.
    pub reorder_depth: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The picture refers to parameter sets that have not come.
    NoParameterSets,
    /// The picture refers to parameter sets that have not come, and an SPS that did come could not be read.
    UnreadableSps,
    /// A slice header is damaged, or the picture's first slice is missing.
    Damaged,
}

struct Sps {
    format: VideoFormat,
    /// Only H.264 has these.
    rules: Option<ReferenceRules>,
}

/// The first fields of a slice header.
struct SliceHeader {
    pps_id: u32,
    /// Only H.264 has the type this early. For H.265, both of these are false.
    is_intra: bool,
    is_bidirectional: bool,
}

pub struct PictureParser {
    codec: VideoCodec,
    /// The NAL unit of each parameter set, by its kind and its id.
    sets: BTreeMap<(NalKind, u32), Vec<u8>>,
    sps: BTreeMap<u32, Sps>,
    /// The id of the SPS that each PPS refers to.
    sps_of_pps: BTreeMap<u32, u32>,
    has_unreadable_sps: bool,
    has_b_frames: bool,
    /// The stream has had an IDR picture or a recovery point, so it marks the places where decoding can start.
    marks_entry_points: bool,
    /// The number of intra pictures that had no such mark.
    unmarked_intra_pictures: u64,
    /// The `frame_num` of the latest H.264 reference picture.
    reference_number: Option<u32>,
}

impl PictureParser {
    pub fn new(codec: VideoCodec) -> Self {
        Self {
            codec,
            sets: BTreeMap::new(),
            sps: BTreeMap::new(),
            sps_of_pps: BTreeMap::new(),
            has_unreadable_sps: false,
            has_b_frames: false,
            marks_entry_points: false,
            unmarked_intra_pictures: 0,
            reference_number: None,
        }
    }

    pub fn codec(&self) -> VideoCodec {
        self.codec
    }

    /// Returns the format of one of the SPSs that have come.
    pub fn any_format(&self) -> Option<VideoFormat> {
        self.sps.values().next().map(|sps| sps.format)
    }

    /// Returns a picture's Annex B data with every known parameter set in front, so that a new decoder can start at it.
    pub fn with_parameter_sets(&self, picture: &[u8]) -> Vec<u8> {
        let mut data = Vec::with_capacity(picture.len() + 256);
        let others = nal_units(picture).filter(|nal| self.codec.kind(nal) > NalKind::Pps);
        let others = others.filter(|nal| self.codec.kind(nal) != NalKind::Delimiter);
        self.sets.values().map(Vec::as_slice).chain(others).for_each(|nal| push_nal(&mut data, nal));
        data
    }

    /// Reads one picture in Annex B. It returns `None` for data with no slice, which may still bring parameter sets.
    pub fn parse(&mut self, data: &[u8]) -> Result<Option<PictureHeader>, ParseError> {
        let (mut first_slice, mut recovery, mut is_intra) = (None, None, true);
        for nal in nal_units(data) {
            match self.codec.kind(nal) {
                kind @ (NalKind::Vps | NalKind::Sps | NalKind::Pps) => {
                    let is_kept = self.keep_parameter_set(kind, nal).is_some();
                    self.has_unreadable_sps |= kind == NalKind::Sps && !is_kept;
                }
                NalKind::Sei => recovery = recovery.or_else(|| self.recovery_point(nal)),
                NalKind::Slice => {
                    let mut fields = FieldReader::new(self.codec, nal);
                    let slice = self.slice_header(nal, &mut fields).ok_or(ParseError::Damaged)?;
                    self.has_b_frames |= slice.is_bidirectional;
                    is_intra &= slice.is_intra;
                    first_slice.get_or_insert((nal, slice.pps_id, fields));
                }
                NalKind::Delimiter | NalKind::Other => {}
            }
        }
        let Some((nal, pps_id, mut fields)) = first_slice else { return Ok(None) };
        let missing = if self.has_unreadable_sps { ParseError::UnreadableSps } else { ParseError::NoParameterSets };
        let &Sps { format, rules } = self.sps_of_pps.get(&pps_id).and_then(|id| self.sps.get(id)).ok_or(missing)?;
        if !self.codec.is_first_slice(nal) {
            return Err(ParseError::Damaged);
        }
        let nal_type = self.codec.nal_type(nal);
        let (is_idr, is_keyframe, is_leading) = match self.codec {
            VideoCodec::H264 => (nal_type == 5, nal_type == 5, false),
            VideoCodec::H265 => (matches!(nal_type, 19 | 20), nal_type >= 16, matches!(nal_type, 8 | 9)),
        };
        let mut recovery = if is_keyframe { Some(0) } else { recovery };
        self.marks_entry_points |= recovery.is_some();
        let mut follows_gap = false;
        if let Some(rules) = rules {
            follows_gap = self.follows_gap(nal, &mut fields, rules).ok_or(ParseError::Damaged)? && !is_idr;
            if is_intra && recovery.is_none() && self.is_unmarked_keyframe(rules) {
                recovery = Some(0);
            }
        }
        // An H.264 stream that does not state its depth is taken to have no B-frames until it shows one.
        let assumed_depth = if self.has_b_frames { MAX_REORDER_DEPTH } else { 0 };
        let reorder_depth = format.reorder_depth.unwrap_or(assumed_depth).min(MAX_REORDER_DEPTH);
        Ok(Some(PictureHeader { format, is_idr, recovery, is_leading, follows_gap, reorder_depth }))
    }

    fn keep_parameter_set(&mut self, kind: NalKind, nal: &[u8]) -> Option<()> {
        let valid = |id: u32| (id <= MAX_SET_ID && nal.len() <= MAX_SET_BYTES).then_some(id);
        let mut fields = FieldReader::new(self.codec, nal);
        let id = match kind {
            NalKind::Sps => {
                let (id, format, rules) = match self.codec {
                    VideoCodec::H264 => h264_sps::parse(nal).map(|(id, format, rules)| (id, format, Some(rules))),
                    VideoCodec::H265 => h265_sps::parse(nal).map(|(id, format)| (id, format, None)),
                }?;
                self.sps.insert(valid(id)?, Sps { format, rules });
                id
            }
            NalKind::Pps => {
                let id = valid(fields.ue()?)?;
                self.sps_of_pps.insert(id, fields.ue()?);
                id
            }
            _ => valid(fields.bits(4)?)?,
        };
        self.sets.insert((kind, id), nal.to_vec());
        Some(())
    }

    /// Returns the number of pictures that a recovery point takes, if this SEI holds one.
    fn recovery_point(&self, nal: &[u8]) -> Option<u32> {
        let (payload, mut scratch) = (&nal[self.codec.header_len()..], Vec::new());
        let mut messages = SeiReader::from_rbsp_bytes(ByteReader::without_skip(payload), &mut scratch);
        loop {
            let message = messages.next().ok()??;
            if message.payload_type == HeaderType::RecoveryPoint {
                let mut fields = BitReader::new(message.payload);
                return match self.codec {
                    VideoCodec::H264 => fields.read_ue("recovery_frame_cnt").ok(),
                    VideoCodec::H265 => fields.read_se("recovery_poc_cnt").ok().map(|count| count.max(0) as u32),
                };
            }
        }
    }

    fn slice_header(&self, nal: &[u8], fields: &mut FieldReader) -> Option<SliceHeader> {
        if self.codec == VideoCodec::H265 {
            // A keyframe's slices have a second flag before the id.
            fields.skip_bits(if self.codec.nal_type(nal) >= 16 { 2 } else { 1 })?;
            return Some(SliceHeader { pps_id: fields.ue()?, is_intra: false, is_bidirectional: false });
        }
        fields.skip_codes(1)?;
        let slice_type = fields.ue().filter(|slice_type| *slice_type < 10)? % 5;
        Some(SliceHeader { pps_id: fields.ue()?, is_intra: slice_type == 2, is_bidirectional: slice_type == 1 })
    }

    /// Reads an H.264 slice's `frame_num`, which rises by one after each reference picture.
    fn follows_gap(&mut self, nal: &[u8], fields: &mut FieldReader, rules: ReferenceRules) -> Option<bool> {
        fields.skip_bits(if rules.has_colour_planes { 2 } else { 0 })?;
        let (number, before) = (fields.bits(rules.frame_num_bits)?, self.reference_number);
        // A stream may restart the count without an IDR picture, so the lowest numbers always pass.
        let is_gap = number > 1 && before.is_some_and(|before| number != before && number != before + 1);
        let is_reference = nal[0] & 0x60 != 0;
        if is_reference || is_gap {
            self.reference_number = Some(number);
        }
        Some(is_gap && !rules.allows_gaps)
    }

    /// Returns whether decoding can start at an intra picture that has no mark. It can if no picture refers further back
    /// than one. Some cameras never mark their keyframes, so theirs count from the second on.
    fn is_unmarked_keyframe(&mut self, rules: ReferenceRules) -> bool {
        self.unmarked_intra_pictures += 1;
        rules.max_references <= 1 || (!self.marks_entry_points && self.unmarked_intra_pictures > 1)
    }
}
