//! Decides in which colour space a 4:2:0 view is sampled, and how it is converted afterwards.
//!
//! Sampling can change the range of each component at no cost. A change of matrix mixes the components, and so do levels,
//! which act on red, green and blue. Those are applied to the finished samples: each pixel takes the chroma that it
//! shares with three others, and their new chroma is the mean of the four results.
//!
//! A dark pixel beside a colourful one may then have a negative red, green or blue. Clipping that would brighten it, so
//! the table of levels is mirrored below zero instead.

use super::stats::LevelsTable;
use crate::media::frame::{Colour, ColourTransform};

/// What is done to a view's samples once they have been taken.
#[derive(Clone, Copy)]
pub enum ColourConversion<'a> {
    Nothing,
    Matrix(ColourTransform),
    Levels { to_rgb: ColourTransform, table: &'a LevelsTable, from_rgb: ColourTransform },
}

impl<'a> ColourConversion<'a> {
    /// Returns the colour space in which to sample a frame, and the conversion from there to `output`. An RGB frame is
    /// sampled as JFIF would hold it, unless the output is RGB too.
    pub fn plan(frame: Colour, output: Colour, levels: Option<&'a LevelsTable>) -> (Colour, Self) {
        let own = if frame == Colour::Rgb { Colour::JFIF } else { frame };
        let sampled = match (own, output) {
            (Colour::Ycc(from, _), Colour::Ycc(to, _)) if from != to || levels.is_some() => own,
            _ => output,
        };
        (sampled, Self::between(sampled, output, levels))
    }

    pub fn between(sampled: Colour, output: Colour, levels: Option<&'a LevelsTable>) -> Self {
        let between = ColourTransform::between;
        match levels {
            Some(table) => {
                Self::Levels { to_rgb: between(sampled, Colour::Rgb), table, from_rgb: between(Colour::Rgb, output) }
            }
            None if sampled == output => Self::Nothing,
            None => Self::Matrix(between(sampled, output)),
        }
    }
}
