//! A tile's filters in 16-bit integers.

use std::array::from_fn;
use std::hint::black_box;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::placement::WindowPlacement;
use super::window::{ByteCells, FilledWindow, spread};
use super::writer::RowWriter;
use crate::backend::cpu::fixed::{fixed_coordinates, fixed_parabola, nearest};
use crate::backend::cpu::patch::TILE;
use crate::base::simd::{LANES, Simd};
use crate::optics::geometry::Tent;

/// A vector that is stored as a plain array, so that the scratch space does not depend on the instruction set.
type StoredRow = [i16; LANES];

/// The working memory of the filters. It is kept between tiles, because clearing it for each would slow them.
#[repr(C, align(32))]
pub struct FilterScratch {
    /// A patch's s in each column of a tile, which is also its t in each row.
    coordinates: StoredRow,
    /// The cells of each row, and of the row above the tile.
    cells: [ByteCells; TILE + 1],
    positions: [[StoredRow; 2]; TILE],
    /// What the tents' taps add to the pixel at or before them, and to the next one on the right.
    sums: [[[StoredRow; 4]; TILE]; 2],
    /// The result of the vertical tent at one horizontal tap.
    column: [[StoredRow; 4]; TILE],
    /// What each pixel gets from the taps on its left, pixel by pixel.
    shifted: [[i16; 5 * LANES]; TILE],
}

impl Default for FilterScratch {
    fn default() -> Self {
        Self {
            coordinates: fixed_coordinates::<TILE>(TILE),
            cells: [ByteCells::default(); _],
            positions: Default::default(),
            sums: Default::default(),
            column: Default::default(),
            shifted: [[0; _]; _],
        }
    }
}

/// Returns, for each axis, the coefficients of the parabola in t that the column at each lane's `s` follows.
#[inline(always)]
fn columns<V: Simd>(v: V, at: &WindowPlacement, s: V::Row) -> [[V::Row; 3]; 2] {
    let mut columns = [[s; 3]; 2];
    for (column, [a, b, c]) in columns.iter_mut().zip(&at.terms) {
        for power in 0..3 {
            column[power] = fixed_parabola(v, [v.splat(a[power]), v.splat(b[power]), v.splat(c[power])], s);
        }
    }
    columns
}

#[inline(always)]
fn positions<V: Simd>(v: V, columns: &[[V::Row; 3]; 2], t: V::Row) -> [V::Row; 2] {
    [fixed_parabola(v, columns[0], t), fixed_parabola(v, columns[1], t)]
}

#[inline(always)]
fn moved<V: Simd>(v: V, [x, y]: [V::Row; 2], [across, down]: [i16; 2]) -> [V::Row; 2] {
    [v.add(x, v.splat(across)), v.add(y, v.splat(down))]
}

impl FilterScratch {
    /// Returns the cells of the tile's rows, moved by `offset` along both axes.
    #[inline(always)]
    fn cells(&mut self, v: impl Simd, window: FilledWindow, at: &WindowPlacement, offset: i16) -> &[ByteCells] {
        let columns = columns(v, at, cast(self.coordinates));
        for (cells, t) in self.cells.iter_mut().zip(&self.coordinates) {
            *cells = window.cells(v, moved(v, positions(v, &columns, v.splat(*t)), [offset; 2]));
        }
        // Reading the offsets back from memory is quicker than extracting them from vectors.
        black_box(&self.cells[..TILE])
    }

    #[inline(always)]
    pub fn bilinear<V: Simd, const N: usize>(
        &mut self,
        v: V,
        (window, at): (FilledWindow, &WindowPlacement),
        mut out: RowWriter,
    ) {
        for cells in self.cells(v, window, at, 0) {
            out.put::<V, N>(v, window.bilinear(v, cells, 0), 128);
        }
    }

    /// Along each axis, Catmull-Rom is linear interpolation minus a share of the linearly interpolated second difference.
    #[inline(always)]
    pub fn bicubic<V: Simd, const N: usize>(
        &mut self,
        v: V,
        (window, at): (FilledWindow, &WindowPlacement),
        sharpness: f64,
        mut out: RowWriter,
    ) {
        let half_sharpness = v.splat(nearest(sharpness as f32 * 16384.0) as i16);
        for cells in self.cells(v, window, at, -1 << at.bits) {
            let [x, y]: [V::Row; 2] = cast(cells.fractions);
            let across = v.scale(v.sub(v.scale(x, x), x), half_sharpness);
            let down = v.scale(v.sub(v.scale(y, y), y), half_sharpness);
            let mut rows = [[x; N]; 3];
            for (index, row) in rows.iter_mut().enumerate() {
                let mut taps = [[x; N]; 3];
                for (column, tap) in taps.iter_mut().enumerate() {
                    *tap = window.bilinear(v, cells, index * window.steps[1] + column * window.steps[0]);
                    // The differences and the overshoot need two more bits.
                    for tap in tap {
                        *tap = v.shift_right::<2>(*tap);
                    }
                }
                *row = sharpened(v, taps, across);
            }
            out.put(v, sharpened(v, rows, down), 32);
        }
    }

