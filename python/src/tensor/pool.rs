//! Keeps the device memory of dropped arrays for reuse, because allocating takes longer than most kernels.
//!
//! All our work is on one stream, so memory may be reused while the kernel that last read it is still queued.

use std::collections::VecDeque;
use std::sync::Mutex;

use warpline::arrays::internal::{DefaultStream, RawMemory, Result};

use crate::threads::{lock, without_gil};

const MAX_SPARE_BLOCKS: usize = 256;
/// The spare blocks take at most this part of the GPU's memory, since other libraries cannot ask us to free them.
const SPARE_SHARE: u64 = 8;

/// One allocation.
pub struct Block {
    pub memory: RawMemory,
    bytes: usize,
    /// Another library has had this memory, and may have work for it on any of its streams.
    was_exported: bool,
}

#[derive(Default)]
pub struct Pool {
    /// The spare blocks, with the oldest first, and their total size.
    spare: Mutex<(VecDeque<Block>, u64)>,
}

/// Rounds a size up by at most an eighth, so that arrays of nearly one size share blocks.
fn size_class(bytes: usize) -> usize {
    let step = (1usize << bytes.max(1).ilog2().saturating_sub(3)).max(512);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(bytes)
}

impl Pool {
    /// Returns a block of at least `bytes` bytes, with arbitrary contents.
    pub fn take(&self, stream: &DefaultStream, bytes: usize) -> Result<Block> {
        let bytes = size_class(bytes);
        let Some(block) = self.take_spare(bytes) else {
            let memory = without_gil(|| {
                stream.allocate(bytes).or_else(|_| self.clear(stream).and_then(|()| stream.allocate(bytes)))
            })?;
            return Ok(Block { memory, bytes, was_exported: false });
        };
        if block.was_exported {
            without_gil(|| stream.wait_for_all_streams())?;
        }
        Ok(Block { was_exported: false, ..block })
    }

    fn take_spare(&self, bytes: usize) -> Option<Block> {
        let (blocks, total) = &mut *lock(&self.spare);
        let newest = |was_exported| blocks.iter().rposition(|it| (it.bytes, it.was_exported) == (bytes, was_exported));
        let block = blocks.remove(newest(false).or_else(|| newest(true))?)?;
        *total -= bytes as u64;
        Some(block)
    }

    pub fn give_back(&self, stream: &DefaultStream, block: Block, was_exported: bool) {
        let mut evicted = Vec::new();
        {
            let (blocks, total) = &mut *lock(&self.spare);
            *total += block.bytes as u64;
            blocks.push_back(Block { was_exported, ..block });
            while (blocks.len() > MAX_SPARE_BLOCKS || *total > stream.memory_bytes() / SPARE_SHARE)
                && let Some(oldest) = blocks.pop_front()
            {
                *total -= oldest.bytes as u64;
                evicted.push(oldest);
            }
        }
        if !evicted.is_empty() {
            // A failed wait means a lost context, which the next call reports.
            let _ = without_gil(|| stream.wait_for_all_streams());
        }
    }

    /// Frees every spare block.
    pub fn clear(&self, stream: &DefaultStream) -> Result<()> {
        let _blocks = std::mem::take(&mut *lock(&self.spare));
        stream.wait_for_all_streams()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_class_holds_its_size_and_wastes_little() {
        for bytes in [0, 1, 512, 513, 4097, 1_000_000, (1 << 30) + 1, usize::MAX] {
            let class = size_class(bytes);
            assert!(class >= bytes && class - bytes <= (bytes / 8).max(512), "{bytes} became {class}");
        }
    }
}
