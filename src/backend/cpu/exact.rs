//! The frame positions of a tile that no polynomial fits, computed sample by sample.

use super::patch::{Block, CHROMA_TILE, Positions, TILE, offsets};
use super::shares::TileShares;
use crate::optics::geometry::{Footprint, Mapping, Point, SingleLens};

/// At the joint of a frame that wraps round, each sample is blended with one from the other side.
#[derive(Clone)]
pub struct Seam<const N: usize> {
    pub at: Positions<N>,
    /// The weight of the second position, which is 0 away from the seam.
    pub share: Block<f32, N>,
}

impl<const N: usize> Seam<N> {
    const NONE: Self = Self { at: Positions::NOWHERE, share: [[0.0; N]; N] };
}

/// The frame position of each sample in a tile, and the filter with which the frame is read there.
#[derive(Clone)]
pub struct ExactTile {
    pub pixels: Positions<TILE>,
    pub chroma: Positions<CHROMA_TILE>,
    pub shares: TileShares,
    pub footprint: Footprint,
    /// The second positions for the pixels and for the chroma, if any sample of the tile lies on a seam.
    pub seam: Option<(Seam<TILE>, Seam<CHROMA_TILE>)>,
}

impl Default for ExactTile {
    fn default() -> Self {
        let (pixels, chroma) = (Positions::NOWHERE, Positions::NOWHERE);
        Self { pixels, chroma, shares: TileShares::NONE, footprint: Footprint::BILINEAR, seam: None }
    }
}

impl ExactTile {
    /// Evaluates the geometry for each sample of the tile whose first pixel is `corner`. `depth` is the view's
    /// `pyramid_depth`.
    pub fn trace(&mut self, lens: &SingleLens, corner: [usize; 2], depth: usize) {
        let mut seam = (Seam::NONE, Seam::NONE);
        let on_seam = trace(lens, corner, &mut self.pixels, &mut self.shares.pixels, &mut seam.0)
            | trace(lens, corner, &mut self.chroma, &mut self.shares.chroma, &mut seam.1);
        self.seam = on_seam.then_some(seam);
        self.footprint = lens.mapping.footprint(corner, depth);
    }

    /// Takes the positions from `coordinates`, which holds an x and a y for each pixel of the view. A chroma sample
    /// gets the mean of its four pixels' positions, or the first of them if the map jumps there. Of two lenses, each
    /// has the positions in its own image.
    #[inline(always)]
    pub fn look_up(&mut self, mapping: &Mapping, lens: &SingleLens, coordinates: &[f32], corner: [usize; 2]) {
        look_up(mapping, coordinates.as_chunks().0, corner, &mut self.pixels);
        look_up(mapping, coordinates.as_chunks().0, corner, &mut self.chroma);
        let share = |x: f32| f32::from(u8::from(!x.is_nan()));
        self.shares = TileShares {
            pixels: self.pixels.x.map(|row| row.map(share)),
            chroma: self.chroma.x.map(|row| row.map(share)),
        };
        if mapping.lens != lens.mapping.lens {
            let is_back = mapping.lens.is_in_back_image(lens.mapping.lens.centre);
            let is_own = |point: Point| mapping.lens.is_in_back_image(point) == is_back;
            keep_shares(&self.pixels, &mut self.shares.pixels, is_own);
            keep_shares(&self.chroma, &mut self.shares.chroma, is_own);
        }
        (self.footprint, self.seam) = (Footprint::new(mapping.sampling, [[0.0; 2]; 2], 0), None);
    }

    /// Yields the position of every sample that has one, and those on the other side of a seam.
    pub fn sources(&self) -> impl Iterator<Item = [f32; 2]> {
        let seam = self.seam.iter().flat_map(|(pixels, chroma)| pixels.at.points().chain(chroma.at.points()));
        self.pixels.points().chain(self.chroma.points()).chain(seam)
    }
}

/// Fills in the positions and shares of an NxN block of samples. Returns true if any sample has a second position.
fn trace<const N: usize>(
    lens: &SingleLens,
    [left, top]: [usize; 2],
    out: &mut Positions<N>,
    shares: &mut Block<f32, N>,
    seam: &mut Seam<N>,
) -> bool {
    let across = offsets::<N>(lens.mapping.size.width as usize - left);
    let down = offsets::<N>(lens.mapping.size.height as usize - top);
    let (mut on_seam, mut last) = (false, ([f64::NAN; 2], None));
    for (row, column) in (0..N * N).map(|index| (index / N, index % N)) {
        let pixel = [left as f64 + f64::from(across[column]), top as f64 + f64::from(down[row])];
        // Samples past the view's edge repeat the last pixel, whose result is reused.
        if pixel != last.0 {
            last = (pixel, lens.source(pixel));
        }
        let (point, share) = last.1.unwrap_or(([f64::NAN; 2], 0.0));
        ([out.x[row][column], out.y[row][column]], shares[row][column]) = (point.map(|at| at as f32), share as f32);
        if let Some((second, share)) = lens.mapping.wrapped_source(point) {
            [seam.at.x[row][column], seam.at.y[row][column]] = second.map(|at| at as f32);
            (seam.share[row][column], on_seam) = (share as f32, true);
        }
    }
    on_seam
}

/// Clears the share of each sample whose position `is_kept` refuses.
fn keep_shares<const N: usize>(at: &Positions<N>, shares: &mut Block<f32, N>, is_kept: impl Fn(Point) -> bool) {
    let points = at.x.as_flattened().iter().zip(at.y.as_flattened());
    for (share, (&x, &y)) in shares.as_flattened_mut().iter_mut().zip(points) {
        *share = if is_kept([x.into(), y.into()]) { *share } else { 0.0 };
    }
}

fn look_up<const N: usize>(mapping: &Mapping, pairs: &[[f32; 2]], [left, top]: [usize; 2], out: &mut Positions<N>) {
    let width = mapping.size.width as usize;
    let around = |start: usize, offset: f32| [offset, offset + 0.5].map(|offset| start + offset as usize);
    let columns = offsets::<N>(width - left).map(|offset| around(left, offset));
    for (row, offset) in offsets::<N>(mapping.size.height as usize - top).into_iter().enumerate() {
        let [upper, lower] = around(top, offset).map(|y| &pairs[y * width..][..width]);
        for (column, [a, b]) in columns.into_iter().enumerate() {
            let mean = |axis: usize| {
                let all = ((upper[a][axis] + upper[b][axis]) + (lower[a][axis] + lower[b][axis])) * 0.25;
                if (all - upper[a][axis]).abs() > 16.0 { upper[a][axis] } else { all }
            };
            let at = if N == TILE { upper[a] } else { [mean(0), mean(1)] };
            [out.x[row][column], out.y[row][column]] =
                if mapping.in_frame(at.map(f64::from)) { at } else { [f32::NAN; 2] };
        }
    }
}
