// Predicts a macroblock's motion vector from its neighbours' (clauses 8.4.1.1 and 8.4.1.3).
#pragma once
#include "params.cuh"

namespace h264 {

DEVICE Mode outside_mode() { return {0, 0, 0, 0, 0, OUTSIDE}; }

DEVICE int median(int a, int b, int c) { return maximum(minimum(a, b), minimum(maximum(a, b), c)); }

// The macroblocks that the standard calls A, B and C. One that is not inter has the vector 0.
struct Neighbours {
    // The diagonal neighbour lies above right or, in the last column, above left.
    Mode left, above, diagonal;
    bool is_last_column;

    DEVICE Vector predicted_vector() const {
        Vector a = left.vector(), b = above.vector(), c = diagonal.vector();
        // A sole inter neighbour gives its own vector, which is then the sum of the three.
        if ((left.kind == INTER) + (above.kind == INTER) + (diagonal.kind == INTER) == 1)
            return {a.x + b.x + c.x, a.y + b.y + c.y};
        return {median(a.x, b.x, c.x), median(a.y, b.y, c.y)};
    }

    // Returns the vector of a skipped macroblock.
    DEVICE Vector skip_vector() const {
        auto forces_zero = [](Mode mode) {
            return mode.kind == OUTSIDE || (mode.kind == INTER && !mode.packed_vector);
        };
        return forces_zero(left) || forces_zero(above) ? Vector{0, 0} : predicted_vector();
    }
};

// Returns the number that stands for a signed value in an Exp-Golomb code (clause 9.1.1).
DEVICE u32 signed_code_number(int value) { return value > 0 ? 2 * value - 1 : -2 * value; }

// Returns the length in bits of the difference between a vector and its prediction.
DEVICE int vector_bits(Vector vector, Vector predicted) {
    auto length = [](int difference) { return 2 * highest_bit(2 * absolute(difference) + 1) + 1; };
    return length(vector.x - predicted.x) + length(vector.y - predicted.y);
}

}  // namespace h264
