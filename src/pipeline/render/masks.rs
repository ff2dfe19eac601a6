//! Puts the scene's privacy masks on each frame, for the backend to paint before it reads the frame.

use std::sync::Arc;

use crate::base::error::Result;
use crate::media::frame::{ContentId, Frame, MaskedBytes};
use crate::optics::mask::Mask;

#[derive(Default)]
pub struct FrameMasks {
    masks: Vec<Mask>,
    /// What `masks` cover in the latest frame's layout.
    bytes: Option<Arc<MaskedBytes>>,
    /// The masked copy of a still picture, with the identity of the original.
    still: Option<(ContentId, Frame)>,
}

impl FrameMasks {
    /// Returns the frame from which views may be made. Painting cannot be undone, so a frame that `is_kept` for
    /// later repeats is left whole, and a copy takes its place.
    pub fn apply<'a>(&'a mut self, masks: &[Mask], frame: &'a mut Frame, is_kept: bool) -> Result<&'a mut Frame> {
        if self.masks != masks || self.bytes.as_ref().is_some_and(|bytes| *bytes.layout() != frame.layout) {
            *self = Self { masks: masks.to_vec(), ..Self::default() };
        }
        if masks.is_empty() {
            return Ok(frame);
        }
        let bytes = match &mut self.bytes {
            Some(bytes) => bytes,
            none => none.insert(Arc::new(MaskedBytes::new(masks.iter().map(|mask| &*mask.points), frame.layout)?)),
        };
        if !is_kept {
            frame.cover(bytes.clone());
            return Ok(frame);
        }
        let still = match self.still.take().filter(|(original, _)| *original == frame.content) {
            Some(still) => still,
            None => {
                let mut copy = frame.try_clone()?;
                copy.cover(bytes.clone());
                (frame.content, copy)
            }
        };
        Ok(&mut self.still.insert(still).1)
    }
}
