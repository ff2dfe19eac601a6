//! Paints the privacy masks into a frame.

use crate::base::error::{Error, Result};
use crate::media::frame::{ByteSpan, Frame, MASK_GREY};

/// One core fills up to this many spans. Fewer would not be worth the time that sharing them takes.
const SPANS_FOR_ONE_CORE: usize = 256;

/// Paints the frame's masks, unless it has none or they are painted already.
pub fn paint(frame: &mut Frame) -> Result<()> {
    let Some(masks) = &frame.masks else { return Ok(()) };
    let (len, held) = (frame.layout.byte_len(), frame.buffer.len());
    let bytes = frame.buffer.get_mut(..len).ok_or_else(|| {
        Error::failed(format!("cannot apply the masks: the frame needs {len} bytes, but its buffer has {held}"))
    })?;
    fill(bytes, 0, masks.spans_in(&frame.layout)?);
    frame.masks = None;
    Ok(())
}

/// Fills spans that lie in `bytes`, which start at `offset` in the frame.
fn fill(bytes: &mut [u8], offset: usize, spans: &[ByteSpan]) {
    if spans.len() <= SPANS_FOR_ONE_CORE {
        return spans
            .iter()
            .for_each(|span| bytes[span.start as usize - offset..][..span.len as usize].fill(MASK_GREY));
    }
    let (first_spans, last_spans) = spans.split_at(spans.len() / 2);
    let middle = last_spans[0].start as usize;
    let (first, last) = bytes.split_at_mut(middle - offset);
    rayon::join(|| fill(first, offset, first_spans), || fill(last, middle, last_spans));
}
