// Reads the frame through the texture unit, and computes one sample at any position. filters.cuh has the faster ways for
// a whole column of samples.
#pragma once
#include "footprint.cuh"

DEVICE float pick_channel(Texel texel, u32 channel) {
    float even = channel & 2 ? texel.channel[2] : texel.channel[0];
    float odd = channel & 2 ? texel.channel[3] : texel.channel[1];
    return channel & 1 ? odd : even;
}

// Takes bilinear taps from PLANES neighbouring components of the frame. They share a texture if they are INTERLEAVED,
// and otherwise each is the first channel of its own.
template <int PLANES, bool INTERLEAVED>
struct FrameReader {
    // The number of values that a tap returns.
    static constexpr int CHANNELS = INTERLEAVED ? 4 : PLANES;

    const ComponentParams* parts;

    // These two convert a distance and a position in the frame to the texture's.
    DEVICE float scale(int axis) const { return parts->scale[axis]; }
    DEVICE float place(int axis, float in_frame) const { return in_frame * scale(axis) + parts->shift[axis]; }

    template <int RIGHT = 0, int DOWN = 0>
    DEVICE void read(float x, float y, float (&values)[PLANES]) const {
        Texel texel = fetch_texture<RIGHT, DOWN>(parts->texture, x, y);
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) {
            if (!INTERLEAVED && plane > 0) texel = fetch_texture<RIGHT, DOWN>(parts[plane].texture, x, y);
            values[plane] = INTERLEAVED ? pick_channel(texel, parts[plane].channel) : texel.channel[0];
        }
    }
};

// Calls `use` with the `FrameReader` that suits the components.
template <int PLANES, class Use>
DEVICE void read_frame(const ComponentParams* parts, Use use) {
    if (likely(parts[PLANES - 1].channel == 0))
        use(FrameReader<PLANES, false>{parts});
    else
        use(FrameReader<PLANES, true>{parts});
}

// Works like `FrameReader` for a further level. That has neighbours in the atlas, so its edge is repeated by hand.
template <int PLANES>
struct LevelReader {
    const ComponentParams* parts;
    u64 atlas;
    float shrink, low[2], high[2], second_plane;

    DEVICE LevelReader(const SourceParams& source, const ComponentParams* parts, int level)
        : parts(parts), atlas(source.atlas), shrink(level_scale(level)) {
#pragma unroll
        for (int axis = 0; axis < 2; axis++) {
            low[axis] = parts->origins[level][axis] + 0.5f;
            high[axis] = low[axis] + ((parts->plane.size[axis] - 1) >> level);
        }
        second_plane = parts[PLANES - 1].origins[level][1] - parts->origins[level][1];
    }

    DEVICE float scale(int axis) const { return parts->scale[axis] * shrink; }
    DEVICE float place(int axis, float in_frame) const { return (in_frame * parts->scale[axis] + parts->shift[axis]) * shrink + (low[axis] - 0.5f); }

    DEVICE void read(float x, float y, float (&values)[PLANES]) const {
        x = minimum(maximum(x, low[0]), high[0]), y = minimum(maximum(y, low[1]), high[1]);
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) values[plane] = fetch_texture(atlas, x, plane ? y + second_plane : y).channel[0];
    }
};

// Catmull-Rom interpolation is linear interpolation, minus a share of the linearly interpolated second difference. So along
// each axis it takes three bilinear taps, one texel apart. This returns the weight of the outer two.
DEVICE float outer_weight(float in_texture, float sharpness) {
    float from_middle = in_texture - round_to_even(in_texture);
    return (0.5f * sharpness) * (from_middle * from_middle - 0.25f);
}

DEVICE float sharpen(float before, float middle, float after, float weight) { return (1 - 2 * weight) * middle + weight * (before + after); }

// Interpolates at a position in the texture, with a blend from bilinear (`sharpness` 0) to Catmull-Rom (1). A corner
// tap weighs at most 1/64, and its neighbours predict most of it, so the two planes of chroma go without them.
template <int PLANES, class AnyReader>
DEVICE void bicubic(AnyReader reader, float x, float y, float sharpness, float (&values)[PLANES]) {
    float taps[3][3][PLANES], across = outer_weight(x, sharpness), down = outer_weight(y, sharpness);
    reader.template read<-1, 0>(x, y, taps[1][0]), reader.template read<0, 0>(x, y, taps[1][1]), reader.template read<1, 0>(x, y, taps[1][2]);
    reader.template read<0, -1>(x, y, taps[0][1]), reader.template read<0, 1>(x, y, taps[2][1]);
    if constexpr (PLANES == 1) {
        reader.template read<-1, -1>(x, y, taps[0][0]), reader.template read<1, -1>(x, y, taps[0][2]);
        reader.template read<-1, 1>(x, y, taps[2][0]), reader.template read<1, 1>(x, y, taps[2][2]);
        auto row = [&](int y) { return sharpen(taps[y][0][0], taps[y][1][0], taps[y][2][0], across); };
        values[0] = sharpen(row(0), row(1), row(2), down);
    } else {
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++)
            values[plane] = (1 - 2 * (across + down)) * taps[1][1][plane] + across * (taps[1][0][plane] + taps[1][2][plane]) +
                            down * (taps[0][1][plane] + taps[2][1][plane]);
    }
}

// Applies a footprint's tents at a position in the frame. `pitch` is the output sample's side in view pixels.
template <class AnyReader>
DEVICE float apply_tents(AnyReader reader, const float (&at)[2], const Footprint& footprint, float pitch) {
    Tent across = footprint.tents[0], down = footprint.tents[1];
    float x = reader.place(0, at[0]), y = reader.place(1, at[1]), sum = 0, value[1];
    auto step = [&](Tent tent, int axis) { return tent.slope[axis] * reader.scale(axis) * pitch * reciprocal(tent.taps); };
#pragma nounroll
    for (float j = 1 - down.taps; j < down.taps; j++)
#pragma nounroll
        for (float i = 1 - across.taps; i < across.taps; i++) {
            reader.read(x + i * step(across, 0) + j * step(down, 0), y + i * step(across, 1) + j * step(down, 1), value);
            sum += across.weight(absolute(i)) * down.weight(absolute(j)) * value[0];
        }
    return sum * reciprocal(across.total() * down.total());
}

// Returns a tile's filter for one component. Subsampled chroma that is wanted in every pixel has the right size one level
// before the luma, and takes its tents at their full width.
DEVICE Footprint footprint_for(const ComponentParams& part, Footprint footprint, float pitch) {
    if (pitch != 1 || part.scale[0] == 1 || footprint.level == 0) return footprint;
    footprint.level--;
    footprint.tents[0].radius = footprint.tents[0].taps, footprint.tents[1].radius = footprint.tents[1].taps;
    return footprint;
}

// Filters one component at a position in the frame.
DEVICE float sample_at(const SourceParams& source, const ComponentParams& part, const float (&at)[2], const Footprint& of_tile, float pitch) {
    Footprint footprint = footprint_for(part, of_tile, pitch);
    if (footprint.level > 0) return apply_tents(LevelReader<1>(source, &part, footprint.level), at, footprint, pitch);
    FrameReader<1, true> reader = {&part};
    float x = reader.place(0, at[0]), y = reader.place(1, at[1]), value[1];
    if (footprint.sharpness > 0)
        bicubic(reader, x, y, footprint.sharpness, value);
    else if (footprint.tents[0].taps + footprint.tents[1].taps == 2)
        reader.read(x, y, value);
    else
        return apply_tents(reader, at, footprint, pitch);
    return value[0];
}
