//! Groups NAL units into pictures, for streams that do not say where a picture ends.

use super::nal::{NalKind, VideoCodec, push_nal};

/// Collects one picture's NAL units in Annex B.
#[derive(Default)]
pub struct PictureAssembler {
    data: Vec<u8>,
    has_slice: bool,
}

impl PictureAssembler {
    /// Adds a NAL unit. If it begins another picture, the one before is returned.
    pub fn push(&mut self, codec: VideoCodec, nal: &[u8]) -> Option<Vec<u8>> {
        let kind = codec.kind(nal);
        let begins_picture = if kind == NalKind::Slice { codec.is_first_slice(nal) } else { kind != NalKind::Other };
        let finished = if begins_picture { self.finish() } else { None };
        push_nal(&mut self.data, nal);
        self.has_slice |= kind == NalKind::Slice;
        finished
    }

    /// Returns the picture, unless it has no slice yet. What has come so far then stays for the next one.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        std::mem::take(&mut self.has_slice).then(|| std::mem::take(&mut self.data))
    }

    pub fn has_slice(&self) -> bool {
        self.has_slice
    }

    pub fn byte_len(&self) -> usize {
        self.data.len()
    }
}
