// Finds the blocks that are still, and averages their noise away. This is no part of the standard.
//
// A fixed camera's picture is mostly a still scene under fresh noise. The mean of such a block predicts the coming
// pictures better than any one of them does, and takes fewer bits. A block that changes starts a new mean at once.
#include "quantise.cuh"

namespace h264 {

// The running mean spans this many pictures, so a slow and faint change lags by about this many pictures.
constexpr float MEAN_PICTURES = 8;
// A block has changed if its DC differs by this many steps. Each step of frequency adds a little to the threshold.
constexpr float CHANGE_THRESHOLD = 0.9f, THRESHOLD_PER_FREQUENCY = 0.04f;
// A drift counts if it explains this much of a macroblock's squared difference from its mean, in squared steps.
constexpr float DRIFT_THRESHOLD = 0.4f;

// Reads this lane's rows of the source. Samples past the picture's edge repeat it.
DEVICE void load_source(const Picture& picture, Position at, LumaRow& luma, ChromaRow& chroma) {
    int width = picture.size[0], height = picture.size[1];
    int luma_x = 16 * at.x + luma_position().x, chroma_x = 16 * at.x + 2 * chroma_position().x;
    const u8* luma_line = picture.source + minimum(16 * at.y + luma_position().y, height - 1) * width;
    const u8* chroma_line = picture.source + (height + minimum(8 * at.y + chroma_position().y, height / 2 - 1)) * width;
    if (likely(width % 8 == 0 && 16 * at.x + 16 <= width)) {
        luma = *(const LumaRow*)(luma_line + luma_x);
        Row<8> pairs = *(const Row<8>*)(chroma_line + chroma_x);
        chroma.words[0] = pick_bytes(pairs.words[0], pairs.words[1], chroma_plane() ? 0x7531 : 0x6420);
        return;
    }
    u32 lumas[8], chromas[4];
#pragma unroll
    for (int x = 0; x < 8; x++) lumas[x] = luma_line[minimum(luma_x + x, width - 1)];
#pragma unroll
    for (int x = 0; x < 4; x++) chromas[x] = chroma_line[minimum(chroma_x + 2 * x, width - 2) + chroma_plane()];
    luma = LumaRow::pack(lumas);
    chroma = ChromaRow::pack(chromas);
}

// One row of a running mean, as it is stored: two samples to a word, each with eight bits of fraction.
template <int N>
struct alignas(2 * N) MeanRow {
    u32 words[N / 2];

    // Adding 2^15 to a float leaves eight bits of fraction at the bottom, so no conversion is needed either way.
    static constexpr u32 BIAS = 0x47000000;

    DEVICE float biased(int x) const { return bits_float(pick_bytes(words[x / 2], BIAS, x % 2 ? 0x7432 : 0x7410)); }

    static DEVICE float biased(Row<N> row, int x) {
        return bits_float(pick_bytes(row.words[x / 4], BIAS, 0x7404 + x % 4 * 16));
    }

    DEVICE void subtract_from(Row<N> source, float (&differences)[N]) const {
#pragma unroll
        for (int x = 0; x < N; x++) differences[x] = biased(source, x) - biased(x);
    }

    // Returns the mean of a block of this age, given the newest row and its differences from the former mean.
    static DEVICE MeanRow updated(Row<N> source, const float (&differences)[N], int age) {
        float kept = age ? 1 - reciprocal(minimum(age + 1.0f, MEAN_PICTURES)) : 0;
        auto sample = [&](int x) { return float_bits(biased(source, x) - kept * differences[x]); };
        MeanRow mean;
#pragma unroll
        for (int x = 0; x < N; x += 2) mean.words[x / 2] = pick_bytes(sample(x), sample(x + 1), 0x5410);
        return mean;
    }

