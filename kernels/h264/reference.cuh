// The layout of the reference picture, and inter prediction from it (clause 8.4.2.2).
#pragma once
#include "warp.cuh"

namespace h264 {

// Planes of samples with a border. They are stored in tiles of 4x4 samples, so that the rows of a block share cache
// lines. A word holds one row of a tile.
struct Planes {
    u32* words;
    // The size of one plane in words, with its border.
    int columns, rows;

    DEVICE u32* at(int plane, int column, int row) const {
        return words + (u32)((plane * rows + (row & ~3)) * columns + 4 * column + (row & 3));
    }

    // Reads N samples from (x, y), which count from the corner of the border.
    template <int N>
    DEVICE Row<N> read(int plane, int x, int y) const {
        const u32* word = at(plane, x >> 2, y);
        Row<N> row;
#pragma unroll
        for (int i = 0; i < N / 4; i++) row.words[i] = funnel_right(word[4 * i], word[4 * i + 4], 8 * x);
        return row;
    }
};

// Luma has four planes: the whole samples, and those half a sample to the right, down, and both (G, b, h and j).
DEVICE Planes luma_planes(const Picture& picture) {
    return {picture.array<u32>(picture.luma_planes), 4 * (int)picture.columns.value + BORDER / 2,
            16 * picture.rows + 2 * BORDER};
}

DEVICE Planes chroma_planes(const Picture& picture) {
    return {picture.array<u32>(picture.chroma_planes), 2 * (int)picture.columns.value + BORDER / 4,
            8 * picture.rows + BORDER};
}

// The coarse plane holds the mean of each 4x4 luma block. A word holds the four of one column of a macroblock.
DEVICE u32& coarse_word(const Picture& picture, int column, int macroblock_row) {
    return picture.array<u32>(picture.coarse_plane)[macroblock_row * luma_planes(picture).columns + column];
}

// Returns where a block of SIZE samples starts in a plane, in 1 / FRACTIONS of a sample. Far outside the picture all
// samples along an axis are equal, so the block is moved back into the border with no change to its prediction.
template <int SIZE, int FRACTIONS>
DEVICE int block_start(int macroblock, int macroblocks, int vector) {
    constexpr int MARGIN = BORDER * SIZE / 16 * FRACTIONS;
    return clamp(macroblock * SIZE * FRACTIONS + vector + MARGIN, MARGIN / 4,
                 macroblocks * SIZE * FRACTIONS + MARGIN * 5 / 4);
}

// Predicts the luma of one macroblock with one vector (clause 8.4.2.2.1).
struct LumaPredictor {
    Planes planes;
    // Every quarter sample is the mean of two half samples. These are their positions, in halves.
    Position first, second;

    DEVICE LumaPredictor(const Picture& picture, Position at, Vector vector) : planes(luma_planes(picture)) {
        int x = block_start<16, 4>(at.x, picture.columns.value, vector.x),
            y = block_start<16, 4>(at.y, picture.rows, vector.y);
        // A diagonal position takes the two neighbours that are half samples along only one axis.
        int is_crossed = x & y & ~((x ^ y) >> 1) & 1;
        first = {(x + is_crossed) >> 1, y >> 1};
        second = {(x + 1 - is_crossed) >> 1, (y + 1) >> 1};
    }

    template <int N>
    DEVICE Row<N> row(Position offset) const {
        auto read = [&](Position half) {
            return planes.read<N>((half.x & 1) + 2 * (half.y & 1), (half.x >> 1) + offset.x, (half.y >> 1) + offset.y);
        };
        Row<N> a = read(first), b = read(second);
#pragma unroll
        for (int i = 0; i < N / 4; i++)
            a.words[i] = (a.words[i] | b.words[i]) - (((a.words[i] ^ b.words[i]) & 0xfefefefe) >> 1);
        return a;
    }
};

// Predicts this lane's row of chroma (clause 8.4.2.2.2).
DEVICE ChromaRow predict_chroma(const Picture& picture, Position at, Vector vector) {
    int x = block_start<8, 8>(at.x, picture.columns.value, vector.x),
        y = block_start<8, 8>(at.y, picture.rows, vector.y);
    Planes planes = chroma_planes(picture);
    int left = (x >> 3) + chroma_position().x;
    // The even and the odd samples are summed apart, two to a word.
    u32 even = 0x00200020, odd = even;
#pragma unroll
    for (int down = 0; down < 2; down++) {
        const u32* word = planes.at(chroma_plane(), left >> 2, (y >> 3) + chroma_position().y + down);
        u32 low = word[0], high = word[4], weight = down ? y & 7 : 8 - (y & 7);
        u32 here = funnel_right(low, high, 8 * left), next = pick_bytes(low, high, 0x4321 + 0x1111 * (left & 3));
        u32 between = next & 0x00ff00ff, near = weight * (8 - (x & 7)), far = weight * (x & 7);
        even += near * (here & 0x00ff00ff) + far * between;
        odd += near * between + far * (next >> 8 & 0x00ff00ff);
    }
    return {pick_bytes(even >> 6, odd >> 6, 0x6240)};
}

}  // namespace h264
