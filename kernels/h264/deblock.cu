// The deblocking filter (clause 8.7), which gives the decoder's samples without a wavefront.
//
// Luma has only 8x8 transforms and 16x16 motion, so its edges are eight samples apart, and a filter reaches at most
// four samples from its edge. The 8x8 cell around each corner of the blocks therefore depends on no other cell, and
// neither does chroma's 4x4 cell. One thread filters the four edges that meet in a cell, in the order of their
// macroblocks.
#include "macroblock.cuh"
#include "vector_prediction.cuh"

namespace h264 {

// Tables 8-16 and 8-17 give alpha, beta and tC0 for strengths 1 to 3. Below index 16, nothing is filtered.
struct alignas(8) Thresholds {
    u8 alpha, beta, clip[3];
};

TABLE Thresholds THRESHOLDS[36] = {
    {4, 2, {0, 0, 0}},      {4, 2, {0, 0, 1}},       {5, 2, {0, 0, 1}},       {6, 3, {0, 0, 1}},
    {7, 3, {0, 0, 1}},      {8, 3, {0, 1, 1}},       {9, 3, {0, 1, 1}},       {10, 4, {1, 1, 1}},
    {12, 4, {1, 1, 1}},     {13, 4, {1, 1, 1}},      {15, 6, {1, 1, 1}},      {17, 6, {1, 1, 2}},
    {20, 7, {1, 1, 2}},     {22, 7, {1, 1, 2}},      {25, 8, {1, 1, 2}},      {28, 8, {1, 2, 3}},
    {32, 9, {1, 2, 3}},     {36, 9, {2, 2, 3}},      {40, 10, {2, 2, 4}},     {45, 10, {2, 3, 4}},
    {50, 11, {2, 3, 4}},    {56, 11, {3, 3, 5}},     {63, 12, {3, 4, 6}},     {71, 12, {3, 4, 6}},
    {80, 13, {4, 5, 7}},    {90, 13, {4, 5, 8}},     {101, 14, {4, 6, 9}},    {113, 14, {5, 7, 10}},
    {127, 15, {6, 8, 11}},  {144, 15, {6, 8, 13}},   {162, 16, {7, 10, 14}},  {182, 16, {8, 11, 16}},
    {203, 17, {9, 12, 18}}, {226, 17, {10, 13, 20}}, {255, 18, {11, 15, 23}}, {255, 18, {13, 17, 25}},
};

// What the filter needs to know of one of the four 8x8 blocks around a corner.
struct Quadrant {
    Macroblock* macroblock;
    Mode mode;
    int qp;
    bool has_levels;
};

// Returns the boundary strength bS (clause 8.7.2.1).
DEVICE int strength_between(const Quadrant& p, const Quadrant& q) {
    if (p.mode.kind == OUTSIDE || q.mode.kind == OUTSIDE) return 0;
    if (p.mode.kind == INTRA || q.mode.kind == INTRA) return p.macroblock == q.macroblock ? 3 : 4;
    if (p.has_levels || q.has_levels) return 2;
    Vector a = p.mode.vector(), b = q.mode.vector();
    return absolute(a.x - b.x) >= 4 || absolute(a.y - b.y) >= 4;
}

// Filters the lines of one edge of a cell of SIZE x SIZE samples (clauses 8.7.2.3 and 8.7.2.4).
// Edges 0 and 1 run up and down from the cell's centre, and edges 2 and 3 run to its left and right.
template <int SIZE>
DEVICE void filter_edge(u8* cell, int edge, int strength, int index) {
    constexpr bool IS_LUMA = SIZE == 8;
    if (index < 16) return;
    const Thresholds& thresholds = THRESHOLDS[index - 16];
    int alpha = thresholds.alpha, beta = thresholds.beta, clip = thresholds.clip[minimum(strength, 3) - 1];
    int across = edge < 2 ? 1 : SIZE, along = edge < 2 ? SIZE : 1;
    u8* q = cell + SIZE / 2 * (across + edge % 2 * along);
#pragma unroll 1
    for (int line = 0; line < SIZE / 2; line++, q += along) {
        u8* p = q - across;
        int p0 = p[0], p1 = p[-across], q0 = q[0], q1 = q[across];
        if (absolute(p0 - q0) >= alpha || absolute(p1 - p0) >= beta || absolute(q1 - q0) >= beta) continue;
        int p2 = IS_LUMA ? p[-2 * across] : 0, q2 = IS_LUMA ? q[2 * across] : 0;
        bool is_p_flat = IS_LUMA && absolute(p2 - p0) < beta, is_q_flat = IS_LUMA && absolute(q2 - q0) < beta;
        if (strength < 4) {
            int limit = clip + (IS_LUMA ? is_p_flat + is_q_flat : 1), middle = (p0 + q0 + 1) >> 1;
            int delta = clamp((4 * (q0 - p0) + p1 - q1 + 4) >> 3, -limit, limit);
            p[0] = clamp(p0 + delta, 0, 255);
            q[0] = clamp(q0 - delta, 0, 255);
            if (is_p_flat) p[-across] = p1 + clamp((p2 + middle - 2 * p1) >> 1, -clip, clip);
            if (is_q_flat) q[across] = q1 + clamp((q2 + middle - 2 * q1) >> 1, -clip, clip);
            continue;
        }
        bool is_small_step = absolute(p0 - q0) < (alpha >> 2) + 2;
        auto filter_side = [&](u8* side, int step, bool is_flat, int s0, int s1, int s2, int other0, int other1) {
            int inner = s1 + s0 + other0;
            if (is_flat && is_small_step) {
                side[0] = (s2 + 2 * inner + other1 + 4) >> 3;
                side[step] = (s2 + inner + 2) >> 2;
                side[2 * step] = (2 * side[3 * step] + 3 * s2 + inner + 4) >> 3;
            } else {
                side[0] = (2 * s1 + s0 + other1 + 2) >> 2;
            }
        };
        filter_side(p, -across, is_p_flat, p0, p1, p2, q0, q1);
        filter_side(q, across, is_q_flat, q0, q1, q2, p0, p1);
    }
}

// One thread's samples. The size is an odd number of words, to avoid shared-memory bank conflicts.
struct alignas(4) Cell {
    u8 luma[8][8], chroma[2][4][4];
    u32 padding;
};

// Calls `copy(in_cell, in_picture)` for each piece of the cell that lies in the picture.
template <class Copy>
DEVICE void for_each_piece(Cell& cell, const Quadrant (&quadrants)[4], Position corner, Copy copy) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (quadrants[i].mode.kind == OUTSIDE) continue;
        Samples& samples = quadrants[i].macroblock->reconstruction;
        int right = i % 2, down = i / 2, x = (8 * corner.x + 4 * right - 4) & 15,
            y = (8 * corner.y + 4 * down - 4) & 15;
#pragma unroll
        for (int row = 0; row < 4; row++) {
            copy(*(u32*)&cell.luma[4 * down + row][4 * right], *(u32*)&samples.luma[y + row][x]);
            copy(*(u16*)&cell.chroma[row / 2][2 * down + row % 2][2 * right],
                 *(u16*)&samples.chroma[row / 2][y / 2 + row % 2][x / 2]);
        }
    }
}

}  // namespace h264

