// Codes the difference between a macroblock and its prediction, and reconstructs it (clauses 8.5.3, 8.5.4 and 8.5.11).
#pragma once
#include "quantise.cuh"

namespace h264 {

// A luma block with any levels costs about this many bits beside them.
constexpr float LUMA_BLOCK_BITS = 3;

// The quantised residual of the 8x8 luma block that a group of eight lanes holds.
struct LumaResidual {
    float levels[8];
    // The block's cost with no levels, and how much of that its levels save.
    float energy, gain;
};

DEVICE LumaResidual quantise_luma(TransposeScratch& scratch, const Quantiser<8>& quantiser, LumaRow target,
                                  LumaRow prediction, float lambda) {
    LumaResidual residual;
    quantiser.residual_in_steps(scratch, target, prediction, residual.levels);
    float energy = 0;
#pragma unroll
    for (float value : residual.levels) energy += value * value;
    residual.energy = group_sum<8>(energy);
    residual.gain = choose_levels(residual.levels, LUMA_BLOCK_BITS, lambda);
    return residual;
}

// Returns the reconstructed row. If `is_stored`, the group's levels become those of luma block `block`.
DEVICE LumaRow reconstruct_luma(TransposeScratch& scratch, const Quantiser<8>& quantiser, const LumaResidual& residual,
                                LumaRow prediction, bool is_stored, int block, Macroblock& macroblock) {
    int values[8];
    u32 counts = 0;
#pragma unroll
    for (int y = 0; y < 8; y++) {
        // CAVLC interleaves an 8x8 block's levels into four 4x4 blocks (clause 7.3.5.3.2).
        int level = (i16)rounded_product(residual.levels[y], 1), place = quantiser.scales.scan[y];
        if (is_stored) macroblock.levels[4 * block + place % 4][place / 4] = level;
        counts += (level != 0) << place % 4 * 8;
        values[y] = (level * (quantiser.scales.inverse[y] << quantiser.shift) + 2) >> 2;
    }
    counts = group_sum<8>(counts);
    if (is_stored && lane_index() % 8 == 0) *(u32*)&macroblock.counts[4 * block] = counts;
    return add_inverse_transform(scratch, values, prediction);
}

// The 2x2 transform across the four blocks of a chroma plane, which is its own inverse (clause 8.5.11.1).
template <class T>
DEVICE T hadamard_of_blocks(T value) {
#pragma unroll
    for (int mask = 4; mask <= 8; mask *= 2) {
        T other = __builtin_bit_cast(T, shuffle_xor(__builtin_bit_cast(u32, value), mask));
        value = lane_index() & mask ? other - value : other + value;
    }
    return value;
}

// Codes both chroma planes, and turns `samples` from their prediction into their reconstruction. It returns chroma's
// part of the coded_block_pattern. `overhead_bits` is what any residual at all would add to the macroblock's header.
DEVICE int code_chroma(TransposeScratch& scratch, const Quantiser<4>& quantiser, ChromaRow target, ChromaRow& samples,
                       float overhead_bits, float lambda, Macroblock& macroblock) {
    // An empty block costs about one bit, and there are two DC blocks and eight AC blocks.
    constexpr float DC_BITS = 2, AC_BITS = 8;
    bool has_dc = lane_index() % 4 == 0;
    float levels[4];
    quantiser.residual_in_steps(scratch, target, samples, levels);
    float dc = 0.5f * hadamard_of_blocks(has_dc ? levels[0] : 0.0f);
    if (has_dc) levels[0] = 0;
    float dc_gain = choose_level(dc, LEVEL_BITS, lambda), ac_gain = choose_levels(levels, 1, lambda);
    if (!ballot(dc_gain + ac_gain > 0)) return 0;
    ac_gain = maximum(sum_of_groups<4>(ac_gain) - lambda * AC_BITS, 0.0f);
    if (group_sum<32>(dc_gain) + ac_gain <= lambda * (DC_BITS + overhead_bits)) return 0;

    int block = 16 + lane_index() / 4, dc_level = (i16)rounded_product(dc, 1), values[4], count = 0;
#pragma unroll
    for (int y = 0; y < 4; y++) {
        int level = ac_gain > 0 ? (i16)rounded_product(levels[y], 1) : 0;
        macroblock.levels[block][quantiser.scales.scan[y]] = y == 0 && has_dc ? dc_level : level;
        count += level != 0;
        values[y] = level * (quantiser.scales.inverse[y] << quantiser.shift);
    }
    count = group_sum<4>(count);
    int scaled_dc = hadamard_of_blocks(dc_level) * (quantiser.scales.inverse[0] << quantiser.shift) >> 1;
    if (has_dc) {
        macroblock.counts[block] = count;
        values[0] = scaled_dc;
    }
    samples = add_inverse_transform(scratch, values, samples);
    return ac_gain > 0 ? 2 : 1;
}

}  // namespace h264
