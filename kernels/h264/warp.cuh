// How blocks find their work, and how the lanes of a warp share a macroblock.
#pragma once
#include "params.cuh"

namespace h264 {

DEVICE int lane_index() { return thread_index() % 32; }

// A block's picture, and its number among that picture's blocks.
struct Task {
    const Picture& picture;
    int index;
};

DEVICE Task task_of(const Batch& batch, u32 number) {
    u32 index = batch.count.quotient(number);
    return {batch.pictures[number - index * batch.count.value], (int)index};
}

// Numbers blocks of one warp in the order in which they start, so that a block may wait for those before it.
DEVICE Task draw_task(const Batch& batch) {
    u32 ticket = lane_index() == 0 ? atomic_cycle(batch.ticket, batch.blocks - 1) : 0;
    return task_of(batch, shuffle(ticket, 0));
}

// Returns log2(value) to within 0.09, by reading the float's bits as a number.
DEVICE float rough_log2(float value) { return (int)(float_bits(value) - float_bits(1)) * (1.0f / (1 << 23)); }

struct Position {
    int x, y;
};

DEVICE Position position_of(const Picture& picture, int macroblock) {
    int y = picture.columns.quotient(macroblock);
    return {macroblock - y * (int)picture.columns.value, y};
}

// Sums over each aligned group of LANES lanes. Every lane of a group gets the same result.
template <int LANES, class T>
DEVICE T group_sum(T value) {
#pragma unroll
    for (int mask = 1; mask < LANES; mask *= 2)
        value += __builtin_bit_cast(T, shuffle_xor(__builtin_bit_cast(u32, value), mask));
    return value;
}

// Sums a value that is the same within each group of LANES lanes over the groups.
template <int LANES>
DEVICE float sum_of_groups(float value) {
#pragma unroll
    for (int mask = LANES; mask < 32; mask *= 2) value += bits_float(shuffle_xor(float_bits(value), mask));
    return value;
}

// Returns the least of a value that is the same within each group of LANES lanes.
template <int LANES>
DEVICE int least_of_groups(int value) {
#pragma unroll
    for (int mask = LANES; mask < 32; mask *= 2) value = minimum(value, (int)shuffle_xor(value, mask));
    return value;
}

// One row of an NxN block.
template <int N>
struct alignas(N) Row {
    u32 words[N / 4];

    DEVICE int operator[](int x) const { return (u8)(words[x / 4] >> x % 4 * 8); }

    // Takes the lowest byte of each value.
    template <class T>
    static DEVICE Row pack(const T (&values)[N]) {
        Row row;
#pragma unroll
        for (int x = 0; x < N; x += 4) {
            u32 low = pick_bytes(values[x], values[x + 1], 0x40), high = pick_bytes(values[x + 2], values[x + 3], 0x40);
            row.words[x / 4] = pick_bytes(low, high, 0x5410);
        }
        return row;
    }

    static DEVICE Row filled(u32 sample) {
        Row row;
#pragma unroll
        for (u32& word : row.words) word = sample * 0x01010101;
        return row;
    }

    DEVICE u32 squared_error(Row other, u32 sum = 0) const {
#pragma unroll
        for (int i = 0; i < N / 4; i++) sum = add_squared_differences(words[i], other.words[i], sum);
        return sum;
    }

    DEVICE u32 sum() const {
        u32 sum = 0;
#pragma unroll
        for (u32 word : words) sum = add_absolute_differences(word, 0, sum);
        return sum;
    }
};

// Each lane holds one row of one of the four 8x8 luma blocks, and one row of one of the eight 4x4 chroma blocks.
using LumaRow = Row<8>;
using ChromaRow = Row<4>;

DEVICE Position luma_position() { return {lane_index() & 8, lane_index() / 16 * 8 + lane_index() % 8}; }
DEVICE Position chroma_position() { return {lane_index() & 4, (lane_index() & 8) / 2 + lane_index() % 4}; }
DEVICE int chroma_plane() { return lane_index() / 16; }

DEVICE LumaRow& luma_row(Samples& samples) { return *(LumaRow*)&samples.luma[luma_position().y][luma_position().x]; }

DEVICE ChromaRow& chroma_row(Samples& samples) {
    return *(ChromaRow*)&samples.chroma[chroma_plane()][chroma_position().y][chroma_position().x];
}

}  // namespace h264
