//! Memory for NAL units, which vary in length and are held for a while. They are slices of large buffers, and a buffer
//! is used again once all its slices have been dropped, so the steady state allocates nothing.

use bytes::BytesMut;

/// The smallest size of a chunk, which is one of the large buffers that NAL units are cut from.
const CHUNK_BYTES: usize = 256 << 10;
/// The most full buffers that are kept for reuse.
const MAX_CHUNKS: usize = 32;

#[derive(Default)]
pub struct ChunkPool {
    /// The free space of the current chunk, from which the next NAL unit is cut.
    chunk: BytesMut,
    full_chunks: Vec<BytesMut>,
}

impl ChunkPool {
    /// Returns an empty buffer that can take `count` bytes. Fill it, and take the bytes with `split().freeze()`.
    pub fn with_room_for(&mut self, count: usize) -> &mut BytesMut {
        self.chunk.clear();
        if !self.chunk.try_reclaim(count) {
            let len = count.max(CHUNK_BYTES).next_power_of_two();
            let next = match self.full_chunks.iter_mut().position(|chunk| chunk.try_reclaim(len)) {
                Some(free) => self.full_chunks.remove(free),
                None => BytesMut::with_capacity(len),
            };
            if self.full_chunks.len() == MAX_CHUNKS {
                self.full_chunks.remove(0);
            }
            self.full_chunks.push(std::mem::replace(&mut self.chunk, next));
        }
        &mut self.chunk
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_are_used_again_only_once_their_pictures_have_gone() {
        let (mut pool, mut held) = (ChunkPool::default(), std::collections::VecDeque::new());
        for index in 0..400 {
            let len = if index % 50 == 0 { 2 * CHUNK_BYTES } else { 20_000 };
            let chunk = pool.with_room_for(len);
            chunk.resize(len, index as u8);
            held.push_front((index as u8, chunk.split().freeze()));
            held.truncate(30);
            assert!(held.iter().all(|(value, bytes)| [bytes[0], bytes[bytes.len() - 1]] == [*value; 2]));
        }
        assert!(pool.full_chunks.len() < 10);
    }
}
