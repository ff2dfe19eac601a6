//! Draws the text of labels, which both backends put in the top left corner of a view.
//!
//! A label is white on an opaque black box, which covers whole tiles of 16x16 pixels. A backend therefore only replaces
//! tiles, and an encoder spreads none of the label into the scene. `grid` chooses the size of the letters and breaks the
//! lines, `font` draws each letter once, and `painter` copies the letters that have changed into the `image`.

mod font;
mod grid;
mod image;
mod painter;
#[cfg(test)]
mod tests;

pub use self::image::{Ink, LabelImage, Labels};
pub use painter::LabelPainter;
