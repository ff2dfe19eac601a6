// Counts elements into bins with any edges. `EdgeBins` in src/base/edge_bins.rs explains the fields, and finds the same bins.
#pragma once
#include "elements.cuh"
#include "keys.cuh"

namespace arrays {

constexpr u32 HISTOGRAM_THREADS_LOG = 8, HISTOGRAM_THREADS = 1 << HISTOGRAM_THREADS_LOG, SHARED_COUNTERS = 8192;

struct HistogramLaunch {
    const void* input;
    const u64* edges;
    // The host clears these.
    u64* counts;
    u64 length;
    double first, scale;
    Scalar from;
    u32 bins, compares_integers;
    // The number of elements that one block counts.
    u32 part_length;
};

// Returns the element's bin, or `launch.bins` if it lies in none.
DEVICE u32 find_bin(const HistogramLaunch& launch, u64 wide) {
    bool is_signed = launch.from % 2;
    double value = launch.from >= F32 ? bits_double(wide) : is_signed ? (double)(i64)wide : (double)wide;
    u64 key = launch.compares_integers ? wide ^ (u64)is_signed << 63 : float_key(double_bits(value));
    // The guess is nearly always right for bins of equal width.
    double distance = (value - launch.first) * launch.scale;
    u32 last = launch.bins - 1, guess = distance >= last ? last : distance > 0 ? (u32)distance : 0;
    if (launch.edges[guess] <= key && key < launch.edges[guess + 1]) return guess;
    if (key < launch.edges[0] || key > launch.edges[launch.bins]) return launch.bins;
    u32 low = 0;
    for (u32 high = last; low < high;) {
        u32 middle = (low + high + 1) / 2;
        if (launch.edges[middle] <= key) low = middle;
        else high = middle - 1;
    }
    return low;
}

DEVICE void count_bins(const HistogramLaunch& launch) {
    // Few bins are counted here first, in several copies so that the lanes of a warp seldom meet.
    static SHARED u32 counters[SHARED_COUNTERS];
    bool fits = launch.bins <= SHARED_COUNTERS;
    u32 thread = thread_index(), copies_log = fits ? minimum(highest_bit(SHARED_COUNTERS / launch.bins), 5) : 0;
    u32 copy = thread & ((1 << copies_log) - 1), shared_bins = fits ? launch.bins : 0;
    for (u32 i = thread; i < shared_bins << copies_log; i += HISTOGRAM_THREADS) counters[i] = 0;
    sync_block();

    u64 begin = (u64)block_index() * launch.part_length;
    u64 end = launch.length - begin < launch.part_length ? launch.length : begin + launch.part_length;
    for (u64 at = begin + thread; at < end; at += BATCH * HISTOGRAM_THREADS) {
        u64 batch[BATCH];
        u32 count = batch_count(at, end, HISTOGRAM_THREADS_LOG);
        load_batch(launch.input, launch.from, at, HISTOGRAM_THREADS, count, batch);
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) {
            u32 bin = find_bin(launch, batch[i]);
            if (i >= count || bin == launch.bins) continue;
            if (fits) atomic_add(&counters[(bin << copies_log) + copy], 1);
            else atomic_add(&launch.counts[bin], 1);
        }
    }
    sync_block();

    for (u32 bin = thread; bin < shared_bins; bin += HISTOGRAM_THREADS) {
        u32 sum = 0;
        for (u32 i = 0; i < 1u << copies_log; i++) sum += counters[(bin << copies_log) + (i ^ copy)];
        if (sum) atomic_add(&launch.counts[bin], sum);
    }
}

}  // namespace arrays
