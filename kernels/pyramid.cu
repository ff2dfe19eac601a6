// Builds the frame's pyramid, which views that shrink the frame read in its place. `src/backend/gpu/pyramid.rs` says when
// each of these kernels runs.
#include "exact_tiles.cuh"

// The argument of a kernel that makes one level from the frame, or from the level before.
struct PyramidParams {
    PlaneParams from[3], to[3];
    // One word for each cell of the frame. Bit n is set if a view reads level n there.
    const u32* wanted;
    int frame_size[2];
    // The numbers of the first warps that make the second and the third component.
    u32 first_warp[2];
    // The logarithm of the frame pixels that one new sample spans, for each component and axis.
    u32 zoom[3][2];
    u32 level;
    // `pyramid_copy` applies this transform if `mixes` is 1. It leads from samples of 0 to 255 to values of 0 to 1.
    u32 mixes;
    float matrix[3][4];
};

namespace pyramid {

// A thread makes a square of this many samples a side, and a warp makes 8x4 squares.
constexpr int SQUARE = 4;

struct Square {
    int component, x, y;
};

DEVICE Square find_square(const PyramidParams& p) {
    u32 warp = block_index() * (THREADS / 32) + thread_index() / 32, lane = thread_index() % 32;
    int component = (warp >= p.first_warp[0]) + (warp >= p.first_warp[1]);
    if (component) warp -= p.first_warp[component - 1];
    u32 across = (p.to[component].size[0] + 8 * SQUARE - 1) / (8 * SQUARE), row = warp / across;
    return {component, (int)(8 * (warp - row * across) + lane % 8) * SQUARE, (int)(4 * row + lane / 8) * SQUARE};
}

DEVICE bool is_in_plane(const PlaneParams& plane, Square square) { return square.x < plane.size[0] && square.y < plane.size[1]; }

DEVICE bool is_wanted(const PyramidParams& p, Square square) {
    const u32(&zoom)[2] = p.zoom[square.component];
    // A level whose squares span several cells is so small that all of it is built.
    if (SQUARE << zoom[0] > 1 << CELL_BITS) return true;
    u32 cell = (square.y << zoom[1] >> CELL_BITS) * cells_along(p.frame_size[0]) + (square.x << zoom[0] >> CELL_BITS);
    return p.wanted[cell] >> p.level;
}

// Stores four samples. Rows are padded to whole words, so only the bottom edge needs a check.
DEVICE void store_row(PlaneParams plane, int x, int y, u32 samples) {
    if (y < plane.size[1]) *(u32*)(plane.samples + (u32)(y * plane.stride + x)) = samples;
}

// Loads four neighbouring samples from any row, with the plane's edge repeated. The plane is aligned as a texture is.
template <int STEP>
struct WordLoader {
    struct alignas(4 * STEP) Group {
        u32 words[STEP];
    };

    u32 offset, selector;

    DEVICE void aim(const PlaneParams& plane, int x) {
        int last = plane.size[0] - 1, first = clamp(x, 0, last) & ~3, channel = (u64)plane.samples % STEP;
        offset = first * STEP;
        selector = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int sample = clamp(x + i, 0, last) - first;
            selector |= (STEP == 4 ? sample + (sample & 2) : sample * STEP + channel) << 4 * i;
        }
    }

    // `row` is the row's offset from the plane's first texel.
    DEVICE u32 load(const u8* texels, u32 row, u32 channel) const {
        Group group = *(const Group*)(texels + (row + offset));
        if (STEP < 4) return pick_bytes(group.words[0], group.words[STEP - 1], selector);
        auto pair = [&](int first) { return pick_bytes(group.words[first % STEP], group.words[(first + 1) % STEP], 0x40 + 0x11 * channel); };
        return pick_bytes(pair(0), pair(2), selector);
    }
};

// Returns a weight of the filter that halves a level, in 64ths; `src/optics/geometry/footprint.rs` has the same.
DEVICE constexpr int halving_weight(int tap) {
    int distance = tap < 4 ? 3 - tap : tap - 4;
    return distance == 0 ? 26 : distance == 1 ? 11 : distance == 2 ? -2 : distance == 3 ? -3 : 0;
}

// Returns four consecutive weights as signed bytes.
DEVICE constexpr u32 halving_weights(int first_tap) {
    u32 word = 0;
    for (int i = 0; i < 4; i++) word |= (u32)(halving_weight(first_tap + i) & 255) << 8 * i;
    return word;
}

template <int STEP>
DEVICE void halve_square(const PlaneParams& from, const PlaneParams& to, Square square) {
    // Otherwise the compiler computes every row's address before it chooses the STEP, and runs out of registers.
    force_evaluation((u32&)square.y);
    // The four words of a row start one sample before the first tap.
    WordLoader<STEP> loaders[4];
#pragma unroll
    for (int word = 0; word < 4; word++) loaders[word].aim(from, 2 * square.x + 4 * word - 4);
    u32 channel = (u64)from.samples % STEP;
    int sums[SQUARE][SQUARE] = {};
#pragma unroll
    for (int row = 0; row < 2 * SQUARE + 6; row++) {
        u32 start = clamp(2 * square.y + row - 3, 0, from.size[1] - 1) * from.stride;
        u32 words[4];
#pragma unroll
        for (int word = 0; word < 4; word++) words[word] = loaders[word].load(from.samples - channel, start, channel);
#pragma unroll
        for (int x = 0; x < SQUARE; x++) {
            int sum = 0;
#pragma unroll
            for (int word = x / 2; word < x / 2 + 3; word++) sum = add_products(words[word], halving_weights(4 * word - 2 * x - 1), sum);
#pragma unroll
            for (int y = 0; y < SQUARE; y++) sums[y][x] += halving_weight(row - 2 * y) * sum;
        }
    }
#pragma unroll
    for (int y = 0; y < SQUARE; y++) {
        auto sample = [&](int x) { return clamp((sums[y][x] + 2048) >> 12, 0, 255); };
        store_row(to, square.x, square.y + y, pack_bytes(sample(0), sample(1), sample(2), sample(3)));
    }
}

