// Writes the macroblocks of the slice (clauses 7.3.4 and 7.3.5). Each run of macroblocks gets its own string of bits.
#include "cavlc.cuh"
#include "intra_prediction.cuh"

namespace h264 {

// The header of a macroblock, without its skip run, is never longer than this.
constexpr int MAX_HEADER_BITS = 96;

DEVICE Neighbours neighbours_of(const Picture& picture, Position at) {
    auto mode_at = [&](int x, int y) { return x >= 0 && y >= 0 ? mode_of(picture.macroblock(x, y)) : outside_mode(); };
    bool is_last_column = at.x + 1 == (int)picture.columns.value;
    return {mode_at(at.x - 1, at.y), mode_at(at.x, at.y - 1), mode_at(at.x + (is_last_column ? -1 : 1), at.y - 1),
            is_last_column};
}

// Returns the last macroblock before this lane's that has its bit in `mask`, or -1. A whole warp calls this.
DEVICE int last_before(const RunSummary* runs, int run, u32 RunSummary::*mask) {
    int lane = lane_index(), earlier = -1;
#pragma unroll 1
    for (int end = run; end > 0 && earlier < 0; end -= 32) {
        int other = end - 1 - lane;
        u32 bits = other >= 0 ? runs[other].*mask : 0;
        earlier = -least_of_groups<1>(bits ? -(RUN_MACROBLOCKS * other + highest_bit(bits)) : 1);
    }
    u32 own = runs[run].*mask & ((1u << lane) - 1);
    return own ? RUN_MACROBLOCKS * run + highest_bit(own) : earlier;
}

// Returns the lower quartile of the lanes' values that are not 0. That leaves out both what moves and what is black.
DEVICE u32 quiet_noise_qp(u32 noise_qp) {
    u32 rank = count_ones(ballot(noise_qp > 0)) * 3 / 4, quartile = 0;
#pragma unroll
    for (u32 bit = 32; bit; bit /= 2) quartile += count_ones(ballot(noise_qp >= quartile + bit)) > rank ? bit : 0;
    return quartile;
}

// Writes macroblock_layer() up to its residual.
DEVICE void put_header(LaneWriter& writer, const Picture& picture, Mode mode, const Neighbours& neighbours,
                       int previous_qp) {
    bool is_intra = mode.kind == INTRA;
    // The mb_type is I_NxN or P_L0_16x16, and the intra types come after five inter types in a P slice.
    writer.put_unsigned(is_intra && !picture.is_key ? 5 : 0);
    if (is_intra) {
        // This is transform_size_8x8_flag.
        writer.put(1, 1);
#pragma unroll 1
        for (int block = 0; block < 4; block++) {
            int own = mode.luma_mode(block),
                predicted = predicted_luma_mode(mode, neighbours.left, neighbours.above, block);
            writer.put(own == predicted ? 1 : own - (own > predicted), own == predicted ? 1 : 4);
        }
        writer.put_unsigned(mode.chroma_mode);
    } else {
        writer.put_signed(mode.vector().x - neighbours.predicted_vector().x);
        writer.put_signed(mode.vector().y - neighbours.predicted_vector().y);
    }
    writer.put_unsigned(PATTERN_NUMBERS[is_intra][mode.pattern]);
    // An inter macroblock has its transform_size_8x8_flag here, and only if it has luma levels.
    if (!is_intra && mode.pattern % 16) writer.put(1, 1);
    if (mode.pattern) writer.put_signed(mode.qp - previous_qp);
}

}  // namespace h264

