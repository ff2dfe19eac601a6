// Chooses the levels of transformed blocks by rate and distortion, and scales them as the decoder does (clause 8.5.9).
//
// Coefficients are measured in steps of the quantiser, and costs in squared steps. Lambda, the weight of bits against
// distortion, is then the same at every QP.
#pragma once
#include "transform.cuh"

namespace h264 {

// Larger levels would need a level_prefix above 15, which some decoders refuse (clause 9.2.2.1).
constexpr float MAX_LEVEL = 2063;

// These estimate CAVLC's bits: for a level of 1, for each step of frequency in a sparse block, and for the square root
// of a larger level. They were fitted by measuring whole streams, as were the other estimates of bits in this folder.
constexpr float LEVEL_BITS = 2.6f, FREQUENCY_BITS = 1.1f, MAGNITUDE_BITS = 5.5f;
// A level is rounded up only from this far below the next one, which saves more bits than it adds error.
constexpr float ROUNDING = 0.39f;

// Returns normAdjust4x4 or normAdjust8x8 for QP % 6 (clause 8.5.9).
template <int N>
constexpr int norm_adjust(int remainder, int i, int j) {
    constexpr int FOR_4X4[6][3] = {{10, 13, 16}, {11, 14, 18}, {13, 16, 20}, {14, 18, 23}, {16, 20, 25}, {18, 23, 29}};
    constexpr int FOR_8X8[6][6] = {{20, 18, 32, 19, 25, 24}, {22, 19, 35, 21, 28, 26}, {26, 23, 42, 24, 33, 31},
                                   {28, 25, 45, 26, 35, 33}, {32, 28, 51, 30, 40, 38}, {36, 32, 58, 34, 46, 43}};
    constexpr int CLASSES[4][4] = {{0, 3, 4, 3}, {3, 1, 5, 1}, {4, 5, 2, 5}, {3, 1, 5, 1}};
    return N == 4 ? FOR_4X4[remainder][i % 2 + j % 2] : FOR_8X8[remainder][CLASSES[i % 4][j % 4]];
}

// The tables for one column of NxN coefficients, at one value of QP % 6.
template <int N>
struct alignas(16) ColumnScales {
    // These factors turn coefficients into steps.
    float forward[N];
    Row<N> inverse;
    // The place of each coefficient in the zigzag scan (clause 8.5.6).
    Row<N> scan;
};

template <int N>
struct ScaleTable {
    ColumnScales<N> columns[6][N];
};

template <int N>
constexpr ScaleTable<N> make_scale_table() {
    // These are the squared lengths of the inverse transform's basis vectors.
    constexpr float NORMS[2][4] = {{4, 2.5f, 4, 2.5f}, {8, 578 / 64.0f, 5, 578 / 64.0f}};
    ScaleTable<N> table = {};
    u32 place = 0;
    for (int diagonal = 0; diagonal < 2 * N - 1; diagonal++)
        for (int i = 0; i <= diagonal; i++) {
            int x = diagonal % 2 ? diagonal - i : i, y = diagonal - x;
            if (x >= N || y >= N) continue;
            for (int remainder = 0; remainder < 6; remainder++) {
                ColumnScales<N>& column = table.columns[remainder][x];
                u32 scale = norm_adjust<N>(remainder, x, y);
                column.forward[y] = 4 * N * N / (NORMS[N / 8][x % 4] * NORMS[N / 8][y % 4] * scale);
                column.inverse.words[y / 4] |= scale << y % 4 * 8;
                column.scan.words[y / 4] |= place << y % 4 * 8;
            }
            place++;
        }
    return table;
}

TABLE ScaleTable<8> LUMA_SCALES = make_scale_table<8>();
TABLE ScaleTable<4> CHROMA_SCALES = make_scale_table<4>();

// Returns the chroma QP for a luma QP (table 8-15).
DEVICE int chroma_qp(int qp) {
    // From QP 30 on, these hold the amount by which chroma is lower, four bits each.
    u64 lower = qp < 46 ? 0x7765544332221111 : 0xcba998;
    return qp < 30 ? qp : qp - (int)(lower >> 4 * ((qp - 30) % 16) & 15);
}

// The quantiser for the column of coefficients that one lane holds.
template <int N>
struct Quantiser {
    ColumnScales<N> scales;
    int shift;

    DEVICE Quantiser(const ScaleTable<N>& table, u32 qp)
        : scales(table.columns[qp % 6][lane_index() % N]), shift(qp / 6) {}

    DEVICE float shift_factor() const { return bits_float((127 - shift) << 23); }

    // Transforms a row of differences, and leaves a column of coefficients in steps.
    DEVICE void to_steps(TransposeScratch& scratch, float (&values)[N]) const {
        forward_transform(scratch, values);
#pragma unroll
        for (int y = 0; y < N; y++) values[y] *= scales.forward[y] * shift_factor();
    }

    DEVICE void residual_in_steps(TransposeScratch& scratch, Row<N> target, Row<N> prediction,
                                  float (&values)[N]) const {
        // A byte in the low bits of 2^23 is a float with no conversion, and the 2^23 cancels in the difference.
        auto biased = [](Row<N> row, int x) {
            return bits_float(pick_bytes(row.words[x / 4], 0x4b000000, 0x7440 + x % 4));
        };
#pragma unroll
        for (int x = 0; x < N; x++) values[x] = biased(target, x) - biased(prediction, x);
        to_steps(scratch, values);
    }
};

// Returns the square of the quantiser's step in sample values, which is 2^((QP - 4) / 3).
DEVICE float squared_step(u32 qp) {
    return bits_float((127 + qp / 3) << 23) * (qp % 3 == 0 ? 0.39685f : qp % 3 == 1 ? 0.5f : 0.62996f);
}

// Replaces a coefficient by its level, and returns the cost that this saves. The level is 0 if it would save none.
// `bits` is the estimated size of a level of 1 at this position.
DEVICE float choose_level(float& value, float bits, float lambda) {
    float size = absolute(value), level = minimum(maximum(round_down(size + ROUNDING), 1.0f), MAX_LEVEL);
    float gain = level * (2 * size - level) - lambda * (bits + MAGNITUDE_BITS * (square_root(level) - 1));
    value = gain > 0 ? __builtin_copysignf(level, value) : 0;
    return maximum(gain, 0.0f);
}

// Replaces a block's coefficients by levels, and returns the cost that they save. If that does not pay for the block's
// `overhead_bits`, the levels are all 0 and so is the result.
template <int N>
DEVICE float choose_levels(float (&values)[N], float overhead_bits, float lambda) {
    // No coefficient below this many steps pays for its bits.
    constexpr float SIGNIFICANT = 0.66f;
    float significant = 0, gain = 0;
#pragma unroll
    for (float value : values) significant += absolute(value) > SIGNIFICANT;
    if (ballot(significant > 0)) {
        // A high frequency costs the run of zeros before it, which is long only in a sparse block.
        float slope = FREQUENCY_BITS * reciprocal(square_root(1 + group_sum<N>(significant)));
        float first_bits = LEVEL_BITS + slope * (lane_index() % N);
#pragma unroll
        for (int y = 0; y < N; y++) gain += choose_level(values[y], first_bits + slope * y, lambda);
        gain = maximum(group_sum<N>(gain) - lambda * overhead_bits, 0.0f);
    }
#pragma unroll
    for (float& value : values) value = gain > 0 ? value : 0;
    return gain;
}

}  // namespace h264