// Marks the cells that a tile reads round `middle`, if its samples lie within `reach` of that. `first` and `step` choose
// the rows of cells that this thread marks.
DEVICE void mark_cells(const BatchParams& batch, const ViewParams& view, const Footprint& footprint, const float (&middle)[2],
                       const float (&reach)[2], int first, int step) {
    // Another kernel may round differently, so a tile that nearly reads the next level gets it too.
    Extent extent = extent_of(view, footprint.tents[0].slope, footprint.tents[1].slope);
    int level = maximum(choose_level(view, {1.01f * extent.length, 1.01f * extent.width}), footprint.level);
    if (level == 0) return;
    int low[2], count[2];
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
        // The tents reach two pixels in chroma. Each level's filter reaches further, by less than 10 of its pixels in all.
        float margin = reach[axis] + 2 * (absolute(footprint.tents[0].slope[axis]) + absolute(footprint.tents[1].slope[axis])) + (10 << level);
        float last = batch.source.components[0].plane.size[axis] - 1;
        auto cell = [&](float at) { return (int)minimum(maximum(at, 0.0f), last) >> CELL_BITS; };
        low[axis] = cell(middle[axis] - margin);
        count[axis] = cell(middle[axis] + margin) - low[axis] + 1;
    }
    int columns = cells_along(batch.source.components[0].plane.size[0]);
#pragma nounroll
    for (int y = first; y < count[1]; y += step)
#pragma nounroll
        for (int x = 0; x < count[0]; x++) atomic_or((u32*)view.output + (low[1] + y) * columns + low[0] + x, 1 << level);
}

}  // namespace pyramid

// Marks the cells in which the views read the pyramid. Each view's `output` is `PyramidParams::wanted`.
KERNEL(pyramid_plan, THREADS, 5)(const BatchParams batch) {
    static SHARED Nodes nodes[RUN_TILES];
    static SHARED Tile tiles[RUN_TILES];
    Run run = find_run(batch, block_index());
    const ViewParams& view = batch.views[run.view];
    for_each_lens(batch, run, nodes, tiles, [&]() INLINED {
        if (const Tile& tile = tiles[thread_index() / 6]; tile.kind < TILE_EXACT) {
            float reach[2] = {};
#pragma unroll
            for (int i = 0; i < 18; i++) reach[i / 9] += i % 9 ? absolute(tile.position[i / 9][i / 3 % 3][i % 3]) : 0;
            pyramid::mark_cells(batch, view, tile.footprint, {tile.position[0][0][0], tile.position[1][0][0]}, reach, thread_index() % 6, 6);
        }
        for_each_exact_sample<true>(batch, view, tiles, [&](int tile, int, int, int, FramePoint point, float weight) INLINED {
#pragma nounroll
            for (int side = 0; side < 2 && weight > 0; side++) {
                pyramid::mark_cells(batch, view, tiles[tile].footprint, point.at, {0, 0}, 0, 1);
                weight = wrap_round(batch, point.at[0]);
            }
        });
    });
}

// Makes a level from the one before it, in the cells where that level or a deeper one is wanted.
// It names no number of blocks for each SM, since the assembler would then load so far ahead that it spills.
KERNEL(pyramid_halve, THREADS, 0)(const PyramidParams p) {
    pyramid::Square square = pyramid::find_square(p);
    PlaneParams from = p.from[square.component], to = p.to[square.component];
    if (!pyramid::is_in_plane(to, square) || !pyramid::is_wanted(p, square)) return;
    if (from.step == 1)
        pyramid::halve_square<1>(from, to, square);
    else if (from.step == 2)
        pyramid::halve_square<2>(from, to, square);
    else
        pyramid::halve_square<4>(from, to, square);
}

// Copies a frame that the texture unit cannot read into planes that it can. With `mixes`, the three components have one
// size, and the first one's warps make them all.
KERNEL(pyramid_copy, THREADS, 8)(const PyramidParams p) {
    pyramid::Square square = pyramid::find_square(p);
    PlaneParams from = p.from[square.component], to = p.to[square.component];
    if (!pyramid::is_in_plane(to, square)) return;
    u32 offsets[4];
#pragma unroll
    for (int x = 0; x < 4; x++) offsets[x] = minimum(square.x + x, from.size[0] - 1) * from.step;
#pragma unroll
    for (int y = square.y; y < square.y + pyramid::SQUARE; y++) {
        const u8* row = from.samples + minimum(y, from.size[1] - 1) * from.stride;
        if (!p.mixes) {
            pyramid::store_row(to, square.x, y, pack_bytes(row[offsets[0]], row[offsets[1]], row[offsets[2]], row[offsets[3]]));
            continue;
        }
        u32 mixed[3][4];
#pragma unroll
        for (int x = 0; x < 4; x++) {
            const u8* rgb = row + offsets[x];
#pragma unroll
            for (int c = 0; c < 3; c++) mixed[c][x] = to_sample(p.matrix[c][0], rgb[0], p.matrix[c][1] * rgb[1] + (p.matrix[c][2] * rgb[2] + p.matrix[c][3]));
        }
#pragma unroll
        for (int c = 0; c < 3; c++) pyramid::store_row(p.to[c], square.x, y, pack_bytes(mixed[c][0], mixed[c][1], mixed[c][2], mixed[c][3]));
    }
}
