//! Writes the tiles that a view's label covers, in place of sampling them.

use super::patch::TILE;
use super::strip_output::{StripOutput, TileSamples};
use crate::backend::label::{Ink, LabelImage};
use crate::media::jpeg::encode::Mcu;

pub struct LabelTiles<'a> {
    pub image: &'a LabelImage,
    pub ink: Ink,
}

impl LabelTiles<'_> {
    /// Writes the label's tiles at the start of a strip of `columns` tiles, and returns their number.
    #[inline(never)]
    pub fn put(&self, strip: usize, columns: usize, target: &mut StripOutput) -> usize {
        let width = self.image.size().width as usize;
        let Some(rows) = self.image.ink().chunks(TILE * width).nth(strip) else { return 0 };
        let (columns, mut mcu) = (columns.min(width / TILE), Mcu::flat([128; 3]));
        for column in 0..columns {
            for (samples, row) in mcu.luma.iter_mut().zip(rows.chunks(width)) {
                *samples = row.as_chunks::<TILE>().0[column].map(|ink| self.ink.sample(ink));
            }
            target.put(column, &TileSamples { mcu, green_and_blue: [mcu.luma; 2] });
        }
        columns
    }
}
