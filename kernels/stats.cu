// Measures a small sample of a view, for the `levels` and `measure` view keys. `src/backend/stats/mod.rs` defines the
// arithmetic.
#include "convert.cuh"
#include "sampler.cuh"

struct StatsParams {
    // Its `colour` converts to RGB.
    SourceParams source;
    LensParams lens;
    ViewParams view;
    // Each cell's reference luma from earlier frames, in 256ths of a level.
    u32* reference;
    // The histogram of the pixels' lumas, and then that of the cells' changes. Both must start at zero.
    u32* counts;
    u32 side, columns, cells;
    // The weight of this frame in a still cell's reference, in 256ths. More than 256 resets the reference.
    u32 decay;
};

namespace stats {

constexpr u32 BLOCK = 256, UNSEEN = 255, MIN_CHANGE = 8, FULL_WEIGHT = 256;

DEVICE u32 warp_sum(u32 value) { return shuffle(warp_inclusive_sum(value), 31); }

DEVICE u32 luma_at(const StatsParams& p, float x, float y) {
    FramePoint point;
    if (p.view.coordinates) {
        point = read_coordinates(p.view, x, y);
        if (!is_in_frame(p.source, point.at)) return UNSEEN;
    } else if (!find_ray(p.source, p.lens, view_ray(p.view, x, y), point) || past_pole(p.view, x, y) > 0) {
        return UNSEEN;
    }
    float samples[3];
#pragma unroll
    for (int c = 0; c < 3; c++) {
        FrameReader<1, true> reader = {&p.source.components[c]};
        float value[1];
        reader.read(reader.place(0, point.at[0]), reader.place(1, point.at[1]), value);
        samples[c] = 255 * (reader.parts->gain * value[0] + reader.parts->offset);
        if (is_in_back_image(p.lens, point.at)) samples[c] += (p.lens.back_gain - 1) * (samples[c] - reader.parts->black);
    }
    auto rgb = [&](int c) { return transform(p.source.colour, c, samples[0], samples[1], samples[2]); };
    return (19518 * rgb(0) + 38319 * rgb(1) + 7442 * rgb(2) + 32768) >> 16;
}

// Returns how far a cell's mean luma is from its reference, which it updates.
DEVICE u32 cell_change(const StatsParams& p, u32 cell, u32 sum, u32 count) {
    if (4 * count < p.side * p.side) return UNSEEN;
    u32 now = sum / count * 256 + sum % count * 256 / count;
    u32 before = p.decay > FULL_WEIGHT ? now : p.reference[cell];
    u32 change = (now > before ? now - before : before - now) / 256;
    u32 share = change >= MIN_CHANGE || p.decay > FULL_WEIGHT ? FULL_WEIGHT : p.decay;
    p.reference[cell] = (now * share + before * (FULL_WEIGHT - share)) / FULL_WEIGHT;
    return change;
}

}  // namespace stats

// Each warp takes one cell, and each thread keeps one bin of the block's histogram.
KERNEL(view_stats, stats::BLOCK, 4)(const StatsParams p) {
    static SHARED u32 counts[stats::BLOCK];
    u32 thread = thread_index(), cell = block_index() * (stats::BLOCK / 32) + thread / 32;
    counts[thread] = 0;
    sync_block();
    u32 left = cell % p.columns * p.side, top = cell / p.columns * p.side, sum = 0, count = 0;
#pragma nounroll
    for (u32 i = thread % 32; i < p.side * p.side; i += 32) {
        int x = left + i % p.side, y = top + i / p.side;
        if (x >= p.view.size[0] || y >= p.view.size[1]) continue;
        u32 luma = stats::luma_at(p, x, y);
        atomic_add(&counts[luma], 1);
        if (luma != stats::UNSEEN) sum += luma, count++;
    }
    sum = stats::warp_sum(sum);
    count = stats::warp_sum(count);
    if (thread % 32 == 0 && cell < p.cells) atomic_add(&p.counts[256 + stats::cell_change(p, cell, sum, count)], 1);
    sync_block();
    if (counts[thread]) atomic_add(&p.counts[thread], counts[thread]);
}
