// Wraps every intrinsic and all inline PTX, so that a host build can replace them with the header that
// WARPLINE_PLATFORM names. Nothing here needs NVIDIA's headers or libdevice, and all of it builds for sm_53.
#pragma once

typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

struct Texel {
    float channel[4];
};

#ifdef WARPLINE_PLATFORM
#include WARPLINE_PLATFORM
#else

#define DEVICE __attribute__((device, always_inline)) inline
// A large lambda needs this. A real call would need a stack, and a copy of the kernel's argument on it.
#define INLINED __attribute__((always_inline))
#define SHARED __attribute__((shared))
// A table lies in global memory, because constant memory is slow when the lanes of a warp read different entries.
#define TABLE __attribute__((device)) const
#define KERNEL(name, threads, blocks_per_sm) \
    extern "C" __attribute__((global, launch_bounds(threads, blocks_per_sm))) void name

DEVICE u32 thread_index() { return __nvvm_read_ptx_sreg_tid_x(); }
// Works like `thread_index` inside a loop. The compiler would otherwise compute all that depends on the index before the
// loop, and run out of registers to keep it in.
DEVICE u32 thread_index_here() {
    u32 index;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
    return index;
}
DEVICE u32 block_index() { return __nvvm_read_ptx_sreg_ctaid_x(); }
DEVICE u32 block_threads() { return __nvvm_read_ptx_sreg_ntid_x(); }

// Every thread of the block must call `sync_block`, and every lane of the warp must call the other four.
DEVICE void sync_block() { __nvvm_bar_sync(0); }
// A whole warp calls this before it returns early. A GPU's barriers stop waiting for such a warp by themselves.
DEVICE void leave_block() {}
DEVICE void sync_warp() { __nvvm_bar_warp_sync(~0u); }
DEVICE u32 ballot(bool vote) { return __nvvm_vote_ballot_sync(~0u, vote); }
DEVICE u32 shuffle(u32 value, u32 lane) { return __nvvm_shfl_sync_idx_i32(~0u, value, lane, 31); }
DEVICE u32 shuffle_xor(u32 value, u32 lane_mask) { return __nvvm_shfl_sync_bfly_i32(~0u, value, lane_mask, 31); }

// Returns the sum of `value` over this lane and the lanes below it.
DEVICE u32 warp_inclusive_sum(u32 value) {
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        asm volatile("{ .reg .b32 below; .reg .pred exists;\n"
                     "shfl.sync.up.b32 below|exists, %0, %1, 0, -1;\n"
                     "@exists add.u32 %0, %0, below; }"
                     : "+r"(value)
                     : "r"(distance));
    return value;
}

// Increments the counter and returns its former value. After `last` it wraps round to 0.
DEVICE u32 atomic_cycle(u32* counter, u32 last) { return __nvvm_atom_inc_gen_ui(counter, last); }
DEVICE void atomic_add(u32* word, u32 value) { __nvvm_atom_add_gen_i((int*)word, value); }
DEVICE void atomic_add(u64* word, u64 value) { __nvvm_atom_add_gen_ll((i64*)word, value); }
DEVICE void atomic_or(u32* word, u32 value) { __nvvm_atom_or_gen_i((int*)word, value); }
DEVICE void atomic_max(u64* word, u64 value) { __nvvm_atom_max_gen_ull(word, value); }
// These two access a word that other blocks write or read while this one runs.
DEVICE u64 load_coherent(const u64* word) { return *(const volatile u64*)word; }
DEVICE void store_coherent(u64* word, u64 value) { *(volatile u64*)word = value; }

// Lets other warps run for a moment, on the GPUs that can. A warp calls this while it waits for another block.
DEVICE void back_off() {
#if __CUDA_ARCH__ >= 700
    asm volatile("nanosleep.u32 200;");
#endif
}

// Forces `value` to be computed here. Otherwise the compiler delays that, and keeps its many inputs in registers.
DEVICE void force_evaluation(u32& value) { asm volatile("" : "+r"(value)); }

// Returns `value`, which the compiler then takes to differ from the same value under another TAG.
template <int TAG>
DEVICE float hidden(float value) {
    asm volatile("// %1" : "+f"(value) : "n"(TAG));
    return value;
}

// Returns the index of the highest set bit, or -1 for zero.
DEVICE int highest_bit(u32 value) {
    int index;
    asm("bfind.u32 %0, %1;" : "=r"(index) : "r"(value));
    return index;
}

DEVICE u32 count_ones(u32 value) { return __builtin_popcount(value); }

// Each nibble of `selector` picks one of the eight bytes of high:low.
DEVICE u32 pick_bytes(u32 low, u32 high, u32 selector) { return __nvvm_prmt(low, high, selector); }

