// Memory mappings and coroutines on Windows.
#include <windows.h>

#include "system.h"

// Each view has room for the guards, since a view cannot be put between two reserved ranges in one step.
Mappings map_twice(size_t bytes) {
    unsigned long long all = bytes + 2 * GUARD;
    HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE, all >> 32, (DWORD)all, nullptr);
    if (!section) return {};
    auto view = [=] { return (unsigned char*)MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0); };
    unsigned char *for_cpu = view(), *for_gpu = view();
    CloseHandle(section);
    if (!for_cpu || !for_gpu) return UnmapViewOfFile(for_cpu), UnmapViewOfFile(for_gpu), Mappings{};
    set_accessible(for_gpu, GUARD, false);
    set_accessible(for_gpu + GUARD + bytes, GUARD, false);
    return {for_cpu + GUARD, for_gpu + GUARD};
}

void unmap(Mappings mappings, size_t) {
    UnmapViewOfFile(mappings.for_cpu - GUARD);
    UnmapViewOfFile(mappings.for_gpu - GUARD);
}

void set_accessible(void* address, size_t bytes, bool is_accessible) {
    DWORD before;
    VirtualProtect(address, bytes, is_accessible ? PAGE_READWRITE : PAGE_NOACCESS, &before);
}

static void *fibers[1024], *scheduler;

void resume_coroutine(unsigned number, void (*main)()) {
    // This fails harmlessly on a thread that is a fiber already.
    ConvertThreadToFiber(nullptr);
    scheduler = GetCurrentFiber();
    if (!fibers[number]) fibers[number] = CreateFiberEx(0, 128 << 10, 0, [](void* main) { ((void (*)())main)(); }, (void*)main);
    SwitchToFiber(fibers[number]);
}

void yield_coroutine(unsigned) { SwitchToFiber(scheduler); }
