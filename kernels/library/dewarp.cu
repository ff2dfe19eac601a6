// Dewarps a picture of any channels, type and strides, as `src/backend/raster.rs` specifies. It reads plain memory,
// because the texture unit has no 64-bit types, weighs in eight bits, and refuses most strides.
#include "footprint.cuh"

namespace dewarp {

constexpr int BLOCK_THREADS = TILE * TILE;
// A thread filters this many channels at once, which share their positions and weights.
constexpr int GROUP = 4;
// A thread of `halve_raster` makes this many samples of a column, which share the rows that they read.
constexpr int HALVED_ROWS = 8;

enum SampleType : u32 { U8, I8, U16, I16, U32, I32, U64, I64, F32, F64 };

// One level of the picture's pyramid.
struct RasterLevel {
    // The first channel of the top left pixel.
    u8* origin;
    // The distances in samples from one pixel, one row and one channel to the next.
    i64 strides[3];
    int size[2];
};

// `src/backend/gpu/raster.rs` mirrors this.
struct RasterParams {
    // Only the frame's size, the lens and the first view are filled in.
    BatchParams batch;
    RasterLevel levels[LEVELS];
    u32 type;
    int channels;
    u32 is_nearest;
    // The level that `halve_raster` makes.
    int level;
};

// Says in which type a type of sample is filtered, and how the result becomes a sample again.
template <class Sample, class Wide>
struct Format {
    using Stored = Sample;
    using Real = Wide;

    static DEVICE Sample narrow(Real value) {
        if constexpr ((Sample)0.5 != 0) {
            return value;
        } else {
            constexpr bool IS_SIGNED = (Sample)-1 < 0;
            constexpr Sample HIGH = ~0ull >> (64 - 8 * sizeof(Sample) + IS_SIGNED), LOW = IS_SIGNED ? -HIGH - 1 : 0;
            Real whole = sizeof(Real) == 4 ? __builtin_rintf(value) : __builtin_rint(value);
            return whole >= (Real)HIGH ? HIGH : whole > (Real)LOW ? (Sample)whole : LOW;
        }
    }
};

// Calls `use` with the `Format` of a type. The types that need doubles are WIDE, and have kernels of their own, because
// they need more registers.
template <bool WIDE, class Use>
DEVICE void with_format(u32 type, Use use) {
    if constexpr (WIDE) {
        if (type == U32) return use(Format<u32, double>{});
        if (type == I32) return use(Format<int, double>{});
        if (type == U64) return use(Format<u64, double>{});
        if (type == I64) return use(Format<i64, double>{});
        use(Format<double, double>{});
    } else {
        if (type == U8) return use(Format<u8, float>{});
        if (type == I8) return use(Format<signed char, float>{});
        if (type == U16) return use(Format<u16, float>{});
        if (type == I16) return use(Format<i16, float>{});
        use(Format<float, float>{});
    }
}

// Returns the value `share` of the way from one to the other. Between equal values it is exact.
template <class Real>
DEVICE Real towards(Real from, Real to, float share) { return from + (to - from) * share; }

// Repeats the edge. NaN gives 0.
DEVICE float inside(float at, int side) { return minimum(maximum(at, 0.0f), side - 1.0f); }

// The taps of a tile's filter lie on a grid round each pixel's position. Both tents and Catmull-Rom fit this form.
struct TapGrid {
    int level;
    float sharpness;
    Tent tents[2];

    DEVICE int reach(int axis) const { return sharpness > 0 ? 1 : (int)tents[axis].taps - 1; }

    // Returns how far a step along an axis of the grid moves along an axis of the level.
    DEVICE float step(int axis, int of_level) const {
        return sharpness > 0 ? axis == of_level : tents[axis].slope[of_level] * level_scale(level) * reciprocal(tents[axis].taps);
    }

