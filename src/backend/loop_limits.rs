//! The limits that keep a formula's loops from holding up a backend for long.

use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::sync::Flag;
use crate::formula::Formula;

/// Says when a backend gives up a picture whose formula has loops. The limit on iterations applies besides.
#[derive(Clone, Debug, Default)]
pub struct LoopLimits {
    /// The longest that one formula may take for one picture.
    pub time: Option<Duration>,
    /// The picture is given up once this is raised.
    pub stop: Flag,
}

impl LoopLimits {
    /// Fails if a formula that began its picture at `start` may not go on.
    pub fn check(&self, formula: &Formula, start: Instant) -> Result<()> {
        match self.time {
            _ if self.stop.is_raised() => Err(Error::failed("stopped before the picture was whole")),
            Some(limit) if start.elapsed() > limit => Err(Self::late_error(formula, limit)),
            _ => Ok(()),
        }
    }

    pub fn late_error(formula: &Formula, limit: Duration) -> Error {
        let message = format!(
            "the loops take longer than the limit of {limit:?} for one picture; check their conditions, \
             shorten them, or lower the size"
        );
        formula.loop_error(0, &message)
    }
}
