// Simulates the device and its context, and injects errors.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "simulator.h"

std::mutex driver_lock;
static int sticky_code, retained;
static bool initialised;
static thread_local bool context_is_current;

const char* setting(const char* name) { return getenv((std::string("XAVIER_SIM_") + name).c_str()); }
bool has_fault(const char* name) { return setting("FAULT") && !strcmp(setting("FAULT"), name); }
int compute_capability() { return setting("SM") ? atoi(setting("SM")) : IS_WINDOWS ? 86 : 72; }
bool is_integrated() { return !IS_WINDOWS && !setting("DISCRETE"); }
int poisoned() { return sticky_code; }

int complain(int code, const std::string& why) {
    fprintf(stderr, "simulated Xavier: %s\n", why.c_str());
    return code;
}

void poison(int code, const std::string& why) {
    if (!sticky_code) sticky_code = complain(code, why);
}

// XAVIER_SIM_FAIL is CALL:CODE@N, for the Nth call whose name starts with CALL. The code -2 hangs instead, and -3 crashes.
static int injected(const char* call) {
    static long matches;
    char name[64];
    int code;
    long nth = 1;
    if (!setting("FAIL") || sscanf(setting("FAIL"), "%63[^:]:%d@%ld", name, &code, &nth) < 2) return OK;
    if (strncmp(call, name, strlen(name)) || ++matches != nth) return OK;
    while (code == -2) sleep(1000);
    if (code == -3) abort();
    // These errors are sticky. An unknown error from a launch stands for one that is sticky without saying so.
    if ((code == 999 && !strcmp(call, "cuLaunchKernel")) || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719)) sticky_code = code;
    return code;
}

int admit(const char* call, bool needs_context) {
    static FILE* trace = setting("TRACE") ? fopen(setting("TRACE"), IS_WINDOWS ? "a" : "ae") : nullptr;
    if (trace) fprintf(trace, "%s\n", call), fflush(trace);
    if (int code = injected(call)) return code;
    if (!initialised && strcmp(call, "cuInit") && strcmp(call, "cuDriverGetVersion")) return NOT_INITIALIZED;
    if (needs_context && !(context_is_current && retained)) return complain(INVALID_CONTEXT, std::string(call) + " without a context");
    return needs_context ? sticky_code : OK;
}

// Lets the stand-in for libnvcuvid trace its calls and have them fail, as the driver's own do.
EXPORT xavier_sim_admit(const char* call) {
    std::unique_lock<std::mutex> lock(driver_lock);
    return admit(call, true);
}

EXPORT cuInit(unsigned flags) {
    ENTER_WITH(false);
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && *visible != '0') return NO_DEVICE;
    initialised = flags == 0;
    return initialised ? OK : INVALID_VALUE;
}

EXPORT cuDriverGetVersion(int* version) {
    ENTER_WITH(false);
    *version = DRIVER_VERSION;
    return OK;
}

EXPORT cuDeviceGetCount(int* count) {
    ENTER_WITH(false);
    *count = 1;
    return OK;
}

EXPORT cuDeviceGet(int* device, int index) {
    ENTER_WITH(false);
    *device = 0;
    return index == 0 ? OK : INVALID_DEVICE;
}

EXPORT cuDeviceGetName(char* name, int room, int) {
    ENTER_WITH(false);
    snprintf(name, room, IS_WINDOWS ? "Graphics card (simulated)" : "Xavier (simulated)");
    return OK;
}

EXPORT cuDeviceTotalMem_v2(size_t* bytes, int) {
    ENTER_WITH(false);
    *bytes = memory_size();
    return OK;
}

EXPORT cuDeviceGetAttribute(int* value, int attribute, int) {
    ENTER_WITH(false);
    // The attributes are numbered as in cuda.h, and have the values that deviceQuery prints on an AGX Xavier.
    const int attributes[][2] = {
        {1, 1024},  // threads per block
        {2, 1024}, {3, 1024}, {4, 64},  // block
        {5, 2147483647}, {6, 65535}, {7, 65535},  // grid
        {8, 49152}, {9, 65536}, {10, 32}, {12, 65536},  // shared and constant memory, warp, registers
        {13, 1377000}, {16, 8}, {38, 524288}, {39, 2048},  // clock, SMs, L2, threads per SM
        {14, 512}, {51, 32},  // texture and pitch alignment
        {70, 131072}, {71, 65000}, {72, 2097120},  // 2D linear textures
        {18, is_integrated()}, {19, 1}, {41, 1},  // integrated, maps host memory, unified addressing
        {83, 1}, {89, !is_integrated() && !IS_WINDOWS},  // managed memory, and concurrent access to it
        {75, compute_capability() / 10}, {76, compute_capability() % 10},
    };
    for (auto& known : attributes)
        if (known[0] == attribute) return *value = known[1], OK;
    return complain(INVALID_VALUE, "attribute " + std::to_string(attribute) + " is not simulated");
}

EXPORT cuDevicePrimaryCtxSetFlags(int, unsigned flags) {
    ENTER_WITH(false);
    constexpr int PRIMARY_CONTEXT_ACTIVE = 708, MAP_HOST = 8;
    if (flags & MAP_HOST) return complain(INVALID_VALUE, "a primary context takes no CU_CTX_MAP_HOST");
    return retained ? PRIMARY_CONTEXT_ACTIVE : 0;
}

EXPORT cuDevicePrimaryCtxRetain(void** context, int) {
    ENTER_WITH(false);
    retained++;
    *context = &retained;
    return OK;
}

EXPORT cuDevicePrimaryCtxRelease(int) {
    ENTER_WITH(false);
    return retained ? (retained--, OK) : INVALID_CONTEXT;
}

#if DRIVER_VERSION >= 11000
EXPORT cuDevicePrimaryCtxRelease_v2(int device) { return cuDevicePrimaryCtxRelease(device); }
#endif

EXPORT cuCtxSetCurrent(void* context) {
    ENTER_WITH(false);
    context_is_current = context == &retained;
    return OK;
}

EXPORT cuCtxGetCurrent(void** context) {
    ENTER_WITH(false);
    *context = context_is_current ? &retained : nullptr;
    return OK;
}
