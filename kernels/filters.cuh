// Filters a whole column of a tile that has a patch. Each filter issues many fetches before it uses one, since a small
// view has too few warps to hide their latency otherwise.
#pragma once
#include "columns.cuh"
#include "sampler.cuh"

// Takes one tap for each sample. This is the fastest filter, and more so without CUTS, which allows for the picture's edge
// to cut the column short.
template <bool CUTS, int PLANES, class AnyReader>
DEVICE void bilinear_column(AnyReader reader, const Tile& tile, Column<PLANES> column) {
    using C = Column<PLANES>;
    // Otherwise the compiler moves the first fetch before the choice of reader, and waits for it there.
    if (CUTS) column.x = hidden<AnyReader::CHANNELS>(column.x);
    Path path = path_of(tile, column.x).in_texture(reader);
    float values[C::ROWS][PLANES];
#pragma unroll
    for (int y = 0; y < C::ROWS; y++) {
        float place = CUTS ? column.row_place(y) : patch_coordinate(C::offset(y));
        reader.read(path.at(0, place), path.at(1, place), values[y]);
    }
    column.store(0, values);
}

template <int PLANES, class AnyReader>
DEVICE void bicubic_column(AnyReader reader, const Tile& tile, const Column<PLANES>& column) {
    using C = Column<PLANES>;
    // Counting in rows is exact, so a sample does not depend on the row at which its team starts.
    Path path = path_of(tile, column.x).in_texture(reader).starting_at(patch_coordinate(C::offset(0))).in_steps_of(C::PITCH / HALF_TILE);
    float sharpness = tile.footprint.sharpness, last = (column.last_y - C::offset(0)) / C::PITCH, place = minimum((float)C::first_row(), last);
    // The registers hold the taps of this many rows.
    constexpr int ROWS = AnyReader::CHANNELS == 4 ? 1 : 2;
#pragma nounroll
    for (int row = C::first_row(); row < C::end_row(); row += ROWS) {
        // Hiding the count keeps the compiler from unrolling the loop after all.
        force_evaluation((u32&)row);
        float values[ROWS][PLANES];
#pragma unroll
        for (int y = 0; y < ROWS; y++, place = minimum(place + 1, last))
            bicubic(reader, path.at(0, place), path.at(1, place), sharpness, values[y]);
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++)
#pragma unroll
            for (int y = 0; y < ROWS; y++) (&column.sample(plane, row))[y] = column.to_output(plane, values[y][plane]);
    }
}

// Applies the tents to half a column, since a whole one needs too many registers. The tents of neighbouring samples
// overlap, and their taps coincide, so each tap is fetched once: a thread takes the taps from each of its samples up to
// the next one, across and down, and adds them to the four samples round them.
template <int PLANES>
struct TentSums {
    using C = Column<PLANES>;
    static constexpr int ROWS = C::HALF;

    // The parts of this column's samples, and of the next column's.
    float own[ROWS][PLANES] = {}, next[ROWS][PLANES] = {};
    // The tile's first column has no neighbour on its left, so two threads take those taps for each of its rows.
    float left[PLANES] = {};

    template <class AnyReader>
    DEVICE void add_taps(AnyReader reader, const Tile& tile, const Footprint& footprint, const C& column, int first_row) {
        Tent across = footprint.tents[0], down = footprint.tents[1];
        float top = column.row_place(first_row), last = patch_coordinate(column.last_y) - top;
        Path path = path_of(tile, column.x).in_texture(reader).starting_at(top), first = path_of(tile, C::offset(0)).in_texture(reader);
        bool takes_row_above = column.index >= ROWS;
        float steps[2][2], above[2], beside[2], norm = reciprocal(across.total() * down.total());
#pragma unroll
        for (int axis = 0; axis < 2; axis++) {
            float spans[2] = {across.slope[axis] * reader.scale(axis) * C::PITCH, down.slope[axis] * reader.scale(axis) * C::PITCH};
            steps[0][axis] = spans[0] * reciprocal(across.taps);
            steps[1][axis] = spans[1] * reciprocal(down.taps);
            above[axis] = -spans[1];
            beside[axis] = first.at(axis, column.row_place(first_row + column.index % ROWS)) - path.along[axis][0] - spans[0];
            if (takes_row_above) beside[axis] -= spans[1];
        }
#pragma nounroll
        for (float i = 0; i < across.taps; i++)
#pragma nounroll
            for (float j = 0; j < down.taps; j++) {
                Path moved = path;
                float &x = moved.along[0][0], &y = moved.along[1][0];
                x += i * steps[0][0] + j * steps[1][0], y += i * steps[0][1] + j * steps[1][1];
                // Tap 0 belongs to the row above, and tap n + 1 to row n. A tap on a sample counts for no neighbour.
                float taps[ROWS + 1][PLANES] = {}, left_tap[PLANES] = {};
                if (j > 0) reader.read(x + above[0], y + above[1], taps[0]);
                reader.read(x, y, taps[1]);
#pragma unroll
                for (int row = 1; row < ROWS; row++) {
                    float place = minimum(row * C::PITCH / HALF_TILE, last);
                    reader.read(moved.at(0, place), moved.at(1, place), taps[row + 1]);
                }
                if (i > 0) reader.read(x + beside[0], y + beside[1], left_tap);

                float from_above = down.weight(down.taps - j), from_row = down.weight(j);
                float to_own = across.weight(i) * norm, to_next = across.weight(across.taps - i) * norm;
#pragma unroll
                for (int plane = 0; plane < PLANES; plane++) {
#pragma unroll
                    for (int row = 0; row < ROWS; row++) {
                        float sum = from_above * taps[row][plane] + from_row * taps[row + 1][plane];
                        own[row][plane] += to_own * sum;
                        next[row][plane] += to_next * sum;
                    }
                    left[plane] += to_next * (takes_row_above ? from_above : from_row) * left_tap[plane];
                }
            }
    }

    // Completes `own` with what the other threads of the tile have taken. A whole warp calls this.
    DEVICE void exchange(const C& column) {
        u32 lane = thread_index_here() % 32;
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) {
            float both = left[plane] + bits_float(shuffle_xor(float_bits(left[plane]), ROWS));
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                u32 of_neighbour = shuffle(float_bits(next[row][plane]), lane - 1), of_row = shuffle(float_bits(both), lane + row);
                own[row][plane] += bits_float(column.index ? of_neighbour : of_row);
            }
        }
    }
};
