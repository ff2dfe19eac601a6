// Approximates the mapping over each 16x16 tile, so that few pixels need trigonometry. The exact mapping is computed at
// twelve nodes: nine fix a biquadratic patch, and three check it. A tile that fails the check uses the exact mapping
// for every pixel. The two lenses of a dual fisheye are planned one after the other.
#pragma once
#include "footprint.cuh"

constexpr int NODES = 12;
constexpr float HALF_TILE = (TILE - 1) / 2.0f;
// Between three evenly spaced nodes, a cubic departs furthest from their parabola here.
constexpr float CHECK_AT = 0.57735f;
// This is in pixels of the frame. It grows with the filter, where a view shrinks the frame.
constexpr float PATCH_TOLERANCE = 0.02f;
// A patch that decides where the picture ends must be closer, since a sample on the wrong side turns black.
constexpr float EDGE_TOLERANCE = 0.003f;
// A patch whose curvature is below MAX_BEND strays less than EDGE_MARGIN pixels from its nodes' hull.
constexpr float MAX_BEND = 4, EDGE_MARGIN = 1;

// A plain tile takes one bilinear tap for each sample from its patch, and the next two kinds take more. An exact tile has
// no patch, and the lens has no share in an unseen one.
enum TileKind : u32 { TILE_PLAIN, TILE_TENTS, TILE_BICUBIC, TILE_EXACT, TILE_UNSEEN };

enum NodeFlag : u32 {
    // The node's ray is well within the angle that one lens covers alone.
    NODE_SEEN = 1,
    // The node's ray is well outside the lens's field of view.
    NODE_UNSEEN = 2,
    // The node's position is well inside both the frame and the image circle.
    NODE_INSIDE = 4,
    // The node's pixel is not past a pole of the projection.
    NODE_BEFORE_POLE = 8,
    // These four bits stand for the sides of the frame that the node lies well beyond.
    NODE_BEYOND_SIDES = 0xf0,
};

// The coefficients of a patch, indexed [power of y][power of x]. x and y run from -1 to 1 across the tile.
typedef float Patch[3][3];

// Its size is an odd number of words, which keeps the tiles in different shared-memory banks.
struct Tile {
    Patch position[2];
    // The angle off the lens's axis, which only a partial tile has.
    Patch angle;
    int origin[2];
    u32 kind;
    // The tile has a patch, but the lens's share may not be 1 all over it.
    bool is_partial;
    // The tile shows the rear lens of a dual fisheye.
    bool in_back;
    // All tiles of the run are plain, and none is partial or cut short by the picture's edge.
    bool is_run_plain;
    Footprint footprint;
};

struct Nodes {
    float at[2][NODES];
    float angle[NODES];
    u32 flags[NODES];
    // The padding makes the size an odd number of words, as a tile's is.
    u32 padding;
};

// The run that a block of threads works on.
struct Run {
    int view;
    // The run's index within its view.
    int index;
    // The number of its first tile within its view.
    int first_tile;
    // The number of tiles, which is less than the view's `run_length` only in its last run.
    int tiles;
    bool is_last;
};

DEVICE int tiles_across(const ViewParams& view) { return (view.size[0] + TILE - 1) >> 4; }

DEVICE int run_length(const ViewParams& view) { return view.has_short_runs ? SHORT_RUN_TILES : RUN_TILES; }

DEVICE Run find_run(const BatchParams& batch, u32 number) {
    int view = 0;
    u32 first = 0;
    while (number >= batch.views[view].end_run) first = batch.views[view++].end_run;
    const ViewParams& found = batch.views[view];
    int index = number - first, length = run_length(found);
    int tiles_left = tiles_across(found) * ((found.size[1] + TILE - 1) >> 4) - index * length;
    return {view, index, index * length, minimum(tiles_left, length), tiles_left <= length};
}

DEVICE void tile_origin(const ViewParams& view, Run run, int tile, int (&origin)[2]) {
    u32 number = run.first_tile + tile, across = tiles_across(view), row = number / across;
    origin[0] = (number - row * across) * TILE;
    origin[1] = row * TILE;
}

