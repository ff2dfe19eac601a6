// Chooses a tile's filter: the level of the pyramid that it reads, and the taps that one output sample averages there.
// `src/optics/geometry/footprint.rs` does the same on the CPU, and explains it.
#pragma once
#include "geometry.cuh"

constexpr float ALIASING_FROM = 1.5f, MAX_TAP_SPACING = 1.107f, LEVEL_ALIASING_FROM = 1.15f;
constexpr int USUAL_TAPS = 3, MAX_TAPS = 8;

// A triangular filter along one of the view's axes, with `taps` taps for each pixel. `radius` is counted in taps.
struct Tent {
    // How far the position in the frame moves for one pixel of the view.
    float slope[2];
    float taps;
    float radius;

    // Returns the weight of the tap that is `distance` taps from the middle. The weights sum to `total`.
    DEVICE float weight(float distance) const { return maximum(radius - distance, 0.0f); }
    DEVICE float total() const { return radius * (2 * taps - 1) - taps * (taps - 1); }
};

struct Footprint {
    Tent tents[2];
    int level;
    float sharpness;
};

// Returns the frame pixels for each view pixel along an axis, as far as they matter to the filter.
DEVICE float scale_of(const ViewParams& view, const float (&slope)[2]) {
    float scale = square_root(slope[0] * slope[0] + slope[1] * slope[1]);
    return view.antialias && scale < 1e5f ? scale : 0;
}

// Returns the size of a level's pixels, inverted.
DEVICE float level_scale(int level) { return bits_float((127 - level) << 23); }

// The sides of the parallelogram that a pixel covers in the frame: the longer one, and the width at right angles to it.
struct Extent {
    float length, width;
};

DEVICE Extent extent_of(const ViewParams& view, const float (&first)[2], const float (&second)[2]) {
    float scales[2] = {scale_of(view, first), scale_of(view, second)}, length = maximum(scales[0], scales[1]);
    return {length, minimum(scales[0], scales[1]) > 0 ? absolute(first[0] * second[1] - first[1] * second[0]) * reciprocal(length) : 0};
}

DEVICE int choose_level(const ViewParams& view, Extent extent) {
    float for_length = minimum(extent.length * (1 / (MAX_TAPS * MAX_TAP_SPACING)), extent.width * (0.5f / LEVEL_ALIASING_FROM));
    float excess = maximum(for_length, extent.width * (1 / (USUAL_TAPS * MAX_TAP_SPACING)));
    // The float's exponent is its logarithm, rounded down.
    return clamp((int)(float_bits(excess) >> 23) - 126, 0, view.depth);
}

DEVICE Tent fit_tent(const float (&slope)[2], float scale, int level) {
    float rest = scale * level_scale(level), ramp = level ? 0.5f + 0.6f * rest : 1 + 4 * (rest - ALIASING_FROM);
    if (rest <= (level ? LEVEL_ALIASING_FROM : ALIASING_FROM)) return {{0, 0}, 1, 1};
    float taps = minimum(round_up(rest * (1 / MAX_TAP_SPACING)), (float)MAX_TAPS);
    return {{slope[0], slope[1]}, taps, taps * minimum(0.5f * ramp, 1.0f)};
}

DEVICE float sharpness_at(const ViewParams& view, float scale) {
    return view.bicubic ? saturated_fma(-4, scale, 4 * ALIASING_FROM) : 0;
}

// Computes how far the position in the frame moves for one pixel along an axis of the view.
DEVICE void exact_slope(const LensParams& lens, const ViewParams& view, float x, float y, bool in_back, int axis, float (&slope)[2]) {
    float before[2] = {}, after[2] = {}, last[2] = {};
#pragma nounroll
    for (int step = -1; step <= 1; step++) {
        FramePoint point = map_pixel(lens, view, x + (axis ? 0 : step), y + (axis ? step : 0), in_back);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            before[i] = after[i];
            after[i] = point.at[i] - last[i];
            last[i] = point.at[i];
        }
    }
    // If the step to one side is much longer than to the other, it has jumped a seam and is ignored.
    float first = before[0] * before[0] + before[1] * before[1], second = after[0] * after[0] + after[1] * after[1];
#pragma unroll
    for (int i = 0; i < 2; i++)
        slope[i] = first > 4 * second ? after[i] : second > 4 * first ? before[i] : 0.5f * (before[i] + after[i]);
}
