// Warps a run of tiles into 8x8 blocks of samples, by choosing how each column is drawn.
#pragma once
#include "blocks.cuh"
#include "convert.cuh"
#include "exact_tiles.cuh"
#include "filters.cuh"
#include "label.cuh"

// Blends half a column of a partial tile with the samples that were `below` it, by the lens's share in each.
template <int PLANES>
DEVICE void apply_shares(const BatchParams& batch, const ViewParams& view, const Tile& tile, const Column<PLANES>& column, int first_row,
                         const u32 (&below)[2]) {
    using C = Column<PLANES>;
    Path path = path_of(tile, column.x);
    float angle[3];
#pragma unroll
    for (int power = 0; power < 3; power++) angle[power] = parabola(tile.angle[power], patch_coordinate(column.x));
#pragma nounroll
    for (int y = 0; y < C::HALF; y++) {
        float offset = minimum(C::offset(first_row + y), column.last_y), place = patch_coordinate(offset);
        FramePoint point = {{path.at(0, place), path.at(1, place)}, parabola(angle, place)};
        float share = lens_share(batch, view, tile.origin[0] + column.x, tile.origin[1] + offset, point, tile.in_back);
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) {
            u8& sample = column.sample(plane, first_row + y);
            sample = blend(pick_bytes(below[0], below[1], y + 4 * plane) & 255, sample, share);
        }
    }
}

// Draws half a column of a plain tile or one with tents, and clears that of an exact or unseen one. A whole warp calls this.
template <int PLANES>
DEVICE void warp_half_column(const BatchParams& batch, const ViewParams& view, const Tile& tile, const Column<PLANES>& column, int first_row) {
    const ComponentParams* parts = column.parts;
    Footprint footprint = footprint_for(*parts, tile.footprint, Column<PLANES>::PITCH);
    bool has_tents = tile.kind <= TILE_TENTS;
    TentSums<PLANES> sums;
    if (has_tents && footprint.level > 0)
        sums.add_taps(LevelReader<PLANES>(batch.source, parts, footprint.level), tile, footprint, column, first_row);
    else if (has_tents)
        read_frame<PLANES>(parts, [&](auto reader) INLINED { sums.add_taps(reader, tile, footprint, column, first_row); });
    if (ballot(has_tents && footprint.tents[0].taps > 1)) sums.exchange(column);

    u32 &first = column.word(0, first_row), &second = PLANES == 1 ? column.word(0, first_row + 4) : column.word(1, first_row);
    if (is_drawn_first(batch.lens, tile.in_back) && tile.kind != TILE_BICUBIC)
        first = 0x01010101 * parts[0].black, second = 0x01010101 * parts[PLANES - 1].black;
    u32 below[2] = {first, second};
    if (has_tents) column.store(first_row, sums.own);
    if (tile.is_partial) apply_shares(batch, view, tile, column, first_row, below);
}

// Draws one lens's part of a column, unless its tile is exact. A whole warp calls this, for two or four tiles.
template <int PLANES>
DEVICE void warp_column(const BatchParams& batch, const ViewParams& view, const Tile& tile, Column<PLANES> column) {
    using C = Column<PLANES>;
    const ComponentParams* parts = column.parts;
    column.x = minimum(column.x, C::last_offset(view, tile, 0)), column.last_y = C::last_offset(view, tile, 1);
    if (!ballot(tile.kind != TILE_PLAIN || tile.is_partial)) {
        if (team() == 0) read_frame<PLANES>(parts, [&](auto reader) INLINED { bilinear_column<true>(reader, tile, column); });
        return;
    }
    if (tile.kind == TILE_BICUBIC) read_frame<PLANES>(parts, [&](auto reader) INLINED { bicubic_column(reader, tile, column); });
    if (!ballot(tile.kind != TILE_BICUBIC)) return;
#pragma nounroll
    for (int first_row = C::first_row(); first_row < C::end_row(); first_row += C::HALF) {
        // What each filter derives from these would otherwise be computed before the loop, and kept in registers.
        force_evaluation((u32&)column.x), force_evaluation((u32&)column.last_y), force_evaluation((u32&)column.index);
        warp_half_column(batch, view, tile, column, first_row);
    }
}

