// Draws the tiles that have no patch. They are few and slow, so the whole block shares the samples of each.
#pragma once
#include "columns.cuh"
#include "sampler.cuh"

// Returns the pixel of the view at which sample `index` of a tile's plane is taken, along one axis.
DEVICE float sample_pixel(const ViewParams& view, const Tile& tile, bool is_subsampled, int axis, int index) {
    float offset = is_subsampled ? minimum(Column<2>::offset(index), Column<2>::last_offset(view, tile, axis))
                                 : minimum(Column<1>::offset(index), Column<1>::last_offset(view, tile, axis));
    return tile.origin[axis] + offset;
}

// Calls `visit(tile, component, x, y, point, share)` for each sample of an exact tile in which the lens has a share.
// Every thread of the block must call this, and it waits for the block before and after if there is such a tile.
template <bool SUBSAMPLED, class Visit>
DEVICE void for_each_exact_sample(const BatchParams& batch, const ViewParams& view, const Tile (&tiles)[RUN_TILES], Visit visit) {
    constexpr int LUMA = TILE * TILE, SAMPLES = SUBSAMPLED ? LUMA * 3 / 2 : LUMA * 3;
    if (likely(tiles[0].is_run_plain)) return;
    u32 thread = thread_index_here(), exact = ballot(thread % 32 < RUN_TILES && tiles[thread % RUN_TILES].kind == TILE_EXACT);
    if (!exact) return;
    sync_block();
#pragma nounroll
    for (int tile; exact; exact ^= 1 << tile) {
        tile = highest_bit(exact);
#pragma nounroll
        for (u32 i = thread; i < SAMPLES; i += block_threads()) {
            bool is_subsampled = SUBSAMPLED && i >= LUMA;
            int component = same_in_warp(is_subsampled ? i / (LUMA / 4) - 3 : i / LUMA);
            int x = is_subsampled ? i % 8 : i % TILE, y = is_subsampled ? i / 8 % 8 : i / TILE % TILE;
            auto pixel = [&](int axis, int index) { return sample_pixel(view, tiles[tile], is_subsampled, axis, index); };
            FramePoint point;
            float share = locate(batch, view, pixel(0, x), pixel(1, y), tiles[tile].in_back, point);
            if (share > 0) visit(tile, component, x, y, point, share);
        }
    }
    sync_block();
}

// Draws the exact tiles over the samples that `target(tile, component, x, y)` refers to.
template <bool SUBSAMPLED, class Target>
DEVICE void draw_exact_tiles(const BatchParams& batch, const ViewParams& view, const Tile (&tiles)[RUN_TILES], Target target) {
    for_each_exact_sample<SUBSAMPLED>(batch, view, tiles, [&](int tile, int component, int x, int y, FramePoint point, float share) INLINED {
        const ComponentParams& part = batch.source.components[component];
        float value = 0, weight = 1;
#pragma nounroll
        for (int side = 0; side < 2 && weight > 0; side++) {
            value += weight * (sample_at(batch.source, part, point.at, tiles[tile].footprint, SUBSAMPLED && component ? 2 : 1) - value);
            weight = wrap_round(batch, point.at[0]);
        }
        u8& sample = target(tile, component, x, y);
        sample = blend(sample, to_sample(part.gain, value, part.offset), share);
    });
}
