// Searches for the motion vector of each macroblock that has changed, and codes those that are still.
//
// No macroblock waits for another here. mode_decision.cu then weighs each vector against the one that costs no bits.
#include "macroblock.cuh"
#include "reference.cuh"

namespace h264 {

// Every level from 1.1 on allows vectors this long (table A-1).
constexpr int MAX_VECTOR = 4 * 128 - 1;
// The search gives up after this many rounds of four vectors.
constexpr int MAX_ROUNDS = 14;
// These are squared errors of a macroblock, in squared steps. Quantisation alone leaves about 20. Above the first the
// search takes larger steps, and above the second it looks at the coarse plane.
constexpr float POOR_MATCH = 25, NO_MATCH = 100;
// A macroblock's QP exceeds the slice's by at most this much. plan.rs relies on that.
constexpr int MAX_COARSER_QP = 8;
// A still macroblock of this age is compared with its mean only in one of every COMPARISON_INTERVAL pictures.
constexpr int OLD_AGE = 8, COMPARISON_INTERVAL = 4;

// The best vector so far. Each group of eight lanes tries one vector, with two rows to a lane.
struct Search {
    const Picture& picture;
    Position at;
    Row<16> target[2];
    Vector best;
    int best_error;

    // Returns whether one of the four vectors is the new best.
    DEVICE bool try_vectors(Vector vector) {
        vector = {clamp(vector.x, -MAX_VECTOR, MAX_VECTOR), clamp(vector.y, -MAX_VECTOR, MAX_VECTOR)};
        LumaPredictor predictor(picture, at, vector);
        u32 error = 0;
#pragma unroll
        for (int half = 0; half < 2; half++)
            error = target[half].squared_error(predictor.row<16>({0, 8 * half + lane_index() % 8}), error);
        int least = least_of_groups<8>(group_sum<8>(error) << 5 | (lane_index() & 24));
        if (least >> 5 >= best_error) return false;
        best_error = least >> 5;
        best = Vector::unpack(shuffle(vector.packed(), least & 31));
        return true;
    }

