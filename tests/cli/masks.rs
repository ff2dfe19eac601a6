//! Privacy masks, in every picture that leaves the process.
