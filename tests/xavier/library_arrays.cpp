// The kernels of kernels/library/sort.cu and reduce.cu, and the memory that each launch may touch.
#include "kernel_table.h"
// The kernels must come after the platform's declarations.
#include "library/reduce.cu"
#include "library/sort.cu"

namespace {

using namespace arrays;

template <class Bits, bool IS_FLOAT, bool WITH_INDICES>
bool prepare_radix(RadixLaunch& launch, u32 blocks, Redirect redirect) {
    size_t rows = blocks / launch.blocks_per_row, elements = rows * launch.length;
    size_t tile = RADIX * keys_per_thread(sizeof(Bits), IS_FLOAT, WITH_INDICES), tiles = rows * ((launch.length + tile - 1) / tile);
    redirect(launch.input, elements * sizeof(Bits));
    for (void*& keys : launch.keys) redirect(keys, elements * sizeof(Bits));
    redirect(launch.indices[0], elements * sizeof(u64));
    redirect(launch.indices[1], elements * sizeof(u32));
    redirect(launch.progress, sizeof(Progress));
    redirect(launch.histograms, rows * sizeof(Bits) * RADIX * sizeof(u32));
    for (u32*& words : launch.lookback) redirect(words, tiles * RADIX * sizeof(u32));
    return false;
}

bool prepare_short_rows(ShortRowLaunch& launch, u32, Redirect redirect) {
    redirect(launch.input, launch.rows * launch.length * launch.bytes);
    redirect(launch.output, launch.rows * launch.length * (launch.wants_indices ? sizeof(u64) : launch.bytes));
    return false;
}

template <bool SCANS>
bool prepare_fold(FoldLaunch& launch, u32, Redirect redirect) {
    size_t lines = launch.outer * launch.inner, results = lines * launch.parts * launch.results_per_part;
    redirect(launch.input, lines * launch.length * bytes_of(launch.from));
    redirect(launch.output, (SCANS ? lines * launch.length : results) * bytes_of(launch.to));
    redirect(launch.carries, results * sizeof(u64));
    return false;
}

bool prepare_histogram(HistogramLaunch& launch, u32, Redirect redirect) {
    redirect(launch.input, launch.length * bytes_of(launch.from));
    redirect(launch.edges, (launch.bins + 1) * sizeof(u64));
    redirect(launch.counts, launch.bins * sizeof(u64));
    return false;
}

#define RADIX_ROWS(suffix, Bits, IS_FLOAT)                                                         \
    {"count_digits_" #suffix, count_digits_##suffix, RADIX, prepare_radix<Bits, IS_FLOAT, false>}, \
    {"sort_pass_" #suffix, sort_pass_##suffix, RADIX, prepare_radix<Bits, IS_FLOAT, false>},       \
    {"argsort_pass_" #suffix, argsort_pass_##suffix, RADIX, prepare_radix<Bits, IS_FLOAT, true>}

const Kernel KERNELS[] = {
    RADIX_ROWS(8, u8, false),
    RADIX_ROWS(16, u16, false),
    RADIX_ROWS(32, u32, false),
    RADIX_ROWS(64, u64, false),
    RADIX_ROWS(f32, u32, true),
    RADIX_ROWS(f64, u64, true),
    {"sort_short_rows", ::sort_short_rows, SHORT_ROW_THREADS, prepare_short_rows},
    {"reduce_integers", reduce_integers, FOLD_THREADS, prepare_fold<false>},
    {"reduce_f32", reduce_f32, FOLD_THREADS, prepare_fold<false>},
    {"reduce_f64", reduce_f64, FOLD_THREADS, prepare_fold<false>},
    {"reduce_ranks", reduce_ranks, FOLD_THREADS, prepare_fold<false>},
    {"scan_integers", scan_integers, FOLD_THREADS, prepare_fold<true>},
    {"scan_f32", scan_f32, FOLD_THREADS, prepare_fold<true>},
    {"scan_f64", scan_f64, FOLD_THREADS, prepare_fold<true>},
    {"count_bins", ::count_bins, HISTOGRAM_THREADS, prepare_histogram},
};

}  // namespace
