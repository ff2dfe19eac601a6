// Simulates memory. Every allocation is mapped twice: once at the address that the program knows, protected as on a
// Tegra, and once for the kernels, between guard pages.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "simulator.h"

namespace {

enum Kind { DEVICE_ONLY, PINNED, MANAGED };
enum Attachment { GLOBAL = 1, HOST = 2, SINGLE = 4 };

struct Allocation {
    Kind kind;
    size_t bytes, mapped;
    u8* for_gpu;
    // The attachment changes when the stream reaches the request, but the CPU loses access as soon as that is queued.
    Attachment attachment = GLOBAL;
    const Stream* stream = nullptr;
    int pending_attachments = 0;
    bool cpu_may_touch = true;
};

std::map<u64, Allocation> allocations;
size_t allocated;

std::map<u64, Allocation>::iterator holding(u64 address, size_t bytes) {
    auto found = allocations.upper_bound(address);
    if (found == allocations.begin()) return allocations.end();
    --found;
    return address + bytes <= found->first + found->second.bytes ? found : allocations.end();
}

int allocate(u64* address, size_t bytes, Kind kind, Attachment attachment = GLOBAL) {
    if (!bytes) return INVALID_VALUE;
    if (bytes > memory_size() - allocated) return OUT_OF_MEMORY;
    size_t mapped = (bytes + GUARD - 1) / GUARD * GUARD;
    auto [for_cpu, for_gpu] = map_twice(mapped);
    if (!for_cpu) return OUT_OF_MEMORY;
    // Fresh memory is filled with a pattern, so that code which expects zeros fails.
    memset(for_cpu, 0xcd, bytes);
    if (kind == DEVICE_ONLY) set_accessible(for_cpu, mapped, false);
    *address = (u64)for_cpu;
    allocations[*address] = {kind, bytes, mapped, for_gpu, attachment};
    allocated += bytes;
    protect_managed_pages();
    return OK;
}

int release(u64 address, bool pinned) {
    auto found = allocations.find(address);
    if (found == allocations.end() || (found->second.kind == PINNED) != pinned) return complain(INVALID_VALUE, "a bad free");
    unmap({(u8*)address, found->second.for_gpu}, found->second.mapped);
    allocated -= found->second.bytes;
    allocations.erase(found);
    return OK;
}

}  // namespace

bool is_closed_to_the_driver(u64 address) {
    auto found = holding(address, 1);
    return found != allocations.end() && found->second.attachment == HOST && !found->second.pending_attachments;
}

size_t memory_size() { return (size_t)(setting("MEMORY_MIB") ? atoi(setting("MEMORY_MIB")) : 15700) << 20; }

void protect_managed_pages() {
    for (auto& [address, memory] : allocations) {
        if (memory.kind != MANAGED) continue;
        bool busy = memory.pending_attachments || (memory.attachment == GLOBAL && any_stream_is_busy()) ||
                    (memory.attachment == SINGLE && !memory.stream->pending.empty());
        if (busy == memory.cpu_may_touch) set_accessible((void*)address, memory.mapped, !busy);
        memory.cpu_may_touch = !busy;
    }
}

u8* gpu_view(u64 address, size_t bytes, const Stream* stream) {
    auto found = holding(address, bytes);
    if (found == allocations.end()) return poison(ILLEGAL_ADDRESS, "the GPU was sent outside any allocation"), nullptr;
    Allocation& memory = found->second;
    if (memory.attachment == HOST || (memory.attachment == SINGLE && memory.stream != stream))
        return poison(ILLEGAL_ADDRESS, "the GPU touched managed memory that is not attached to its stream"), nullptr;
    if (memory.kind == MANAGED && has_fault("stale-managed")) {
        // This simulates a GPU cache that is never invalidated, and so keeps showing the first frame that it saw.
        static std::map<u64, std::vector<u8>> cached;
        std::vector<u8>& first = cached[found->first];
        if (first.size() != memory.bytes) first.assign(memory.for_gpu, memory.for_gpu + memory.bytes);
        return first.data() + (address - found->first);
    }
    return memory.for_gpu + (address - found->first);
}

EXPORT cuMemAlloc_v2(u64* address, size_t bytes) {
    ENTER;
    return allocate(address, bytes, DEVICE_ONLY);
}

EXPORT cuMemAllocManaged(u64* address, size_t bytes, unsigned flags) {
    ENTER;
    if (!is_integrated()) complain(OK, "managed memory on a discrete GPU"), abort();
    return flags == GLOBAL || flags == HOST ? allocate(address, bytes, MANAGED, (Attachment)flags) : INVALID_VALUE;
}

EXPORT cuMemHostAlloc(u64* address, size_t bytes, unsigned) {
    ENTER;
    return allocate(address, bytes, PINNED);
}

EXPORT cuMemHostGetDevicePointer_v2(u64* address, void* host, unsigned) {
    ENTER;
    auto found = holding(*address = (u64)host, 1);
    return found != allocations.end() && found->second.kind == PINNED ? OK : INVALID_VALUE;
}

EXPORT cuPointerGetAttribute(int* value, int attribute, u64 address) {
    ENTER_WITH(false);
    constexpr int DEVICE_ORDINAL = 9;
    *value = 0;
    return attribute == DEVICE_ORDINAL && holding(address, 1) != allocations.end() ? OK : INVALID_VALUE;
}

