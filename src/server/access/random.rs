//! Random bytes that no client can predict, for keys and the names of sessions.

use std::hash::{BuildHasher, RandomState};

pub fn secret_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    if getrandom::getrandom(&mut bytes).is_err() {
        // The standard library seeds its keyed hash from the operating system too, and has more ways to reach it.
        let keyed = RandomState::new();
        bytes = std::array::from_fn(|index| keyed.hash_one(index) as u8);
    }
    bytes
}
