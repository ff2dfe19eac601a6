//! Writes the parameter sets and the slice header (H.264 clauses 7.3.2 and 7.3.3). The comments name the syntax elements.

use bytes::Bytes;

use super::level::{H264Level, in_macroblocks};
use super::plan::PicturePlan;
use crate::media::frame::{Colour, Size};
use crate::media::h264::{IDR, PPS, SPS};
use crate::media::picture::Encoding;

const HIGH_PROFILE: u32 = 100;
const NON_IDR: u8 = 1;
/// `frame_num` has this many bits.
const FRAME_NUMBER_BITS: u32 = 8;
/// The PPS states this QP, and each slice its difference from it.
const INITIAL_QP: i32 = 26;

/// The bits of one header, from the top bit of the first byte on. The longest, the SPS, has fewer than 32 bytes.
#[derive(Default)]
pub struct HeaderBits {
    bytes: [u8; 32],
    len: usize,
}

impl HeaderBits {
    /// Starts a NAL unit. `is_reference` says that later pictures depend on it.
    fn nal_unit(kind: u8, is_reference: bool) -> Self {
        let mut bits = Self::default();
        bits.put(if is_reference { 3 } else { 0 }, 3);
        bits.put(kind.into(), 5);
        bits
    }

    fn put(&mut self, value: u32, count: u32) {
        for bit in (0..count).rev() {
            self.bytes[self.len / 8] |= u8::from(value >> bit & 1 == 1) << (7 - self.len % 8);
            self.len += 1;
        }
    }

    fn flag(&mut self, value: bool) {
        self.put(value.into(), 1);
    }

    /// Writes an unsigned Exp-Golomb code (clause 9.1).
    fn unsigned(&mut self, value: u32) {
        self.put(value + 1, 2 * (value + 1).ilog2() + 1);
    }

    fn signed(&mut self, value: i32) {
        self.unsigned(2 * value.unsigned_abs() - u32::from(value > 0));
    }

    /// Returns a header of at most 64 bits as the kernels take it: its first 32 bits, the rest, and its length.
    pub fn into_words(self) -> ([u32; 2], u32) {
        let len = self.len as u32;
        let all = u64::from_be_bytes(self.bytes.as_chunks().0[0]) >> (64 - len);
        let rest = len.saturating_sub(32);
        ([(all >> rest) as u32, (all & ((1 << rest) - 1)) as u32], len)
    }

    /// Ends the NAL unit. No parameter set has the 22 zero bits in a row that would need escaping.
    fn finish(mut self) -> Bytes {
        self.flag(true);
        Bytes::copy_from_slice(&self.bytes[..self.len.div_ceil(8)])
    }
}

pub fn sequence_parameter_set(size: Size, level: H264Level) -> Bytes {
    let (mut bits, grid) = (HeaderBits::nal_unit(SPS, true), in_macroblocks(size));
    bits.put(HIGH_PROFILE, 8);
    bits.put(0b0000_1100, 8); // constraint_set4_flag and constraint_set5_flag, which mean Constrained High
    bits.put(level.idc.into(), 8);
    bits.unsigned(0); // seq_parameter_set_id
    bits.unsigned(1); // chroma_format_idc: 4:2:0
    bits.unsigned(0); // bit_depth_luma_minus8
    bits.unsigned(0); // bit_depth_chroma_minus8
    bits.flag(false); // qpprime_y_zero_transform_bypass_flag
    bits.flag(false); // seq_scaling_matrix_present_flag
    bits.unsigned(FRAME_NUMBER_BITS - 4);
    bits.unsigned(2); // pic_order_cnt_type: pictures are shown in the order in which they come
    bits.unsigned(1); // max_num_ref_frames
    bits.flag(false); // gaps_in_frame_num_value_allowed_flag
    bits.unsigned(grid.width - 1);
    bits.unsigned(grid.height - 1);
    bits.flag(true); // frame_mbs_only_flag
    bits.flag(true); // direct_8x8_inference_flag
    // Cropping counts pairs of samples, at the left, right, top and bottom.
    let crop = [0, 16 * grid.width - size.width, 0, 16 * grid.height - size.height];
    bits.flag(crop != [0; 4]);
    if crop != [0; 4] {
        crop.into_iter().for_each(|samples| bits.unsigned(samples / 2));
    }
    bits.flag(true); // vui_parameters_present_flag
    put_usability_information(&mut bits, Encoding::Nv12.layout(size).colour);
    bits.finish()
}

