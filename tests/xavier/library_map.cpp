// A stand-in for the kernel of an array's formula, whose PTX cannot run here. It exists only with the fault
// `identity-maps`, and is right only for a formula that returns its u8 input.
#include <cstring>

#include "kernel_table.h"

namespace {

struct MapLaunch {
    const u8* inputs[2];
    u8* output;
    u64* fault;
    u64 length;
};

bool prepare(MapLaunch& launch, u32, Redirect redirect) {
    for (const u8*& input : launch.inputs) redirect(input, launch.length);
    redirect(launch.output, launch.length);
    redirect(launch.fault, sizeof(u64));
    return false;
}

void copy_input(MapLaunch launch) {
    if (thread_index() == 0 && block_index() == 0) memcpy(launch.output, launch.inputs[0], launch.length);
}

const Kernel* const MAP = has_fault("identity-maps") ? new Kernel("map", copy_input, 1024, prepare) : nullptr;

}  // namespace
