// Joins the runs into the slice's payload, and writes that to the host as a NAL unit (clauses 7.3.1 and 7.4.1).
#include "../lookback.cuh"
#include "warp.cuh"

namespace h264 {

// Sums `value(run)` over the runs before `end`. A whole warp calls this.
template <class Value>
DEVICE u32 sum_of_runs(const Picture& picture, int end, Value value) {
    u32 sum = 0;
    for (int run = lane_index(); run < end; run += 32) sum += value(picture.array<RunSummary>(picture.runs)[run]);
    return group_sum<32>(sum);
}

// Returns 32 bits of the slice, from bit `start` of a run on. Zeros follow the slice's end.
DEVICE u32 gather_word(const Picture& picture, int run, u32 start) {
    u32 word = 0;
#pragma unroll 1
    for (u32 filled = 0; filled < 32 && run < picture.run_count(); run++, start = 0) {
        u32 left = picture.array<RunSummary>(picture.runs)[run].bits - start;
        if (!left) continue;
        const u32* words = picture.array<u32>(picture.run_words) + run * RUN_WORDS + start / 32;
        word |= funnel_left(start % 32 + left > 32 ? words[1] : 0, words[0], start) >> filled;
        filled += left;
    }
    return word;
}

// Returns whether an emulation_prevention_three_byte must come before a byte. Each one starts a new count of zeros.
DEVICE bool needs_escape(const u8* payload, u32 index) {
    if (likely(payload[index] > 3)) return false;
    u32 zeros = 0;
    while (zeros < index && payload[index - 1 - zeros] == 0) zeros++;
    return zeros >= 2 && zeros % 2 == 0;
}

}  // namespace h264

// A warp writes those words of the payload that start within one run.
KERNEL(h264_join_runs, 32, 16)(const h264::Batch batch) {
    using namespace h264;
    auto [picture, run] = task_of(batch, block_index());
    if (run >= picture.run_count()) return;
    if (lane_index() == 0) picture.array<u64>(picture.progress)[run] = 0;
    u32 length = picture.array<RunSummary>(picture.runs)[run].bits;
    if (!length) return;
    u32 start = sum_of_runs(picture, run, [](const RunSummary& earlier) { return earlier.bits; });
    for (u32 word = (start + 31) / 32 + lane_index(); 32 * word < start + length; word += 32)
        picture.array<u32>(picture.payload)[word] = pick_bytes(gather_word(picture, run, 32 * word - start), 0, 0x0123);
}

// A warp escapes one piece of the payload. The last one writes the report.
KERNEL(h264_escape, 32, 16)(const h264::Batch batch) {
    using namespace h264;
    // Shorter pieces would only add to the work of placing them.
    constexpr int MIN_PIECE_BYTES = 512;
    auto [picture, piece] = draw_task(batch);
    int runs = picture.run_count(), lane = lane_index();
    if (piece >= runs) return;
    int bytes = (sum_of_runs(picture, runs, [](const RunSummary& run) { return run.bits; }) + 7) / 8;
    int piece_bytes = maximum((bytes + runs - 1) / runs, MIN_PIECE_BYTES);
    int first = piece * piece_bytes, end = minimum(first + piece_bytes, bytes);
    if (first >= end) return;
    const u8* payload = picture.array<u8>(picture.payload);
    u32 length = 0;
    for (int index = first + lane; index < end; index += 32) length += 1 + needs_escape(payload, index);
    length = group_sum<32>(length);
    // h264_join_runs has cleared the progress words, so any epoch but 0 will do.
    u32 offset = place_run(picture.array<u64>(picture.progress) + piece, piece, 1, length);
    if (end == bytes) {
        u32 oversized = sum_of_runs(picture, runs, [](const RunSummary& run) { return run.has_oversized; });
        int moving = sum_of_runs(picture, runs, [](const RunSummary& run) { return run.moving; });
        u32 noise_qp = sum_of_runs(picture, runs, [](const RunSummary& run) { return run.noise_qp; });
        if (lane == 0) *picture.report = {offset + length, oversized, moving, noise_qp};
    }
    if (offset + length > picture.capacity) return;
    u8* output = (u8*)(picture.report + 1) + offset;
    for (int start = first; start < end; start += 32) {
        int index = start + lane;
        bool is_escaped = index < end && needs_escape(payload, index);
        u32 escapes = ballot(is_escaped);
        u8* place = output + lane + count_ones(escapes & ((1u << lane) - 1));
        if (is_escaped) *place++ = 3;
        if (index < end) *place = payload[index];
        output += 32 + count_ones(escapes);
    }
}
