//! What the renderer reports about each view: its brightness and motion, and why it cannot be rendered.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use crate::base::error::Error;
use crate::base::sync::lock;
use crate::optics::view::View;

/// One measurement of a view. Both figures run from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub brightness: f64,
    pub motion: f64,
    /// The last time that the motion was enough for an output with `motion=true`.
    pub moved_at: Option<Instant>,
}

/// Only the renderer writes these reports.
#[derive(Default)]
pub struct ViewReports {
    pub(in crate::pipeline) readings: Mutex<HashMap<String, Reading>>,
    /// Each view that has failed, as it was then, with its error.
    pub(in crate::pipeline) errors: Mutex<Vec<(View, Error)>>,
    /// The last time that a subscriber got no picture because its view had failed.
    pub(in crate::pipeline) last_refusal: Mutex<Option<Instant>>,
}

impl ViewReports {
    pub(in crate::pipeline) fn reading(&self, view: &str) -> Option<Reading> {
        lock(&self.readings).get(view).copied()
    }

    /// Returns why the last attempt to render a view has failed, unless the view has been changed since.
    pub(in crate::pipeline) fn error(&self, view: &View) -> Option<Error> {
        lock(&self.errors).iter().find(|(failed, _)| fails_alike(failed, view)).map(|(_, error)| error.clone())
    }
}

/// Returns whether two states of a view need the same memory and formulas. A new aim cannot mend a view, but
/// a parameter may end a loop.
pub fn fails_alike(a: &View, b: &View) -> bool {
    (&a.name, a.size, &a.formulas.map, &a.formulas.color, a.levels, a.measure)
        == (&b.name, b.size, &b.formulas.map, &b.formulas.color, b.levels, b.measure)
        && (!a.formulas.has_loops() || a.formulas.parameters == b.formulas.parameters)
}
