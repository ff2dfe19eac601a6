// The kernels for uncompressed views and for coordinate buffers. They use the same tiles and samplers as JPEG views.
#include "warp_tiles.cuh"

namespace {

// Writes a run's part of one packed plane, in which a tile takes ROWS rows of ROW_BYTES bytes.
// Neighbouring threads write neighbouring words, since the output may lie across PCIe.
template <int ROW_BYTES, int ROWS, class ByteAt>
DEVICE void write_plane(Run run, u32 length, const Tile (&tiles)[RUN_TILES], u8* plane, int row_bytes, int rows, ByteAt byte_at) {
    constexpr u32 TILE_WORDS = ROW_BYTES / 4;
#pragma nounroll
    for (u32 i = thread_index_here(); i < TILE_WORDS * length * ROWS; i += block_threads()) {
        int tile = i / TILE_WORDS & (length - 1), x = i % TILE_WORDS * 4, y = i / TILE_WORDS >> highest_bit(length);
        int column = (tiles[tile].origin[0] >> 4) * ROW_BYTES + x, row = (tiles[tile].origin[1] >> 4) * ROWS + y;
        if (tile >= run.tiles || column >= row_bytes || row >= rows) continue;
        u32 word = 0;
#pragma unroll
        for (int byte = 0; byte < 4; byte++) word |= (u32)byte_at(tile, x + byte, y) << 8 * byte;
        u8* out = plane + (u32)(row * row_bytes + column);
        if (column + 4 <= row_bytes && (u64)out % 4 == 0)
            *(u32*)out = word;
        else
            for (int byte = 0; byte < minimum(row_bytes - column, 4); byte++) out[byte] = word >> 8 * byte;
    }
}

DEVICE void write_position(float* out, bool seen, const FramePoint& point) {
    out[0] = seen ? point.at[0] : __builtin_nanf("");
    out[1] = seen ? point.at[1] : __builtin_nanf("");
}

DEVICE void write_yuv420(const ViewParams& view, Run run, const Tile (&tiles)[RUN_TILES], Blocks<17>& blocks) {
    int length = run_length(view);
    if (view.form == FORM_BLOCKS) {
        // A tile has as many words as a team has threads.
        u32 thread = thread_index_here() % THREADS, *out = (u32*)view.output + run.first_tile * THREADS + thread;
#pragma nounroll
        for (int tile = team(); tile < run.tiles; tile += teams()) out[tile * THREADS] = blocks.words[block_in_scan(tile, thread / 16)][thread % 16];
        return;
    }
    int width = view.size[0], height = view.size[1], half_width = (width + 1) / 2, half_height = (height + 1) / 2;
    write_plane<TILE, TILE>(run, length, tiles, view.output, width, height,
                            [&](int tile, int x, int y) { return blocks.sample(luma_block(tile, x, y), x % 8, y % 8); });
    if (view.form == FORM_NV12) {
        write_plane<TILE, TILE / 2>(run, length, tiles, view.output + width * height, 2 * half_width, half_height,
                                    [&](int tile, int x, int y) { return blocks.sample(chroma_block(tile, x % 2), x / 2, y); });
        return;
    }
#pragma nounroll
    for (int plane = 0; plane < 2; plane++) {
        u8* start = view.output + width * height + plane * half_width * half_height;
        write_plane<TILE / 2, TILE / 2>(run, length, tiles, start, half_width, half_height,
                                        [&](int tile, int x, int y) { return blocks.sample(chroma_block(tile, plane), x, y); });
    }
}

}  // namespace

// Writes each view as 4:2:0 samples in its `form`. If there are fewer blocks than runs, each goes on to the next run that
// none has taken yet.
KERNEL(warp_yuv420, MAX_THREADS, 2)(const BatchParams batch) {
    static SHARED Nodes nodes[RUN_TILES];
    static SHARED Tile tiles[RUN_TILES];
    static SHARED Blocks<17> blocks;
    static SHARED u32 next_number;
#pragma nounroll
    for (u32 number = block_index();;) {
        Run run = find_run(batch, number);
        const ViewParams& view = batch.views[run.view];
        warp_run(batch, run, run_length(view), nodes, tiles, blocks);
        if (batch.tickets.counter && thread_index() == 0) next_number = batch.tickets.first + draw_ticket(batch.tickets);
        sync_block();
        write_yuv420(view, run, tiles, blocks);
        if (likely(!batch.tickets.counter) || (number = next_number) >= batch.tickets.runs) return;
        sync_block();
    }
}

