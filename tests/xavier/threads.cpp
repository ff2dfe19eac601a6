// Runs a block's threads as coroutines. Each runs as far as it can before the next starts, and every other block takes
// them in reverse, so that a missing barrier gives a wrong picture.
#include <cstdlib>

#include "simulator.h"

namespace {

struct Barrier {
    u32 arrived = 0, passed = 0;
};

struct Thread {
    bool done = false;
    // The barrier at which the thread waits, and how often that had been passed when the thread arrived.
    const Barrier* waits_at = nullptr;
    u32 passed = 0;
};

struct Warp {
    Barrier barrier;
    // There are two sets, since a quick lane reaches the next exchange while the others still read this one.
    u32 values[2][32];
};

Thread threads[1024];
Warp warps[32];
Barrier block_barrier;
u32 current_thread, current_block, block_size, threads_gone;
const std::function<void()>* current_kernel;

void wait_at(Barrier& barrier, u32 parties) {
    if (++barrier.arrived == parties) {
        barrier = {0, barrier.passed + 1};
    } else {
        threads[current_thread].waits_at = &barrier;
        threads[current_thread].passed = barrier.passed;
    }
    yield_coroutine(current_thread);
}

void thread_main() {
    for (;;) {
        (*current_kernel)();
        threads[current_thread].done = true;
        yield_coroutine(current_thread);
    }
}

void run_block() {
    threads_gone = 0;
    for (u32 i = 0; i < block_size; i++) threads[i].done = false;
    for (u32 left = block_size; left;) {
        bool any_ran = false;
        for (u32 i = 0; i < block_size; i++) {
            current_thread = current_block % 2 ? block_size - 1 - i : i;
            Thread& thread = threads[current_thread];
            if (thread.done || (thread.waits_at && thread.waits_at->passed == thread.passed)) continue;
            thread.waits_at = nullptr;
            resume_coroutine(current_thread, thread_main);
            any_ran = true;
            left -= thread.done;
        }
        if (!any_ran) complain(OK, "some threads wait at a barrier that the others never reach"), abort();
    }
}

}  // namespace

u32 thread_index() { return current_thread; }
u32 block_index() { return current_block; }
u32 block_threads() { return block_size; }
void sync_block() { wait_at(block_barrier, block_size - threads_gone); }

void leave_block() {
    if (block_barrier.arrived == block_size - ++threads_gone) block_barrier = {0, block_barrier.passed + 1};
}

const u32* exchange(u32 value) {
    Warp& warp = warps[current_thread / 32];
    u32* values = warp.values[warp.barrier.passed % 2];
    values[current_thread % 32] = value;
    wait_at(warp.barrier, 32);
    return values;
}

void run_grid(const std::function<void()>& kernel, u32 blocks, u32 threads_per_block, bool in_order) {
    current_kernel = &kernel;
    block_size = threads_per_block;
    // CUDA promises no order of blocks, so they usually run in reverse, which code is least likely to expect.
    for (u32 turn = 0; turn < blocks; turn++) {
        current_block = in_order ? turn : blocks - 1 - turn;
        run_block();
    }
}
