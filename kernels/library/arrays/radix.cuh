// Sorts long rows by one byte at a time, lowest first (Adinets and Merrill's Onesweep).
//
// `count_digits` counts every byte of every key in one read. Each `sort_by_digit` then reads and writes the keys once: a
// block orders its tile in shared memory, and learns where each digit's keys go by looking back at the earlier tiles.
#pragma once
#include "elements.cuh"
#include "keys.cuh"

namespace arrays {

// A block has one thread for each digit.
constexpr u32 RADIX = 256, WARPS = RADIX / 32;

// The host clears this before a sort.
struct Progress {
    // Bit n is set if byte n differs between any two keys of a row. The passes for the other bytes are skipped.
    u32 varying_bytes;
    // The next tile of each pass. Tiles start in order, so every tile that is waited for is already running.
    u32 tickets[8];
};

struct RadixLaunch {
    const void* input;
    // The passes write to these in turn, so that the last writes to the first of each pair. That pass writes only keys
    // for a sort, and only indices, as i64, for an argsort.
    void* keys[2];
    u32* indices[2];
    Progress* progress;
    // The count of each digit, by row and then by byte. The host clears it.
    u32* histograms;
    // A word for each tile and digit. The host clears the first array, and each pass clears the one that the next uses.
    u32* lookback[2];
    u64 flip;
    u32 length;
    u32 blocks_per_row;
    // The byte that a pass sorts by.
    u32 byte;
    // The number of keys that a block of `count_digits` reads.
    u32 part_length;
};

template <class Bits, bool IS_FLOAT>
DEVICE void count_digits(const RadixLaunch& launch) {
    constexpr u32 BYTES = sizeof(Bits);
    // Column c counts byte c % BYTES. The lanes of a warp always use different columns, so no two meet in a bank.
    static SHARED u32 counts[RADIX][32];
    u32 thread = thread_index(), row = block_index() / launch.blocks_per_row;
    u32 start = block_index() % launch.blocks_per_row * launch.part_length;
    u32 length = launch.length - start < launch.part_length ? launch.length - start : launch.part_length;
    const Bits* input = (const Bits*)launch.input + (u64)row * launch.length;
    Bits first = key_of<IS_FLOAT>(input[0], (Bits)launch.flip), differences = 0;
    input += start;
    for (u32 i = thread; i < RADIX * 32; i += RADIX) counts[i / 32][i % 32] = 0;
    sync_block();

    auto count = [&](Bits bits) INLINED {
        Bits key = key_of<IS_FLOAT>(bits, (Bits)launch.flip);
        differences |= key ^ first;
#pragma unroll
        for (u32 turn = 0; turn < BYTES; turn++) {
            u32 column = (thread + turn) % 32;
            atomic_add(&counts[(u32)(key >> column % BYTES * 8) % RADIX][column], 1);
        }
    };
    u32 at = thread;
    for (; at + (BATCH - 1) * RADIX < length; at += BATCH * RADIX) {
        Bits batch[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) batch[i] = (input + at)[i * RADIX];
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) count(batch[i]);
    }
#pragma unroll 1
    for (; at < length; at += RADIX) count(input[at]);
    sync_block();

    u32 varying = 0;
#pragma unroll 1
    for (u32 byte = 0; byte < BYTES; byte++) {
        u32 sum = 0;
        for (u32 copy = 0; copy < 32 / BYTES; copy++) sum += counts[thread][((thread + copy) * BYTES + byte) % 32];
        if (sum) atomic_add(&launch.histograms[((u64)row * BYTES + byte) * RADIX + thread], sum);
        if (ballot((u8)(differences >> 8 * byte))) varying |= 1 << byte;
    }
    if (thread % 32 == 0 && varying) atomic_or(&launch.progress->varying_bytes, varying);
}

// Picks one of a pair. Indexing the launch's argument at run time would copy it to local memory.
template <class T>
DEVICE T* choose(T* const (&pair)[2], bool second) {
    T *a = pair[0], *b = pair[1];
    return second ? b : a;
}

// Returns the sum of `value` over the threads below this one. The whole block calls this.
DEVICE u32 block_exclusive_sum(u32 value, u32 (&warp_sums)[WARPS]) {
    u32 sum = warp_inclusive_sum(value), warp = thread_index() / 32;
    if (thread_index() % 32 == 31) warp_sums[warp] = sum;
    sync_block();
#pragma unroll
    for (u32 i = 0; i < WARPS - 1; i++) sum += i < warp ? warp_sums[i] : 0;
    return sum - value;
}

