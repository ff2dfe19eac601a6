//! The size of a checkerboard, which is counted in inner corners.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Error, Result};

/// Fewer corners along a side cannot show how a line bends.
pub const MIN_CORNERS_A_SIDE: usize = 3;
pub const MAX_CORNERS_A_SIDE: usize = 100;

/// The number of inner corners, where four squares meet, across and down a board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoardSize(pub [usize; 2]);

impl BoardSize {
    /// Returns the counts with the larger first, since a board may be held either way round.
    pub fn sides(self) -> [usize; 2] {
        [self.0[0].max(self.0[1]), self.0[0].min(self.0[1])]
    }

    pub fn corners(self) -> usize {
        self.0[0] * self.0[1]
    }

    /// Returns whether `other` could be a part of this board.
    pub fn holds(self, other: Self) -> bool {
        self.sides().into_iter().zip(other.sides()).all(|(own, other)| other <= own)
    }
}

impl FromStr for BoardSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let count = |part: &str| part.trim().parse::<usize>().ok();
        let parts = text.trim().trim_matches(['"', '\'']).split_once(['x', 'X', '×', '*', ',']);
        let Some(counts) = parts.and_then(|(across, down)| Some([count(across)?, count(down)?])) else {
            return Err(Error::invalid(format!(
                "`{text:.40}` is not a board's size; count its inner corners across and down, as in 9x6"
            )));
        };
        if !counts.iter().all(|count| (MIN_CORNERS_A_SIDE..=MAX_CORNERS_A_SIDE).contains(count)) {
            return Err(Error::invalid(format!(
                "{} cannot be used; a board has {MIN_CORNERS_A_SIDE} to {MAX_CORNERS_A_SIDE} inner corners a side",
                Self(counts)
            )));
        }
        Ok(Self(counts))
    }
}

impl fmt::Display for BoardSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.0[0], self.0[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_as_people_type_them_and_impossible_ones_are_refused() {
        for text in ["9x6", "9 X 6", " 9×6 ", "'9x6'", "9,6"] {
            assert_eq!(text.parse(), Ok(BoardSize([9, 6])));
        }
        for text in ["", "9", "9x", "2x9", "9x101", "-9x6", "9.5x6", "9x6x2", "99999999999999999999x6"] {
            assert!(text.parse::<BoardSize>().is_err(), "{text}");
        }
    }
}