EXPORT cuMemFree_v2(u64 address) {
    ENTER;
    return release(address, false);
}

EXPORT cuMemFreeHost(void* host) {
    ENTER;
    return release((u64)host, true);
}

EXPORT cuMemcpyHtoDAsync_v2(u64 to, const u8* from, size_t bytes, Stream* stream) {
    ENTER;
    if (holding(to, bytes) == allocations.end() || is_closed_to_the_driver(to) || is_closed_to_the_driver((u64)from))
        return complain(INVALID_VALUE, "a copy outside an allocation, or of memory that is attached to the host");
    // Pageable memory is read before the call returns, and pinned memory when the stream gets to it.
    bool pageable = holding((u64)from, bytes) == allocations.end();
    enqueue(stream, [=, staged = std::vector<u8>(from, from + (pageable ? bytes : 0))] {
        const u8* source = pageable ? staged.data() : gpu_view((u64)from, bytes, stream);
        if (u8* target = gpu_view(to, bytes, stream); target && source) memcpy(target, source, bytes);
    });
    return OK;
}

EXPORT cuMemcpyDtoHAsync_v2(u8* to, u64 from, size_t bytes, Stream* stream) {
    ENTER;
    if (holding(from, bytes) == allocations.end() || is_closed_to_the_driver(from) || is_closed_to_the_driver((u64)to))
        return complain(INVALID_VALUE, "a copy outside an allocation, or of memory that is attached to the host");
    bool pageable = holding((u64)to, bytes) == allocations.end();
    enqueue(stream, [=] {
        u8* target = pageable ? to : gpu_view((u64)to, bytes, stream);
        if (const u8* source = gpu_view(from, bytes, stream); target && source) memcpy(target, source, bytes);
    });
    return OK;
}

struct Copy2D {
    struct End {
        size_t x, y;
        unsigned memory_type;
        const void* host;
        u64 device;
        const void* array;
        size_t pitch;
    } from, to;
    size_t row_bytes, rows;
};

EXPORT cuMemcpy2DAsync_v2(const Copy2D* given, Stream* stream) {
    ENTER;
    const Copy2D copy = *given;
    auto extent = [=](const Copy2D::End& end) { return end.pitch * (copy.rows - 1) + copy.row_bytes; };
    for (const Copy2D::End& end : {copy.from, copy.to})
        if (end.memory_type != 2 || end.x || end.y || end.pitch < copy.row_bytes || holding(end.device, extent(end)) == allocations.end())
            return complain(INVALID_VALUE, "a 2D copy outside an allocation, or of a kind that is not simulated");
    enqueue(stream, [=] {
        const u8* source = gpu_view(copy.from.device, extent(copy.from), stream);
        u8* target = gpu_view(copy.to.device, extent(copy.to), stream);
        for (size_t row = 0; source && target && row < copy.rows; row++)
            memcpy(target + row * copy.to.pitch, source + row * copy.from.pitch, copy.row_bytes);
    });
    return OK;
}

EXPORT cuMemsetD8Async(u64 address, u8 value, size_t bytes, Stream* stream) {
    ENTER;
    if (holding(address, bytes) == allocations.end() || is_closed_to_the_driver(address)) return INVALID_VALUE;
    enqueue(stream, [=] {
        if (u8* target = gpu_view(address, bytes, stream)) memset(target, value, bytes);
    });
    return OK;
}

EXPORT cuStreamAttachMemAsync(Stream* stream, u64 address, size_t bytes, unsigned flags) {
    ENTER;
    auto found = allocations.find(address);
    if (found == allocations.end() || found->second.kind != MANAGED || (bytes && bytes != found->second.bytes) || !stream)
        return complain(INVALID_VALUE, "only a whole managed allocation can be attached, and only to a real stream");
    // This is legal, but NVIDIA's note on Tegra advises against it.
    if (!stream->pending.empty() && flags == HOST && has_fault("no-callbacks"))
        return complain(INVALID_VALUE, "an attachment to the host behind other work needs a callback thread");
    // This simulates a driver that changes the protection of each page, at 10 ms a megabyte.
    if (has_fault("slow-attach")) usleep(found->second.bytes / 100);
    found->second.pending_attachments++;
    enqueue(stream, [=] {
        auto memory = allocations.find(address);
        if (memory == allocations.end()) return poison(ILLEGAL_ADDRESS, "memory was freed before it was attached");
        memory->second.pending_attachments--;
        memory->second.attachment = (Attachment)flags;
        memory->second.stream = stream;
    });
    return OK;
}

// Gives the stand-in for libnvcuvid an output surface, which holds `bytes` only once the stream has got to it.
EXPORT xavier_sim_map(u64* address, const u8* bytes, size_t len, Stream* stream) {
    std::unique_lock<std::mutex> lock(driver_lock);
    if (int code = allocate(address, len, DEVICE_ONLY)) return code;
    enqueue(stream, [=, to = *address, picture = std::vector<u8>(bytes, bytes + len)] {
        if (u8* target = gpu_view(to, len, stream)) memcpy(target, picture.data(), len);
    });
    return OK;
}

EXPORT xavier_sim_unmap(u64 address) {
    std::unique_lock<std::mutex> lock(driver_lock);
    return release(address, false);
}
