// The steps that end the coding of every macroblock, and the choice of its QP.
#pragma once
#include "residual.cuh"

namespace h264 {

// Returns the number of pictures in which all of the macroblock has been still, or 0 in a moving view.
DEVICE int age_of(const Picture& picture, const Macroblock& macroblock) {
    if (!picture.has_background) return 0;
    Row<4> ages = *(const Row<4>*)macroblock.ages;
    return minimum(minimum(ages[0], ages[1]), minimum(ages[2], ages[3]));
}

// What has long been still will probably stay so. Many pictures then copy it, so it deserves a finer quantiser.
// The step shrinks as the noise of the running mean does, which is 3 QP for each doubling of the age.
DEVICE int qp_for_age(const Picture& picture, int age) {
    int lower = 1 + 3 * rough_log2(age + 1);
    return age ? maximum(picture.change_qp - lower, (int)picture.still_qp) : picture.qp;
}

DEVICE Mode mode_of(const Macroblock& macroblock) { return __builtin_bit_cast(Mode, macroblock.mode); }

// Intra prediction treats the blocks of an inter macroblock as if they had the DC mode (clause 8.3.2.1).
DEVICE Mode inter_mode(Vector vector, int qp) { return {vector.packed(), 0x2222, 0, 0, (u32)qp, INTER}; }

// Turns `samples` from the luma prediction of an inter macroblock into its reconstruction, and returns luma's part of
// the coded_block_pattern.
DEVICE int code_inter_luma(TransposeScratch& scratch, const Quantiser<8>& quantiser, const LumaResidual& residual,
                           LumaRow& samples, Macroblock& macroblock) {
    u32 lanes = ballot(residual.gain > 0);
    samples = reconstruct_luma(scratch, quantiser, residual, samples, residual.gain > 0, lane_index() / 8, macroblock);
    return (lanes & 1) | (lanes >> 7 & 2) | (lanes >> 14 & 4) | (lanes >> 21 & 8);
}

DEVICE void mark_pending(Macroblock& macroblock) {
    if (lane_index() < 8) macroblock.last_row[lane_index()] = 0;
    if (lane_index() == 8) macroblock.mode = 0;
}

// Stores the finished macroblock, which releases the warps that wait for it.
DEVICE void publish(Macroblock& macroblock, Mode mode, LumaRow luma, ChromaRow chroma) {
    constexpr u64 READY = 1ull << 32;
    if (luma_position().y == 15) {
#pragma unroll
        for (int i = 0; i < 2; i++)
            store_coherent(&macroblock.last_row[luma_position().x / 4 + i], READY | luma.words[i]);
    }
    if (chroma_position().y == 7)
        store_coherent(&macroblock.last_row[4 + 2 * chroma_plane() + chroma_position().x / 4], READY | chroma.words[0]);
    if (lane_index() == 0) store_coherent(&macroblock.mode, __builtin_bit_cast(u64, mode));
    luma_row(macroblock.reconstruction) = luma;
    chroma_row(macroblock.reconstruction) = chroma;
}

}  // namespace h264
