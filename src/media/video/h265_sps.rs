//! Reads an H.265 sequence parameter set (ITU-T H.265, 7.3.2.2 and E.2.1), as far as its frame rate.
//!
//! The crates for this either keep the colour fields private, or refuse a whole SPS for a flaw in a field that we skip.

use super::format::VideoFormat;
use super::nal::VideoCodec;
use super::rbsp::FieldReader;
use crate::media::frame::Size;

/// The pixel aspect ratios that have a code of their own, from code 1 on (table E.1).
const PIXEL_ASPECTS: [(u32, u32); 16] = [
    (1, 1),
    (12, 11),
    (10, 11),
    (16, 11),
    (40, 33),
    (24, 11),
    (20, 11),
    (32, 11),
    (80, 33),
    (18, 11),
    (15, 11),
    (64, 33),
    (160, 99),
    (4, 3),
    (3, 2),
    (2, 1),
];
const EXPLICIT_PIXEL_ASPECT: u32 = 255;
const PROFILE_BITS: u32 = 88;
const LEVEL_BITS: u32 = 8;

/// Returns the SPS's id and contents, or `None` if it is damaged.
pub fn parse(nal: &[u8]) -> Option<(u32, VideoFormat)> {
    let fields = &mut FieldReader::new(VideoCodec::H265, nal);
    fields.skip_bits(4)?;
    let extra_layers = fields.bits(3)?;
    fields.skip_bits(1)?;
    skip_profiles(fields, extra_layers)?;
    let (id, chroma_format) = (fields.ue()?, fields.ue()?);
    fields.skip_bits(u32::from(chroma_format == 3))?;
    let (mut width, mut height) = (u64::from(fields.ue()?), u64::from(fields.ue()?));
    if fields.flag()? {
        // The crop is counted in chroma samples.
        let mut crop = |unit: u64| Some(unit * (u64::from(fields.ue()?) + u64::from(fields.ue()?)));
        width = width.checked_sub(crop(if matches!(chroma_format, 1 | 2) { 2 } else { 1 })?)?;
        height = height.checked_sub(crop(if chroma_format == 1 { 2 } else { 1 })?)?;
    }
    let bit_depth = fields.ue()?.checked_add(8)?;
    fields.skip_codes(1)?;
    let order_count_bits = fields.ue()?.checked_add(4)?;
    let (mut reorder_depth, mut has_single_reference) = (None, false);
    for _ in 0..=if fields.flag()? { extra_layers } else { 0 } {
        let [kept_pictures, reordered_pictures, _latency] = [fields.ue()?, fields.ue()?, fields.ue()?];
        (reorder_depth, has_single_reference) = (Some(reordered_pictures), kept_pictures <= 1);
    }
    let plain = VideoFormat::plain(VideoCodec::H265, Size::checked(width, height).ok()?);
    let mut format = VideoFormat { chroma_format, bit_depth, reorder_depth, has_single_reference, ..plain };
    // Pictures can be decoded without the VUI, and cameras often get it wrong, so a flaw from here on is ignored.
    if skip_coding_tools(fields, order_count_bits).is_some() && fields.flag() == Some(true) {
        read_vui(fields, &mut format);
    }
    Some((id, format))
}

/// Skips `profile_tier_level`.
fn skip_profiles(fields: &mut FieldReader, extra_layers: u32) -> Option<()> {
    fields.skip_bits(PROFILE_BITS + LEVEL_BITS)?;
    let mut layer_bits = 0;
    for _ in 0..extra_layers {
        layer_bits += PROFILE_BITS * fields.bits(1)? + LEVEL_BITS * fields.bits(1)?;
    }
    fields.skip_bits(if extra_layers > 0 { 2 * (8 - extra_layers) + layer_bits } else { 0 })
}

/// Skips everything from the coding block sizes to the flag that announces the VUI.
fn skip_coding_tools(fields: &mut FieldReader, order_count_bits: u32) -> Option<()> {
    fields.skip_codes(6)?;
    if fields.flag()? && fields.flag()? {
        skip_scaling_lists(fields)?;
    }
    fields.skip_bits(2)?;
    let has_pcm = fields.flag()?;
    if has_pcm {
        fields.skip_bits(8).and(fields.skip_codes(2)).and(fields.skip_bits(1))?;
    }
    skip_reference_picture_sets(fields)?;
    let long_term_pictures = if fields.flag()? { fields.ue()? } else { 0 };
    fields.skip_bits(long_term_pictures.checked_mul(order_count_bits.checked_add(1)?)?)?;
    fields.skip_bits(2)
}

fn skip_scaling_lists(fields: &mut FieldReader) -> Option<()> {
    // Each block size has this many lists. One that is spelled out has this many values, and a predicted one has one.
    for (lists, values) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
        for _ in 0..lists {
            let count = if fields.flag()? { values } else { 1 };
            fields.skip_codes(count)?;
        }
    }
    Some(())
}

fn skip_reference_picture_sets(fields: &mut FieldReader) -> Option<()> {
    let mut pictures = 0;
    for index in 0..fields.ue()? {
        let is_predicted = index > 0 && fields.flag()?;
        if is_predicted {
            fields.skip_bits(1).and(fields.skip_codes(1))?;
            // Each picture of the set before, and that set's own picture, is either kept or dropped.
            pictures =
                (0..=pictures).try_fold(0, |kept, _| Some(kept + u32::from(fields.flag()? || fields.flag()?)))?;
        } else {
            pictures = fields.ue()?.checked_add(fields.ue()?)?;
            (0..pictures).try_for_each(|_| fields.skip_codes(1).and(fields.skip_bits(1)))?;
        }
    }
    Some(())
}

fn read_vui(fields: &mut FieldReader, format: &mut VideoFormat) -> Option<()> {
    if fields.flag()? {
        format.set_pixel_aspect(match fields.bits(8)? {
            EXPLICIT_PIXEL_ASPECT => (fields.bits(16)?, fields.bits(16)?),
            code => PIXEL_ASPECTS.get((code as usize).wrapping_sub(1)).copied().unwrap_or_default(),
        });
    }
    let overscan_bits = fields.bits(1)?;
    fields.skip_bits(overscan_bits)?;
    if fields.flag()? {
        fields.skip_bits(3)?;
        let is_full_range = fields.flag()?;
        let [_primaries, codes @ ..] =
            if fields.flag()? { [fields.bits(8)?, fields.bits(8)?, fields.bits(8)?] } else { [2; 3] };
        format.set_colour(is_full_range, codes);
    }
    if fields.flag()? {
        format.set_chroma_location([fields.ue()?, fields.ue()?][0]);
    }
    fields.skip_bits(3)?;
    let has_display_window = fields.flag()?;
    fields.skip_codes(if has_display_window { 4 } else { 0 })?;
    if fields.flag()? {
        let (tick, time_scale) = (fields.bits(32)?, fields.bits(32)?);
        format.set_fps(f64::from(time_scale) / f64::from(tick));
    }
    Some(())
}
