// Turns a run's blocks into one restart segment, and writes that into its place in the finished file.
#pragma once
#include "blocks.cuh"
#include "huffman_encode.cuh"
#include "lookback.cuh"
#include "tiles.cuh"

// A segment is written out through a shared-memory window of this many bytes. A photograph's segment fits in one.
constexpr int WINDOW = 2048;

struct SegmentScratch {
    int dc[THREADS];
    // The next three arrays are indexed by the block's position in the scan.
    u32 bit_counts[THREADS];
    u32 byte_counts[THREADS];
    u8 first_bits[THREADS + 2];
    u32 start;
    u32 window[WINDOW / 4 + 1];
};

struct Sums {
    u32 before, total;
};

// Returns the sum of the counts before `index`, and of all. Each warp adds them up for itself, which saves a barrier.
DEVICE Sums sum_counts(const u32 (&counts)[THREADS], int index) {
    const u32* mine = counts + 3 * (thread_index() % 32);
    u32 three = mine[0] + mine[1] + mine[2], through = warp_inclusive_sum(three);
    u32 before = shuffle(through - three, index / 3);
    if (index % 3 > 0) before += counts[index - 1];
    if (index % 3 > 1) before += counts[index - 2];
    return {before, shuffle(through, 31)};
}

// Marks a block outside the picture. Such a block is coded with the DC of the block before it.
constexpr int NO_DC = 1 << 30;

DEVICE int previous_dc(const int (&dc)[THREADS], int thread) {
    if (thread >= LUMA_THREADS) return thread >= LUMA_THREADS + 2 ? dc[thread - 2] : 0;
    if (thread == 0) return 0;
    int value;
    do value = dc[--thread];
    while (value == NO_DC);
    return value;
}

// Returns the eight bits that follow a block. Each block has at least four bits, and ones pad the last one.
DEVICE u32 following_bits(const SegmentScratch& scratch, int order, int blocks) {
    if (order + 1 >= blocks) return 0xff;
    u32 after_next = order + 2 >= blocks ? 0xff : scratch.first_bits[order + 2];
    return scratch.first_bits[order + 1] | after_next >> minimum((int)scratch.bit_counts[order + 1], 8);
}

// Drops the first `skip` bits of `words`, and counts the 0xFF among the `bytes` bytes that follow.
DEVICE u32 align_bytes(u32* words, u32 skip, int bytes) {
    u32 marks = 0;
#pragma unroll 1
    for (int left = bytes; left > 0; left -= 4, words++) {
        u32 word = funnel_left(words[1], words[0], skip);
        if (left < 4) word &= ~(~0u >> 8 * left);
        words[0] = word;
        marks += count_ones(((word & 0x7f7f7f7f) + 0x01010101) & word & 0x80808080);
    }
    return marks;
}

// Writes the bytes that fall into the window, with a zero after each 0xFF. `at` is the first byte's offset in the
// window, and wraps round below zero for bytes that come before it.
DEVICE void stuff_bytes(const u32* words, int bytes, u8* window, u32 at) {
#pragma unroll 1
    for (int i = 0; i < bytes; i++) {
        u32 byte = ((const u8*)words)[i ^ 3];
        if (at < WINDOW) window[at] = byte;
        at++;
        if (byte == 0xff) {
            if (at < WINDOW) window[at] = 0;
            at++;
        }
    }
}

// Copies the window to the output in whole words where it can, and an aligned 128-byte line for each warp, because the
// output may lie across PCIe or in uncached memory.
DEVICE void copy_out(const u32* window, int bytes, u8* out) {
    int thread = thread_index();
    int head = minimum((int)(-(u64)out & 3), bytes), words = (bytes - head) >> 2, tail = head + 4 * words;
#pragma unroll 1
    for (int i = thread - (int)((u64)(out + head) / 4 % 32); i < words; i += THREADS)
        if (i >= 0) ((u32*)(out + head))[i] = funnel_right(window[i], window[i + 1], 8 * head);
    int odd = thread < head ? thread : tail + thread - head;
    if (odd < bytes) out[odd] = ((const u8*)window)[odd];
}

// Encodes a run and writes its segment. Every thread of the block calls this, with its samples in its row of `blocks`.
DEVICE void encode_run(const BatchParams& batch, const Run& run, const u32& ticket, const int (&origin)[2], const JpegTables& tables,
                       Blocks<BLOCK_WORDS>& blocks, SegmentScratch& scratch) {
    u32* words = blocks.words[thread_index_here()];
    Quantised block = transform_block(words, tables.multipliers[thread_index_here() / LUMA_THREADS], words + HEADROOM_WORDS);

    // The transform needs nearly every register, so these come after it.
    const ViewParams& view = batch.views[run.view];
    int thread = thread_index_here();
    BlockPosition place = place_of(thread);
    int order = 6 * place.tile + place.order;
    bool exists = place.tile < run.tiles;
    bool in_picture = origin[0] + place.x < view.size[0] && origin[1] + place.y < view.size[1];
    if (!in_picture) block = {NO_DC, {0, 0}};
    scratch.dc[thread] = block.dc;
    sync_block();

    BitWriter writer = {words};
    if (exists) {
        int dc_step = in_picture ? block.dc - previous_dc(scratch.dc, thread) : 0;
        code_block(writer, tables.codes[(u32)thread / LUMA_THREADS], dc_step, block, (const i16*)(words + HEADROOM_WORDS));
    }
    writer.flush_partial();
    u32 bits = writer.count;
    scratch.bit_counts[order] = bits;
    scratch.first_bits[order] = words[0] >> 24;
    sync_block();

    // A thread owns the bytes that start within its block, so no byte has two writers.
    u32 skip = -sum_counts(scratch.bit_counts, order).before & 7;
    int bytes = (bits + 7 - skip) / 8;
    writer.put(following_bits(scratch, order, 6 * run.tiles), 8);
    writer.flush_partial();
    u32 stuffed = bytes + align_bytes(words, skip, bytes);
    scratch.byte_counts[order] = stuffed;
    sync_block();

    Sums sums = sum_counts(scratch.byte_counts, order);
    u32 length = sums.total + 2;
    if (thread == LUMA_THREADS) publish_length(batch.jpeg.progress + ticket, batch.jpeg.epoch, length);
    u8* window = (u8*)scratch.window;
    for (u32 done = 0;; done += WINDOW) {
        if (sums.before + stuffed > done && sums.before < done + WINDOW) stuff_bytes(words, bytes, window, sums.before - done);
        u32 marker_at = sums.total + thread - done;
        if (thread < 2 && marker_at < WINDOW) window[marker_at] = thread == 0 ? 0xff : run.is_last ? 0xd9 : 0xd0 + run.index % 8;
        // The chroma's warp has the fewest bytes to stuff, and the earlier runs have had that time to finish.
        if (done == 0 && place.is_chroma) {
            u32 start = place_run(batch.jpeg.progress + ticket, run.index, batch.jpeg.epoch, length);
            if (thread == LUMA_THREADS) {
                scratch.start = start;
                if (run.is_last) batch.jpeg.lengths[run.view] = start + length;
            }
        }
        sync_block();
        // What does not fit is left out. The host sees the length, and runs the view again with more room.
        if (scratch.start + length <= view.capacity)
            copy_out(scratch.window, minimum((int)(length - done), WINDOW), view.output + scratch.start + done);
        if (done + WINDOW >= length) break;
        sync_block();
    }
}
