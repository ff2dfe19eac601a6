//! Operations on sixteen 16-bit integers at once, for the fixed-point sampler and the forward DCT.

use bytemuck::{Pod, cast};

/// The number of 16-bit integers in a `Shorts::Row`.
pub const LANES: usize = 16;
/// The weights of `Shorts::mix_bytes` have this many bits.
pub const MIX_BITS: i32 = 7;

/// The integer operations of an instruction set. Sums wrap, and every instruction set gives the same bits.
pub trait Shorts: Copy {
    /// A vector that casts to and from `[i16; LANES]`, and `[u8; 2 * LANES]` with the low bytes first.
    type Row: Pod;

    #[inline(always)]
    fn splat(self, value: i16) -> Self::Row {
        cast([value; LANES])
    }

    fn add(self, a: Self::Row, b: Self::Row) -> Self::Row;
    fn sub(self, a: Self::Row, b: Self::Row) -> Self::Row;
    /// Returns the low 16 bits of `a * b`.
    fn mul(self, a: Self::Row, b: Self::Row) -> Self::Row;
    fn and(self, a: Self::Row, b: Self::Row) -> Self::Row;
    fn shift_left<const BITS: i32>(self, a: Self::Row) -> Self::Row;
    /// Shifts each lane right and keeps its sign.
    fn shift_right<const BITS: i32>(self, a: Self::Row) -> Self::Row;
    /// Returns `a * fraction / 2^15`, rounded to the nearest. The operands must not both be `i16::MIN`.
    fn scale(self, a: Self::Row, fraction: Self::Row) -> Self::Row;
    /// Returns `a * b / 2^16`, rounded down. The operands must not both be `i16::MIN`.
    fn mul_high(self, a: Self::Row, b: Self::Row) -> Self::Row;
    /// Shifts `flags` right by one, and sets the top bit where `a` is zero. The bit that drops out must be clear.
    fn flag_zero(self, flags: Self::Row, a: Self::Row) -> Self::Row;
    /// Returns the low and the high byte of each lane, each multiplied by 16.
    fn split_bytes(self, a: Self::Row) -> [Self::Row; 2];
    /// Interpolates between the two bytes of each lane: `-(low * (128 - weight) + high * weight)`, with weights from
    /// 0 to 127. The result is negated because AVX2 multiplies by signed bytes, which reach -128 but not 128.
    fn mix_bytes(self, a: Self::Row, weight: Self::Row) -> Self::Row;

    /// Extends each byte with zeros to fill a lane.
    fn widen(self, bytes: [u8; LANES]) -> Self::Row;
    /// Packs the lanes of `a` and then those of `b` into bytes, clamped to 0 to 255.
    fn narrow(self, a: Self::Row, b: Self::Row) -> Self::Row;
    /// Packs as `narrow` does, but in the order: eight of `a`, eight of `b`, the rest of `a`, the rest of `b`.
    fn narrow_by_halves(self, a: Self::Row, b: Self::Row) -> Self::Row;
    /// Interleaves the bytes of `a` and `b`.
    fn zip_bytes(self, a: Self::Row, b: Self::Row) -> [Self::Row; 2];
    /// Picks bytes from each 128-bit half of `a`, by the indices in that half of `order`, which must be below 16.
    fn shuffle_by_halves(self, a: Self::Row, order: Self::Row) -> Self::Row;
    /// Within each 128-bit half, row `k` gets the `k`th 64 bits of `a` and then those of `b`.
    fn zip_64_by_halves(self, a: Self::Row, b: Self::Row) -> [Self::Row; 2];
    /// Deinterleaves 32-bit words: row `k` gets the `k`th 16 bits of each word, counted from the lowest.
    fn unzip_2(self, words: [u32; LANES]) -> [Self::Row; 2];
    /// Deinterleaves 64-bit words in the way of `unzip_2`.
    fn unzip_4(self, words: [u64; LANES]) -> [Self::Row; 4];
}
