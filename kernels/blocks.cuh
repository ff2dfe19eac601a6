// Holds a run's 4:2:0 samples in shared memory, as one 8x8 block for each thread, column by column. Threads 0 to 63 own
// luma, four blocks to a tile. The third warp owns Cb and Cr blocks alternately.
#pragma once
#include "params.cuh"

constexpr int LUMA_THREADS = 4 * RUN_TILES;

DEVICE int luma_block(int tile, int x, int y) { return 4 * tile + x / 8 + y / 8 * 2; }
DEVICE int chroma_block(int tile, int plane) { return LUMA_THREADS + 2 * tile + plane; }

// Returns the block at position `order`, from 0 to 5, among a tile's blocks in a JPEG scan.
DEVICE int block_in_scan(int tile, int order) { return order < 4 ? 4 * tile + order : chroma_block(tile, order - 4); }

// Describes the 8x8 block that a thread owns.
struct BlockPosition {
    bool is_chroma;
    int tile;
    // The block's position, from 0 to 5, among its tile's blocks in a JPEG scan.
    int order;
    // The offset of the block's first sample within the tile's part of its plane.
    int x, y;
};

DEVICE BlockPosition place_of(int thread) {
    if (thread >= LUMA_THREADS) return {true, (thread - LUMA_THREADS) >> 1, 4 + (thread & 1), 0, 0};
    return {false, thread >> 2, thread & 3, (thread & 1) * 8, (thread & 2) * 4};
}

// WORDS must be odd, so that the threads of a warp start in different shared-memory banks.
template <int WORDS, int COUNT = THREADS>
struct Blocks {
    u32 words[COUNT][WORDS];

    DEVICE u32* column(int block, int x) { return &words[block][2 * x]; }
    DEVICE u8& sample(int block, int x, int y) { return ((u8*)words[block])[8 * x + y]; }
};