// Returns `sum` plus the absolute differences between the four bytes of `a` and those of `b`.
DEVICE u32 add_absolute_differences(u32 a, u32 b, u32 sum) {
    asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// Returns `sum` plus the squared differences between the four bytes of `a` and those of `b`.
DEVICE u32 add_squared_differences(u32 a, u32 b, u32 sum) {
#if __CUDA_ARCH__ >= 610
    asm("{ .reg .b32 d; vabsdiff4.u32.u32.u32 d, %1, %2, %3; dp4a.u32.u32 %0, d, d, %0; }" : "+r"(sum) : "r"(a), "r"(b), "r"(0));
#else
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) {
        int difference = (int)(a >> shift & 255) - (int)(b >> shift & 255);
        sum += difference * difference;
    }
#endif
    return sum;
}

// Returns `sum` plus the products of the four bytes of `samples` and the four signed bytes of `weights`.
DEVICE int add_products(u32 samples, u32 weights, int sum) {
#if __CUDA_ARCH__ >= 610
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(samples), "r"(weights));
#else
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) sum += (int)(samples >> shift & 255) * (signed char)(weights >> shift);
#endif
    return sum;
}

// Returns the upper word of high:low, shifted left by `count` modulo 32.
DEVICE u32 funnel_left(u32 low, u32 high, u32 count) {
    u32 word;
    asm("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(count));
    return word;
}

// Returns the lower word of high:low, shifted right by `count` modulo 32.
DEVICE u32 funnel_right(u32 low, u32 high, u32 count) {
    u32 word;
    asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(count));
    return word;
}

// Returns 1 / value, to within two units in the last place.
DEVICE float reciprocal(float value) {
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

DEVICE float square_root(float value) { return __nvvm_sqrt_approx_ftz_f(value); }

// The sine and cosine are accurate to 1e-6 for angles from -2π to 2π.
DEVICE float sine(float angle) { return __nvvm_sin_approx_ftz_f(angle); }
DEVICE float cosine(float angle) { return __nvvm_cos_approx_ftz_f(angle); }

// Returns a * b + c, clamped to 0..1. NaN gives 0.
DEVICE float saturated_fma(float a, float b, float c) {
    float result;
    asm("fma.rn.sat.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(a), "f"(b), "f"(c));
    return result;
}

// Samples a texture bilinearly, with its edge repeated. Texel centres lie on halves, and channels run from 0 to 1. The
// texture unit adds the two whole offsets, and naming level 0 saves a register.
template <int RIGHT = 0, int DOWN = 0>
DEVICE Texel fetch_texture(u64 texture, float x, float y) {
    Texel texel;
    if (RIGHT || DOWN)
        asm("tex.level.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], 0f00000000, {%7, %8};"
            : "=f"(texel.channel[0]), "=f"(texel.channel[1]), "=f"(texel.channel[2]), "=f"(texel.channel[3])
            : "l"(texture), "f"(x), "f"(y), "n"(RIGHT), "n"(DOWN));
    else
        asm("tex.level.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], 0f00000000;"
            : "=f"(texel.channel[0]), "=f"(texel.channel[1]), "=f"(texel.channel[2]), "=f"(texel.channel[3])
            : "l"(texture), "f"(x), "f"(y));
    return texel;
}

#endif

// Marks the usual branch, which keeps the rare paths out of the instruction cache.
#define likely(condition) __builtin_expect(!!(condition), 1)

// Returns a value that all lanes share, in a way that lets the compiler know. A fetch is slow unless it knows that of the texture.
DEVICE u32 same_in_warp(u32 value) { return shuffle(value, 0); }

DEVICE u32 float_bits(float value) { return __builtin_bit_cast(u32, value); }
DEVICE float bits_float(u32 bits) { return __builtin_bit_cast(float, bits); }
DEVICE float absolute(float value) { return __builtin_fabsf(value); }
DEVICE float round_to_even(float value) { return __builtin_rintf(value); }
DEVICE float round_down(float value) { return __builtin_floorf(value); }
DEVICE float round_up(float value) { return __builtin_ceilf(value); }
DEVICE float minimum(float a, float b) { return __builtin_fminf(a, b); }
DEVICE float maximum(float a, float b) { return __builtin_fmaxf(a, b); }
DEVICE int minimum(int a, int b) { return a < b ? a : b; }
DEVICE int maximum(int a, int b) { return a > b ? a : b; }
DEVICE int absolute(int value) { return value < 0 ? -value : value; }
DEVICE int clamp(int value, int low, int high) { return minimum(maximum(value, low), high); }

// Returns a * b rounded to an integer, in two's complement in the low 22 bits. Adding 1.5 * 2^23 does that in one
// instruction, with no conversion.
DEVICE u32 rounded_product(float a, float b) { return float_bits(__builtin_fmaf(a, b, 12582912.0f)); }

// Returns gain * value + offset, which runs from 0 to 1, as an 8-bit sample in the lowest byte.
DEVICE u32 to_sample(float gain, float value, float offset) { return rounded_product(saturated_fma(gain, value, offset), 255); }

// Packs the lowest bytes of four words into one.
DEVICE u32 pack_bytes(u32 a, u32 b, u32 c, u32 d) { return pick_bytes(pick_bytes(a, b, 0x40), pick_bytes(c, d, 0x40), 0x5410); }