    // Along each axis, Catmull-Rom takes three bilinear taps one pixel apart, whose weights depend on the position.
    DEVICE float weight(int axis, int tap, float at) const {
        float fraction = at - round_down(at), outer = 0.5f * sharpness * fraction * (fraction - 1);
        return sharpness > 0 ? (tap ? outer : 1 - 2 * outer) : tents[axis].weight(absolute(tap));
    }
};

// A lens's part in one pixel of the view.
struct LensPixel {
    // The position in the frame. At the joint of a panorama, `other_side` is a second x, with the weight `wrapped`.
    float at[2], other_side, wrapped;
    float share, gain;
    bool is_first;
};

// Filters up to GROUP channels, from `first` on. The taps join a running mean, which keeps a flat area exactly flat.
template <class F>
DEVICE void filter(const RasterParams& params, const TapGrid& grid, const LensPixel& pixel, int first, typename F::Real (&means)[GROUP]) {
    using Real = typename F::Real;
    const RasterLevel& level = params.levels[grid.level];
    auto samples = (const typename F::Stored*)level.origin + first * level.strides[2];
    float scale = level_scale(grid.level), y = (pixel.at[1] + 0.5f) * scale - 0.5f, total = 0;
    // The taps are visited from the middle outwards, so that the total of their weights is never near 0.
    auto next = [](int tap) { return tap > 0 ? -tap : 1 - tap; };
#pragma nounroll
    for (int side = 0; side <= (pixel.wrapped > 0); side++) {
        float x = ((side ? pixel.other_side : pixel.at[0]) + 0.5f) * scale - 0.5f;
#pragma nounroll
        for (int j = 0; j <= grid.reach(1); j = next(j))
#pragma nounroll
            for (int i = 0; i <= grid.reach(0); i = next(i)) {
                float weight = grid.weight(0, i, x) * grid.weight(1, j, y) * (side ? pixel.wrapped : 1 - pixel.wrapped);
                if (weight == 0) continue;
                float across = inside(x + i * grid.step(0, 0) + j * grid.step(1, 0), level.size[0]);
                float down = inside(y + i * grid.step(0, 1) + j * grid.step(1, 1), level.size[1]);
                int left = across, top = down;
                i64 right = left + 1 < level.size[0] ? level.strides[0] : 0, below = top + 1 < level.size[1] ? level.strides[1] : 0;
                auto cell = samples + left * level.strides[0] + top * level.strides[1];
                bool is_first = total == 0;
                total += weight;
#pragma unroll
                for (int channel = 0; channel < GROUP; channel++, cell += level.strides[2]) {
                    if (first + channel >= params.channels) continue;
                    Real upper = towards<Real>(cell[0], cell[right], across - left);
                    Real tap = towards(upper, towards<Real>(cell[below], cell[below + right], across - left), down - top);
                    means[channel] = is_first ? tap : towards(means[channel], tap, weight * reciprocal(total));
                }
            }
    }
}

// Draws a lens over the view's pixel with this index.
template <class F>
DEVICE void draw(const RasterParams& params, const TapGrid& grid, const LensPixel& pixel, i64 index) {
    using Stored = typename F::Stored;
    using Real = typename F::Real;
    Stored* out = (Stored*)params.batch.views[0].output + index * params.channels;
    if (!(params.is_nearest ? pixel.share >= 0.5f : pixel.share > 0)) {
#pragma nounroll
        for (int channel = 0; pixel.is_first && channel < params.channels; channel++) out[channel] = 0;
    } else if (params.is_nearest) {
        const RasterLevel& frame = params.levels[0];
        int x = inside(pixel.at[0], frame.size[0]) + 0.5f, y = inside(pixel.at[1], frame.size[1]) + 0.5f;
        const Stored* from = (const Stored*)frame.origin + x * frame.strides[0] + y * frame.strides[1];
#pragma nounroll
        for (int channel = 0; channel < params.channels; channel++) out[channel] = from[channel * frame.strides[2]];
    } else {
#pragma nounroll
        for (int first = 0; first < params.channels; first += GROUP, out += GROUP) {
            Real values[GROUP] = {};
            filter<F>(params, grid, pixel, first, values);
#pragma unroll
            for (int channel = 0; channel < GROUP; channel++) {
                if (first + channel >= params.channels) continue;
                Stored sample = F::narrow(values[channel]);
                if (pixel.gain != 1) sample = F::narrow((Real)sample * pixel.gain);
                out[channel] = pixel.share < 1 ? F::narrow(towards<Real>(out[channel], sample, pixel.share)) : sample;
            }
        }
    }
}

// Applies the filter that halves a level. It weighs differences, so that a flat area stays exactly flat.
template <class Real, class Tap>
DEVICE Real halved(Tap tap) {
    Real inner = tap(3) + tap(4);
    auto term = [&](int index, float weight) INLINED { return (tap(index) + tap(7 - index) - inner) * (weight / 64); };
    return inner * 0.5f + (term(2, 11) + (term(0, -3) + term(1, -2)));
}

template <class F>
DEVICE void halve(const RasterParams& params, i64 column, int top) {
    using Real = typename F::Real;
    const RasterLevel &from = params.levels[params.level - 1], &to = params.levels[params.level];
    int x = (u32)column / params.channels, channel = (u32)column % params.channels;
    auto samples = (const typename F::Stored*)from.origin + channel * from.strides[2];
    Real rows[8] = {};
#pragma nounroll
    for (int y = top - 3; y < minimum(top + HALVED_ROWS, to.size[1]); y++) {
#pragma unroll
        for (int index = 0; index < 6; index++) rows[index] = rows[index + 2];
#pragma unroll
        for (int index = 6; index < 8; index++) {
            auto row = samples + clamp(2 * y + index - 3, 0, from.size[1] - 1) * from.strides[1];
            rows[index] = halved<Real>([&](int tap) INLINED -> Real { return row[clamp(2 * x + tap - 3, 0, from.size[0] - 1) * from.strides[0]]; });
        }
        if (y < top) continue;
        ((typename F::Stored*)to.origin)[((i64)y * to.size[0]) * params.channels + column] =
            F::narrow(halved<Real>([&](int tap) INLINED { return rows[tap]; }));
    }
}

// Each block draws one tile, with a thread for each pixel.
template <bool WIDE>
DEVICE void draw_tile(const RasterParams& params) {
    static SHARED float slopes[2][2][2];
    const LensParams& lens = params.batch.lens;
    const ViewParams& view = params.batch.views[0];
    u32 columns = (view.size[0] + TILE - 1) / TILE, thread = thread_index();
    int left = block_index() % columns * TILE, top = block_index() / columns * TILE;
    if (thread < (lens.has_back ? 4 : 2)) {
        float slope[2] = {}, half = 0.5f * (TILE - 1);
        if (view.antialias) exact_slope(lens, view, left + half, top + half, thread / 2, thread % 2, slope);
        slopes[thread / 2][thread % 2][0] = slope[0], slopes[thread / 2][thread % 2][1] = slope[1];
    }
    sync_block();
    int x = left + thread % TILE, y = top + thread / TILE;
    if (x >= view.size[0] || y >= view.size[1]) return;
#pragma nounroll
    for (int in_back = lens.has_back; in_back >= 0; in_back--) {
        FramePoint point = map_pixel(lens, view, x, y, in_back);
        float other_side = point.at[0], wrapped = wrap_round(params.batch, other_side);
        float share = lens_share(params.batch, view, x, y, point, in_back);
        LensPixel pixel = {{point.at[0], point.at[1]}, other_side, wrapped, share, in_back ? lens.back_gain : 1, is_drawn_first(lens, in_back)};
        const auto &across = slopes[in_back][0], &down = slopes[in_back][1];
        Extent extent = extent_of(view, across, down);
        int level = choose_level(view, extent);
        TapGrid grid = {level, sharpness_at(view, extent.length), {fit_tent(across, scale_of(view, across), level), fit_tent(down, scale_of(view, down), level)}};
        with_format<WIDE>(params.type, [&](auto format) INLINED { draw<decltype(format)>(params, grid, pixel, (i64)y * view.size[0] + x); });
    }
}

// Makes one level from the one before it. Each block makes BLOCK_THREADS samples of each of HALVED_ROWS rows.
template <bool WIDE>
DEVICE void halve_level(const RasterParams& params) {
    u32 row_len = params.levels[params.level].size[0] * params.channels, across = (row_len + BLOCK_THREADS - 1) / BLOCK_THREADS;
    u32 column = block_index() % across * BLOCK_THREADS + thread_index();
    if (column >= row_len) return;
    with_format<WIDE>(params.type, [&](auto format) INLINED { halve<decltype(format)>(params, column, block_index() / across * HALVED_ROWS); });
}

}  // namespace dewarp

KERNEL(dewarp_raster, dewarp::BLOCK_THREADS, 3)(const dewarp::RasterParams params) { dewarp::draw_tile<false>(params); }
KERNEL(dewarp_wide_raster, dewarp::BLOCK_THREADS, 2)(const dewarp::RasterParams params) { dewarp::draw_tile<true>(params); }
KERNEL(halve_raster, dewarp::BLOCK_THREADS, 3)(const dewarp::RasterParams params) { dewarp::halve_level<false>(params); }
KERNEL(halve_wide_raster, dewarp::BLOCK_THREADS, 2)(const dewarp::RasterParams params) { dewarp::halve_level<true>(params); }