/// Writes the VUI (clause E.1.1). It states no frame rate, because the container gives each picture its true time.
fn put_usability_information(bits: &mut HeaderBits, colour: Colour) {
    const BT709: u32 = 1;
    const BT601: u32 = 6;
    bits.flag(true); // aspect_ratio_info_present_flag
    bits.put(1, 8); // aspect_ratio_idc: square samples
    bits.flag(false); // overscan_info_present_flag
    bits.flag(true); // video_signal_type_present_flag
    bits.put(5, 3); // video_format: unspecified
    bits.flag(false); // video_full_range_flag
    bits.flag(true); // colour_description_present_flag
    bits.put(BT709, 8); // colour_primaries
    bits.put(BT709, 8); // transfer_characteristics
    bits.put(if colour == Colour::VIDEO { BT601 } else { BT709 }, 8); // matrix_coefficients
    bits.flag(true); // chroma_loc_info_present_flag
    bits.unsigned(1); // chroma_sample_loc_type_top_field: centred
    bits.unsigned(1); // chroma_sample_loc_type_bottom_field
    bits.put(0, 4); // no timing, no NAL or VCL HRD parameters, and no pic_struct
    bits.flag(true); // bitstream_restriction_flag
    bits.flag(true); // motion_vectors_over_pic_boundaries_flag
    bits.unsigned(0); // max_bytes_per_pic_denom: no limit
    bits.unsigned(1); // max_bits_per_mb_denom: the level's limit
    bits.unsigned(9); // log2_max_mv_length_horizontal
    bits.unsigned(9); // log2_max_mv_length_vertical
    bits.unsigned(0); // max_num_reorder_frames
    bits.unsigned(1); // max_dec_frame_buffering
}

pub fn picture_parameter_set() -> Bytes {
    let mut bits = HeaderBits::nal_unit(PPS, true);
    bits.unsigned(0); // pic_parameter_set_id
    bits.unsigned(0); // seq_parameter_set_id
    bits.flag(false); // entropy_coding_mode_flag: CAVLC
    bits.flag(false); // bottom_field_pic_order_in_frame_present_flag
    bits.unsigned(0); // num_slice_groups_minus1
    bits.unsigned(0); // num_ref_idx_l0_default_active_minus1
    bits.unsigned(0); // num_ref_idx_l1_default_active_minus1
    bits.put(0, 3); // weighted_pred_flag and weighted_bipred_idc
    bits.signed(INITIAL_QP - 26);
    bits.signed(0); // pic_init_qs_minus26
    bits.signed(0); // chroma_qp_index_offset
    bits.flag(false); // deblocking_filter_control_present_flag
    bits.flag(false); // constrained_intra_pred_flag
    bits.flag(false); // redundant_pic_cnt_present_flag
    bits.flag(true); // transform_8x8_mode_flag
    bits.flag(false); // pic_scaling_matrix_present_flag
    bits.signed(0); // second_chroma_qp_index_offset
    bits.finish()
}

/// The numbers by which a decoder tells pictures apart, and notices that one is missing.
#[derive(Clone, Copy, Default)]
pub struct PictureNumbers {
    keyframes: u32,
    /// This counts the earlier reference pictures since the last keyframe.
    references: u32,
}

impl PictureNumbers {
    /// Returns the numbers of the picture that follows the `previous` one.
    pub fn next(self, previous: PicturePlan, is_key: bool) -> Self {
        match is_key {
            true => Self { keyframes: self.keyframes.wrapping_add(1), references: 0 },
            false => Self { references: self.references.wrapping_add(previous.is_reference.into()), ..self },
        }
    }
}

/// Writes the header of a picture's only slice, in at most 64 bits.
pub fn slice_header(numbers: PictureNumbers, PicturePlan { is_key, is_reference, qp, .. }: PicturePlan) -> HeaderBits {
    let mut bits = HeaderBits::nal_unit(if is_key { IDR } else { NON_IDR }, is_reference);
    bits.unsigned(0); // first_mb_in_slice
    bits.unsigned(if is_key { 7 } else { 5 }); // slice_type: all I, or all P
    bits.unsigned(0); // pic_parameter_set_id
    bits.put(numbers.references, FRAME_NUMBER_BITS);
    if is_key {
        bits.unsigned(numbers.keyframes % 2); // idr_pic_id, which must differ between neighbours
    }
    // Each flag that follows is 0. A keyframe has two for its marking. A P picture has two for its list of references,
    // and one for its marking if it is a reference itself.
    bits.put(0, if is_reference && !is_key { 3 } else { 2 });
    bits.signed(i32::from(qp) - INITIAL_QP);
    bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_size_makes_a_parameter_set_that_needs_escaping() {
        let sides = (16..=4096).step_by(2);
        for (width, height) in sides.flat_map(|side| [(side, side), (side, 4082), (4096, side)]) {
            let size = Size::new(width, height);
            let bytes = sequence_parameter_set(size, H264Level::for_stream(size, 30.0, 1e6));
            assert!(!bytes.windows(3).any(|three| matches!(three, [0, 0, 0..=3])), "{size}");
        }
    }
}
