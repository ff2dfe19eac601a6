// Intra prediction: Intra_8x8 for luma (clause 8.3.2), and the four chroma modes (clause 8.3.4).
#pragma once
#include "residual.cuh"
#include "vector_prediction.cuh"

namespace h264 {

enum LumaMode {
    VERTICAL,
    HORIZONTAL,
    DC,
    DIAGONAL_DOWN_LEFT,
    DIAGONAL_DOWN_RIGHT,
    VERTICAL_RIGHT,
    HORIZONTAL_DOWN,
    VERTICAL_LEFT,
    HORIZONTAL_UP,
};

// The shared memory in which a warp keeps the samples around its macroblock.
struct alignas(8) IntraScratch {
    // Sample (x, y) of the macroblock is at [1 + y][MARGIN + x], so that its neighbours fit above and to the left.
    static constexpr int MARGIN = 8;
    u8 luma[17][MARGIN + 32];
    // The row above each chroma plane starts at MARGIN, and so does the column to its left. Both follow the corner.
    u8 chroma_above[2][MARGIN + 8], chroma_left[2][MARGIN + 8];
    // The edge of a luma block runs up its left side (0 to 7), through the corner (8) and along the top (9 to 24).
    // This holds its samples, then the means of two neighbours, then the weighted means of three.
    static constexpr int TWO = 32, THREE = 64;
    u8 edge[96];
};

// Every sample of a directional prediction is one entry of `IntraScratch::edge` (clauses 8.3.2.2.2 to 8.3.2.2.10).
constexpr int edge_index(int mode, int x, int y) {
    constexpr int TWO = IntraScratch::TWO, THREE = IntraScratch::THREE;
    switch (mode) {
        case VERTICAL: return 9 + x;
        case HORIZONTAL: return 7 - y;
        case DIAGONAL_DOWN_LEFT: return THREE + 10 + x + y;
        case DIAGONAL_DOWN_RIGHT: return THREE + 8 + x - y;
        case VERTICAL_RIGHT: return 2 * x < y ? THREE + 9 + 2 * x - y : (y % 2 ? THREE : TWO) + 8 + x - y / 2;
        case HORIZONTAL_DOWN: return 2 * y < x ? THREE + 7 + x - 2 * y : (x % 2 ? THREE + 8 : TWO + 7) - y + x / 2;
        case VERTICAL_LEFT: return (y % 2 ? THREE + 10 : TWO + 9) + x + y / 2;
        default: return x + 2 * y > 13 ? 0 : (x % 2 ? THREE : TWO) + 6 - y - x / 2;
    }
}

// Each group of eight lanes tries two directions, and the last one DC too.
constexpr u32 DIRECTIONS[2] = {VERTICAL | HORIZONTAL << 4 | DIAGONAL_DOWN_RIGHT << 8 | VERTICAL_LEFT << 12,
                               HORIZONTAL_DOWN | VERTICAL_RIGHT << 4 | HORIZONTAL_UP << 8 | DIAGONAL_DOWN_LEFT << 12};

// The edge indices of the two rows that each lane predicts.
struct DirectionRows {
    LumaRow rows[2];
};

struct DirectionTable {
    DirectionRows lanes[32];
};

constexpr DirectionTable make_direction_table() {
    DirectionTable table = {};
    for (int lane = 0; lane < 32; lane++)
        for (int i = 0; i < 16; i++) {
            int mode = DIRECTIONS[i / 8] >> lane / 8 * 4 & 15;
            table.lanes[lane].rows[i / 8].words[i % 8 / 4] |= edge_index(mode, i % 8, lane % 8) << i % 4 * 8;
        }
    return table;
}

TABLE DirectionTable DIRECTION_TABLE = make_direction_table();

// Returns the mode that costs a luma block one bit instead of four (clause 8.3.2.1). `own` has the earlier blocks'
// modes.
DEVICE int predicted_luma_mode(Mode own, Mode left, Mode above, int block) {
    if ((!(block & 1) && left.kind == OUTSIDE) || (!(block & 2) && above.kind == OUTSIDE)) return DC;
    return minimum(block & 1 ? own.luma_mode(block - 1) : left.luma_mode(block + 1),
                   block & 2 ? own.luma_mode(block - 2) : above.luma_mode(block + 2));
}

// Fills `scratch.edge` for the block at `corner`, and returns its DC prediction (clauses 8.3.2.2.1 and 8.3.2.2.4).
DEVICE int prepare_edge(IntraScratch& scratch, Position corner, bool has_left, bool has_above, bool has_above_right) {
    // A missing sample is replaced by the nearest one that exists.
    int lane = lane_index(), first = has_left ? 0 : 9, last = !has_above ? 7 : has_above_right ? 24 : 16;
    auto sample = [&](int index) {
        index = clamp(index, first, last);
        return scratch.luma[corner.y + maximum(8 - index, 0)][IntraScratch::MARGIN + corner.x + maximum(index - 9, -1)];
    };
    sync_warp();
    int here = (sample(lane - 1) + 2 * sample(lane) + sample(lane + 1) + 2) >> 2;
    int before = shuffle(here, maximum(lane - 1, 0)), after = shuffle(here, minimum(lane + 1, 24));
    scratch.edge[lane] = here;
    scratch.edge[IntraScratch::TWO + lane] = (here + after + 1) >> 1;
    scratch.edge[IntraScratch::THREE + lane] = (before + 2 * here + after + 2) >> 2;
    sync_warp();
    const u32* words = (const u32*)scratch.edge;
    u32 left = LumaRow{words[0], words[1]}.sum();
    u32 above = LumaRow{funnel_right(words[2], words[3], 8), funnel_right(words[3], words[4], 8)}.sum();
    return !has_left && !has_above ? 128 : ((has_left ? left : above) + (has_above ? above : left) + 8) >> 4;
}

// Codes the four luma blocks in turn, into `scratch.luma`, the macroblock's levels and `mode`. It returns their cost.
// Each group of lanes picks its best mode by absolute error, and the four finalists are compared by their full cost.
DEVICE float code_intra_luma(IntraScratch& scratch, TransposeScratch& transposer, const Quantiser<8>& quantiser,
                             const Neighbours& neighbours, LumaRow own_target, float lambda, Mode& mode,
                             Macroblock& macroblock) {
    constexpr u32 NEED_LEFT = 1 << HORIZONTAL | 1 << HORIZONTAL_UP,
                  NEED_ABOVE = 1 << VERTICAL | 1 << DIAGONAL_DOWN_LEFT | 1 << VERTICAL_LEFT;
    constexpr u32 FIRST_DIRECTIONS = DIRECTIONS[0], SECOND_DIRECTIONS = DIRECTIONS[1];
    int group = lane_index() / 8, row = lane_index() % 8;
    DirectionRows directions = DIRECTION_TABLE.lanes[lane_index()];
    // A mode other than the cheapest must lower the absolute error by one step of the quantiser.
    int mode_penalty = square_root(squared_step(mode.qp));
    float total = 0;
#pragma unroll 1
    for (int block = 0; block < 4; block++) {
        Position corner = {block % 2 * 8, block / 2 * 8};
        bool has_left = corner.x || neighbours.left.kind != OUTSIDE,
             has_above = corner.y || neighbours.above.kind != OUTSIDE;
        bool has_above_right = block == 1 ? !neighbours.is_last_column : block != 3;
        u32 allowed = has_left && has_above ? ~0u : 1 << DC | (has_left ? NEED_LEFT : 0) | (has_above ? NEED_ABOVE : 0);
        LumaRow target = {shuffle(own_target.words[0], 8 * block + row), shuffle(own_target.words[1], 8 * block + row)};
        int cheapest = predicted_luma_mode(mode, neighbours.left, neighbours.above, block);

        LumaRow prediction = LumaRow::filled(prepare_edge(scratch, corner, has_left, has_above, has_above_right));
        auto error_of = [&](LumaRow samples, int candidate) {
            u32 error = add_absolute_differences(target.words[0], samples.words[0],
                                                 add_absolute_differences(target.words[1], samples.words[1], 0));
            return group_sum<8>(error) + (candidate == cheapest ? 0 : mode_penalty);
        };
        int chosen = DC;
        u32 least = error_of(prediction, DC) + (group == 3 ? 0 : 1 << 20);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            u32 samples[8];
#pragma unroll
            for (int x = 0; x < 8; x++) samples[x] = scratch.edge[directions.rows[i][x]];
            int candidate = (i ? SECOND_DIRECTIONS : FIRST_DIRECTIONS) >> 4 * group & 15;
            u32 error = error_of(LumaRow::pack(samples), candidate);
            if (error < least && allowed >> candidate & 1)
                least = error, chosen = candidate, prediction = LumaRow::pack(samples);
        }

        LumaResidual residual = quantise_luma(transposer, quantiser, target, prediction, lambda);
        float cost = maximum(residual.energy - residual.gain, 0.0f) + lambda * (chosen == cheapest ? 1 : 4);
        // Positive floats sort as integers do, so the lowest bits can carry what the other groups need to know.
        int best = least_of_groups<8>((float_bits(cost) & ~127) | group << 5 | (residual.gain > 0) << 4 | chosen);
        bool has_won = (best >> 5 & 3) == group;
        if (best & 16)
            prediction = reconstruct_luma(transposer, quantiser, residual, prediction, has_won, block, macroblock);
        if (has_won) *(LumaRow*)&scratch.luma[1 + corner.y + row][IntraScratch::MARGIN + corner.x] = prediction;
        mode.luma_modes |= (best & 15) << 4 * block;
        mode.pattern |= (best >> 4 & 1) << block;
        total += bits_float(best);
    }
    sync_warp();
    return total;
}

