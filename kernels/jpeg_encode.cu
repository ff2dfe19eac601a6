// The kernels that turn a frame into finished JPEG scans in one launch. The warped picture stays in shared memory, unless
// the view was sampled in short runs.
#include "warp_tiles.cuh"
#include "copy.cuh"
#include "segment.cuh"

namespace {

struct JpegShared {
    JpegTables tables;
    Blocks<BLOCK_WORDS> blocks;
    Tile tiles[RUN_TILES];
    union {
        Nodes nodes[RUN_TILES];
        SegmentScratch scratch;
    };
    // These two wait here, where they take no registers.
    u32 ticket;
    Run run;
};

// Loads the tables, and finds this block's run. In a launch without a counter, the block's index serves as its ticket.
DEVICE void begin_run(const BatchParams& batch, JpegShared& shared) {
    bool draws = thread_index() == THREADS - 1;
    u32 ticket = draws && batch.tickets.counter ? draw_ticket(batch.tickets) : block_index();
    // Loading the tables here hides the latency of the atomic operation that assigns this block its run.
    if (team() == 0) copy_to_shared<THREADS>(shared.tables, *batch.jpeg.tables);
    if (draws) shared.ticket = ticket, shared.run = find_run(batch, ticket);
    sync_block();
}

// Takes the place of `warp_run` for a view that an earlier launch has sampled.
DEVICE void load_sampled_run(const ViewParams& view, JpegShared& shared) {
    int thread = thread_index();
    BlockPosition place = place_of(thread);
    if (place.order == 0) tile_origin(view, shared.run, place.tile, shared.tiles[place.tile].origin);
    const FourWords* block = (const FourWords*)view.sampled + 4 * (6 * (shared.run.first_tile + minimum(place.tile, shared.run.tiles - 1)) + place.order);
    FourWords parts[4] = {block[0], block[1], block[2], block[3]};
#pragma unroll
    for (int word = 0; word < 16; word++) shared.blocks.words[thread][word] = parts[word / 4].words[word % 4];
    sync_block();
}

}  // namespace

// Four blocks fit a Xavier's shared memory. The build asks for more on chips that have the room.
#ifndef JPEG_BLOCKS_PER_SM
#define JPEG_BLOCKS_PER_SM 4
#endif

KERNEL(warp_jpeg, MAX_THREADS, JPEG_BLOCKS_PER_SM / 2)(const BatchParams batch) {
    static SHARED JpegShared shared;
    begin_run(batch, shared);
    if (const ViewParams& view = batch.views[shared.run.view]; likely(!view.sampled))
        warp_run(batch, shared.run, RUN_TILES, shared.nodes, shared.tiles, shared.blocks);
    else if (team() == 0)
        load_sampled_run(view, shared);
    if (team() > 0) return leave_block();
    const Tile& tile = shared.tiles[place_of(thread_index_here()).tile];
    encode_run(batch, shared.run, shared.ticket, tile.origin, shared.tables, shared.blocks, shared.scratch);
}

// Compresses a frame without warping it. The frame must be 4:2:0, in JFIF's colours and of the view's size.
KERNEL(encode_planes, THREADS, 4)(const BatchParams batch) {
    static SHARED JpegShared shared;
    begin_run(batch, shared);
    int thread = thread_index(), origin[2];
    BlockPosition place = place_of(thread);
    tile_origin(batch.views[shared.run.view], shared.run, place.tile, origin);
    const PlaneParams& part = batch.source.components[maximum(place.order - 3, 0)].plane;
    int left = (origin[0] >> place.is_chroma) + place.x, top = (origin[1] >> place.is_chroma) + place.y;
#pragma unroll 1
    for (int y = 0; y < 8; y++) {
        const u8* row = part.samples + minimum(top + y, part.size[1] - 1) * part.stride;
#pragma unroll
        for (int x = 0; x < 8; x++) shared.blocks.sample(thread, x, y) = row[minimum(left + x, part.size[0] - 1) * part.step];
    }
    encode_run(batch, shared.run, shared.ticket, origin, shared.tables, shared.blocks, shared.scratch);
}