// A look-back word is 0 until its tile writes it. It then holds OWN_COUNT plus the tile's count of a digit, and later
// END_OFFSET plus the offset in the row at which those keys end.
constexpr u32 OWN_COUNT = 1, END_OFFSET = 1 << 15;

// Returns the offset in the row at which a tile's keys with one digit start. `word` is the tile's own word for the digit.
DEVICE u32 look_back(const volatile u32* word, u32 earlier_tiles) {
    // Reading several tiles at once hides the latency of memory, which would otherwise bound the whole sort.
    constexpr u32 WINDOW = 4;
    for (u32 offset = 0;; word -= WINDOW * RADIX, earlier_tiles -= WINDOW) {
        u32 seen[WINDOW];
#pragma unroll
        for (u32 i = 0; i < WINDOW; i++) seen[i] = i < earlier_tiles ? *(word - (i + 1) * RADIX) : 0;
#pragma unroll
        for (u32 i = 0; i < WINDOW; i++) {
            while (!seen[i]) seen[i] = *(word - (i + 1) * RADIX);
            if (seen[i] >= END_OFFSET) return offset + seen[i] - END_OFFSET;
            offset += seen[i] - OWN_COUNT;
        }
    }
}

// Returns the lanes that have the same digit as this one. On Hopper the whole sort takes twice as long with `match.any`.
DEVICE u32 lanes_with_digit(u32 digit) {
    u32 lanes = ~0u;
#ifdef WARPLINE_PLATFORM
    const u32* digits = exchange(digit);
    for (u32 lane = 0; lane < 32; lane++) lanes ^= (u32)(digits[lane] != digit) << lane;
#else
#pragma unroll
    for (u32 bit = 1; bit < RADIX; bit *= 2) {
        u32 agreeing;
        asm volatile("{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;\n"
                     "vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
                     : "=r"(agreeing)
                     : "r"(digit), "r"(bit));
        lanes &= agreeing;
    }
#endif
    return lanes;
}

// Returns the place in the tile of this lane's next key, and advances the warp's counter for its digit.
DEVICE u32 take_place(u32* counters, u32 digit) {
    u32 lane = thread_index() % 32, peers = lanes_with_digit(digit);
    u32 place = counters[digit] + count_ones(peers & ((1u << lane) - 1));
    sync_warp();
    if (peers >> lane == 1) counters[digit] = place + 1;
    sync_warp();
    return place;
}

// Returns the number of keys for each thread, as `tile_len` in src/backend/gpu/axis/sort.rs does. The numbers are odd,
// because the evenly spread digits of a sequence would otherwise meet in a few banks.
constexpr u32 keys_per_thread(u32 key_bytes, bool is_float, bool with_indices) {
    return with_indices ? (key_bytes == 8 ? 11 : 17) : key_bytes < 8 ? 31 : is_float ? 15 : 17;
}

template <class Bits, bool IS_FLOAT, bool WITH_INDICES>
DEVICE void sort_by_digit(const RadixLaunch& launch) {
    constexpr u32 ITEMS = keys_per_thread(sizeof(Bits), IS_FLOAT, WITH_INDICES), TILE = RADIX * ITEMS;
    static_assert(OWN_COUNT + TILE < END_OFFSET);
    // Narrow keys are held in whole words, which takes fewer registers.
    using Word = decltype(Bits() + 0u);
    static SHARED Word sorted[TILE];
    static SHARED u32 sorted_indices[WITH_INDICES ? TILE : 1];
    static SHARED u32 counters[WARPS][RADIX], warp_sums[2][WARPS], ticket;
    // For each digit, this is the distance from a key's place in the tile to its place in the row.
    static SHARED u32 moves[RADIX];

    // Equal keys still need one pass, which copies them to the output.
    u32 varying = launch.progress->varying_bytes, passes = varying ? varying : 1;
    if (!(passes >> launch.byte & 1)) return;
    u32 passes_before = count_ones(passes & ((1 << launch.byte) - 1)), passes_after = count_ones(passes >> launch.byte) - 1;
    bool to_second = passes_after % 2, odd_pass = passes_before % 2;

    u32 thread = thread_index();
    if (thread == 0) ticket = atomic_cycle(&launch.progress->tickets[launch.byte], ~0u);
#pragma unroll
    for (u32 warp = 0; warp < WARPS; warp++) counters[warp][thread] = 0;
    sync_block();
    u32 tile = ticket, row = tile / launch.blocks_per_row, tile_in_row = tile % launch.blocks_per_row;
    u32 start = tile_in_row * TILE, length = launch.length - start, zero = 0;
    u64 row_start = (u64)row * launch.length;
    // A signed integer's digit is not flipped here, but once for each thread below.
    auto digit_of = [&](Word bits) INLINED {
        u64 key = IS_FLOAT ? float_key(bits, zero) : bits;
        u32 byte = launch.byte + zero;
        return sizeof(Bits) == 8 ? pick_bytes(key, key >> 32, byte) % RADIX : pick_bytes(key, 0, 0x4440 + byte);
    };

    // Each warp takes a consecutive part of the tile. A short tile is filled up with the highest key.
    u32 first = thread / 32 * 32 * ITEMS + thread % 32;
    const void *input = launch.input, *earlier = choose(launch.keys, !to_second);
    const Bits* source = (const Bits*)(passes_before ? earlier : input) + row_start + start + first;
    Word keys[ITEMS];
    if (length >= TILE) {
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) keys[i] = source[i * 32];
    } else {
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) keys[i] = first + i * 32 < length ? (Word)source[i * 32] : (Word)~launch.flip;
    }
    u32* own_counters = counters[thread / 32];
