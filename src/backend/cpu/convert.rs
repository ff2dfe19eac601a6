//! Converts a finished 4:2:0 tile to another colour matrix, or applies levels to it, as `backend::colour` defines.

use std::array::from_fn;

use super::fixed::{nearest, round};
use super::patch::{CHROMA_TILE, TILE};
use crate::backend::colour::ColourConversion;
use crate::media::frame::ColourTransform;
use crate::media::jpeg::encode::Mcu;

type Rows = [[f32; 4]; 3];
/// The mirrored table of levels has entries from -255 to 255, and one more so that masking keeps an index inside it.
const MIRRORED_LEN: usize = 512;

/// A `ColourConversion` in single precision. Its loops are written for the compiler to vectorise.
#[expect(clippy::large_enum_variant, reason = "a frame allocates nothing")]
pub enum TileConversion {
    Matrix(Rows),
    Levels { to_rgb: Rows, table: [i16; MIRRORED_LEN], from_rgb: Rows },
}

impl TileConversion {
    /// Returns `None` if there is nothing to convert.
    pub fn new(conversion: ColourConversion) -> Option<Self> {
        let narrow = |transform: ColourTransform| transform.rows.map(|row| row.map(|term| term as f32));
        match conversion {
            ColourConversion::Nothing => None,
            ColourConversion::Matrix(transform) => Some(Self::Matrix(narrow(transform))),
            ColourConversion::Levels { to_rgb, table, from_rgb } => {
                let entry = |value: isize| i16::from(table[value.unsigned_abs().min(255)]) * value.signum() as i16;
                let table = from_fn(|index| entry(index as isize - 255));
                Some(Self::Levels { to_rgb: narrow(to_rgb), table, from_rgb: narrow(from_rgb) })
            }
        }
    }

    #[inline(always)]
    pub fn apply(&self, mcu: &mut Mcu) {
        let chroma = [chroma_plane(mcu, 0), chroma_plane(mcu, 1)];
        match self {
            Self::Matrix(rows) => {
                mcu.luma = transform_pixels(&rows[0], &mcu.luma, &chroma, round);
                // Grey is grey in every matrix, so the chroma does not depend on the luma.
                put_chroma(mcu, [chroma_terms(&rows[1], &chroma), chroma_terms(&rows[2], &chroma)]);
            }
            Self::Levels { to_rgb, table, from_rgb } => {
                let mut rgb = [[[0; TILE]; TILE]; 3];
                for (plane, row) in rgb.iter_mut().zip(to_rgb) {
                    *plane =
                        transform_pixels(row, &mcu.luma, &chroma, |value| nearest(value).clamp(-255, 255) as i16 + 255);
                }
                for sample in rgb.as_flattened_mut().as_flattened_mut() {
                    *sample = table[*sample as usize % MIRRORED_LEN];
                }
                let [red, green, blue] = [rgb[0].as_flattened(), rgb[1].as_flattened(), rgb[2].as_flattened()];
                let [a, b, c, offset] = from_rgb[0];
                for (index, luma) in mcu.luma.as_flattened_mut().iter_mut().enumerate() {
                    *luma = round(
                        a * f32::from(red[index]) + b * f32::from(green[index]) + c * f32::from(blue[index]) + offset,
                    );
                }
                let means = [quad_means(&rgb[0]), quad_means(&rgb[1]), quad_means(&rgb[2])];
                let mut mixed = [[0.0; CHROMA_SAMPLES]; 2];
                for (mixed, [a, b, c, offset]) in mixed.iter_mut().zip(&from_rgb[1..]) {
                    for (index, mixed) in mixed.iter_mut().enumerate() {
                        *mixed = a * means[0][index] + b * means[1][index] + c * means[2][index] + offset;
                    }
                }
                put_chroma(mcu, mixed);
            }
        }
    }
}

const CHROMA_SAMPLES: usize = CHROMA_TILE * CHROMA_TILE;
type ChromaPlane = [f32; CHROMA_SAMPLES];

#[inline(always)]
fn chroma_plane(mcu: &Mcu, plane: usize) -> ChromaPlane {
    let mut out = [0.0; CHROMA_SAMPLES];
    for (out, row) in out.as_chunks_mut::<CHROMA_TILE>().0.iter_mut().zip(&mcu.chroma) {
        *out = from_fn(|x| row[plane * CHROMA_TILE + x].into());
    }
    out
}

#[inline(always)]
fn put_chroma(mcu: &mut Mcu, planes: [ChromaPlane; 2]) {
    for (plane, values) in planes.iter().enumerate() {
        let mut samples = [0; CHROMA_SAMPLES];
        samples.iter_mut().zip(values).for_each(|(sample, value)| *sample = round(*value));
        for (row, samples) in mcu.chroma.iter_mut().zip(samples.as_chunks().0) {
            row.as_chunks_mut::<CHROMA_TILE>().0[plane] = *samples;
        }
    }
}

/// Returns all of a row's result but the luma's part.
#[inline(always)]
fn chroma_terms([_, b, c, offset]: &[f32; 4], [cb, cr]: &[ChromaPlane; 2]) -> ChromaPlane {
    let mut terms = [0.0; CHROMA_SAMPLES];
    for (index, term) in terms.iter_mut().enumerate() {
        *term = b * cb[index] + c * cr[index] + offset;
    }
    terms
}

/// Computes one output component of every pixel, from that component's row of the colour matrix.
#[inline(always)]
fn transform_pixels<T: Copy + Default>(
    row: &[f32; 4],
    luma: &[[u8; TILE]; TILE],
    chroma: &[ChromaPlane; 2],
    round: impl Fn(f32) -> T,
) -> [[T; TILE]; TILE] {
    let (terms, mut spread, mut out) =
        (chroma_terms(row, chroma), [[[0.0; TILE]; 2]; CHROMA_TILE], [[T::default(); TILE]; TILE]);
    for (spread, terms) in spread.iter_mut().zip(terms.as_chunks::<CHROMA_TILE>().0) {
        *spread = [from_fn(|x| terms[x / 2]); 2];
    }
    for ((out, &luma), term) in
        out.as_flattened_mut().iter_mut().zip(luma.as_flattened()).zip(spread.as_flattened().as_flattened())
    {
        *out = round(row[0] * f32::from(luma) + term);
    }
    out
}

/// Returns the mean of each square of four samples.
#[inline(always)]
fn quad_means(plane: &[[i16; TILE]; TILE]) -> ChromaPlane {
    let mut means = [0.0; CHROMA_SAMPLES];
    for (means, [upper, lower]) in means.as_chunks_mut::<CHROMA_TILE>().0.iter_mut().zip(plane.as_chunks().0) {
        let sums: [i16; TILE] = from_fn(|x| upper[x] + lower[x]);
        *means = from_fn(|x| (i32::from(sums[2 * x]) + i32::from(sums[2 * x + 1])) as f32 / 4.0);
    }
    means
}
