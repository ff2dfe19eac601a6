// Reduces and scans along the middle axis of an array of shape (outer, length, inner).
//
// The host arranges a block's threads to suit the shape: some lie across the inner axis, some along the middle one, and
// the rest take further outer rows. If that gives too few blocks, it also cuts the middle axis into parts, and reduces the
// parts' results in a second launch.
#pragma once
#include "accumulators.cuh"

namespace arrays {

constexpr u32 FOLD_THREADS = 256;

struct FoldLaunch {
    const void* input;
    void* output;
    // For a scan in parts, this holds the running sums of what a reduction of the same parts wrote.
    const u64* carries;
    u64 outer, length, inner, part_length;
    // See `Ranking`.
    u64 flip;
    Scalar from, to;
    u32 parts;
    // The results of a reduction have the shape (outer, parts, results_per_part, inner). A second one is the `remainder`.
    u32 results_per_part;
    // The base-2 logarithms of the numbers of threads across and along, and the number of blocks across.
    u32 across_log, along_log, blocks_across;
};

// The elements that one thread works on.
struct FoldPlace {
    // A thread outside the array reads the nearest elements inside it, and writes nothing.
    bool is_inside;
    u32 along, part;
    u64 row, column, begin, end;

    DEVICE FoldPlace(const FoldLaunch& launch) {
        u32 thread = thread_index(), row_log = launch.across_log + launch.along_log, rest = block_index() / launch.blocks_across;
        along = thread >> launch.across_log & ((1 << launch.along_log) - 1);
        part = rest % launch.parts;
        row = (u64)(rest / launch.parts) * (FOLD_THREADS >> row_log) + (thread >> row_log);
        column = ((u64)(block_index() % launch.blocks_across) << launch.across_log) + (thread & ((1 << launch.across_log) - 1));
        is_inside = row < launch.outer && column < launch.inner;
        row = row < launch.outer ? row : launch.outer - 1;
        column = column < launch.inner ? column : launch.inner - 1;
        begin = part * launch.part_length;
        end = launch.length - begin < launch.part_length ? launch.length : begin + launch.part_length;
    }

    DEVICE u64 element_index(const FoldLaunch& launch, u64 at) const { return (row * launch.length + at) * launch.inner + column; }
    DEVICE u64 result_index(const FoldLaunch& launch) const {
        return (row * launch.parts + part) * launch.results_per_part * launch.inner + column;
    }
};

// Returns the least or the greatest element of a batch, widened. Comparing in the elements' own type is quicker than ranking each.
DEVICE u64 load_extreme(const void* array, Scalar type, u64 first, u64 stride, u32 count, bool finds_minimum) {
    u64 extreme = 0;
    with_type(type, [&](auto best) INLINED {
        decltype(best) batch[BATCH];
        load_elements((const decltype(best)*)array + first, stride, count, batch);
        best = batch[0];
        if (finds_minimum) {
#pragma unroll
            for (u32 i = 1; i < BATCH; i++) best = batch[i] < best || batch[i] != batch[i] ? batch[i] : best;
        } else {
#pragma unroll
            for (u32 i = 1; i < BATCH; i++) best = batch[i] > best || batch[i] != batch[i] ? batch[i] : best;
        }
        extreme = widen(best);
    });
    return extreme;
}

template <class Accumulator, bool RANKS = false>
DEVICE void reduce(const FoldLaunch& launch) {
    static SHARED Accumulator totals[FOLD_THREADS];
    FoldPlace place(launch);
    Ranking ranking{launch.flip, launch.from >= F32};
    Accumulator total{};
    for (u64 at = place.begin + place.along; at < place.end; at += BATCH << launch.along_log) {
        u64 batch[BATCH], index = place.element_index(launch, at), stride = launch.inner << launch.along_log;
        u32 count = batch_count(at, place.end, launch.along_log);
        if (RANKS) {
            total.add(ranking.rank(load_extreme(launch.input, launch.from, index, stride, count, ranking.finds_minimum())));
            continue;
        }
        load_batch(launch.input, launch.from, index, stride, count, batch);
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) total.add(i < count ? batch[i] : 0);
    }
    for (u32 half = 1 << launch.along_log >> 1; half; half /= 2) {
        if (place.along >= half && place.along < 2 * half) totals[thread_index()] = total;
        sync_block();
        if (place.along < half) total.merge(totals[thread_index() + (half << launch.across_log)]);
    }
    if (!place.is_inside || place.along) return;
    u64 index = place.result_index(launch);
    store(launch.output, launch.to, index, RANKS ? ranking.element(total.result()) : total.result());
    if (launch.results_per_part == 2) store(launch.output, launch.to, index + launch.inner, total.remainder());
}

template <class Accumulator>
DEVICE void scan(const FoldLaunch& launch) {
    // Neighbouring threads load and store neighbouring elements, but each sums a consecutive batch. The elements change
    // hands here, with a gap after every batch against bank conflicts.
    static SHARED u64 staged[FOLD_THREADS * (BATCH + 1)];
    static SHARED Accumulator totals[2][FOLD_THREADS];
    FoldPlace place(launch);
    u32 thread = thread_index(), first_thread = thread - (place.along << launch.across_log);
    u32 across = thread & ((1 << launch.across_log) - 1), threads_along = 1 << launch.along_log;
    auto slot = [&](u32 at) INLINED -> u64& {
        u32 index = (first_thread - across) * BATCH + (at << launch.across_log) + across;
        return staged[index + index / BATCH];
    };
    Accumulator carry{};
    if (place.part) carry.add(launch.carries[place.result_index(launch) - launch.inner]);
    for (u64 start = place.begin; start < place.end; start += BATCH << launch.along_log) {
        u64 batch[BATCH] = {}, index = place.element_index(launch, start + place.along), stride = launch.inner << launch.along_log;
        u32 count = batch_count(start + place.along, place.end, launch.along_log);
        // What lies past the end does not matter, since it is added only to sums that are never stored.
        if (count) load_batch(launch.input, launch.from, index, stride, count, batch);
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) slot((i << launch.along_log) + place.along) = batch[i];
        sync_block();

        Accumulator total{};
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) total.add(batch[i] = slot(place.along * BATCH + i));
        u32 side = 0;
        for (u32 distance = 1;; distance *= 2, side ^= 1) {
            totals[side][thread] = total;
            sync_block();
            if (distance == threads_along) break;
            if (place.along >= distance) total.merge(totals[side][thread - (distance << launch.across_log)]);
        }
        Accumulator sum = carry;
        if (place.along) sum.merge(totals[side][thread - (1 << launch.across_log)]);
        carry.merge(totals[side][first_thread + ((threads_along - 1) << launch.across_log)]);
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) sum.add(batch[i]), slot(place.along * BATCH + i) = sum.result();
        sync_block();

#pragma unroll
        for (u32 i = 0; i < BATCH; i++) {
            u64 wide = slot((i << launch.along_log) + place.along);
            if (place.is_inside && i < count) store(launch.output, launch.to == F32 ? F32 : U64, index + i * stride, wide);
        }
    }
}

}  // namespace arrays
