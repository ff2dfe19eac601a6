// Simulates streams. Their work runs as late as CUDA allows, which is when someone waits for it.
#include <set>

#include "simulator.h"

// A null handle names the default stream.
static Stream default_stream;
static std::set<Stream*> streams{&default_stream};

static Stream* or_default(Stream* stream) { return stream ? stream : &default_stream; }

bool any_stream_is_busy() {
    for (Stream* stream : streams)
        if (!stream->pending.empty()) return true;
    return false;
}

void enqueue(Stream* stream, std::function<void()> work) {
    stream = or_default(stream);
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
    stream = or_default(stream);
    // Whether a wait ends while it polls depends on the machine's load. With this fault, none ever does.
    if (has_fault("slow-gpu")) return NOT_READY;
    if (stream->pending.empty() || stream->was_polled) return drain(stream);
    stream->was_polled = true;
    return NOT_READY;
}

EXPORT cuStreamSynchronize(Stream* stream) {
    ENTER;
    return drain(or_default(stream));
}

EXPORT cuCtxSynchronize() {
    ENTER;
    for (Stream* stream : streams) drain(stream);
    return poisoned();
}

// An event remembers its stream, and whoever waits for the event or queries it first runs all of that stream's work.
EXPORT cuEventCreate(Stream*** event, unsigned) {
    ENTER;
    *event = new Stream*();
    return OK;
}

EXPORT cuEventRecord(Stream** event, Stream* stream) {
    ENTER;
    *event = or_default(stream);
    return OK;
}

EXPORT cuStreamWaitEvent(Stream*, Stream** event, unsigned) {
    ENTER;
    return *event ? drain(*event) : OK;
}

EXPORT cuEventQuery(Stream** event) {
    ENTER;
    return *event ? drain(*event) : OK;
}

EXPORT cuEventDestroy_v2(Stream** event) {
    ENTER;
    delete event;
    return OK;
}

EXPORT cuStreamDestroy_v2(Stream* stream) {
    ENTER;
    // The object stays, since an allocation may still be attached to it.
    return streams.erase(stream) ? drain(stream) : INVALID_VALUE;
}