DEVICE float parabola(const float (&c)[3], float t) { return c[0] + t * (c[1] + t * c[2]); }

DEVICE float patch_at(const Patch& patch, float x, float y) {
    float column[3] = {parabola(patch[0], x), parabola(patch[1], x), parabola(patch[2], x)};
    return parabola(column, y);
}

// Converts a pixel offset within a tile to the patch's coordinate, which runs from -1 to 1.
DEVICE constexpr float patch_coordinate(float offset) { return offset * (1 / HALF_TILE) - 1; }

DEVICE u32 node_flags(const BatchParams& batch, const ViewParams& view, FramePoint point, float past_pole, bool in_back) {
    const LensParams& lens = batch.lens;
    bool is_unseen = maximum(point.angle - lens.max_angle, past_pole) > view.node_reach;
    u32 flags = is_unseen ? NODE_UNSEEN : point.angle < lens.sole_angle - view.node_reach ? NODE_SEEN : 0;
    if (past_pole <= 0) flags |= NODE_BEFORE_POLE;
    float past_x = past_frame(batch.source, 0, point.at[0]), past_y = past_frame(batch.source, 1, point.at[1]);
    if (maximum(maximum(past_x, past_y), past_circle(lens, point.at, in_back)) < -2 * EDGE_MARGIN) flags |= NODE_INSIDE;
    if (past_x > EDGE_MARGIN) flags |= point.at[0] < 0 ? 0x10 : 0x20;
    if (past_y > EDGE_MARGIN) flags |= point.at[1] < 0 ? 0x40 : 0x80;
    return flags;
}

// Computes two of a tile's nodes; six threads share each tile. Nodes 0 to 8 go row by row, and the checks at (+, +),
// (-, +) and (+, -) follow.
DEVICE void evaluate_nodes(const BatchParams& batch, const ViewParams& view, const int (&origin)[2], bool in_back, int sixth,
                           Nodes& nodes) {
    int column = sixth % 3;
    bool second_row = sixth >= 3;
    float x[2] = {column - 1.0f, !second_row ? column - 1.0f : column == 1 ? -CHECK_AT : CHECK_AT};
    float y[2] = {second_row ? 0.0f : -1.0f, !second_row ? 1 : column == 2 ? -CHECK_AT : CHECK_AT};
    auto pixel = [&](int axis, float place) { return origin[axis] + HALF_TILE * (1 + place); };
    auto keep = [&](int node, FramePoint point, float past_pole, bool in_back) {
        nodes.at[0][node] = point.at[0];
        nodes.at[1][node] = point.at[1];
        nodes.angle[node] = point.angle;
        nodes.flags[node] = node_flags(batch, view, point, past_pole, in_back);
    };
    if (likely(is_common_case(batch.lens, view))) {
#pragma unroll
        for (int pass = 0; pass < 2; pass++)
            keep(6 * pass + sixth, map_pixel<true>(batch.lens, view, pixel(0, x[pass]), pixel(1, y[pass]), false), -1, false);
        return;
    }
#pragma nounroll
    for (int pass = 0; pass < 2; pass++) {
        float across = pixel(0, pass ? x[1] : x[0]), down = pixel(1, pass ? y[1] : y[0]);
        keep(6 * pass + sixth, map_pixel(batch.lens, view, across, down, in_back), past_pole(view, across, down), in_back);
    }
}

struct Fit {
    // The sum of the three errors' sizes bounds each of them, and unlike their maximum it passes a NaN on.
    float error;
    float bend;
};

