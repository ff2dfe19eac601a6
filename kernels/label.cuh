// Puts a view's label in place of the tiles that it covers, while they lie in shared memory. `src/backend/label/` draws it.
#pragma once
#include "blocks.cuh"
#include "tiles.cuh"

// Returns whether a run reaches into the rows of its view's label. That is never so for a view without one.
DEVICE bool meets_label(const LabelParams& label, const Tile (&tiles)[RUN_TILES]) { return tiles[0].origin[1] < label.size[1]; }

DEVICE bool is_under_label(const LabelParams& label, const Tile& tile) { return tile.origin[0] < label.size[0] && tile.origin[1] < label.size[1]; }

// Fills a block with the label's 8x8 pixels from (left, top) on. All rows are loaded first, so that only one load is waited for.
template <class Blocks>
DEVICE void copy_label_block(const LabelParams& label, int left, int top, Blocks& blocks, int block) {
    const u64* first = (const u64*)(label.ink + (u32)(top * label.size[0] + left));
    u64 rows[8];
#pragma unroll
    for (int y = 0; y < 8; y++) rows[y] = first[y * (label.size[0] / 8)];
#pragma unroll
    for (int word = 0; word < 16; word++) {
        const u64* four = rows + word % 2 * 4;
        int shift = word / 2 * 8;
        u32 ink = pack_bytes(four[0] >> shift, four[1] >> shift, four[2] >> shift, four[3] >> shift);
        // Every other byte is scaled at once, since each product fits in 16 bits.
        u32 scaled = pick_bytes((ink & 0x00ff00ff) * label.gain, (ink >> 8 & 0x00ff00ff) * label.gain, 0x7351);
        blocks.words[block][word] = scaled + 0x01010101 * label.black;
    }
}

// Draws the label over a run's 4:2:0 blocks. Every thread of the block must call this, and wait for the others afterwards.
template <class Blocks>
DEVICE void draw_label(const LabelParams& label, const Run& run, const Tile (&tiles)[RUN_TILES], Blocks& blocks) {
    sync_block();
    int thread = thread_index_here();
    BlockPosition place = place_of(thread);
    if (place.tile >= run.tiles || !is_under_label(label, tiles[place.tile])) return;
    const int(&origin)[2] = tiles[place.tile].origin;
    if (!place.is_chroma) return copy_label_block(label, origin[0] + place.x, origin[1] + place.y, blocks, thread);
#pragma unroll
    for (int word = 0; word < 16; word++) blocks.words[thread][word] = 0x80808080;
}
