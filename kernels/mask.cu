// Paints the privacy masks into a frame, before any other kernel reads it. `src/media/frame/masked_bytes.rs` finds the spans.
#include "copy.cuh"

// A range of the frame's bytes.
struct alignas(8) ByteSpan {
    u32 start, length;
};

struct MaskParams {
    u8* frame;
    const ByteSpan* spans;
    u32 count;
    // The size of `frame` in bytes, which no span passes.
    u32 frame_bytes;
};

namespace mask {

constexpr u32 WARPS = 8;
// 128 in every byte is mid grey in every format.
constexpr u32 GREY = 0x80808080;

}  // namespace mask

// Each warp fills one span, sixteen bytes to a lane wherever the address allows that.
KERNEL(fill_masks, 32 * mask::WARPS, 4)(const MaskParams p) {
    u32 index = block_index() * mask::WARPS + thread_index() / 32, lane = thread_index() % 32;
    if (index >= p.count) return;
    ByteSpan span = p.spans[index];
    u8* bytes = p.frame + span.start;
    u32 head = minimum((int)(-(u64)bytes & 15), (int)span.length), groups = (span.length - head) / 16;
#pragma nounroll
    for (u32 group = lane; group < groups; group += 32) ((FourWords*)(bytes + head))[group] = {{mask::GREY, mask::GREY, mask::GREY, mask::GREY}};
    // At most 15 bytes come before the groups, and 15 after them.
    u32 odd = lane < head ? lane : 16 * groups + lane;
    if (odd < span.length) bytes[odd] = (u8)mask::GREY;
}
