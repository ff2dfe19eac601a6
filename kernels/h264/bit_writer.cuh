// Writes bits: each lane into its own shared memory, and then the whole warp into its run.
#pragma once
#include "vector_prediction.cuh"
#include "warp.cuh"

namespace h264 {

// A lane has room for the longest block of levels. The odd size avoids shared-memory bank conflicts.
using LaneWords = u32[17];

// Collects one lane's bits, from the top bit of each word down.
struct LaneWriter {
    u32* words;
    u64 pending = 0;
    u32 length = 0;

    // `count` may be up to 32.
    DEVICE void put(u32 value, u32 count) {
        pending = pending << count | value;
        u32 end = length + count;
        if ((end ^ length) & 32) words[length / 32] = pending >> end % 32;
        length = end;
    }

    // Writes a code of cavlc_tables.cuh.
    DEVICE void put_marked(u32 code) {
        int count = highest_bit(code);
        put(code ^ 1 << count, count);
    }

    // These write ue(v) and se(v) (clause 9.1).
    DEVICE void put_unsigned(u32 value) {
        int zeros = highest_bit(value + 1);
        put(0, zeros);
        put(value + 1, zeros + 1);
    }
    DEVICE void put_signed(int value) { put_unsigned(signed_code_number(value)); }

    DEVICE void flush() { words[length / 32] = pending << (32 - length % 32); }
};

// Builds the bitstream of one run of consecutive macroblocks, in global memory.
struct RunWriter {
    u32* words;
    u32 length = 0;

    // Appends `count` flushed bits from each lane, in the order of the lanes. `end` is the inclusive sum of the counts.
    DEVICE void append(const u32* bits, u32 count, u32 end) {
        u32 start = length + end - count, new_length = length + shuffle(end, 31);
        for (u32 word = (length + 31) / 32 + lane_index(); 32 * word < new_length; word += 32) words[word] = 0;
        sync_warp();
        u32 before = 0;
#pragma unroll 1
        for (u32 i = 0; count && 32 * i < start % 32 + count; i++) {
            u32 here = 32 * i < count ? bits[i] : 0;
            atomic_or(&words[start / 32 + i], funnel_right(here, before, start));
            before = here;
        }
        length = new_length;
    }

    DEVICE void append(const u32* bits, u32 count) { append(bits, count, warp_inclusive_sum(count)); }
};

}  // namespace h264
