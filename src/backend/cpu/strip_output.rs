//! Writes the finished tiles of a strip to its part of the picture, in each encoding.

use std::array::from_fn;

use bytemuck::cast;

use super::patch::{Block, CHROMA_TILE, TILE};
use crate::media::jpeg::encode::{Mcu, SegmentWriter};

/// The rows of one output plane that a strip covers.
pub struct PlaneRows<'a> {
    pub bytes: &'a mut [u8],
    pub stride: usize,
}

/// Where a strip's tiles go, for each encoding.
pub enum StripOutput<'a, 'b> {
    Jpeg(&'a mut SegmentWriter<'b>),
    Yuv420([PlaneRows<'a>; 3]),
    Nv12([PlaneRows<'a>; 2]),
    Rgb(PlaneRows<'a>),
}

/// The samples of one tile. An RGB tile has its red in place of the luma, and uses no chroma.
pub struct TileSamples {
    pub mcu: Mcu,
    pub green_and_blue: [Block<u8, TILE>; 2],
}

impl StripOutput<'_, '_> {
    #[inline(always)]
    pub fn put(&mut self, column: usize, TileSamples { mcu, green_and_blue }: &TileSamples) {
        match self {
            Self::Jpeg(segment) => segment.push(mcu),
            Self::Yuv420([luma, chroma @ ..]) => {
                luma.put(column, &mcu.luma);
                for (index, rows) in chroma.iter_mut().enumerate() {
                    rows.put(column, &mcu.chroma.map(|row| cast::<_, [[u8; CHROMA_TILE]; 2]>(row)[index]));
                }
            }
            Self::Nv12([luma, pairs]) => {
                luma.put(column, &mcu.luma);
                pairs.put::<TILE>(column, &mcu.chroma.map(|row| from_fn(|x| row[x % 2 * CHROMA_TILE + x / 2])));
            }
            Self::Rgb(rows) => rows.put(column, &interleave(&mcu.luma, green_and_blue)),
        }
    }
}

impl PlaneRows<'_> {
    /// Writes a tile, cropped at the picture's right and bottom edges.
    #[inline(always)]
    fn put<const BYTES: usize>(&mut self, column: usize, tile: &[[u8; BYTES]]) {
        let len = self.stride - column * BYTES;
        for (index, row) in tile.iter().enumerate() {
            let Some(out) = self.bytes.get_mut(index * self.stride + column * BYTES..(index + 1) * self.stride) else {
                return;
            };
            match out.first_chunk_mut() {
                Some(out) => *out = *row,
                None => out.copy_from_slice(&row[..len]),
            }
        }
    }
}

#[inline(always)]
fn interleave(red: &Block<u8, TILE>, [green, blue]: &[Block<u8, TILE>; 2]) -> [[u8; 3 * TILE]; TILE] {
    let mut out = [[0; 3 * TILE]; TILE];
    let pixels = red.as_flattened().iter().zip(green.as_flattened()).zip(blue.as_flattened());
    for (out, ((&red, &green), &blue)) in out.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(pixels) {
        *out = [red, green, blue];
    }
    out
}
