// Simulates streams. Their work runs as late as CUDA allows, which is when someone waits for it.
#include <set>

#include "simulator.h"

static std::set<Stream*> streams;

bool any_stream_is_busy() {
    for (Stream* stream : streams)
        if (!stream->pending.empty()) return true;
    return false;
}

void enqueue(Stream* stream, std::function<void()> work) {
    stream->pending.push_back(std::move(work));
    stream->was_polled = false;
    protect_managed_pages();
}

static int drain(Stream* stream) {
    for (; !stream->pending.empty() && !poisoned(); stream->pending.pop_front()) stream->pending.front()();
    // After a fault the pages stay as they were, which is the worst that a real driver could do.
    if (!poisoned()) protect_managed_pages();
    return poisoned();
}

EXPORT cuStreamCreate(Stream** stream, unsigned) {
    ENTER;
    streams.insert(*stream = new Stream);
    return OK;
}

EXPORT cuStreamQuery(Stream* stream) {
    ENTER;
    // Whether a wait ends while it polls depends on the machine's load. With this fault, none ever does.
    if (has_fault("slow-gpu")) return NOT_READY;
    if (stream->pending.empty() || stream->was_polled) return drain(stream);
    stream->was_polled = true;
    return NOT_READY;
}

EXPORT cuStreamSynchronize(Stream* stream) {
    ENTER;
    return drain(stream);
}

EXPORT cuStreamDestroy_v2(Stream* stream) {
    ENTER;
    // The object stays, since an allocation may still be attached to it.
    return streams.erase(stream) ? drain(stream) : INVALID_VALUE;
}