DEVICE Fit fit_patch(const float (&at)[NODES], Patch& out) {
    auto through = [](float before, float middle, float after, float& c0, float& c1, float& c2) {
        c0 = middle;
        c1 = 0.5f * (after - before);
        c2 = (after - middle) - c1;
    };
    float rows[3][3], patch[3][3], bend = 0;
#pragma unroll
    for (int y = 0; y < 3; y++) through(at[3 * y], at[3 * y + 1], at[3 * y + 2], rows[y][0], rows[y][1], rows[y][2]);
#pragma unroll
    for (int x = 0; x < 3; x++) through(rows[0][x], rows[1][x], rows[2][x], patch[0][x], patch[1][x], patch[2][x]);
#pragma unroll
    for (int i = 0; i < 9; i++) {
        out[i / 3][i % 3] = patch[i / 3][i % 3];
        if (i / 3 == 2 || i % 3 == 2) bend += absolute(patch[i / 3][i % 3]);
    }
    auto error = [&](int node, float x, float y) { return absolute(patch_at(patch, x, y) - at[node]); };
    return {error(9, CHECK_AT, CHECK_AT) + error(10, -CHECK_AT, CHECK_AT) + error(11, CHECK_AT, -CHECK_AT), bend};
}

// Two neighbouring lanes plan a tile, one for each axis. These two give each lane what the other one has found.
DEVICE float other_axis(float value) { return bits_float(shuffle_xor(float_bits(value), 1)); }
DEVICE bool on_both_axes(bool holds) { return (ballot(holds) >> (thread_index_here() & 30) & 3) == 3; }

// Fits the patch of the angle, for a tile that a limit of the lens may cross. Returns whether the patch is accurate.
DEVICE bool fit_angle(const ViewParams& view, const Nodes& nodes, u32 common, Patch& angle) {
    if (!(common & NODE_SEEN)) return fit_patch(nodes.angle, angle).error < 2 * EDGE_TOLERANCE * view.inverse_focal[0];
    // The angle has a kink on the lens's axis, but it does not matter that far from the limits.
#pragma unroll
    for (int i = 0; i < 9; i++) angle[i / 3][i % 3] = 0;
    return true;
}

// Chooses a tile's kind and filter from its nodes. A whole warp calls this, with two lanes for each tile.
DEVICE void plan_tile(const BatchParams& batch, const ViewParams& view, const Nodes& nodes, bool in_back, bool exists, int axis, Tile& tile) {
    Fit fit = fit_patch(nodes.at[axis], tile.position[axis]);
    u32 common = ~0u;
#pragma unroll
    for (int node = 0; node < NODES; node++) common &= nodes.flags[node];
    sync_warp();
    float slope[2] = {tile.position[0][axis][1 - axis] * (1 / HALF_TILE), tile.position[1][axis][1 - axis] * (1 / HALF_TILE)};
    auto both_axes = [&] { return extent_of(view, slope, {other_axis(slope[0]), other_axis(slope[1])}); };
    Extent extent = both_axes();

    constexpr u32 WHOLE = NODE_SEEN | NODE_INSIDE | NODE_BEFORE_POLE;
    bool is_straight = on_both_axes(fit.bend < MAX_BEND && fit.error < 2 * PATCH_TOLERANCE);
    bool is_partial = exists && (!is_straight || (common & WHOLE) != WHOLE || view.coordinates);
    TileKind kind = exists ? TILE_PLAIN : TILE_UNSEEN;
    if (!likely(!ballot(is_partial))) {
        float slack = maximum(extent.width * (1 / ALIASING_FROM), 1.0f);
        bool fits = fit.bend < MAX_BEND * slack && fit.error < 2 * (common & NODE_INSIDE ? PATCH_TOLERANCE : EDGE_TOLERANCE) * slack;
        if (is_partial && axis == 0) fits &= fit_angle(view, nodes, common, tile.angle);
        // Positions jump where the left and right edges of a 360-degree frame meet, so no patch may come near there.
        fits = on_both_axes(fits) && !(batch.lens.wraps && (!is_straight || !(common & NODE_INSIDE)));
        if (view.coordinates) {
            kind = exists ? TILE_EXACT : TILE_UNSEEN;
            slope[0] = slope[1] = 0;
        } else if (!exists || common & NODE_UNSEEN || (is_straight && common & NODE_BEYOND_SIDES)) {
            kind = TILE_UNSEEN;
        } else if (is_partial && !fits) {
            kind = TILE_EXACT;
            if (view.antialias) exact_slope(batch.lens, view, tile.origin[0] + HALF_TILE, tile.origin[1] + HALF_TILE, in_back, axis, slope);
        }
        extent = both_axes();
    }

    int level = choose_level(view, extent);
    tile.footprint.tents[axis] = fit_tent(slope, scale_of(view, slope), level);
    bool is_plain = kind == TILE_PLAIN && !is_partial && extent.length <= ALIASING_FROM && !view.bicubic;
    bool is_run_plain = !ballot(!is_plain || tile.origin[axis] + TILE > view.size[axis]);
    if (axis != 0) return;
    tile.is_run_plain = is_run_plain;
    tile.footprint.level = level;
    float sharpness = tile.footprint.sharpness = sharpness_at(view, extent.length);
    // A tile that is both bicubic and partial is too rare to get a path of its own.
    if (kind == TILE_PLAIN) kind = sharpness > 0 ? is_partial ? TILE_EXACT : TILE_BICUBIC : extent.length > ALIASING_FROM ? TILE_TENTS : kind;
    tile.kind = kind;
    tile.in_back = in_back;
    tile.is_partial = is_partial && kind <= TILE_TENTS;
}