// Writes each view as packed RGB. Each warp samples one component in every pixel, and the pixels are converted afterwards.
KERNEL(warp_rgb, THREADS, 4)(const BatchParams batch) {
    static SHARED Nodes nodes[RUN_TILES];
    static SHARED Tile tiles[RUN_TILES];
    static SHARED Blocks<17, 3 * LUMA_THREADS> blocks;
    Run run = find_run(batch, block_index());
    const ViewParams& view = batch.views[run.view];
    int length = run_length(view);
    auto sample = [&](int tile, u32 component, u32 x, u32 y) -> u8& {
        return blocks.sample(component * LUMA_THREADS + luma_block(tile, x, y), x % 8, y % 8);
    };
    for_each_lens(batch, run, nodes, tiles, [&]() INLINED {
        u32 component = same_in_warp(thread_index_here() / 32);
        warp_columns<1>(batch, run, tiles, component, 0, length / 2, [&](int tile, u32 x, int half) { return (u32*)&sample(tile, component, x, 8 * half); });
        draw_exact_tiles<false>(batch, view, tiles, sample);
    }, [&]() INLINED { apply_back_gain(batch, 3 * LUMA_THREADS, blocks); });
    const ColourParams& colour = batch.source.colour;
    const i16* table = load_levels(colour, nodes);
#pragma nounroll
    for (int i = thread_index(); i < 64 * length; i += THREADS) {
        auto word = [&](int component) -> u32& { return blocks.words[component * LUMA_THREADS + i / 16][i % 16]; };
        u32 in[3] = {word(0), word(1), word(2)};
#pragma unroll
        for (int c = 0; c < 3; c++) {
            auto converted = [&](int y) -> u32 {
                u32 sample = transform(colour, c, byte_of(in[0], y), byte_of(in[1], y), byte_of(in[2], y));
                return colour.conversion == CONVERT_LEVELS ? table[sample] : sample;
            };
            word(c) = pack_bytes(converted(0), converted(1), converted(2), converted(3));
        }
    }
    sync_block();
    if (const LabelParams& label = batch.labels[run.view]; colour.finish & FINISH_LABELS && meets_label(label, tiles)) {
#pragma nounroll
        for (int block = thread_index_here(); block < 3 * LUMA_THREADS; block += THREADS) {
            BlockPosition place = place_of(block % LUMA_THREADS);
            if (const Tile& tile = tiles[place.tile]; place.tile < run.tiles && is_under_label(label, tile))
                copy_label_block(label, tile.origin[0] + place.x, tile.origin[1] + place.y, blocks, block);
        }
        sync_block();
    }
    write_plane<3 * TILE, TILE>(run, length, tiles, view.output, 3 * view.size[0], view.size[1],
                                [&](int tile, u32 byte, int y) { return sample(tile, byte % 3, byte / 3, y); });
}

// Writes the positions that the other kernels sample, in the form that `ViewParams::coordinates` takes. Of two lenses,
// the one that faces a pixel's ray counts.
KERNEL(map_coordinates, THREADS, 5)(const BatchParams batch) {
    static SHARED Nodes nodes[RUN_TILES];
    static SHARED Tile tiles[RUN_TILES];
    Run run = find_run(batch, block_index());
    const ViewParams& view = batch.views[run.view];
    for_each_lens(batch, run, nodes, tiles, [&]() INLINED {
#pragma nounroll
        for (u32 i = thread_index(); i < (u32)run.tiles * TILE * TILE; i += THREADS) {
            const Tile& tile = tiles[i / (TILE * TILE)];
            int x = i % TILE, y = i / TILE % TILE, column = tile.origin[0] + x, row = tile.origin[1] + y;
            if (column >= view.size[0] || row >= view.size[1]) continue;
            if (batch.lens.has_back && faces_back(batch.lens, view_ray(view, column, row)) != tile.in_back) continue;
            FramePoint point;
            bool seen = locate_in_tile(batch, view, tile, x, y, point) > 0;
            write_position((float*)view.output + 2 * (row * view.size[0] + column), seen, point);
        }
    });
}

// Turns `ViewParams::coordinates`, which here holds a ray for each pixel, into positions.
KERNEL(project_rays, THREADS, 8)(const BatchParams batch) {
    const ViewParams& view = batch.views[0];
    u32 first = block_index() * RUN_TILES * TILE * TILE;
    u32 end = minimum((int)(first + RUN_TILES * TILE * TILE), view.size[0] * view.size[1]);
#pragma nounroll
    for (u32 i = first + thread_index(); i < end; i += THREADS) {
        const float* given = view.coordinates + 3 * (u64)i;
        float square = given[0] * given[0] + given[1] * given[1] + given[2] * given[2];
        FramePoint point;
        bool seen = find_ray(batch.source, batch.lens, to_camera(view, {given[0], given[1], given[2]}), point);
        write_position((float*)view.output + 2 * (u64)i, seen && square > 0 && square < 1e38f, point);
    }
}
