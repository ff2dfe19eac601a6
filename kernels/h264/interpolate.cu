// Makes the reference picture from the deblocked reconstruction: its border, its half samples (clause 8.4.2.2.1), and
// the coarse plane for the search.
#include "macroblock.cuh"
#include "reference.cuh"

namespace h264 {

// Reads one column of words of the reconstruction. Outside the picture, the edge is repeated.
template <int SIZE>
struct ColumnReader {
    const u8* top;
    u32 selector;

    DEVICE ColumnReader(const Picture& picture, int plane, int column) {
        int last = picture.columns.value * SIZE / 4 - 1, x = 4 * clamp(column, 0, last);
        const Samples& samples = picture.macroblock(x / SIZE, 0).reconstruction;
        top = (SIZE == 16 ? samples.luma[0] : samples.chroma[plane][0]) + x % SIZE;
        selector = column < 0 ? 0x0000 : column > last ? 0x3333 : 0x3210;
    }

    DEVICE Row<4> read(const Picture& picture, int row) const {
        u32 y = clamp(row, 0, SIZE * picture.rows - 1);
        u32 offset = y / SIZE * picture.columns.value * (u32)sizeof(Macroblock) + y % SIZE * SIZE;
        return {pick_bytes(*(const u32*)(top + offset), 0, selector)};
    }
};

// The sums are whole numbers below 2^24, so floats hold them exactly.
DEVICE float six_taps(float a, float b, float c, float d, float e, float f) {
    return (a + f) - 5 * (b + e) + 20 * (c + d);
}

// Returns Clip1((sum + SCALE / 2) / SCALE) in the lowest byte. The added half makes every tie round up.
template <int SCALE>
DEVICE u32 scale_and_clip(float sum) {
    return rounded_product(saturated_fma(sum, 1.0f / (255 * SCALE), 0.5f / (255 * SCALE)), 255);
}

// Fills 16 rows of one column of words in each luma plane. `column` and `strip` count from the corner of the border.
DEVICE void interpolate_luma(const Picture& picture, int column, int strip) {
    ColumnReader<16> left(picture, 0, column - BORDER / 4 - 1), middle(picture, 0, column - BORDER / 4),
        right(picture, 0, column - BORDER / 4 + 1);
    // These hold the last six rows: the samples, and their horizontal sums.
    float whole[6][4], across[6][4];
    u32 words[6], coarse = 0, block_sum = 0;
    Row<16> results[4];
#pragma unroll
    for (int step = 0; step < 21; step++) {
        int source_row = 16 * strip - BORDER + step - 2;
        Row<4> parts[3] = {left.read(picture, source_row), middle.read(picture, source_row),
                           right.read(picture, source_row)};
        auto at = [&](int x) { return (float)(u8)parts[(x + 4) / 4][(x + 4) % 4]; };
        words[step % 6] = parts[1].words[0];
#pragma unroll
        for (int x = 0; x < 4; x++) {
            whole[step % 6][x] = at(x);
            across[step % 6][x] = six_taps(at(x - 2), at(x - 1), at(x), at(x + 1), at(x + 2), at(x + 3));
        }
        int y = step - 5;
        if (y < 0) continue;
        auto down = [&](const float(&rows)[6][4], int x) {
            auto row = [&](int i) { return rows[(y + i) % 6][x]; };
            return six_taps(row(0), row(1), row(2), row(3), row(4), row(5));
        };
        u32 halves[3][4];
#pragma unroll
        for (int x = 0; x < 4; x++) {
            halves[0][x] = scale_and_clip<32>(across[(y + 2) % 6][x]);
            halves[1][x] = scale_and_clip<32>(down(whole, x));
            halves[2][x] = scale_and_clip<1024>(down(across, x));
        }
        results[0].words[y % 4] = words[(y + 2) % 6];
#pragma unroll
        for (int plane = 1; plane < 4; plane++) results[plane].words[y % 4] = Row<4>::pack(halves[plane - 1]).words[0];
        block_sum = add_absolute_differences(words[(y + 2) % 6], 0, y % 4 ? block_sum : 8);
        if (y % 4 != 3) continue;
        coarse |= block_sum / 16 << y / 4 * 8;
#pragma unroll
        for (int plane = 0; plane < 4; plane++)
            *(Row<16>*)luma_planes(picture).at(plane, column, 16 * strip + y - 3) = results[plane];
    }
    coarse_word(picture, column, strip) = coarse;
}

DEVICE void copy_chroma(const Picture& picture, int plane, int column, int strip) {
    ColumnReader<8> reader(picture, plane, column - BORDER / 8);
#pragma unroll
    for (int top = 8 * strip; top < 8 * strip + 8; top += 4) {
        Row<16> rows;
#pragma unroll
        for (int y = 0; y < 4; y++) rows.words[y] = reader.read(picture, top + y - BORDER / 2).words[0];
        *(Row<16>*)chroma_planes(picture).at(plane, column, top) = rows;
    }
}

// Returns whether anything near this thread's samples differs from the former reference. Deblocking and interpolation
// both reach into the neighbouring macroblocks, and the four threads of a macroblock share those between them.
DEVICE bool has_changed(const Picture& picture, int column, int strip) {
    int x = clamp((column + (column % 4 ? 1 : -1)) / 4 - BORDER / 16, 0, picture.columns.value - 1);
    bool has_changed = false;
#pragma unroll
    for (int down = -1; down <= 1; down++) {
        Mode mode = mode_of(picture.macroblock(x, clamp(strip + down - BORDER / 16, 0, picture.rows - 1)));
        has_changed |= mode.kind == INTRA || mode.pattern || mode.packed_vector;
    }
    return has_changed;
}

}  // namespace h264

// A thread takes four columns of one row of macroblocks, or of the border.
KERNEL(h264_interpolate, 32 * h264::WARPS, 3)(const h264::Batch batch) {
    using namespace h264;
    auto [picture, block] = task_of(batch, block_index());
    u32 index = 32 * WARPS * block + thread_index(), columns = luma_planes(picture).columns;
    int strip = index / columns, column = index % columns;
    if (!ballot(has_changed(picture, column, strip)) || 16 * strip >= luma_planes(picture).rows) return;
    interpolate_luma(picture, column, strip);
    copy_chroma(picture, column % 2, column / 2, strip);
}
