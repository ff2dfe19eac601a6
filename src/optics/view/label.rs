//! The text that is drawn on a view.

use std::fmt;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_LABEL;

/// A view's `label`, as it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Label(Arc<str>);

impl Label {
    pub fn parse(text: &str) -> Result<Self> {
        match text.chars().count() {
            length if length > MAX_LABEL => {
                Err(Error::invalid(format!("{length} characters are too many; the limit is {MAX_LABEL}")))
            }
            _ => Ok(Self(text.into())),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
