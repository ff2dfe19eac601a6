// A stand-in libcuda.so.1 or nvcuda.dll for tests: an AGX Xavier that runs the real kernel sources on the CPU.
// docs/design/testing.md lists the variables that steer it.
#pragma once
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "params.cuh"
#include "system.h"

enum Code {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_PTX = 218,
    NO_JIT = 221,
    UNSUPPORTED_PTX = 222,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
};

// device.cpp
const char* setting(const char* name);
bool has_fault(const char* name);
int compute_capability();
bool is_integrated();
// Traces a call, and returns the error that it must fail with, or OK.
int admit(const char* call, bool needs_context);
// Prints which of the driver's rules was broken, and returns `code`.
int complain(int code, const std::string& why);
// Poisons the context: every later call that needs it fails with `code`.
void poison(int code, const std::string& why);
int poisoned();
extern std::mutex driver_lock;

#define ENTER_WITH(needs_context)                  \
    std::unique_lock<std::mutex> lock(driver_lock); \
    if (int code = admit(__func__, needs_context)) return code
#define ENTER ENTER_WITH(true)

// streams.cpp
struct Stream {
    // The queued work, none of which runs until someone waits for it.
    std::deque<std::function<void()>> pending;
    bool was_polled = false;
};
bool any_stream_is_busy();
void enqueue(Stream* stream, std::function<void()> work);

// memory.cpp
// Returns the GPU's mapping of `address` for work on `stream`. A forbidden access poisons the context and gives null.
u8* gpu_view(u64 address, size_t bytes, const Stream* stream);
// Returns whether `address` is in managed memory that is attached to the host.
bool is_closed_to_the_driver(u64 address);
// Grants or revokes the CPU's access to each managed allocation, as a Tegra does.
void protect_managed_pages();
size_t memory_size();

// textures.cpp
bool bind_texture(u64 texture, const Stream* stream);

// threads.cpp
void run_grid(const std::function<void()>& kernel, u32 blocks, u32 threads, bool in_order);
