//! The commands that examine a machine. `doctor` finds faults, `bench` measures speed, and `accept` runs both, with
//! further tests, to qualify a board.

pub mod accept;
pub mod bench;
pub mod client;
pub mod doctor;
