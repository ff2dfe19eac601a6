// Converts a run's samples to another colour matrix, or applies levels to them, while they lie in shared memory.
// `src/backend/colour.rs` defines the arithmetic.
#pragma once
#include "blocks.cuh"

DEVICE float byte_of(u32 word, int index) { return (u8)(word >> 8 * index); }

// Copies the table of levels into shared memory with its mirror image before it, and waits for the block. All of its
// threads must call this. The result points at the entry for 0.
DEVICE const i16* load_levels(const ColourParams& colour, void* room) {
    i16* table = (i16*)room + 255;
    if (u32 thread = thread_index_here(); colour.conversion == CONVERT_LEVELS && thread < 64)
#pragma unroll
        for (int byte = 0; byte < 4; byte++) {
            int index = 4 * thread + byte, entry = (u8)(colour.levels[thread] >> 8 * byte);
            table[-index] = -entry, table[index] = entry;
        }
    sync_block();
    return table;
}

// Returns one component, from 0 to 255, of `ColourParams::matrix` times a pixel's samples.
DEVICE u32 transform(const ColourParams& colour, int component, float first, float second, float third) {
    const float(&row)[4] = colour.matrix[component];
    return to_sample(row[0], first, row[1] * second + (row[2] * third + row[3])) - rounded_product(0, 0);
}

// Works like `transform`, but clamps its result to the range from -255 to 255, so that negative values survive.
DEVICE int transform_signed(const ColourParams& colour, int component, float first, float second, float third) {
    const float(&row)[4] = colour.matrix[component];
    float unit = saturated_fma(0.5f * row[0], first, 0.5f * (row[1] * second + (row[2] * third + (row[3] + 1))));
    return rounded_product(unit, 510) - rounded_product(1, 255);
}

// Converts four pixels that share their chroma.
template <bool WITH_LEVELS>
DEVICE void convert_quad(const ColourParams& colour, const i16* table, const float (&in)[6], u32 (&out)[6]) {
    if (!WITH_LEVELS) {
        // Grey is grey in every matrix, so the chroma does not depend on the luma.
#pragma unroll
        for (int i = 0; i < 6; i++) out[i] = transform(colour, maximum(i - 3, 0), i < 4 ? in[i] : 0, in[4], in[5]);
        return;
    }
    auto from_rgb = [&](int component, const int (&rgb)[3], int count) {
        const int(&row)[4] = colour.from_rgb[component];
        return row[0] * rgb[0] + row[1] * rgb[1] + row[2] * rgb[2] + count * row[3];
    };
    int sums[3] = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int rgb[3];
#pragma unroll
        for (int c = 0; c < 3; c++) sums[c] += rgb[c] = table[transform_signed(colour, c, in[i], in[4], in[5])];
        out[i] = maximum(from_rgb(0, rgb, 1), 0) >> 16;
    }
#pragma unroll
    for (int c = 1; c < 3; c++) out[3 + c] = clamp(from_rgb(c, sums, 4) >> 18, 0, 255);
}

// Converts four rows of one column of chroma, and the luma that goes with them, which lies in four consecutive words.
template <bool WITH_LEVELS>
DEVICE void convert_words(const ColourParams& colour, const i16* table, u32* luma, u32& cb, u32& cr) {
    u32 words[6] = {luma[0], luma[1], luma[2], luma[3], cb, cr}, out[4][6];
#pragma unroll
    for (int y = 0; y < 4; y++) {
        auto pixel = [&](int column, int row) { return byte_of(words[2 * column + y / 2], y % 2 * 2 + row); };
        convert_quad<WITH_LEVELS>(colour, table, {pixel(0, 0), pixel(0, 1), pixel(1, 0), pixel(1, 1), byte_of(words[4], y), byte_of(words[5], y)}, out[y]);
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int y = i % 2 * 2, first = i / 2 * 2;
        luma[i] = pack_bytes(out[y][first], out[y][first + 1], out[y + 1][first], out[y + 1][first + 1]);
    }
    cb = pack_bytes(out[0][4], out[1][4], out[2][4], out[3][4]);
    cr = pack_bytes(out[0][5], out[1][5], out[2][5], out[3][5]);
}

template <class Blocks>
DEVICE void convert_run(const ColourParams& colour, const i16* table, int tiles, Blocks& blocks) {
#pragma nounroll
    for (int task = thread_index_here(); task < 16 * tiles; task += block_threads()) {
        int tile = task / 16, x = task % 8, half = task / 8 % 2;
        u32* luma = blocks.column(luma_block(tile, 2 * x, 8 * half), 2 * x % 8);
        u32 &cb = blocks.column(chroma_block(tile, 0), x)[half], &cr = blocks.column(chroma_block(tile, 1), x)[half];
        if (colour.conversion == CONVERT_LEVELS)
            convert_words<true>(colour, table, luma, cb, cr);
        else
            convert_words<false>(colour, table, luma, cb, cr);
    }
}