// Draws PLANES components of the tiles from `first_tile` on. A whole warp calls this, and takes 32 columns in each of its
// `passes`. `block(tile, x, index)` returns the place of column x in the first or second of its blocks.
template <int PLANES, class Block>
DEVICE void warp_columns(const BatchParams& batch, const Run& run, const Tile (&tiles)[RUN_TILES], int component, int first_tile, int passes,
                         Block block) {
    using C = Column<PLANES>;
    const ComponentParams* parts = batch.source.components + component;
    auto with_column = [&](u32 lane, int pass, auto draw) INLINED {
        int tile = first_tile + (32 * pass + lane) / C::ROWS, x = lane % C::ROWS;
        draw(tiles[tile], C{parts, {block(tile, x, 0), block(tile, x, 1)}, x, C::offset(x)});
    };
    if (likely(tiles[0].is_run_plain)) {
        // A plain run is quick, so one team draws it.
        if (team() > 0) return;
        return read_frame<PLANES>(parts, [&](auto reader) INLINED {
            u32 lane = thread_index_here() % 32;
#pragma nounroll
            for (int pass = 0; pass < passes; pass++)
                with_column(lane, pass, [&](const Tile& tile, C column) INLINED { bilinear_column<false>(reader, tile, column); });
        });
    }
#pragma nounroll
    for (int pass = 0; pass < passes; pass++)
        with_column(thread_index_here() % 32, pass, [&](const Tile& tile, C column) INLINED { warp_column(batch, batch.views[run.view], tile, column); });
}

// Brightens the first `count` blocks, which hold the rear lens's picture. The second and third components share their black.
template <class Blocks>
DEVICE void apply_back_gain(const BatchParams& batch, u32 count, Blocks& blocks) {
    float gain = batch.lens.back_gain;
    if (gain == 1) return;
#pragma nounroll
    for (u32 block = thread_index_here(); block < count; block += block_threads()) {
        float offset = batch.source.components[block >= LUMA_THREADS].black * (1 - gain) * (1.0f / 255);
#pragma nounroll
        for (int index = 0; index < 16; index++) {
            u32& word = blocks.words[block][index];
            auto brightened = [&](int byte) { return to_sample(gain * (1.0f / 255), byte_of(word, byte), offset); };
            word = pack_bytes(brightened(0), brightened(1), brightened(2), brightened(3));
        }
    }
}

// Warps a run of up to `length` tiles into 4:2:0 blocks in the output's colours, with the view's label. Every thread of the
// block must call this. If `length` is RUN_TILES, each of the first team may afterwards read the blocks that its own warp owns.
template <class Blocks>
DEVICE void warp_run(const BatchParams& batch, const Run& run, int length, Nodes (&nodes)[RUN_TILES], Tile (&tiles)[RUN_TILES], Blocks& blocks) {
    for_each_lens(batch, run, nodes, tiles, [&]() INLINED {
        if (u32 warp = thread_index_here() / 32 - team() * (THREADS / 32); warp < LUMA_THREADS / 32)
            warp_columns<1>(batch, run, tiles, 0, warp * length / 2, length / 4,
                            [&](int tile, u32 x, int half) { return blocks.column(luma_block(tile, x, 8 * half), x % 8); });
        else
            warp_columns<2>(batch, run, tiles, 1, 0, length / 4, [&](int tile, int x, int plane) { return blocks.column(chroma_block(tile, plane), x); });
        draw_exact_tiles<true>(batch, batch.views[run.view], tiles, [&](int tile, int component, int x, int y) -> u8& {
            return blocks.sample(component ? chroma_block(tile, component - 1) : luma_block(tile, x, y), x % 8, y % 8);
        });
    }, [&]() INLINED { apply_back_gain(batch, THREADS, blocks); });
    const ColourParams& colour = batch.source.colour;
    auto is_labelled = [&] { return colour.finish & FINISH_LABELS && meets_label(batch.labels[run.view], tiles); };
    if (likely(!colour.finish) || (colour.finish == FINISH_LABELS && !is_labelled())) return teams() == 1 ? sync_warp() : sync_block();
    // The nodes are no longer needed, so they make room for the table.
    if (colour.finish & FINISH_CONVERSION) convert_run(colour, load_levels(colour, nodes), length, blocks);
    if (!likely(!is_labelled())) draw_label(batch.labels[run.view], run, tiles, blocks);
    sync_block();
}
