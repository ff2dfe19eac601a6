// A column of a tile's samples, which is what one thread makes at a time. Neighbouring threads then fetch neighbouring
// texels, and the tile's patch reduces to a parabola.
#pragma once
#include "tiles.cuh"

// These two return this thread's team, which is 0 or 1, and the number of teams in its block.
DEVICE int team() { return thread_index_here() >= THREADS; }
DEVICE int teams() { return block_threads() > THREADS ? 2 : 1; }

// Mixes the lowest byte of `above` into a sample.
DEVICE u32 blend(u32 below, u32 above, float share) { return rounded_product(1, below + share * ((float)(above & 255) - below)); }

// The curve that a column follows through the frame or a texture: for each axis, a parabola in the patch's y.
struct Path {
    float along[2][3];

    DEVICE float at(int axis, float y) const { return parabola(along[axis], y); }

    // Returns the same curve, with its parameter counted from `y`.
    DEVICE Path starting_at(float y) const {
        Path path = *this;
#pragma unroll
        for (int axis = 0; axis < 2; axis++) path.along[axis][0] = at(axis, y), path.along[axis][1] += 2 * y * along[axis][2];
        return path;
    }

    // Returns the same curve, with its parameter counted in steps of `step`.
    DEVICE Path in_steps_of(float step) const {
        Path path = *this;
#pragma unroll
        for (int axis = 0; axis < 2; axis++) path.along[axis][1] *= step, path.along[axis][2] *= step * step;
        return path;
    }

    template <class AnyReader>
    DEVICE Path in_texture(AnyReader reader) const {
        Path path;
#pragma unroll
        for (int axis = 0; axis < 2; axis++) {
            path.along[axis][0] = reader.place(axis, along[axis][0]);
            path.along[axis][1] = along[axis][1] * reader.scale(axis);
            path.along[axis][2] = along[axis][2] * reader.scale(axis);
        }
        return path;
    }
};

// Returns the path of the column that lies `x` pixels into the tile.
DEVICE Path path_of(const Tile& tile, float x) {
    Path path;
#pragma unroll
    for (int i = 0; i < 6; i++) path.along[i / 3][i % 3] = parabola(tile.position[i / 3][i % 3], patch_coordinate(x));
    return path;
}

// A column of luma has one plane and a sample in each pixel. One of chroma has two planes, and a sample in every second.
template <int PLANES>
struct Column {
    static constexpr int ROWS = TILE / PLANES, HALF = ROWS / 2;
    static constexpr float PITCH = PLANES;

    // Where a filter takes several taps, two teams each draw half the rows.
    static DEVICE int first_row() { return team() ? HALF : 0; }
    static DEVICE int end_row() { return team() + 1 < teams() ? HALF : ROWS; }

    // Returns the pixel offset within the tile at which a sample is taken.
    static DEVICE constexpr float offset(int index) { return PLANES == 1 ? index : 2 * index + 0.5f; }

    // Returns the offset of the picture's last sample. Samples past the edge repeat it, which compresses well.
    static DEVICE float last_offset(const ViewParams& view, const Tile& tile, int axis) {
        int last_pixel = view.size[axis] - 1 - tile.origin[axis];
        return minimum(offset(last_pixel >> (PLANES - 1)), (float)last_pixel);
    }

    const ComponentParams* parts;
    // Where the samples go: eight rows of one plane in each block.
    u32* blocks[2];
    // The column's number within its tile, and the offsets of its samples and of its last row.
    int index;
    float x, last_y;

    // Returns the patch's y in a row.
    DEVICE float row_place(int row) const { return minimum(patch_coordinate(offset(row)), patch_coordinate(last_y)); }

    // Returns the word that holds four rows of a plane.
    DEVICE u32& word(int plane, u32 row) const { return (plane > 0 || row >= 8 ? blocks[1] : blocks[0])[row / 4 % 2]; }
    DEVICE u8& sample(int plane, u32 row) const { return ((u8*)&word(plane, row))[row % 4]; }

    DEVICE u32 to_output(int plane, float value) const { return to_sample(parts[plane].gain, value, parts[plane].offset); }

    // Stores filtered values as the samples from `first_row` on.
    template <int COUNT>
    DEVICE void store(int first_row, const float (&values)[COUNT][PLANES]) const {
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++)
#pragma unroll
            for (int y = 0; y < COUNT; y += 4) {
                auto at = [&](int row) { return to_output(plane, values[row][plane]); };
                word(plane, first_row + y) = pack_bytes(at(y), at(y + 1), at(y + 2), at(y + 3));
            }
    }
};
