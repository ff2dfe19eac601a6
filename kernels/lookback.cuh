// Finds where a run's bytes go in its view's scan, while the other runs are still being made
// (Merrill and Garland's decoupled look-back).
//
// A run publishes one word: its own length at first, and later the length of the scan through its end.
// The word carries the launch's epoch, so nothing is cleared between frames. Runs start in their
// order, so every run that is waited for has already started; see `Kernels::draws_tickets`.
#pragma once
#include "params.cuh"

constexpr u32 OWN_LENGTH = 0, LENGTH_SO_FAR = 1;

DEVICE u64 progress_word(u32 epoch, u32 meaning, u32 bytes) { return (u64)(2 * epoch + meaning) << 32 | bytes; }

// Lets the later runs know this one's `length`. `progress` is the run's own word.
DEVICE void publish_length(u64* progress, u32 epoch, u32 length) { store_coherent(progress, progress_word(epoch, OWN_LENGTH, length)); }

// Returns the offset in the scan of a run that has published its `length`. A whole warp calls this. The words of its
// view's `earlier` runs lie before `progress`.
DEVICE u32 place_run(u64* progress, int earlier, u32 epoch, u32 length) {
    int lane = thread_index() % 32;
    u32 sum = 0;
    for (int back = lane + 1;;) {
        u64 word = back <= earlier ? load_coherent(progress - back) : progress_word(epoch, LENGTH_SO_FAR, 0);
        u32 meaning = (u32)(word >> 32) - 2 * epoch;
        u32 complete = ballot(meaning == LENGTH_SO_FAR);
        // Only the lanes up to the first one that read a LENGTH_SO_FAR are needed.
        u32 needed = complete ^ (complete - 1);
        if (ballot(meaning > LENGTH_SO_FAR) & needed) continue;
        if (needed >> lane & 1) sum += (u32)word;
        if (complete) break;
        back += 32;
    }
    u32 start = shuffle(warp_inclusive_sum(sum), 31);
    if (lane == 0) store_coherent(progress, progress_word(epoch, LENGTH_SO_FAR, start + length));
    return start;
}
