// The 4x4 and 8x8 transforms (clauses 8.5.12.2 and 8.5.13.2). A group of N lanes transforms one NxN block.
//
// Only the inverse must match the decoder bit for bit. The forward transform is its transpose, in floating point.
#pragma once
#include "warp.cuh"

namespace h264 {

// One warp transposes its blocks through this shared memory.
// Each row is padded by one word, to avoid shared-memory bank conflicts.
struct TransposeScratch {
    u32 words[32 * 9];
};

template <int N, class T>
DEVICE void transpose(TransposeScratch& scratch, T (&values)[N]) {
    int row = lane_index() % N;
    T* block = (T*)scratch.words + (lane_index() - row) * (N + 1);
    sync_warp();
#pragma unroll
    for (int i = 0; i < N; i++) block[row * (N + 1) + i] = values[i];
    sync_warp();
#pragma unroll
    for (int i = 0; i < N; i++) values[i] = block[i * (N + 1) + row];
}

DEVICE void forward_pass(float (&x)[4]) {
    float outer_sum = x[0] + x[3], inner_sum = x[1] + x[2], outer = x[0] - x[3], inner = x[1] - x[2];
    x[0] = outer_sum + inner_sum;
    x[1] = outer + 0.5f * inner;
    x[2] = outer_sum - inner_sum;
    x[3] = 0.5f * outer - inner;
}

DEVICE void forward_pass(float (&x)[8]) {
    float even[4] = {x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]};
    float d0 = x[0] - x[7], d1 = x[1] - x[6], d2 = x[2] - x[5], d3 = x[3] - x[4];
    forward_pass(even);
    float a = d1 + d2 + 1.5f * d0, b = d0 - d3 - 1.5f * d2, c = d0 + d3 - 1.5f * d1, d = d1 - d2 + 1.5f * d3;
#pragma unroll
    for (int i = 0; i < 4; i++) x[2 * i] = even[i];
    x[1] = a + 0.25f * d;
    x[3] = b + 0.25f * c;
    x[5] = c - 0.25f * b;
    x[7] = 0.25f * a - d;
}

DEVICE void inverse_pass(int (&d)[4]) {
    int e0 = d[0] + d[2], e1 = d[0] - d[2], e2 = (d[1] >> 1) - d[3], e3 = d[1] + (d[3] >> 1);
    d[0] = e0 + e3;
    d[1] = e1 + e2;
    d[2] = e1 - e2;
    d[3] = e0 - e3;
}

DEVICE void inverse_pass(int (&d)[8]) {
    int even[4] = {d[0], d[2], d[4], d[6]};
    inverse_pass(even);
    int e1 = d[5] - d[3] - d[7] - (d[7] >> 1), e3 = d[1] + d[7] - d[3] - (d[3] >> 1);
    int e5 = d[7] - d[1] + d[5] + (d[5] >> 1), e7 = d[3] + d[5] + d[1] + (d[1] >> 1);
    int odd[4] = {e7 - (e1 >> 2), (e3 >> 2) - e5, e3 + (e5 >> 2), e1 + (e7 >> 2)};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        d[i] = even[i] + odd[i];
        d[7 - i] = even[i] - odd[i];
    }
}

// Each lane gives a row of differences, and gets a column of coefficients.
template <int N>
DEVICE void forward_transform(TransposeScratch& scratch, float (&values)[N]) {
    forward_pass(values);
    transpose(scratch, values);
    forward_pass(values);
}

// Each lane gives a column of scaled coefficients and a row of the prediction, and gets that row reconstructed
// (clause 8.5.14).
template <int N>
DEVICE Row<N> add_inverse_transform(TransposeScratch& scratch, int (&values)[N], Row<N> prediction) {
    transpose(scratch, values);
    inverse_pass(values);
    transpose(scratch, values);
    // The first value reaches every result unshifted, so this rounds them all.
    values[0] += 32;
    inverse_pass(values);
    transpose(scratch, values);
#pragma unroll
    for (int x = 0; x < N; x++) values[x] = clamp(prediction[x] + (values[x] >> 6), 0, 255);
    return Row<N>::pack(values);
}

}  // namespace h264
