//! The size of a picture: its limits, its text form, and arithmetic on it.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_PIXELS, MAX_SIDE};

/// The width and height of a picture, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    /// Makes a size that is known to be within the limits. Use `checked` for any that comes from outside the program.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// Makes a size, and refuses one that is empty or past the limits.
    pub fn checked(width: u64, height: u64) -> Result<Self> {
        if width == 0 || height == 0 {
            return Err(Error::invalid(format!("size {width}x{height} is empty; the least is 1x1")));
        }
        if width.max(height) > MAX_SIDE.into() || width * height > MAX_PIXELS {
            return Err(Error::invalid(format!(
                "size {width}x{height} is too large; the limit is {MAX_SIDE} pixels a side and {MAX_PIXELS} in all"
            )));
        }
        Ok(Self::new(width as u32, height as u32))
    }

    /// Parses `WIDTHxHEIGHT` without checking the limits.
    pub fn parse_sides(text: &str) -> Result<(u64, u64)> {
        // Some programs print `1920.0`, so that is accepted. `1.000` is not, since it could mean a thousand.
        let side = |part: &str| part.trim().trim_end_matches(".0").parse::<u64>().ok();
        match text
            .trim()
            .trim_matches(['"', '\''])
            .split_once(['x', 'X', '×', '*'])
            .map(|(width, height)| (side(width), side(height)))
        {
            Some((Some(width), Some(height))) => Ok((width, height)),
            _ => Err(Error::invalid(format!(
                "`{text:.80}` is not a size; write WIDTHxHEIGHT in pixels, as in 1920x1080"
            ))),
        }
    }

    /// Returns a size of the same aspect ratio, shrunk if need be so that no side is longer than `side`.
    #[must_use]
    pub fn shrunk_to(self, side: u32) -> Self {
        let longest = u64::from(self.width.max(self.height).max(side));
        let shrunk = |length: u32| ((u64::from(length) * u64::from(side) + longest / 2) / longest).max(1) as u32;
        Self::new(shrunk(self.width), shrunk(self.height))
    }

    /// Returns a position in pixels as fractions of the width and the height, from 0 to 1 between the picture's edges.
    pub fn to_unit(self, [x, y]: [f64; 2]) -> [f64; 2] {
        [(x + 0.5) / f64::from(self.width), (y + 0.5) / f64::from(self.height)]
    }

    /// Inverts `to_unit`.
    pub fn to_pixels(self, [x, y]: [f64; 2]) -> [f64; 2] {
        [x * f64::from(self.width) - 0.5, y * f64::from(self.height) - 0.5]
    }

    /// Returns the factors that take this width and height to those of `other`.
    pub fn scale_to(self, other: Self) -> [f64; 2] {
        [f64::from(other.width) / f64::from(self.width), f64::from(other.height) / f64::from(self.height)]
    }

    pub fn pixels(self) -> usize {
        self.width as usize * self.height as usize
    }

    /// Returns the middle of the picture, in coordinates that put pixel centres on integers.
    pub fn centre(self) -> [f64; 2] {
        [(f64::from(self.width) - 1.0) / 2.0, (f64::from(self.height) - 1.0) / 2.0]
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_sides(text).and_then(|(width, height)| Self::checked(width, height))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them() {
        for text in ["1920x1080", "1920 X 1080", " 1920×1080 ", "1920.0x1080.0", "'1920x1080'"] {
            assert_eq!(text.parse(), Ok(Size::new(1920, 1080)));
        }
    }

    #[test]
    fn impossible_sizes_are_refused() {
        for text in [
            "0x5",
            "-1x5",
            "1080",
            "1.000x1.000",
            "40000x2",
            "20000x20000",
            "18446744073709551615x18446744073709551615",
        ] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }
}
