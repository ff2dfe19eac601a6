//! The frame positions of one tile's samples, and the polynomial patch that approximates them.

use std::array::from_fn;

use bytemuck::cast;

use crate::base::simd::Simd;
use crate::optics::geometry::Point;
pub use crate::optics::geometry::TILE;

/// The side of a tile in 4:2:0 chroma samples.
pub const CHROMA_TILE: usize = TILE / 2;
/// The distance from the middle of a tile to its outermost pixel centres.
pub const HALF: f64 = (TILE - 1) as f64 / 2.0;

/// One value for each sample of a tile, row by row.
pub type Block<T, const N: usize> = [[T; N]; N];

/// The position in the frame of each sample of a tile. `x` is NaN where a sample has no source.
#[derive(Clone)]
#[repr(align(32))]
pub struct Positions<const N: usize> {
    pub x: Block<f32, N>,
    pub y: Block<f32, N>,
}

impl<const N: usize> Positions<N> {
    pub const NOWHERE: Self = Self { x: [[f32::NAN; N]; N], y: [[f32::NAN; N]; N] };

    /// Yields the positions of the samples that have a source.
    pub fn points(&self) -> impl Iterator<Item = [f32; 2]> {
        self.x.as_flattened().iter().zip(self.y.as_flattened()).filter(|(x, _)| !x.is_nan()).map(|(&x, &y)| [x, y])
    }
}

/// Returns the offsets, in pixels, of `N` samples along one side of a tile, if the view ends `pixels` after the tile's
/// start. Samples past the view's edge repeat the last one, which is the padding that JPEG needs.
#[inline(always)]
pub fn offsets<const N: usize>(pixels: usize) -> [f32; N] {
    let (pitch, pixels) = (TILE / N, pixels.min(TILE));
    let last = (((pixels - 1) / pitch * pitch) as f32 + (pitch - 1) as f32 / 2.0).min((pixels - 1) as f32);
    from_fn(|i| ((i * pitch) as f32 + (pitch - 1) as f32 / 2.0).min(last))
}

/// A biquadratic polynomial that gives a position in the frame from s and t, which run from -1 to 1 across and down a
/// tile.
#[derive(Clone, Copy)]
pub struct Patch {
    /// The coefficients, indexed by axis, power of s and power of t.
    terms: [[[f32; 3]; 3]; 2],
    reach: [f32; 2],
}

impl Patch {
    fn new(terms: [[[f32; 3]; 3]; 2]) -> Self {
        Self { terms, reach: terms.map(|terms| terms.as_flattened()[1..].iter().map(|term| term.abs()).sum()) }
    }

    /// Returns the position in the frame of the tile's middle.
    #[inline(always)]
    pub fn middle(&self) -> [f32; 2] {
        [self.terms[0][0][0], self.terms[1][0][0]]
    }

    /// Returns, for each axis, a bound on how far any position in the tile lies from `middle`.
    #[inline(always)]
    pub fn reach(&self) -> [f32; 2] {
        self.reach
    }

    /// Returns one axis's coefficients of t, t², s, st, st², s², s²t and s²t², in that order.
    #[inline(always)]
    pub fn varying_terms(&self, axis: usize) -> &[f32] {
        &self.terms[axis].as_flattened()[1..]
    }

    /// Fits the patch that passes through 3x3 evenly spaced nodes, given row by row.
    pub fn through(nodes: &Block<Point, 3>) -> Self {
        let parabola = |[a, b, c]: [f64; 3]| [b, (c - a) / 2.0, (a + c) / 2.0 - b];
        let terms = from_fn(|axis| {
            let rows = nodes.map(|row| parabola(row.map(|node| node[axis])));
            from_fn(|power| parabola(rows.map(|row| row[power])).map(|term| term as f32))
        });
        Self::new(terms)
    }

    pub fn at(&self, [s, t]: [f64; 2]) -> Point {
        self.terms.map(|terms| {
            let [a, b, c] = terms.map(|[a, b, c]| f64::from(a) + t * (f64::from(b) + t * f64::from(c)));
            a + s * (b + s * c)
        })
    }

    /// Returns how far the position in the frame moves for one pixel across the middle of a tile, and for one pixel
    /// down.
    pub fn slopes(&self) -> [Point; 2] {
        [(1, 0), (0, 1)].map(|(s, t)| self.terms.map(|terms| f64::from(terms[s][t]) / HALF))
    }

    /// Returns the same surface as a patch over a smaller square, which reaches `half` either way from `middle` in s
    /// and t.
    pub fn part(&self, middle: [f64; 2], half: f64) -> Self {
        let narrow = |[a, b, c]: [f64; 3], at: f64| [a + at * (b + at * c), half * (b + 2.0 * at * c), half * half * c];
        let terms = self.terms.map(|terms| {
            let down = terms.map(|powers| narrow(powers.map(f64::from), middle[1]));
            let across: [_; 3] = from_fn(|power| narrow(down.map(|powers| powers[power]), middle[0]));
            from_fn(|power| across.map(|powers| powers[power] as f32))
        });
        Self::new(terms)
    }

    /// Returns the low and high corners of a box that holds the whole patch, widened by `margin` on each side.
    pub fn bounds(&self, margin: f64) -> [Point; 2] {
        let corner =
            |side: f64, axis: usize| f64::from(self.middle()[axis]) + side * (f64::from(self.reach[axis]) + margin);
        [-1.0, 1.0].map(|side| from_fn(|axis| corner(side, axis)))
    }

    /// Evaluates the patch for the samples at the given `offsets` across and down the tile.
    /// The vectors are explicit because, left to itself, the compiler vectorises down the columns.
    #[inline(always)]
    pub fn fill<V: Simd, const N: usize>(&self, v: V, across: &[f32; N], down: &[f32; N], out: &mut Positions<N>) {
        let (scale, shift) = (v.splat_f32(1.0 / HALF as f32), v.splat_f32(-1.0));
        for (part, &offsets) in across.as_chunks::<8>().0.iter().enumerate() {
            // Each of these eight columns is a parabola in t.
            let s = v.mul_add(cast(offsets), scale, shift);
            let mut columns = [[s; 3]; 2];
            for (column, [a, b, c]) in columns.iter_mut().zip(&self.terms) {
                for power in 0..3 {
                    column[power] =
                        parabola(v, [v.splat_f32(a[power]), v.splat_f32(b[power]), v.splat_f32(c[power])], s);
                }
            }
            for (row, &offset) in down.iter().enumerate() {
                let t = v.mul_add(v.splat_f32(offset), scale, shift);
                out.x[row].as_chunks_mut::<8>().0[part] = cast(parabola(v, columns[0], t));
                out.y[row].as_chunks_mut::<8>().0[part] = cast(parabola(v, columns[1], t));
            }
        }
    }
}

/// Returns `a + b * at + c * at²`.
#[inline(always)]
fn parabola<V: Simd>(v: V, [a, b, c]: [V::F32x8; 3], at: V::F32x8) -> V::F32x8 {
    v.mul_add(v.mul_add(c, at, b), at, a)
}
