// Memory mappings and coroutines on Linux.
#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <vector>

#include "system.h"

Mappings map_twice(size_t bytes) {
    int file = syscall(SYS_memfd_create, "simulated-gpu", 0);
    if (file < 0 || ftruncate(file, bytes)) return {};
    void* for_cpu = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    auto guarded = (unsigned char*)mmap(nullptr, bytes + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool failed = for_cpu == MAP_FAILED || guarded == MAP_FAILED ||
                  mmap(guarded + GUARD, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED;
    close(file);
    if (failed && for_cpu != MAP_FAILED) munmap(for_cpu, bytes);
    if (failed && guarded != MAP_FAILED) munmap(guarded, bytes + 2 * GUARD);
    return failed ? Mappings{} : Mappings{(unsigned char*)for_cpu, guarded + GUARD};
}

void unmap(Mappings mappings, size_t bytes) {
    munmap(mappings.for_cpu, bytes);
    munmap(mappings.for_gpu - GUARD, bytes + 2 * GUARD);
}

void set_accessible(void* address, size_t bytes, bool is_accessible) {
    mprotect(address, bytes, is_accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

constexpr size_t STACK_BYTES = 64 << 10;

static struct {
    jmp_buf resume;
    std::vector<char> stack;
} coroutines[1024];
static jmp_buf scheduler;

void resume_coroutine(unsigned number, void (*main)()) {
    if (_setjmp(scheduler)) return;
    auto& coroutine = coroutines[number];
    if (!coroutine.stack.empty()) _longjmp(coroutine.resume, 1);
    coroutine.stack.resize(STACK_BYTES);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {coroutine.stack.data(), 0, STACK_BYTES};
    makecontext(&start, main, 0);
    setcontext(&start);
}

void yield_coroutine(unsigned number) {
    if (!_setjmp(coroutines[number].resume)) _longjmp(scheduler, 1);
}
