// The kernels that the simulator can launch. launches.cpp defines the service's, and each library_NAME.cpp those of
// kernels/library/NAME.cu.
#pragma once
#include <vector>

#include "simulator.h"

// Points a launch's pointer at the GPU's own mapping, or poisons the context if it may not touch that.
struct Redirect {
    const Stream* stream;

    template <class T>
    void operator()(T*& pointer, size_t bytes) const {
        if (pointer) pointer = (T*)gpu_view((u64)pointer, bytes, stream);
    }
};

struct Kernel;

inline std::vector<const Kernel*>& all_kernels() {
    static std::vector<const Kernel*> kernels;
    return kernels;
}

// Defining a static `Kernel` makes it known to `cuModuleGetFunction`.
struct Kernel {
    const char* name;
    u32 max_threads;
    std::function<void(const void* argument, u32 blocks, u32 threads, Stream*)> launch;

    // `prepare(argument, blocks, redirect)` redirects the argument's pointers, and returns whether the launch may rely
    // on its blocks starting in order.
    template <class Argument, class Prepare>
    Kernel(const char* name, void (*run)(Argument), u32 max_threads, Prepare prepare) : name(name), max_threads(max_threads) {
        launch = [run, prepare](const void* given, u32 blocks, u32 threads, Stream* stream) {
            enqueue(stream, [=, argument = *(const Argument*)given]() mutable {
                bool in_order = prepare(argument, blocks, Redirect{stream});
                if (!poisoned()) run_grid([&] { run(argument); }, blocks, threads, in_order);
            });
        };
        all_kernels().push_back(this);
    }

    Kernel(const Kernel&) = delete;
};
