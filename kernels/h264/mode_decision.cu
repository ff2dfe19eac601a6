// Decides how each pending macroblock is coded, and reconstructs it (clauses 8.3 to 8.5).
//
// Intra prediction and the cost of a vector depend on the macroblocks to the left and above, so this is a wavefront: a
// warp takes one row, and waits for the row above. Still macroblocks are already finished, and nobody waits for them.
#include "intra_prediction.cuh"
#include "macroblock.cuh"
#include "reference.cuh"

namespace h264 {

// A block's squared error, in squared steps, from which coding its residual begins to pay.
constexpr float CODED_ERROR = 5;
// A vector's bits count only in part, because its neighbours often inherit it for nothing.
constexpr float VECTOR_WEIGHT = 0.6f;
// An intra macroblock's header has about this many bits more than an inter one's.
constexpr float INTRA_HEADER_BITS = 6;
// Intra prediction is tried unless the inter prediction's error is below the variance divided by this.
constexpr float INTRA_TRIAL_RATIO = 4;

// In a flat block, a sample that is wrong by more than this shows as a speck. Its excess counts this many times over.
constexpr float SPECK_THRESHOLD = 5, SPECK_WEIGHT = 40;
// A block whose squared differences from its mean sum to this hides half of a speck.
constexpr float MASKING_VARIANCE = 64 * 50;

// Waits for a macroblock's neighbours, and copies the samples next to it into `scratch`.
DEVICE Neighbours wait_for_neighbours(const Picture& picture, Position at, IntraScratch& scratch) {
    constexpr int MARGIN = IntraScratch::MARGIN;
    // Lanes 0 to 7 read the row above, 8 and 9 its continuation, and 10 to 12 the three corners. Lanes 16 to 19 read
    // the modes to the left, above left, above and above right.
    int lane = lane_index(), plane = lane - 10;
    int x = at.x + (lane < 8 ? 0 : lane < 10 ? 1 : lane < 17 ? -1 : lane - 18), y = at.y - (lane != 16);
    bool exists = (lane < 13 || (lane >= 16 && lane < 20)) && x >= 0 && x < (int)picture.columns.value && y >= 0;
    const Macroblock& other = picture.macroblock(exists ? x : 0, exists ? y : 0);
    const u64* address = lane >= 16 ? &other.mode : &other.last_row[lane < 10 ? lane % 8 : minimum(3 + 2 * plane, 7)];

    // This warp or an earlier kernel has written the macroblock to the left.
    sync_warp();
    const Samples& left = picture.macroblock(maximum(at.x - 1, 0), at.y).reconstruction;
    u8 left_sample = lane < 16 ? left.luma[lane][15] : left.chroma[lane / 8 - 2][lane % 8][7];
    u64 word = __builtin_bit_cast(u64, outside_mode());
    for (;; back_off()) {
        if (exists) word = load_coherent(address);
        if (!ballot(word >> 32 == 0)) break;
    }

    (lane < 16 ? scratch.luma[1 + lane][MARGIN - 1] : scratch.chroma_left[lane / 8 - 2][MARGIN + lane % 8]) =
        left_sample;
    if (lane < 13) {
        u8* place = lane < 4    ? &scratch.luma[0][MARGIN + 4 * lane]
                    : lane < 8  ? &scratch.chroma_above[lane / 2 - 2][MARGIN + lane % 2 * 4]
                    : lane < 10 ? &scratch.luma[0][MARGIN + 16 + lane % 2 * 4]
                    : plane > 0 ? &scratch.chroma_above[plane - 1][MARGIN - 4]
                                : &scratch.luma[0][MARGIN - 4];
        *(u32*)place = word;
        if (plane > 0) scratch.chroma_left[plane - 1][MARGIN - 1] = word >> 24;
    }
    auto mode_from = [&](int source) {
        return __builtin_bit_cast(Mode, (u64)shuffle(word >> 32, source) << 32 | shuffle(word, source));
    };
    bool is_last_column = at.x + 1 == (int)picture.columns.value;
    return {mode_from(16), mode_from(18), mode_from(is_last_column ? 17 : 19), is_last_column};
}

// A prediction from the reference picture.
struct InterChoice {
    Vector vector;
    LumaRow luma;
    float header_bits;
    // A macroblock that can be skipped has no header unless it has a residual.
    bool can_skip;
};

// Compares the vector of a skip, the one that the search found, and the predicted one.
DEVICE InterChoice choose_vector(const Picture& picture, Position at, const Neighbours& neighbours, Vector found,
                                 int qp, LumaRow target) {
    Vector skip = neighbours.skip_vector(), predicted = neighbours.predicted_vector();
    float scale = reciprocal(CODED_ERROR * squared_step(qp)), least = 1e30f;
    InterChoice best = {};
#pragma unroll 1
    for (int i = 0; i < 3; i++) {
        Vector vector = i == 0 ? skip : i == 1 ? found : predicted;
        if ((i > 0 && vector == skip) || (i > 1 && vector == found)) continue;
        LumaRow luma = LumaPredictor(picture, at, vector).row<8>(luma_position());
        float bits = 1 + VECTOR_WEIGHT * vector_bits(vector, predicted);
        // A small error stays in the picture. A large one is coded, so its cost grows only with its logarithm.
        float error_cost =
            CODED_ERROR * sum_of_groups<8>(rough_log2(1 + scale * group_sum<8>(target.squared_error(luma))));
        float cost = error_cost + (i == 0 ? 0 : picture.lambda * bits);
        if (cost < least) least = cost, best = {vector, luma, bits, i == 0};
    }
    return best;
}

// Returns the sum of the squared differences of a group's block from its mean.
DEVICE float block_variance(LumaRow target) {
    return group_sum<8>(target.squared_error(LumaRow::filled((group_sum<8>(target.sum()) + 32) / 64)));
}

// Returns the extra cost of specks, in squared steps. They add little to the squared error, but a fixed camera shows
// them as a trail behind everything that moves.
DEVICE float speck_cost(LumaRow target, LumaRow reconstruction, float variance, int qp) {
    float cost = 0;
#pragma unroll
    for (int x = 0; x < 8; x++) {
        float excess = maximum(absolute(target[x] - reconstruction[x]) - SPECK_THRESHOLD, 0.0f);
        cost += excess * excess;
    }
    return SPECK_WEIGHT * group_sum<32>(cost * reciprocal((1 + variance / MASKING_VARIANCE) * squared_step(qp)));
}

DEVICE void code_macroblock(IntraScratch& scratch, TransposeScratch& transposer, const Picture& picture, Position at,
                            int qp) {
    Macroblock& macroblock = picture.macroblock(at.x, at.y);
    LumaRow luma_target = luma_row(macroblock.target);
    ChromaRow chroma_target = chroma_row(macroblock.target);
    Vector found = Vector::unpack(macroblock.found_vector);
    Quantiser<8> quantiser(LUMA_SCALES, qp);
    Quantiser<4> chroma_quantiser(CHROMA_SCALES, chroma_qp(qp));
    Neighbours neighbours = wait_for_neighbours(picture, at, scratch);

    float lambda = picture.lambda, inter_cost = 1e30f, overhead_bits = 0, variance = 0;
    Mode mode = {};
    LumaRow luma = {};
    ChromaRow chroma = {};
    LumaResidual residual = {};
    bool has_levels = false, is_intra = picture.is_key;
    if (!picture.is_key) {
        InterChoice inter = choose_vector(picture, at, neighbours, found, qp, luma_target);
        mode = inter_mode(inter.vector, qp);
        luma = inter.luma;
        chroma = predict_chroma(picture, at, inter.vector);
        residual = quantise_luma(transposer, quantiser, luma_target, luma, lambda);
        float gain = sum_of_groups<8>(residual.gain);
        overhead_bits = inter.can_skip ? inter.header_bits : 0;
        has_levels = gain > lambda * overhead_bits;
        if (has_levels) overhead_bits = 0;
        // While the whole view moves, most macroblocks need no residual, and trying intra on them all would be slow.
        if (has_levels || picture.has_background) {
            inter_cost = sum_of_groups<8>(residual.energy) - gain + lambda * (inter.header_bits - overhead_bits);
            variance = block_variance(luma_target);
            is_intra = sum_of_groups<8>(variance) < INTRA_TRIAL_RATIO * group_sum<32>(luma_target.squared_error(luma));
        }
    }
    if (is_intra) {
        Mode intra = {0, 0, 0, 0, (u32)qp, INTRA};
        float cost =
            code_intra_luma(scratch, transposer, quantiser, neighbours, luma_target, lambda, intra, macroblock);
        LumaRow intra_luma = *(LumaRow*)&scratch.luma[1 + luma_position().y][IntraScratch::MARGIN + luma_position().x];
        if (!picture.is_key && picture.has_background) {
            LumaRow inter_luma =
                has_levels ? reconstruct_luma(transposer, quantiser, residual, luma, false, 0, macroblock) : luma;
            cost +=
                speck_cost(luma_target, intra_luma, variance, qp) - speck_cost(luma_target, inter_luma, variance, qp);
        }
        is_intra = cost + lambda * INTRA_HEADER_BITS < inter_cost;
        if (is_intra) {
            luma = intra_luma;
            chroma = predict_intra_chroma(scratch, neighbours, chroma_target, lambda, intra);
            mode = intra;
            overhead_bits = 0;
        }
    }
    if (!is_intra && has_levels) mode.pattern = code_inter_luma(transposer, quantiser, residual, luma, macroblock);
    mode.pattern |= code_chroma(transposer, chroma_quantiser, chroma_target, chroma, overhead_bits, lambda, macroblock)
                    << 4;
    publish(macroblock, mode, luma, chroma);
}

}  // namespace h264

// A block of one warp codes the pending macroblocks of one row.
KERNEL(h264_decide, 32, 8)(const h264::Batch batch) {
    using namespace h264;
    static SHARED IntraScratch scratch;
    static SHARED TransposeScratch transposer;
    Task task = draw_task(batch);
    const Picture& picture = task.picture;
    int y = task.index, columns = picture.columns.value;
    if (y >= picture.rows) return;
#pragma unroll 1
    for (int first = 0; first < columns; first += 32) {
        const Macroblock& own = picture.macroblock(minimum(first + lane_index(), columns - 1), y);
        int qp = own.planned_qp;
#pragma unroll 1
        for (u32 pending = ballot(first + lane_index() < columns && own.mode == 0); pending; pending &= pending - 1) {
            int offset = highest_bit(pending & -pending);
            code_macroblock(scratch, transposer, picture, {first + offset, y}, shuffle(qp, offset));
        }
    }
}
