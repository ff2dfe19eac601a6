// What the simulator needs of the operating system. system_linux.cpp and system_windows.cpp each provide it.
#pragma once
#include <cstddef>

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport) int
constexpr bool IS_WINDOWS = true;
#else
#define EXPORT extern "C" __attribute__((visibility("default"))) int
constexpr bool IS_WINDOWS = false;
#endif

// The size of a guard, which is a multiple of every page size on these machines.
constexpr size_t GUARD = 65536;

// Two mappings of the same memory. That of the GPU lies between two guards, which no access may touch.
struct Mappings {
    unsigned char *for_cpu, *for_gpu;
};

// `bytes` is a multiple of GUARD. Both mappings are null if there is no room.
Mappings map_twice(size_t bytes);
void unmap(Mappings mappings, size_t bytes);
void set_accessible(void* address, size_t bytes, bool is_accessible);

// Runs the coroutine of this number, from 0 to 1023, until it yields. At first it starts in `main`, which never returns.
void resume_coroutine(unsigned number, void (*main)());
void yield_coroutine(unsigned number);