    // Tries every fourth position within 64 samples on the coarse plane, and returns the best. Each lane takes one
    // horizontal offset.
    DEVICE Vector coarse_vector() const {
        u32 columns[4];
#pragma unroll
        for (int x = 0; x < 4; x++) {
            auto mean = [&](int half) {
                return (group_sum<4>(add_absolute_differences(target[half].words[x], 0, 2)) / 16) << 16 * half;
            };
            u32 means = (mean(0) | mean(1)) << (lane_index() & 4) * 2;
            columns[x] = means | shuffle_xor(means, 4);
        }
        int across = lane_index() - 16, least = 1 << 30;
        int left = clamp(4 * at.x + BORDER / 4 + across, 0, luma_planes(picture).columns - 4);
        u32 upper[4], lower[4] = {};
#pragma unroll
        for (int strip = -4; strip <= 4; strip++) {
#pragma unroll
            for (int x = 0; x < 4; x++) {
                upper[x] = lower[x];
                lower[x] = (&coarse_word(picture, left,
                                         clamp(at.y + BORDER / 16 + strip, 0, picture.rows + BORDER / 8 - 1)))[x];
            }
#pragma unroll
            for (int shift = 0; shift < 4 && strip > -4; shift++) {
                int down = 4 * (strip - 1) + shift;
                // Among equal matches, the nearest wins.
                u32 error = absolute(down);
#pragma unroll
                for (int x = 0; x < 4; x++)
                    error = add_absolute_differences(columns[x], funnel_right(upper[x], lower[x], 8 * shift), error);
                least = minimum(least, (int)(error * 32 + down + 16));
            }
        }
        least = least_of_groups<1>((least + 32 * absolute(across)) * 32 + lane_index());
        return {16 * (least % 32 - 16), 16 * (least / 32 % 32 - 16)};
    }
};

// Starts from the motion that was last coded here and nearby, and fills in `found_vector` and `planned_qp`.
DEVICE void search_vector(const Picture& picture, Position at, Macroblock& macroblock) {
    int group = lane_index() / 8, row = lane_index() % 8;
    auto last_vector = [&](int right, int down) {
        int x = clamp(at.x + right, 0, picture.columns.value - 1), y = clamp(at.y + down, 0, picture.rows - 1);
        return Vector::unpack(picture.macroblock(x, y).velocity).times(picture.distance * (1.0f / 16));
    };
    float unit = squared_step(picture.qp);
    Search search = {picture,
                     at,
                     {*(const Row<16>*)macroblock.target.luma[row], *(const Row<16>*)macroblock.target.luma[row + 8]},
                     {},
                     1 << 30};
    search.try_vectors(group == 3 ? Vector{0, 0} : last_vector(group == 1, group == 2));
    // A good start needs only quarter samples. A poor one gets more candidates, and larger steps first.
    int step = 1;
    if (search.best_error > POOR_MATCH * unit) {
        bool is_lost = search.best_error > NO_MATCH * unit;
        Vector far = is_lost ? search.coarse_vector() : last_vector(1, 1);
        search.try_vectors(group == 3 ? far : last_vector(-(group != 1), -(group != 0)));
        step = is_lost ? 4 : 2;
    }
    // Each step size tries the four nearest vectors until none is better. The last round tries the diagonals.
    int sign = group % 2 ? -1 : 1;
#pragma unroll 1
    for (int round = 0; round < MAX_ROUNDS; round++) {
        Vector offset = step == 0   ? Vector{sign, group < 2 ? 1 : -1}
                        : group < 2 ? Vector{sign * step, 0}
                                    : Vector{0, sign * step};
        bool is_better = search.try_vectors({search.best.x + offset.x, search.best.y + offset.y});
        if (step == 0 && !is_better) break;
        step = step == 0 ? 1 : is_better ? step : step / 2;
    }
    if (lane_index() != 0) return;
    macroblock.found_vector = search.best.packed();
    // In a moving view, what is hard to predict now will probably not be copied later, so it gets a coarser quantiser.
    int coarser = picture.has_background
                      ? 0
                      : clamp(0.75f * rough_log2(search.best_error * reciprocal(60 * unit)), 0, MAX_COARSER_QP);
    macroblock.planned_qp = minimum(picture.qp + coarser, 51);
}

// Codes a macroblock with the vector 0. Usually it has no residual, and is skipped.
DEVICE void code_still(TransposeScratch& scratch, const Picture& picture, Position at, int age,
                       Macroblock& macroblock) {
    Position luma_at = luma_position(), chroma_at = chroma_position();
    LumaRow luma =
        luma_planes(picture).read<8>(0, 4 * (4 * at.x + (BORDER + luma_at.x) / 4), 16 * at.y + BORDER + luma_at.y);
    ChromaRow chroma = {*chroma_planes(picture).at(chroma_plane(), 2 * at.x + (BORDER / 2 + chroma_at.x) / 4,
                                                   8 * at.y + BORDER / 2 + chroma_at.y)};
    int qp = qp_for_age(picture, age);
    Mode mode = inter_mode({0, 0}, qp);
    // An old mean changes slowly, so such macroblocks take turns to be compared with it.
    if (age >= OLD_AGE && (age + at.y) % COMPARISON_INTERVAL) return publish(macroblock, mode, luma, chroma);
    ChromaRow chroma_target = chroma_row(macroblock.target);
    Quantiser<8> quantiser(LUMA_SCALES, qp);
    Quantiser<4> chroma_quantiser(CHROMA_SCALES, chroma_qp(qp));
    // Any residual costs the whole header of a macroblock that could have been skipped.
    constexpr float HEADER_BITS = 8;
    float lambda = picture.lambda;
    LumaResidual residual = quantise_luma(scratch, quantiser, luma_row(macroblock.target), luma, lambda);
    int pattern = 0;
    if (sum_of_groups<8>(residual.gain) > lambda * HEADER_BITS)
        pattern = code_inter_luma(scratch, quantiser, residual, luma, macroblock);
    pattern |=
        code_chroma(scratch, chroma_quantiser, chroma_target, chroma, pattern ? 0 : HEADER_BITS, lambda, macroblock)
        << 4;
    mode.pattern = pattern;
    publish(macroblock, mode, luma, chroma);
}

}  // namespace h264

// A warp finishes one still macroblock, or leaves it pending with the vector that it has found.
KERNEL(h264_search, 32 * h264::WARPS, 5)(const h264::Batch batch) {
    using namespace h264;
    static SHARED TransposeScratch scratch[WARPS];
    auto [picture, block] = task_of(batch, block_index());
    int warp = thread_index() / 32, index = WARPS * block + warp;
    if (index >= picture.count()) return;
    Position at = position_of(picture, index);
    Macroblock& macroblock = picture.macroblock(at.x, at.y);
    int age = age_of(picture, macroblock);
    // A moving object leaves specks in the reference, too small for an 8x8 transform to remove cheaply. Intra
    // prediction does remove them, so a macroblock goes through the mode decision again soon after it has become still.
    bool is_rechecked = age == 1 || age == 4;
    if (age > 0 && !is_rechecked && !picture.is_key) return code_still(scratch[warp], picture, at, age, macroblock);
    mark_pending(macroblock);
    if (age == 0 && !picture.is_key) return search_vector(picture, at, macroblock);
    if (lane_index() == 0) macroblock.found_vector = 0, macroblock.planned_qp = qp_for_age(picture, age);
}