    /// The tents of neighbouring pixels overlap and their taps coincide, so each tap is taken once: those from each pixel
    /// up to the next one, across and down, are added to the four pixels round them.
    #[inline(always)]
    pub fn tents<V: Simd, const N: usize>(
        &mut self,
        v: V,
        (window, at): (FilledWindow, &WindowPlacement),
        [across, down]: &[Tent; 2],
        mut out: RowWriter,
    ) {
        let weight = |tent: &Tent, tap: i32| nearest(tent.weight(tap) as f32 * 32767.0) as i16;
        let offset = |i: i32, j: i32| {
            from_fn(|axis| at.fixed(f64::from(i) * across.step[axis] + f64::from(j) * down.step[axis]))
        };
        let (all, zero) = (columns(v, at, cast(self.coordinates)), v.splat(0));
        for (row, t) in self.positions.iter_mut().zip(&self.coordinates) {
            *row = cast(positions(v, &all, v.splat(*t)));
        }
        // The first column has no neighbour on its left. Those taps get vectors of their own, with a lane for each row.
        let first_column = positions(v, &columns(v, at, v.splat(self.coordinates[0])), cast(self.coordinates));
        let mut left = [zero; N];
        for i in 0..across.taps {
            for j in 0..down.taps {
                let (after, [from_row, from_above]) = (offset(i, j), [j, down.taps - j].map(|tap| weight(down, tap)));
                for (cells, row) in self.cells.iter_mut().zip(&self.positions) {
                    *cells = window.cells(v, moved(v, cast(*row), after));
                }
                self.cells[TILE] = window.cells(v, moved(v, cast(self.positions[0]), offset(i, j - down.taps)));
                let cells = black_box(&self.cells);
                // A tap that coincides with a pixel counts for that one alone.
                let mut above = if j > 0 { window.bilinear(v, &cells[TILE], 0) } else { [zero; N] };
                for (column, cells) in self.column.iter_mut().zip(cells) {
                    let samples: [_; N] = window.bilinear(v, cells, 0);
                    for (sum, (sample, above)) in column.iter_mut().zip(samples.into_iter().zip(above)) {
                        let term = v.add(v.scale(sample, v.splat(from_row)), v.scale(above, v.splat(from_above)));
                        accumulate(v, sum, term, j);
                    }
                    above = samples;
                }
            }
            let weights = [i, across.taps - i].map(|tap| v.splat(weight(across, tap)));
            for (sums, weight) in self.sums.iter_mut().zip(weights) {
                for (sums, column) in sums.iter_mut().zip(&self.column) {
                    for (sum, column) in sums.iter_mut().zip(&column[..N]) {
                        accumulate(v, sum, v.scale(cast(*column), weight), i);
                    }
                }
            }
            for j in (1 - down.taps..down.taps).filter(|_| i > 0) {
                let cells = window.cells(v, moved(v, first_column, offset(i - across.taps, j)));
                let samples: [_; N] = window.bilinear(v, black_box(&cells), 0);
                let weight = v.scale(v.splat(weight(down, j)), weights[1]);
                for (sum, sample) in left.iter_mut().zip(samples) {
                    *sum = v.add(*sum, v.scale(sample, weight));
                }
            }
        }
        // The sums for the next pixel are stored in the pixels' order, one pixel late, and then read back.
        let (place, left) = (|vector: usize, half: usize| 8 * (half * N + vector), cast_slice::<_, i16>(&left));
        for (row, (shifted, sums)) in self.shifted.iter_mut().zip(&self.sums[1]).enumerate() {
            let lane = row % 8 * N;
            shifted[..N].copy_from_slice(&left[lane / 8 * LANES + row / 8 * 8 + lane % 8..][..N]);
            for (index, half) in sums[..N].as_flattened().chunks_exact(8).enumerate() {
                shifted[N + place(index / 2, index % 2)..][..8].copy_from_slice(half);
            }
        }
        for (shifted, sums) in black_box(&self.shifted).iter().zip(&self.sums[0]) {
            let (bytes, mut samples): (&[u8], _) = (cast_slice(shifted), [zero; N]);
            for (vector, sample) in samples.iter_mut().enumerate() {
                let half = |half: usize| pod_read_unaligned::<[u8; 16]>(&bytes[2 * place(vector, half)..][..16]);
                *sample = v.add(cast(sums[vector]), cast([half(0), half(1)]));
            }
            out.put(v, samples, 128);
        }
    }
}

/// Adds `term` to `sum`. At the first tap it replaces it, since `sum` then holds an earlier tile's value.
#[inline(always)]
fn accumulate<V: Simd>(v: V, sum: &mut StoredRow, term: V::Row, tap: i32) {
    *sum = cast(v.add(v.and(cast(*sum), v.splat(-i16::from(tap > 0))), term));
}

/// Adds the second difference of three taps, times each pixel's `weight`, to the middle one.
#[inline(always)]
fn sharpened<V: Simd, const N: usize>(
    v: V,
    [before, mut middle, after]: [[V::Row; N]; 3],
    weight: V::Row,
) -> [V::Row; N] {
    for (vector, middle) in middle.iter_mut().enumerate() {
        let difference = v.add(v.sub(before[vector], *middle), v.sub(after[vector], *middle));
        *middle = v.add(*middle, v.scale(difference, spread::<V, N>(v, weight, vector)));
    }
    middle
}