// A thread filters the cell around one corner of the 8x8 blocks.
KERNEL(h264_deblock, 32 * h264::WARPS, 6)(const h264::Batch batch) {
    using namespace h264;
    static SHARED Cell cells[32 * WARPS];
    Task task = task_of(batch, block_index());
    const Picture& picture = task.picture;
    u32 index = 32 * WARPS * task.index + thread_index(), columns = 2 * picture.columns.value, rows = 2 * picture.rows;
    Position corner = {(int)(index % (columns + 1)), (int)(index / (columns + 1))};
    Quadrant quadrants[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        u32 x = corner.x + i % 2 - 1, y = corner.y + i / 2 - 1;
        bool is_inside = x < columns && y < rows;
        Macroblock& macroblock = picture.macroblock(is_inside ? x / 2 : 0, is_inside ? y / 2 : 0);
        Mode mode = is_inside ? mode_of(macroblock) : outside_mode();
        quadrants[i] = {&macroblock, mode, (int)macroblock.decoded_qp, (bool)(mode.pattern >> (x % 2 + y % 2 * 2) & 1)};
    }
    // Each of these has a byte for each edge.
    u32 strengths = 0, luma_qps = 0, chroma_qps = 0;
#pragma unroll
    for (int edge = 0; edge < 4; edge++) {
        const Quadrant &p = quadrants[edge < 2 ? 2 * edge : edge - 2], &q = quadrants[edge < 2 ? 2 * edge + 1 : edge];
        strengths |= strength_between(p, q) << 8 * edge;
    }
    if (!strengths) return;
#pragma unroll
    for (int edge = 0; edge < 4; edge++) {
        const Quadrant &p = quadrants[edge < 2 ? 2 * edge : edge - 2], &q = quadrants[edge < 2 ? 2 * edge + 1 : edge];
        luma_qps |= (p.qp + q.qp + 1) >> 1 << 8 * edge;
        chroma_qps |= (chroma_qp(p.qp) + chroma_qp(q.qp) + 1) >> 1 << 8 * edge;
    }

    Cell& cell = cells[thread_index()];
    for_each_piece(cell, quadrants, corner, [](auto& in_cell, auto& in_picture) { in_cell = in_picture; });
    // The decoder takes macroblocks in raster order, and the vertical edges of each first. An edge belongs to the
    // macroblock to its right or below it. These list the edges in that order, from the lowest digit.
    u32 order = corner.x % 2 ? 0x3210 : corner.y % 2 ? 0x3102 : 0x3120;
#pragma unroll 1
    for (; order; order >>= 4) {
        int edge = order & 3, strength = strengths >> 8 * edge & 255;
        if (!strength) continue;
        filter_edge<8>(cell.luma[0], edge, strength, luma_qps >> 8 * edge & 255);
#pragma unroll 1
        for (int plane = 0; plane < 2; plane++)
            filter_edge<4>(cell.chroma[plane][0], edge, strength, chroma_qps >> 8 * edge & 255);
    }
    for_each_piece(cell, quadrants, corner, [](auto& in_cell, auto& in_picture) { in_picture = in_cell; });
}
