//! Colour spaces, and the affine transforms that convert samples from one to another.

/// The values that a YCbCr sample can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// Luma and chroma run from 0 to 255.
    Full,
    /// Luma runs from 16 to 235, and chroma from 16 to 240.
    Limited,
}

/// The standard that defines how YCbCr is derived from RGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    Bt601,
    Bt709,
}

/// The colour space of a frame's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Rgb,
    Ycc(Matrix, Range),
}

impl Colour {
    /// The colour space of JPEG files.
    pub const JFIF: Self = Self::Ycc(Matrix::Bt601, Range::Full);
    /// The colour space that players assume for standard-definition video without tags.
    pub const VIDEO: Self = Self::Ycc(Matrix::Bt601, Range::Limited);

    pub fn black(self) -> [u8; 3] {
        match self {
            Self::Rgb => [0, 0, 0],
            Self::Ycc(_, Range::Full) => [0, 128, 128],
            Self::Ycc(_, Range::Limited) => [16, 128, 128],
        }
    }

    /// Returns the weights of red, green and blue in luma, and the spans of luma and of chroma as fractions of 255.
    fn constants(matrix: Matrix, range: Range) -> ([f64; 3], f64, f64) {
        let (red, blue) = match matrix {
            Matrix::Bt601 => (0.299, 0.114),
            Matrix::Bt709 => (0.2126, 0.0722),
        };
        let (luma, chroma) = match range {
            Range::Full => (1.0, 1.0),
            Range::Limited => (219.0 / 255.0, 224.0 / 255.0),
        };
        ([red, 1.0 - red - blue, blue], luma, chroma)
    }

    /// Converts a sample in this colour space to RGB.
    fn decode(self, sample: [f64; 3]) -> [f64; 3] {
        let Self::Ycc(matrix, range) = self else { return sample };
        let ([kr, kg, kb], luma, chroma) = Self::constants(matrix, range);
        let y = (sample[0] - f64::from(self.black()[0])) / luma;
        let blue = y + (sample[1] - 128.0) / chroma * 2.0 * (1.0 - kb);
        let red = y + (sample[2] - 128.0) / chroma * 2.0 * (1.0 - kr);
        [red, (y - kr * red - kb * blue) / kg, blue]
    }

    /// Converts RGB to a sample in this colour space.
    fn encode(self, rgb: [f64; 3]) -> [f64; 3] {
        let Self::Ycc(matrix, range) = self else { return rgb };
        let ([kr, kg, kb], luma, chroma) = Self::constants(matrix, range);
        let y = kr * rgb[0] + kg * rgb[1] + kb * rgb[2];
        [
            f64::from(self.black()[0]) + y * luma,
            128.0 + (rgb[2] - y) / (2.0 * (1.0 - kb)) * chroma,
            128.0 + (rgb[0] - y) / (2.0 * (1.0 - kr)) * chroma,
        ]
    }
}

/// The range and matrix that the user has set for an input, which take precedence over its pictures' own tags.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ColourOverride {
    pub range: Option<Range>,
    pub matrix: Option<Matrix>,
}

impl ColourOverride {
    /// Returns `colour` with the overrides applied. RGB has no range or matrix, and is left alone.
    pub fn apply_to(self, colour: Colour) -> Colour {
        match colour {
            Colour::Ycc(matrix, range) => Colour::Ycc(self.matrix.unwrap_or(matrix), self.range.unwrap_or(range)),
            Colour::Rgb => Colour::Rgb,
        }
    }
}

/// An affine conversion between colour spaces: `out[i] = rows[i][..3] · in + rows[i][3]`, with samples from 0 to 255.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColourTransform {
    pub rows: [[f64; 4]; 3],
}

impl ColourTransform {
    pub fn between(from: Colour, to: Colour) -> Self {
        // Most kernel launches ask for the identity, and computing it would delay each of them.
        if from == to {
            return Self { rows: [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]] };
        }
        let convert = |sample| to.encode(from.decode(sample));
        let offset = convert([0.0; 3]);
        let columns = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(convert);
        // Exact zeros let a backend see which components it need not sample.
        let snap_to_zero = |value: f64| if value.abs() < 1e-9 { 0.0 } else { value };
        let row = |i: usize| {
            let [a, b, c] = columns.map(|column| snap_to_zero(column[i] - offset[i]));
            [a, b, c, snap_to_zero(offset[i])]
        };
        Self { rows: [row(0), row(1), row(2)] }
    }

    #[cfg(test)]
    pub fn apply(&self, sample: [f64; 3]) -> [f64; 3] {
        self.rows.map(|row| row[0] * sample[0] + row[1] * sample[1] + row[2] * sample[2] + row[3])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(from: Colour, to: Colour, sample: [f64; 3]) -> [f64; 3] {
        ColourTransform::between(from, to).apply(sample).map(f64::round)
    }

    #[test]
    fn red_has_the_values_that_the_standards_list() {
        let red = [255.0, 0.0, 0.0];
        assert_eq!(convert(Colour::Rgb, Colour::VIDEO, red), [81.0, 90.0, 240.0]);
        assert_eq!(convert(Colour::Rgb, Colour::Ycc(Matrix::Bt709, Range::Limited), red), [63.0, 102.0, 240.0]);
        assert_eq!(convert(Colour::VIDEO, Colour::Rgb, [235.0, 128.0, 128.0]), [255.0; 3]);
    }

    #[test]
    fn only_a_change_of_matrix_mixes_components() {
        let chroma_in_luma = |from| ColourTransform::between(from, Colour::JFIF).rows[0][1];
        assert_eq!(chroma_in_luma(Colour::VIDEO), 0.0);
        assert!((chroma_in_luma(Colour::Ycc(Matrix::Bt709, Range::Full)) - 0.1016).abs() < 1e-4);
    }
}
