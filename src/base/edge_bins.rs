//! The bins of a histogram with any edges, by NumPy's rule: a bin includes its lower edge, and the last one both.

use super::error::{Error, Result};
use super::scalar::ScalarType;

/// Bins between edges that never fall. `find_bin` in kernels/library/arrays/histogram.cuh reads the same fields.
#[derive(Clone, Debug)]
pub struct EdgeBins {
    /// The key of each edge: as an f64, or as a 64-bit integer if `compares_integers`.
    pub(crate) edges: Vec<u64>,
    pub(crate) compares_integers: bool,
    /// The first edge and the mean number of bins per unit, from which an element's bin is first guessed.
    pub(crate) first: f64,
    pub(crate) scale: f64,
}

impl EdgeBins {
    /// Makes bins for elements of type `scalar`. `edges` holds the bits of f64 values, to which the elements are then
    /// converted. If `are_integers`, it holds integers of the elements' signedness instead, which are compared exactly.
    pub fn new(scalar: ScalarType, edges: &[u64], are_integers: bool) -> Result<Self> {
        let edge_type = if are_integers { scalar.widened() } else { ScalarType::F64 };
        let &[first, .., last] = edges else { return Err(Error::invalid("a histogram needs at least two edges")) };
        if edges.len() > i32::MAX as usize {
            return Err(Error::invalid(format!("{} edges are too many for a histogram", edges.len())));
        }
        let edges: Vec<u64> = edges.iter().map(|bits| edge_type.order().key(*bits)).collect();
        if !edges.is_sorted() {
            return Err(Error::invalid("a histogram's edges must increase monotonically"));
        }
        let (first, last) = (to_f64(edge_type, first), to_f64(edge_type, last));
        let scale = (edges.len() - 1) as f64 / (last - first);
        Ok(Self { edges, compares_integers: edge_type != ScalarType::F64, first, scale })
    }

    /// Returns the number of bins.
    pub fn count(&self) -> usize {
        self.edges.len() - 1
    }

    /// Returns the bin of an element that has been widened to `widened`, or `None` if it lies in none.
    #[inline(always)]
    pub(crate) fn index_of(&self, widened: ScalarType, bits: u64) -> Option<usize> {
        let value = to_f64(widened, bits);
        let key = if self.compares_integers {
            widened.order().key(bits)
        } else {
            ScalarType::F64.order().key(value.to_bits())
        };
        if key.wrapping_sub(self.edges[0]) > self.edges[self.count()] - self.edges[0] {
            return None;
        }
        let guess = (((value - self.first) * self.scale) as u32 as usize).min(self.count() - 1);
        if self.edges[guess] <= key && key < self.edges[guess + 1] {
            return Some(guess);
        }
        Some(self.edges[1..self.count()].partition_point(|edge| *edge <= key))
    }
}

#[inline(always)]
fn to_f64(widened: ScalarType, bits: u64) -> f64 {
    match widened {
        ScalarType::U64 => bits as f64,
        ScalarType::I64 => bits as i64 as f64,
        _ => f64::from_bits(bits),
    }
}