// A warp finds out which macroblocks of one run are skipped. That depends on their neighbours' final vectors.
KERNEL(h264_find_skips, 32, 16)(const h264::Batch batch) {
    using namespace h264;
    auto [picture, run] = task_of(batch, block_index());
    if (run >= picture.run_count()) return;
    int index = RUN_MACROBLOCKS * run + lane_index();
    Mode mode = outside_mode();
    bool is_coded = false;
    int agreement = 0, noise_qp = 0;
    if (index < picture.count()) {
        Position at = position_of(picture, index);
        Macroblock& macroblock = picture.macroblock(at.x, at.y);
        mode = mode_of(macroblock);
        is_coded = mode.kind == INTRA || mode.pattern || !(mode.vector() == neighbours_of(picture, at).skip_vector());
        noise_qp = macroblock.noise_qp;
        Vector vector = mode.vector(), former = Vector::unpack(macroblock.reference_vector);
        agreement = vector.x * former.x + vector.y * former.y;
        u32 drift = macroblock.drift, reversed = drift >> 4 | drift << 4;
        if (!agreement)
            agreement = count_ones(drift & macroblock.former_drift) - count_ones(reversed & macroblock.former_drift);
        if (mode.kind == INTER) macroblock.velocity = vector.times(16 * reciprocal(picture.distance)).packed();
        if (mode.packed_vector && picture.is_reference) macroblock.reference_vector = mode.packed_vector;
    }
    int moving = count_ones(ballot(agreement > 0)) - count_ones(ballot(agreement < 0));
    RunSummary summary = {ballot(is_coded), ballot(mode.pattern), moving, quiet_noise_qp(noise_qp), 0, 0};
    if (lane_index() == 0) picture.array<RunSummary>(picture.runs)[run] = summary;
}

// A warp writes one run. Each lane writes one macroblock's header, and then all of them share each residual.
KERNEL(h264_write_runs, 32, 16)(const h264::Batch batch) {
    using namespace h264;
    static SHARED LaneWords header_words[32], block_words[32];
    auto [picture, run] = task_of(batch, block_index());
    if (run >= picture.run_count()) return;
    RunSummary* runs = picture.array<RunSummary>(picture.runs);
    int lane = lane_index(), index = RUN_MACROBLOCKS * run + lane;
    int skipped = index - 1 - last_before(runs, run, &RunSummary::coded),
        last_with_qp = last_before(runs, run, &RunSummary::with_residual);

    LaneWriter header = {header_words[lane]};
    if (index == 0) {
        header.put(picture.header[0], minimum((int)picture.header_bits, 32));
        header.put(picture.header[1], maximum((int)picture.header_bits - 32, 0));
    }
    if (index < picture.count()) {
        Position at = position_of(picture, index);
        Macroblock& macroblock = picture.macroblock(at.x, at.y);
        Mode mode = mode_of(macroblock);
        int previous_qp = last_with_qp < 0 ? picture.qp : mode_of(picture.macroblock(last_with_qp, 0)).qp;
        macroblock.decoded_qp = mode.pattern ? mode.qp : previous_qp;
        bool is_coded = runs[run].coded >> lane & 1;
        if (!picture.is_key && (is_coded || index == picture.count() - 1)) header.put_unsigned(skipped + !is_coded);
        if (is_coded) put_header(header, picture, mode, neighbours_of(picture, at), previous_qp);
    }
    header.flush();

    RunWriter output = {picture.array<u32>(picture.run_words) + run * RUN_WORDS};
    u32 unwritten = header.length;
    bool has_oversized = false;
#pragma unroll 1
    for (u32 rest = runs[run].with_residual; rest; rest &= rest - 1) {
        int next = highest_bit(rest & -rest);
        output.append(header.words, lane <= next ? unwritten : 0);
        if (lane <= next) unwritten = 0;
        LaneWriter block = {block_words[lane]};
        put_residual(block, picture, position_of(picture, RUN_MACROBLOCKS * run + next));
        block.flush();
        u32 end = warp_inclusive_sum(block.length);
        // The host codes such a picture again with a higher QP, so its bits do not matter.
        has_oversized = ballot(end > MAX_MACROBLOCK_BITS - MAX_HEADER_BITS);
        if (has_oversized) break;
        output.append(block.words, block.length, end);
    }
    output.append(header.words, unwritten);
    // The slice ends with the rbsp_stop_one_bit (clause 7.3.2.11).
    block_words[lane][0] = 1u << 31;
    output.append(block_words[lane], index == picture.count() - 1);
    if (lane == 0) runs[run].bits = output.length, runs[run].has_oversized = has_oversized;
}
