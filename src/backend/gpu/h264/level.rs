//! Finds the lowest level of H.264 that a stream fits (annex A).

use crate::media::frame::Size;

/// One row of table A-1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct H264Level {
    /// This is `level_idc` in the sequence parameter set. Level 4.1, for example, has 41.
    pub idc: u8,
    macroblocks_per_second: u32,
    macroblocks_per_picture: u32,
    /// The highest bitrate, in units of `HIGH_PROFILE_UNIT`.
    bitrate: u32,
    /// The size of the decoder's coded picture buffer, in the same units. It holds at least a second of that bitrate.
    buffer: u32,
    min_compression_ratio: u32,
}

/// The High profile counts bitrates and buffers in this many bits (table A-2).
const HIGH_PROFILE_UNIT: f64 = 1250.0;
const RAW_MACROBLOCK_BITS: f64 = 384.0 * 8.0;

/// Level 1 is left out, because the motion search may find longer vectors than it allows.
const LEVELS: [(u8, u32, u32, u32, u32, u32); 18] = [
    (11, 3_000, 396, 192, 500, 2),
    (12, 6_000, 396, 384, 1_000, 2),
    (13, 11_880, 396, 768, 2_000, 2),
    (20, 11_880, 396, 2_000, 2_000, 2),
    (21, 19_800, 792, 4_000, 4_000, 2),
    (22, 20_250, 1_620, 4_000, 4_000, 2),
    (30, 40_500, 1_620, 10_000, 10_000, 2),
    (31, 108_000, 3_600, 14_000, 14_000, 4),
    (32, 216_000, 5_120, 20_000, 20_000, 4),
    (40, 245_760, 8_192, 20_000, 25_000, 4),
    (41, 245_760, 8_192, 50_000, 62_500, 2),
    (42, 522_240, 8_704, 50_000, 62_500, 2),
    (50, 589_824, 22_080, 135_000, 135_000, 2),
    (51, 983_040, 36_864, 240_000, 240_000, 2),
    (52, 2_073_600, 36_864, 240_000, 240_000, 2),
    (60, 4_177_920, 139_264, 240_000, 240_000, 2),
    (61, 8_355_840, 139_264, 480_000, 480_000, 2),
    (62, 16_711_680, 139_264, 800_000, 800_000, 2),
];

/// Returns the number of macroblocks that cover a picture, across and down.
pub fn in_macroblocks(size: Size) -> Size {
    Size::new(size.width.div_ceil(16), size.height.div_ceil(16))
}

impl H264Level {
    /// Returns the lowest level that allows this size, frame rate and bitrate, or the highest if none does.
    pub fn for_stream(size: Size, fps: f64, bitrate: f64) -> Self {
        let levels = LEVELS.map(
            |(idc, macroblocks_per_second, macroblocks_per_picture, bitrate, buffer, min_compression_ratio)| Self {
                idc,
                macroblocks_per_second,
                macroblocks_per_picture,
                bitrate,
                buffer,
                min_compression_ratio,
            },
        );
        levels.into_iter().find(|level| level.admits(size, fps, bitrate)).unwrap_or(levels[levels.len() - 1])
    }

    fn admits(&self, size: Size, fps: f64, bitrate: f64) -> bool {
        let grid = in_macroblocks(size);
        let (count, longer_side) = (grid.width * grid.height, grid.width.max(grid.height));
        count <= self.macroblocks_per_picture
            && longer_side * longer_side <= 8 * self.macroblocks_per_picture
            // A measured rate wavers, and 30.01 must not raise the level of a stream of 30 pictures a second.
            && f64::from(count) * fps.round().max(1.0) <= f64::from(self.macroblocks_per_second)
            && fps.round() <= self.max_fps()
            && bitrate <= HIGH_PROFILE_UNIT * f64::from(self.bitrate)
    }

    /// Returns the most bits that a decoder of this level must be able to hold.
    pub fn buffer_bits(&self) -> f64 {
        HIGH_PROFILE_UNIT * f64::from(self.buffer)
    }

    fn max_fps(&self) -> f64 {
        if self.idc < 60 { 172.0 } else { 300.0 }
    }

    /// Returns the most bits that a picture may have, `elapsed` seconds after the one before it (clause A.3.3). For a
    /// stream's first picture, `elapsed` is 0.
    pub fn max_picture_bits(&self, size: Size, elapsed: f64) -> f64 {
        let decodable = f64::from(self.macroblocks_per_second) * elapsed.max(self.max_fps().recip());
        let macroblocks = (in_macroblocks(size).pixels() as f64).max(decodable);
        RAW_MACROBLOCK_BITS * macroblocks / f64::from(self.min_compression_ratio)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_frame_rate_may_have_larger_pictures_than_the_first() {
        let size = Size::new(160, 120);
        let level = H264Level::for_stream(size, 1.0, 2e5);
        assert_eq!([0.0, 1.0].map(|elapsed| level.max_picture_bits(size, elapsed)), [80.0 * 1536.0, 3000.0 * 1536.0]);
    }

    #[test]
    fn the_size_the_shape_the_rate_and_the_bitrate_each_raise_the_level() {
        for (width, height, fps, bitrate, idc) in [
            (16, 16, 30.0, 2e5, 11),
            (160, 120, 240.0, 2e5, 60),
            (1280, 720, 30.0, 2e6, 31),
            (1920, 1080, 30.2, 4.4e6, 40),
            (1920, 1080, 30.0, 30e6, 41),
            (1920, 1080, 60.0, 9e6, 42),
            (4096, 16, 30.0, 2e5, 40),
            (3840, 2160, 30.0, 18e6, 51),
            (4096, 4096, 30.0, 35e6, 60),
            (4096, 4096, 1000.0, 5e8, 62),
        ] {
            assert_eq!(H264Level::for_stream(Size::new(width, height), fps, bitrate).idc, idc, "{width}x{height}");
        }
    }
}