// Returns this lane's row of the plane prediction (clause 8.3.4.4). Both edges have the corner at index -1.
DEVICE ChromaRow predict_chroma_plane(const u8* above, const u8* left) {
    int across = 0, down = 0, samples[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        across += (i + 1) * (above[4 + i] - above[2 - i]);
        down += (i + 1) * (left[4 + i] - left[2 - i]);
    }
    int slope_x = (34 * across + 32) >> 6, slope_y = (34 * down + 32) >> 6;
    int first =
        16 * (left[7] + above[7]) + slope_x * (chroma_position().x - 3) + slope_y * (chroma_position().y - 3) + 16;
#pragma unroll
    for (int x = 0; x < 4; x++) samples[x] = clamp((first + slope_x * x) >> 5, 0, 255);
    return ChromaRow::pack(samples);
}

// Chooses the chroma mode into `mode`, and returns this lane's row of its prediction.
DEVICE ChromaRow predict_intra_chroma(const IntraScratch& scratch, const Neighbours& neighbours, ChromaRow target,
                                      float lambda, Mode& mode) {
    const u8* above = scratch.chroma_above[chroma_plane()] + IntraScratch::MARGIN;
    const u8* left = scratch.chroma_left[chroma_plane()] + IntraScratch::MARGIN;
    bool has_left = neighbours.left.kind != OUTSIDE, has_above = neighbours.above.kind != OUTSIDE;
    int x = chroma_position().x, y = chroma_position().y & 4;
    ChromaRow vertical = *(const ChromaRow*)(above + x);
    // The two blocks off the diagonal take their DC only from the edge that they touch, if it exists.
    bool uses_left = has_left && !(x > y && has_above), uses_above = has_above && !(y > x && has_left);
    u32 above_sum = vertical.sum(), left_sum = ((const ChromaRow*)(left + y))->sum();
    u32 dc = !has_left && !has_above
                 ? 128
                 : ((uses_left ? left_sum : above_sum) + (uses_above ? above_sum : left_sum) + 4) >> 3;
    ChromaRow candidates[4] = {ChromaRow::filled(dc), ChromaRow::filled(left[chroma_position().y]), vertical,
                               predict_chroma_plane(above, left)};
    bool is_allowed[4] = {true, has_left, has_above, has_left && has_above};
    constexpr int EXTRA_BITS[4] = {0, 2, 2, 4};
    float least = 1e30f, bit_cost = lambda * squared_step(mode.qp);
    ChromaRow best = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        float cost = group_sum<32>(target.squared_error(candidates[i])) + bit_cost * EXTRA_BITS[i];
        if (is_allowed[i] && cost < least) least = cost, best = candidates[i], mode.chroma_mode = i;
    }
    return best;
}

}  // namespace h264
