//! Keeps a copy of each label on the device, and renews it only when the label's text has changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::{Device, DeviceMemory, GpuWork, Span, Stream};
use crate::backend::label::{LabelImage, Labels};
use crate::base::error::{Error, Result};
use crate::media::frame::{ContentId, Size};

/// A copy that has been unused for this long is freed when another is made.
const KEEP_FOR: Duration = Duration::from_secs(10);

struct LabelCopy {
    /// The `LabelImage::id` of the original.
    id: ContentId,
    /// Which of its texts the memory holds.
    content: Option<ContentId>,
    memory: DeviceMemory,
    last_used: Instant,
}

/// A label that kernels may read.
#[derive(Clone, Copy)]
pub struct LentLabel<'work> {
    pub ink: Span<'work>,
    pub size: Size,
}

#[derive(Default)]
pub struct LabelCopies(Vec<LabelCopy>);

impl LabelCopies {
    /// Uploads the labels that are new or have changed. Those that show the time do so together, and share one wait.
    pub fn update(&mut self, device: &Arc<Device>, stream: &mut Stream, labels: &Labels) -> Result<()> {
        let (labels, mut is_stale) = (|| labels.iter().flatten(), false);
        for label in labels() {
            let copy = self.copy_for(device, label)?;
            is_stale |= copy.content != Some(label.content());
        }
        if !is_stale {
            return Ok(());
        }
        let uploaded = stream.run(|work| {
            for LabelCopy { id, content, memory, .. } in &mut self.0 {
                if let Some(label) = labels().find(|label| label.id() == *id && *content != Some(label.content())) {
                    let span = work.lend_device(memory);
                    work.upload(label.ink(), span)?;
                    *content = Some(label.content());
                }
            }
            Ok(())
        });
        uploaded.inspect_err(|_| self.0.clear())
    }

    /// Lends the copy of a label that was passed to `update`.
    pub fn lend<'w>(&'w self, work: &mut GpuWork<'w, '_>, label: &LabelImage) -> Result<LentLabel<'w>> {
        let copy = self.0.iter().find(|copy| copy.content == Some(label.content()));
        let copy = copy
            .ok_or_else(|| Error::failed("a label is not on the GPU; this is a bug in warpline, please report it"))?;
        Ok(LentLabel { ink: work.lend_shared(&copy.memory), size: label.size() })
    }

    fn copy_for(&mut self, device: &Arc<Device>, label: &LabelImage) -> Result<&LabelCopy> {
        let now = Instant::now();
        let index = match self.0.iter().position(|copy| copy.id == label.id()) {
            Some(index) => index,
            None => {
                self.0.retain(|copy| now - copy.last_used < KEEP_FOR);
                let memory = DeviceMemory::new(device, label.ink().len(), "a label")?;
                self.0.push(LabelCopy { id: label.id(), content: None, memory, last_used: now });
                self.0.len() - 1
            }
        };
        self.0[index].last_used = now;
        Ok(&self.0[index])
    }
}
