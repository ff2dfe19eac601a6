//! Checks each instruction set's operations against the portable ones.

use bytemuck::cast;

use super::*;

/// Applies every integer operation to two rows and to words.
struct AllShortOperations([[i16; LANES]; 2], [u64; LANES]);

impl Task for AllShortOperations {
    type Output = Vec<[i16; LANES]>;

    #[inline(always)]
    fn run(self, v: impl Simd) -> Self::Output {
        let (a, b, words) = (cast(self.0[0]), cast(self.0[1]), self.1);
        let mut rows = vec![v.add(a, b), v.sub(a, b), v.and(a, b), v.shift_left::<3>(a), v.shift_right::<5>(a)];
        rows.extend([v.scale(a, b), v.mul_high(a, b), v.flag_zero(v.shift_left::<1>(b), a)]);
        rows.extend([v.mix_bytes(a, v.and(b, v.splat(127))), v.widen(cast([words[0], words[1]]))]);
        rows.extend([v.narrow(a, b), v.narrow_by_halves(a, b)]);
        rows.extend([v.split_bytes(a), v.zip_bytes(a, b), v.unzip_2(words.map(|word| word as u32))].concat());
        rows.extend(v.unzip_4(words));
        rows.extend([v.mul(a, b), v.shuffle_by_halves(a, v.and(b, v.splat(0x0f0f)))]);
        rows.extend(v.zip_64_by_halves(a, b));
        rows.into_iter().map(cast).collect()
    }
}

#[test]
fn every_level_gives_the_bits_of_the_portable_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut row = |least: i16| {
            [(); LANES].map(|()| match random.u8(..8) {
                0 => least,
                1 => i16::MAX,
                _ => random.i16(least..) >> random.u8(..16),
            })
        };
        let (rows, words) = ([row(i16::MIN), row(-i16::MAX)], [(); LANES].map(|()| random.u64(..)));
        for level in Level::available() {
            assert_eq!(
                level.run(AllShortOperations(rows, words)),
                AllShortOperations(rows, words).run(Portable),
                "{level:?}"
            );
        }
    }
}

struct SplitLowestBit(u64);

impl Task for SplitLowestBit {
    type Output = (usize, u64);

    #[inline(always)]
    fn run(self, v: impl Simd) -> Self::Output {
        v.split_lowest_bit(self.0)
    }
}

#[test]
fn every_level_splits_off_the_lowest_bit() {
    for level in Level::available() {
        assert_eq!(level.run(SplitLowestBit(0)), (64, 0), "{level:?}");
        for index in 0..64 {
            assert_eq!(level.run(SplitLowestBit(1 << index)), (index, 0), "{level:?}");
            assert_eq!(level.run(SplitLowestBit(u64::MAX << index)), (index, u64::MAX << index << 1), "{level:?}");
        }
    }
}

/// Applies every floating-point operation to eight vectors and to words, and returns the bits of the results.
struct AllFloatOperations([[f32; 8]; 8], [u32; 8]);

impl Task for AllFloatOperations {
    type Output = Vec<[u32; 8]>;

    #[inline(always)]
    fn run(self, v: impl Simd) -> Self::Output {
        let (rows, words) = (self.0.map(cast), self.1);
        let [a, b, c, ..] = rows;
        let mut vectors = vec![v.add_f32(a, b), v.sub_f32(a, b), v.mul_f32(a, b), v.mul_add(a, b, c)];
        vectors.extend(v.transpose(rows));
        vectors.extend([0, 1, 2, 3].map(|index| v.byte_to_f32(words, index)));
        vectors.push(v.shorts_to_f32(&words.map(|word| word as i16)));
        let mut bits: Vec<_> = vectors.into_iter().map(cast).collect();
        bits.extend(cast::<_, [[u32; 8]; 2]>(v.round_to_bytes(rows)));
        for positions in [a, cast([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -1.0, 0.0, 99.0, 100.0])] {
            let (offsets, fractions) = v.locate(positions, 100.0, 99, 640, [7; 8]);
            bits.extend([offsets, cast(fractions)]);
        }
        bits
    }
}

#[test]
fn every_level_gives_the_floats_of_the_portable_one() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        // Products of such short values are exact, so it does not matter whether `mul_add` is fused.
        let rows = [[(); 8]; 8].map(|row| row.map(|()| f32::from(random.i16(-400..1400)) / 4.0));
        let words = [(); 8].map(|()| random.u32(..));
        for level in Level::available() {
            let expected = AllFloatOperations(rows, words).run(Portable);
            assert_eq!(level.run(AllFloatOperations(rows, words)), expected, "{level:?}");
        }
    }
}
