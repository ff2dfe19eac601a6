// Sorts rows that fit in shared memory, several to a block, with a bitonic network.
#pragma once
#include "elements.cuh"
#include "keys.cuh"

namespace arrays {

constexpr u32 SHORT_ROW_THREADS = 512, SHORT_ROW_SLOTS = 4096;

struct ShortRowLaunch {
    const void* input;
    // Receives the elements, or their indices as i64.
    void* output;
    u64 rows, flip;
    u32 length, rows_per_block, bytes, is_float, wants_indices;
};

DEVICE u64 load_bits(const void* array, u32 bytes, u64 index) {
    if (bytes == 1) return ((const u8*)array)[index];
    if (bytes == 2) return ((const u16*)array)[index];
    return bytes == 4 ? ((const u32*)array)[index] : ((const u64*)array)[index];
}

DEVICE void sort_short_rows(const ShortRowLaunch& launch) {
    static SHARED u64 keys[SHORT_ROW_SLOTS];
    // Each key's place before the sort. It breaks ties, which makes the sort stable.
    static SHARED u16 origins[SHORT_ROW_SLOTS];
    u64 first_row = (u64)block_index() * launch.rows_per_block, start = first_row * launch.length;
    u32 rows = launch.rows - first_row < launch.rows_per_block ? launch.rows - first_row : launch.rows_per_block;
    u32 length = launch.length, slots = rows * length, levels = highest_bit(length - 1) + 1;
    for (u32 slot = thread_index(); slot < slots; slot += SHORT_ROW_THREADS) {
        u64 bits = load_bits(launch.input, launch.bytes, start + slot);
        keys[slot] = !launch.is_float ? bits ^ launch.flip : launch.bytes == 4 ? float_key((u32)bits) : float_key(bits);
        origins[slot] = slot;
    }
    sync_block();

    // A merge first compares mirrored places, so every comparison puts the lesser key first. A row then behaves as if it
    // were filled up to a power of two with infinite keys, which never move and need not exist.
    for (u32 level = 0; level < levels; level++) {
        for (u32 distance = 1 << level, partner = 2 * distance - 1; distance; partner = distance /= 2) {
            for (u32 pair = thread_index(); pair < rows << (levels - 1); pair += SHORT_ROW_THREADS) {
                u32 row = pair >> (levels - 1), pair_in_row = pair - (row << (levels - 1));
                u32 low = pair_in_row + (pair_in_row & -distance), high = low ^ partner;
                if (high >= length) continue;
                low += row * length, high += row * length;
                u64 low_key = keys[low], high_key = keys[high];
                if (low_key < high_key) continue;
                u16 low_origin = origins[low], high_origin = origins[high];
                if (low_key == high_key && low_origin < high_origin) continue;
                keys[low] = high_key, keys[high] = low_key;
                origins[low] = high_origin, origins[high] = low_origin;
            }
            sync_block();
        }
    }

    for (u32 slot = thread_index(); slot < slots; slot += SHORT_ROW_THREADS) {
        u64 bits = launch.wants_indices ? origins[slot] % length : load_bits(launch.input, launch.bytes, start + origins[slot]);
        store_bits(launch.output, launch.wants_indices ? 8 : launch.bytes, start + slot, bits);
    }
}

}  // namespace arrays
