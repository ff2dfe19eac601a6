// Takes the place of kernels/platform.cuh's intrinsics, so that the real kernel sources run on a CPU.
#pragma once
#include <cmath>

#define DEVICE inline
#define INLINED
// Only one block runs at a time, so a plain static variable serves as shared memory.
#define SHARED
#define TABLE const
#define KERNEL(name, threads, blocks_per_sm) void name

u32 thread_index();
u32 block_index();
u32 block_threads();
void sync_block();
void leave_block();
// Waits for the whole warp, and returns every lane's `value`.
const u32* exchange(u32 value);
Texel sample_texture(u64 texture, float x, float y);

template <int RIGHT = 0, int DOWN = 0>
Texel fetch_texture(u64 texture, float x, float y) { return sample_texture(texture, x + RIGHT, y + DOWN); }

inline u32 thread_index_here() { return thread_index(); }
inline void sync_warp() { exchange(0); }
inline u32 shuffle(u32 value, u32 lane) { return exchange(value)[lane % 32]; }
inline u32 shuffle_xor(u32 value, u32 lane_mask) { return shuffle(value, thread_index() ^ lane_mask); }

inline u32 ballot(bool vote) {
    const u32* votes = exchange(vote);
    u32 mask = 0;
    for (int lane = 0; lane < 32; lane++) mask |= votes[lane] << lane;
    return mask;
}

inline u32 warp_inclusive_sum(u32 value) {
    const u32* values = exchange(value);
    u32 sum = 0;
    for (u32 lane = 0; lane <= thread_index() % 32; lane++) sum += values[lane];
    return sum;
}

inline u32 atomic_cycle(u32* counter, u32 last) {
    u32 former = *counter;
    *counter = former >= last ? 0 : former + 1;
    return former;
}

inline void atomic_add(u32* word, u32 value) { *word += value; }
inline void atomic_add(u64* word, u64 value) { *word += value; }
inline void atomic_or(u32* word, u32 value) { *word |= value; }
inline void atomic_max(u64* word, u64 value) { *word = *word > value ? *word : value; }
inline u64 load_coherent(const u64* word) { return *word; }
inline void store_coherent(u64* word, u64 value) { *word = value; }
inline void back_off() {}
inline void force_evaluation(u32&) {}
template <int TAG>
float hidden(float value) { return value; }
inline int highest_bit(u32 value) { return value ? 31 - __builtin_clz(value) : -1; }
inline u32 count_ones(u32 value) { return __builtin_popcount(value); }

inline u32 pick_bytes(u32 low, u32 high, u32 selector) {
    u64 both = (u64)high << 32 | low;
    u32 word = 0;
    for (int i = 0; i < 4; i++) word |= (u32)(both >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return word;
}

inline u32 add_absolute_differences(u32 a, u32 b, u32 sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += std::abs((u8)(a >> shift) - (u8)(b >> shift));
    return sum;
}

inline u32 add_squared_differences(u32 a, u32 b, u32 sum) {
    for (int shift = 0; shift < 32; shift += 8) {
        int difference = (u8)(a >> shift) - (u8)(b >> shift);
        sum += difference * difference;
    }
    return sum;
}

inline int add_products(u32 samples, u32 weights, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (u8)(samples >> shift) * (signed char)(weights >> shift);
    return sum;
}

inline u32 funnel_left(u32 low, u32 high, u32 count) { return ((u64)high << 32 | low) << count % 32 >> 32; }
inline u32 funnel_right(u32 low, u32 high, u32 count) { return ((u64)high << 32 | low) >> count % 32; }
inline float reciprocal(float value) { return 1 / value; }
inline float square_root(float value) { return std::sqrt(value); }
inline float sine(float angle) { return std::sin(angle); }
inline float cosine(float angle) { return std::cos(angle); }

inline float saturated_fma(float a, float b, float c) {
    float sum = std::fma(a, b, c);
    return sum > 1 ? 1 : sum > 0 ? sum : 0;
}