    DEVICE Row<N> rounded() const {
        constexpr u32 HALVES = 0x00800080;
        Row<N> row;
#pragma unroll
        for (int i = 0; i < N / 4; i++)
            row.words[i] = pick_bytes(words[2 * i] + HALVES, words[2 * i + 1] + HALVES, 0x7531);
        return row;
    }
};

// Returns a bit for each 8x8 block that differs from its mean. Noise spreads evenly over the coefficients, so even a
// faint change stands out among them.
DEVICE u32 find_changes(TransposeScratch& scratch, int qp, const float (&luma)[8], const float (&chroma)[4]) {
    float values[8], largest = 0;
#pragma unroll
    for (int x = 0; x < 8; x++) values[x] = luma[x];
    Quantiser<8>(LUMA_SCALES, qp).to_steps(scratch, values);
#pragma unroll
    for (int y = 0; y < 8; y++) largest = maximum(largest, absolute(values[y]) - THRESHOLD_PER_FREQUENCY * y);
    u32 lumas = ballot(largest - THRESHOLD_PER_FREQUENCY * (lane_index() % 8) > CHANGE_THRESHOLD);
    float chroma_dc = 0.25f * group_sum<4>((chroma[0] + chroma[1]) + (chroma[2] + chroma[3]));
    u32 chromas = ballot(chroma_dc * chroma_dc > squared_step(qp)), changes = 0;
#pragma unroll
    for (int block = 0; block < 4; block++)
        changes |= (u32)((lumas >> 8 * block & 255) || (chromas & 0x10001 << 4 * block)) << block;
    return changes;
}

// Returns the ways in which a macroblock has drifted from its mean: in brightness, across and down. Bits 0 to 2 stand
// for the positive directions, and bits 4 to 6 for the negative ones. A fade or a very slow pan changes no block enough
// to restart its mean, but it shows here, in most macroblocks and in picture after picture.
DEVICE u32 find_drift(int qp, LumaRow luma, const float (&differences)[8]) {
    LumaRow other_row = {shuffle_xor(luma.words[0], 1), shuffle_xor(luma.words[1], 1)};
    // A small shift changes each sample in proportion to the slope there.
    float sums[3] = {}, slopes = 0;
#pragma unroll
    for (int x = 0; x < 8; x++) {
        float across = MeanRow<8>::biased(luma, x | 1) - MeanRow<8>::biased(luma, x & ~1);
        float down = MeanRow<8>::biased(other_row, x) - MeanRow<8>::biased(luma, x);
        sums[0] += differences[x];
        sums[1] += differences[x] * across;
        sums[2] += differences[x] * down;
        slopes += across * across + down * down;
    }
    if (lane_index() % 2) sums[2] = -sums[2];
    slopes = 0.5f * group_sum<32>(slopes);
    u32 directions = 0;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        float sum = group_sum<32>(sums[i]);
        if (sum * sum > DRIFT_THRESHOLD * squared_step(qp) * (i ? slopes : 256)) directions |= (sum > 0 ? 1 : 16) << i;
    }
    return directions;
}

}  // namespace h264

// A warp fills in one macroblock's target, and what is known of its stillness.
KERNEL(h264_background, 32 * h264::WARPS, 6)(const h264::Batch batch) {
    using namespace h264;
    static SHARED TransposeScratch scratch[WARPS];
    auto [picture, block] = task_of(batch, block_index());
    int warp = thread_index() / 32, lane = lane_index(), index = WARPS * block + warp;
    if (index >= picture.count()) return;
    Position at = position_of(picture, index);
    Macroblock& macroblock = picture.macroblock(at.x, at.y);
    LumaRow luma;
    ChromaRow chroma;
    load_source(picture, at, luma, chroma);

    auto& luma_mean = *(MeanRow<8>*)macroblock.luma_mean[lane];
    auto& chroma_mean = *(MeanRow<4>*)macroblock.chroma_mean[lane];
    float luma_change[8], chroma_change[4], energy = 0;
    MeanRow<8>(luma_mean).subtract_from(luma, luma_change);
    MeanRow<4>(chroma_mean).subtract_from(chroma, chroma_change);
    int former_age = macroblock.ages[lane / 8];
    u32 changes = find_changes(scratch[warp], picture.change_qp, luma_change, chroma_change);
    // An age that has filled its byte keeps cycling, since the search picks macroblocks by its lowest bits.
    int luma_age = changes >> lane / 8 & 1 ? 0 : former_age == 255 ? 128 : former_age + 1;
    int chroma_age = shuffle(luma_age, lane / 4 % 4 * 8);
    MeanRow<8> new_luma = MeanRow<8>::updated(luma, luma_change, luma_age);
    MeanRow<4> new_chroma = MeanRow<4>::updated(chroma, chroma_change, chroma_age);
    luma_mean = new_luma;
    chroma_mean = new_chroma;
    if (lane % 8 == 0) macroblock.ages[lane / 8] = luma_age;

    u32 drift = find_drift(picture.qp, luma, luma_change);
#pragma unroll
    for (float change : luma_change) energy += change * change;
    int noise_qp = clamp(4.5f + 3 * rough_log2(group_sum<32>(energy) * (1.0f / 256)), 0, 51);
    if (picture.has_background) luma = new_luma.rounded(), chroma = new_chroma.rounded();
    luma_row(macroblock.target) = luma;
    chroma_row(macroblock.target) = chroma;
    if (lane != 0) return;
    macroblock.noise_qp = noise_qp;
    macroblock.former_drift = macroblock.drift;
    macroblock.drift = drift;
}