// Fills in `tiles` for a run. Every thread of the block must call this. `nodes` is scratch, and is free afterwards.
DEVICE void plan_tiles(const BatchParams& batch, Run run, bool in_back, Nodes (&nodes)[RUN_TILES], Tile (&tiles)[RUN_TILES]) {
    const ViewParams& view = batch.views[run.view];
    int thread = thread_index_here(), origin[2];
    if (likely(thread < 6 * run_length(view))) {
        tile_origin(view, run, thread / 6, origin);
        evaluate_nodes(batch, view, origin, in_back, thread % 6, nodes[thread / 6]);
        if (thread % 6 < 2) tiles[thread / 6].origin[thread % 6] = thread % 6 ? origin[1] : origin[0];
    }
    sync_block();
    if (thread < 2 * RUN_TILES) plan_tile(batch, view, nodes[thread / 2], in_back, thread / 2 < run.tiles, thread % 2, tiles[thread / 2]);
    sync_block();
}

// Plans a run's tiles for each lens in turn, and calls `visit` after each. A rear lens comes first, and is followed by a
// call of `after_back`. Every thread of the block must call this.
template <class Visit, class AfterBack>
DEVICE void for_each_lens(const BatchParams& batch, const Run& run, Nodes (&nodes)[RUN_TILES], Tile (&tiles)[RUN_TILES], Visit visit,
                          AfterBack after_back) {
#pragma nounroll
    for (bool in_back = batch.lens.has_back;; in_back = false) {
        plan_tiles(batch, run, in_back, nodes, tiles);
        visit();
        if (likely(!tiles[0].in_back)) return;
        sync_block();
        after_back();
    }
}

template <class Visit>
DEVICE void for_each_lens(const BatchParams& batch, const Run& run, Nodes (&nodes)[RUN_TILES], Tile (&tiles)[RUN_TILES], Visit visit) {
    for_each_lens(batch, run, nodes, tiles, visit, [] {});
}

// Finds the position of a point of a tile, by its patch or exactly, and returns the lens's share in that point.
DEVICE float locate_in_tile(const BatchParams& batch, const ViewParams& view, const Tile& tile, float x, float y, FramePoint& point) {
    if (tile.kind == TILE_UNSEEN) return 0;
    if (tile.kind == TILE_EXACT) return locate(batch, view, tile.origin[0] + x, tile.origin[1] + y, tile.in_back, point);
    auto at = [&](const Patch& patch) { return patch_at(patch, patch_coordinate(x), patch_coordinate(y)); };
    point = {{at(tile.position[0]), at(tile.position[1])}, tile.is_partial ? at(tile.angle) : 0};
    return tile.is_partial ? lens_share(batch, view, tile.origin[0] + x, tile.origin[1] + y, point, tile.in_back) : 1;
}
