// The argument of the H.264 kernels, and the memory of a stream. `src/backend/gpu/h264/params.rs` mirrors them.
// Clause numbers in this folder are those of ITU-T H.264. docs/design/h264.md describes the whole encoder.
#pragma once
#include "../platform.cuh"

namespace h264 {

constexpr int BATCH_PICTURES = 32;
// A kernel that has a warp for each macroblock puts this many warps in a block.
constexpr int WARPS = 4;
// One warp writes the bits of a run of this many macroblocks, which follow each other in raster order.
constexpr int RUN_MACROBLOCKS = 32;
// The standard limits the size of one coded macroblock to this many bits (clause A.3.3).
constexpr int MAX_MACROBLOCK_BITS = 3200;
// A run has room for the largest macroblocks, their skip runs, and the start and the end of the slice.
constexpr int RUN_WORDS = RUN_MACROBLOCKS * (MAX_MACROBLOCK_BITS / 32 + 2) + 8;
// The reference picture's edge is repeated for this many luma samples on each side.
constexpr int BORDER = 32;

// A motion vector, in quarters of a luma sample.
struct Vector {
    int x, y;

    DEVICE bool operator==(Vector other) const { return x == other.x && y == other.y; }
    DEVICE Vector times(float factor) const {
        return {(i16)rounded_product(x, factor), (i16)rounded_product(y, factor)};
    }
    DEVICE u32 packed() const { return pick_bytes(x, y, 0x5410); }
    static DEVICE Vector unpack(u32 word) { return {(i16)word, (int)word >> 16}; }
};

enum Kind : u32 { PENDING, INTER, INTRA, OUTSIDE };

// How a macroblock is coded. It fits one word, so that a warp which waits for it reads all of it at once.
struct Mode {
    u32 packed_vector;
    // The Intra_8x8 prediction mode of each luma block, in four bits each.
    u32 luma_modes : 16;
    u32 chroma_mode : 2;
    // The coded_block_pattern: one bit for each luma block, and above them 1 for chroma DC or 2 for chroma AC too.
    u32 pattern : 6;
    u32 qp : 6;
    u32 kind : 2;

    DEVICE Vector vector() const { return Vector::unpack(packed_vector); }
    DEVICE int luma_mode(int block) const { return luma_modes >> 4 * block & 15; }
};

struct alignas(16) Samples {
    u8 luma[16][16];
    u8 chroma[2][8][8];
};

struct alignas(128) Macroblock {
    // The samples that the decoder will have. They are deblocked when the next picture needs them.
    Samples reconstruction;
    // The samples to be coded, which background.cu makes from the source.
    Samples target;
    // The running mean of the samples, with eight bits of fraction, in the order of the lanes that hold them.
    u32 luma_mean[32][4];
    u32 chroma_mean[32][2];
    // The quantised coefficients of 16 luma and 8 chroma blocks, in the order in which CAVLC takes them. Each chroma
    // block starts with one coefficient of its plane's DC block. Only the blocks that `pattern` names are valid.
    i16 levels[24][16];
    // The bits of this macroblock's `Mode`. They are 0 until it has been coded, so other warps can wait on this word.
    u64 mode;
    // The last row of luma, Cb and Cr before deblocking, four samples to a word. The upper half of a word is 0 until
    // its samples are there, so the row below can wait for them without a memory fence.
    u64 last_row[8];
    // The number of levels in each block that are not 0, without chroma DC.
    u8 counts[24];
    // For each 8x8 block, the number of pictures in which it has been still.
    u8 ages[4];
    // The vector that the search has found in this picture, and the last one other than 0 in a reference picture.
    u32 found_vector, reference_vector;
    // The motion that was last coded here, in sixteenths of a vector's unit for each picture.
    u32 velocity;
    // The QP that the decoder derives. A macroblock with no residual inherits it (clause 7.4.5).
    u8 decoded_qp;
    // The QP that the search has chosen for a pending macroblock.
    u8 planned_qp;
    // The QP whose step equals the typical difference from the running mean, or 0 if there is no difference.
    u8 noise_qp;
    // The directions of drift that background.cu has found in this picture, and in the one before.
    u8 drift, former_drift;
};
static_assert(sizeof(Macroblock) == 2432, "params.rs states this size");

struct RunSummary {
    // One bit for each macroblock that is not skipped, and for each that has a residual.
    u32 coded, with_residual;
    // The number of macroblocks that keep moving or drifting the same way, less those that turn back.
    int moving;
    // The lower quartile of the macroblocks' `noise_qp`, which estimates the camera's noise.
    u32 noise_qp;
    // The length of the run in bits, and whether one of its macroblocks exceeds MAX_MACROBLOCK_BITS.
    u32 bits, has_oversized;
};
static_assert(sizeof(RunSummary) == 24 && RUN_WORDS == 3272, "params.rs states these sizes");

// What the host reads about a coded picture. The NAL unit follows it.
struct alignas(16) Report {
    // The NAL unit's length, even if that exceeds the capacity.
    u32 bytes;
    u32 has_oversized;
    // These are sums over the runs.
    int moving;
    u32 noise_qp;
};

// Divides by multiplying, which is exact while the number times the divisor is below 2^31.
struct Divisor {
    u32 value, reciprocal;

    DEVICE u32 quotient(u32 number) const { return (u64)(2 * number) * reciprocal >> 32; }
};

struct Picture {
    // The picture to encode, as packed NV12.
    const u8* source;
    // The stream's memory, which starts with its macroblocks.
    u8* memory;
    Report* report;
    u32 memory_bytes;
    // The number of bytes that may follow the report.
    u32 capacity;
    int size[2];
    // The size in macroblocks.
    Divisor columns;
    int rows;
    // The offsets in `memory` of the other arrays.
    u32 luma_planes, chroma_planes, coarse_plane, runs, progress, run_words, payload;
    // The NAL header and the slice header: their first 32 bits, and then the rest.
    u32 header[2];
    u32 header_bits;
    // The weight of bits against distortion: saving one bit is worth this much squared error, in quantiser steps.
    float lambda;
    // The QP of a macroblock that changes, which is the slice's, and the lowest QP of one that has long been still.
    u8 qp, still_qp;
    // A block is still if a quantiser with this QP finds no change in it.
    u8 change_qp;
    u8 is_key;
    // This is 0 for a stream's first picture and while the whole view moves or fades, when no block counts as still.
    u16 has_background;
    // Later pictures are predicted from this one.
    u8 is_reference;
    // The number of pictures since the reference picture, which is 1 or 2.
    u8 distance;

    DEVICE int count() const { return columns.value * rows; }
    DEVICE int run_count() const { return (count() + RUN_MACROBLOCKS - 1) / RUN_MACROBLOCKS; }
    DEVICE Macroblock& macroblock(int x, int y) const { return ((Macroblock*)memory)[y * columns.value + x]; }

    template <class T>
    DEVICE T* array(u32 offset) const {
        return (T*)(memory + offset);
    }
};

// The argument of every kernel. Its blocks take the pictures in turn, and each picture gets as many as the largest.
struct Batch {
    // An atomic counter that numbers thread blocks as they start, in the kernels whose blocks wait for each other.
    u32* ticket;
    u32 blocks;
    Divisor count;
    Picture pictures[BATCH_PICTURES];
};

}  // namespace h264