#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) atomic_add(&own_counters[digit_of(keys[i])], 1);
    sync_block();

    // Thread n now looks after the nth digit in sorted order. It publishes the count, and turns counts into places.
    u32 digit = thread ^ (u8)(launch.flip >> 8 * launch.byte), count = 0, offset = 0;
#pragma unroll
    for (u32 warp = 0; warp < WARPS; warp++) count += counters[warp][digit];
    volatile u32* word = choose(launch.lookback, odd_pass) + (u64)tile * RADIX + thread;
    const u32* histogram = launch.histograms + ((u64)row * sizeof(Bits) + launch.byte) * RADIX;
    if (!tile_in_row) offset = block_exclusive_sum(histogram[thread], warp_sums[0]);
    *word = tile_in_row ? OWN_COUNT + count : END_OFFSET + offset + count;
    choose(launch.lookback, !odd_pass)[(u64)tile * RADIX + thread] = 0;
    u32 digit_start = block_exclusive_sum(count, warp_sums[1]);
#pragma unroll
    for (u32 warp = 0, place = digit_start; warp < WARPS; warp++) {
        u32 own = counters[warp][digit];
        counters[warp][digit] = place;
        place += own;
    }
    u32 indices[ITEMS];
    if (WITH_INDICES) {
        const u32* from = choose(launch.indices, !to_second) + row_start + start + first;
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) indices[i] = passes_before && first + i * 32 < length ? from[i * 32] : start + first + i * 32;
    }
    sync_block();

#pragma unroll
    for (u32 i = 0; i < ITEMS; i++) {
        // The compiler would otherwise keep the digits from the counting, or compute all at once, and run out of registers.
        if (i == 0 || (sizeof(Bits) == 8 && i % 4 == 0)) zero = *(volatile u32*)&ticket - tile;
        u32 place = take_place(own_counters, digit_of(keys[i]));
        sorted[place] = keys[i];
        if (WITH_INDICES) sorted_indices[place] = indices[i];
    }
    // Looking back comes last, so that the earlier tiles have had time to publish.
    if (tile_in_row) {
        offset = look_back(word, tile_in_row);
        *word = END_OFFSET + offset + count;
    }
    moves[digit] = offset - digit_start;
    sync_block();

    Bits* keys_to = (Bits*)choose(launch.keys, to_second) + row_start;
    u32* indices_to = choose(launch.indices, to_second);
    auto store = [&](u32 place) INLINED {
        Word bits = sorted[place];
        u32 target = moves[digit_of(bits)] + place;
        if (!WITH_INDICES || passes_after) keys_to[target] = bits;
        if (WITH_INDICES && passes_after) (indices_to + row_start)[target] = sorted_indices[place];
        if (WITH_INDICES && !passes_after) ((u64*)indices_to + row_start)[target] = sorted_indices[place];
    };
    if (length >= TILE) {
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) store(i * RADIX + thread);
    } else {
#pragma unroll 1
        for (u32 place = thread; place < length; place += RADIX) store(place);
    }
}

}  // namespace arrays
