// Writes a macroblock's residual with CAVLC (clauses 7.3.5.3 and 9.2). Each lane takes one block.
#pragma once
#include "bit_writer.cuh"
#include "cavlc_tables.cuh"
#include "macroblock.cuh"

namespace h264 {

// Writes level_prefix and level_suffix (clause 9.2.2.1).
DEVICE void put_level(LaneWriter& writer, u32 code, u32 suffix_length) {
    u32 prefix = code >> suffix_length, suffix = code - (prefix << suffix_length),
        escape = 15 << maximum((int)suffix_length, 1);
    if (code >= escape) {
        prefix = 15, suffix = code - escape, suffix_length = 12;
    } else if (suffix_length == 0 && code >= 14) {
        prefix = 14, suffix = code - 14, suffix_length = 4;
    }
    writer.put(1 << suffix_length | suffix, prefix + 1 + suffix_length);
}

// Writes residual_block_cavlc() for `size` levels that lie `step` apart. `nonzero` has a bit for each that is not 0,
// and `expected` is nC, the number of such levels that the neighbouring blocks suggest.
DEVICE void put_block(LaneWriter& writer, const i16* levels, int step, int size, u32 nonzero, int expected) {
    int total = count_ones(nonzero), ones = 0;
    u32 rest = nonzero, signs = 0;
#pragma unroll 1
    for (; rest && ones < 3; ones++) {
        int place = highest_bit(rest), level = levels[place * step];
        if (absolute(level) != 1) break;
        signs = 2 * signs + (level < 0);
        rest ^= 1 << place;
    }
    bool is_chroma_dc = size == 4;
    int table = is_chroma_dc ? CHROMA_DC_TOKENS : minimum(expected / 2, 2);
    u32 fixed_length_token = 64 | (total ? 4 * (total - 1) + ones : 3);
    u32 token = !is_chroma_dc && expected >= 8 ? fixed_length_token : COEFFICIENT_TOKENS[table][total][ones];
    writer.put_marked(token << ones | signs);

    // After fewer than three trailing ones, the next level cannot be 1, and its code leaves that out.
    int suffix_length = total > 10 && ones < 3, lowest_code = ones < 3 ? 4 : 2;
#pragma unroll 1
    while (rest) {
        int place = highest_bit(rest), level = levels[place * step], magnitude = absolute(level);
        rest ^= 1 << place;
        put_level(writer, 2 * magnitude + (level < 0) - lowest_code, suffix_length);
        lowest_code = 2;
        suffix_length = maximum(suffix_length, 1);
        suffix_length += magnitude > 3 << (suffix_length - 1) && suffix_length < 6;
    }

    if (total == 0 || total == size) return;
    int place = highest_bit(nonzero), zeros = place + 1 - total;
    writer.put_marked(is_chroma_dc ? CHROMA_DC_TOTAL_ZEROS[total - 1][zeros] : TOTAL_ZEROS[total - 1][zeros]);
#pragma unroll 1
    for (rest = nonzero ^ 1 << place; rest && zeros; rest ^= 1 << place) {
        int next = highest_bit(rest), run = place - next - 1;
        writer.put_marked(RUNS_BEFORE[minimum(zeros, 7) - 1][run]);
        zeros -= run;
        place = next;
    }
}

// Returns whether a block of `Macroblock::levels` has its AC levels in the stream.
DEVICE bool is_block_coded(Mode mode, int block) { return mode.pattern >> (block < 16 ? block / 4 : 5) & 1; }

// Returns nC for a block (clause 9.2.1).
DEVICE int expected_count(const Picture& picture, Position at, int block) {
    // A block's number interleaves the bits of its column and row. Subtracting 1 within one of them wraps round into
    // the neighbouring macroblock.
    auto count_before = [&](int bits, int macroblock_x, int macroblock_y) {
        bits &= block < 16 ? 15 : 3;
        int other = (block & ~bits) | (((block & bits) - 1) & bits);
        if (block & bits) macroblock_x = at.x, macroblock_y = at.y;
        if (macroblock_x < 0 || macroblock_y < 0) return -1;
        const Macroblock& macroblock = picture.macroblock(macroblock_x, macroblock_y);
        int count = macroblock.counts[other];
        return is_block_coded(mode_of(macroblock), other) ? count : 0;
    };
    int left = count_before(0b0101, at.x - 1, at.y), above = count_before(0b1010, at.x, at.y - 1);
    return left >= 0 && above >= 0 ? (left + above + 1) >> 1 : maximum(maximum(left, above), 0);
}

// Lanes 0 to 15 write luma, 16 and 17 chroma DC, and 18 to 25 chroma AC, which is their order in the stream.
DEVICE void put_residual(LaneWriter& writer, const Picture& picture, Position at) {
    const Macroblock& macroblock = picture.macroblock(at.x, at.y);
    Mode mode = mode_of(macroblock);
    int lane = lane_index();
    bool is_dc = lane == 16 || lane == 17, is_ac = lane >= 18;
    int block = is_dc ? 16 + 4 * (lane - 16) : is_ac ? minimum(lane - 2, 23) : lane;
    const i16* levels = macroblock.levels[block];
    int expected = expected_count(picture, at, block);
    u32 nonzero = 0;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        Row<16> pairs = *(const Row<16>*)(levels + 8 * half);
#pragma unroll
        for (int i = 0; i < 8; i++)
            nonzero |= (u32)((pairs.words[i / 2] & (i % 2 ? 0xffff0000 : 0xffff)) != 0) << (8 * half + i);
    }
    u32 nonzero_dcs = ballot(nonzero & 1) >> 18;
    if (is_dc) nonzero = nonzero_dcs >> (block - 16) & 15;
    if (is_dc ? mode.pattern >= 16 : lane < 26 && is_block_coded(mode, block))
        put_block(writer, levels + is_ac, is_dc ? 16 : 1, is_dc ? 4 : 16 - is_ac, nonzero >> is_ac, expected);
}

}  // namespace h264
