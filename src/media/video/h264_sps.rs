//! Reads an H.264 sequence parameter set with `h264_reader`.

use h264_reader::nal::sps::{ChromaFormat, FrameMbsFlags, PicOrderCntType, SeqParameterSet};
use h264_reader::rbsp::{BitReader, ByteReader};

use super::format::VideoFormat;
use super::nal::VideoCodec;
use crate::media::frame::Size;

/// Some cameras append a few stray bytes to the SPS, which the crate refuses.
const MAX_STRAY_BYTES: usize = 8;
const BASELINE_PROFILE: u8 = 66;

/// The fields of an SPS that are needed to follow the references between pictures.
#[derive(Clone, Copy)]
pub struct ReferenceRules {
    pub frame_num_bits: u32,
    pub max_references: u32,
    /// Each slice header has a colour plane's number before its `frame_num`.
    pub has_colour_planes: bool,
    /// The stream may leave out values of `frame_num` on purpose.
    pub allows_gaps: bool,
}

/// Returns the SPS's id and contents, or `None` if it is damaged.
pub fn parse(nal: &[u8]) -> Option<(u32, VideoFormat, ReferenceRules)> {
    let read = |len| SeqParameterSet::from_bits(BitReader::new(ByteReader::skipping_h264_header(&nal[..len]))).ok();
    let sps = (1..=nal.len()).rev().take(MAX_STRAY_BYTES + 1).find_map(read)?;
    let (width, height) = sps.pixel_dimensions().ok()?;
    let cannot_reorder = sps.pic_order_cnt == PicOrderCntType::TypeTwo || u8::from(sps.profile_idc) == BASELINE_PROFILE;
    let mut format = VideoFormat {
        chroma_format: match sps.chroma_info.chroma_format {
            ChromaFormat::Monochrome => 0,
            ChromaFormat::YUV420 => 1,
            ChromaFormat::YUV422 => 2,
            ChromaFormat::YUV444 => 3,
            ChromaFormat::Invalid(_) => return None,
        },
        bit_depth: u32::from(sps.chroma_info.bit_depth_luma_minus8) + 8,
        is_interlaced: sps.frame_mbs_flags != FrameMbsFlags::Frames,
        reorder_depth: cannot_reorder.then_some(0),
        has_single_reference: sps.max_num_ref_frames <= 1,
        ..VideoFormat::plain(VideoCodec::H264, Size::checked(width.into(), height.into()).ok()?)
    };
    if let Some(vui) = &sps.vui_parameters {
        if let Some((width, height)) = vui.aspect_ratio_info.as_ref().and_then(|aspect| aspect.get()) {
            format.set_pixel_aspect((width.into(), height.into()));
        }
        if let Some(signal) = &vui.video_signal_type {
            let codes = signal.colour_description.as_ref();
            let codes = codes.map_or([2, 2], |codes| [codes.transfer_characteristics, codes.matrix_coefficients]);
            format.set_colour(signal.video_full_range_flag, codes.map(u32::from));
        }
        if let Some(location) = &vui.chroma_loc_info {
            format.set_chroma_location(location.chroma_sample_loc_type_top_field);
        }
        let stated_depth = vui.bitstream_restrictions.as_ref().map(|limits| limits.max_num_reorder_frames);
        format.reorder_depth = format.reorder_depth.or(stated_depth);
        sps.fps().into_iter().for_each(|fps| format.set_fps(fps));
    }
    let rules = ReferenceRules {
        frame_num_bits: sps.log2_max_frame_num().into(),
        max_references: sps.max_num_ref_frames,
        has_colour_planes: sps.chroma_info.separate_colour_plane_flag,
        allows_gaps: sps.gaps_in_frame_num_value_allowed_flag,
    };
    Some((sps.id().id().into(), format, rules))
}
