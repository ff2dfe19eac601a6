//! What a stream's sequence parameter set (SPS) says about its pictures.

use super::nal::VideoCodec;
use crate::media::frame::{ColourOverride, Matrix, Range, Siting, Size};

/// The warning for a stream whose transfer function is HLG or PQ.
pub const HDR_WARNING: &str = "it is HDR video (HLG or PQ), which warpline does not tone-map, so its colours look \
    pale; record in standard dynamic range, or convert it first";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VideoFormat {
    pub codec: VideoCodec,
    /// The size of the pictures after cropping.
    pub size: Size,
    /// This is 0 for monochrome, 1 for 4:2:0, 2 for 4:2:2 and 3 for 4:4:4.
    pub chroma_format: u32,
    pub bit_depth: u32,
    pub is_interlaced: bool,
    /// The range and the matrix, as far as the stream states them.
    pub colour: ColourOverride,
    pub is_hdr: bool,
    pub siting: Siting,
    /// A pixel's width divided by its height.
    pub pixel_aspect: f64,
    /// The frame rate that the stream claims. Cameras often claim a wrong one.
    pub fps: Option<f64>,
    /// The most pictures that are decoded before a picture and shown after it, if the stream says.
    pub reorder_depth: Option<u32>,
    /// The stream promises that a decoder need keep only one picture for later ones to refer to.
    pub has_single_reference: bool,
}

impl VideoFormat {
    /// Returns the format of 8-bit progressive 4:2:0 video that states nothing else.
    pub fn plain(codec: VideoCodec, size: Size) -> Self {
        Self {
            codec,
            size,
            chroma_format: 1,
            bit_depth: 8,
            is_interlaced: false,
            colour: ColourOverride::default(),
            is_hdr: false,
            siting: Siting::Left,
            pixel_aspect: 1.0,
            fps: None,
            reorder_depth: None,
            has_single_reference: false,
        }
    }

    /// Returns whether a decoder that was started for this format can go on with `next`.
    pub fn continues_as(&self, next: &Self) -> bool {
        *self == Self { fps: self.fps, ..*next }
    }

    pub(super) fn set_colour(&mut self, is_full_range: bool, [transfer, matrix]: [u32; 2]) {
        (self.colour, self.is_hdr) = colour_of_codes(is_full_range, transfer, matrix);
    }

    pub(super) fn set_chroma_location(&mut self, code: u32) {
        self.siting = match code {
            1 => Siting::Centre,
            2 => Siting::TopLeft,
            _ => Siting::Left,
        };
    }

    pub(super) fn set_pixel_aspect(&mut self, (width, height): (u32, u32)) {
        if width > 0 && height > 0 {
            self.pixel_aspect = f64::from(width) / f64::from(height);
        }
    }

    pub(super) fn set_fps(&mut self, fps: f64) {
        self.fps = Some(fps).filter(|fps| (0.01..=1000.0).contains(fps));
    }
}

/// Interprets the code points of ITU-T H.273, and returns the colour space and whether it is HDR. BT.709 stands in for
/// BT.2020 and SMPTE 240M, as the closest that we have.
pub fn colour_of_codes(is_full_range: bool, transfer: u32, matrix: u32) -> (ColourOverride, bool) {
    // The code 0 means RGB, whose range says nothing of the YUV that a decoder makes of it.
    let is_full_range = is_full_range && matrix != 0;
    let matrix = match matrix {
        1 | 7 | 9 | 10 => Some(Matrix::Bt709),
        4..=6 => Some(Matrix::Bt601),
        _ => None,
    };
    (ColourOverride { range: is_full_range.then_some(Range::Full), matrix }, matches!(transfer, 16 | 18))
}
