// The running results of reductions and scans. Each starts as zeros, and takes and gives widened elements.
#pragma once
#include "elements.cuh"

namespace arrays {

struct WrappingSum {
    u64 sum;

    DEVICE void add(u64 wide) { sum += wide; }
    DEVICE void merge(WrappingSum other) { sum += other.sum; }
    DEVICE u64 result() const { return sum; }
    DEVICE u64 remainder() const { return 0; }
};

// Sums floats in a double.
struct DoubleSum {
    double sum;

    DEVICE void add(u64 wide) { sum += bits_double(wide); }
    DEVICE void merge(DoubleSum other) { sum += other.sum; }
    DEVICE u64 result() const { return double_bits(sum); }
    DEVICE u64 remainder() const { return 0; }
};

// Sums doubles, and beside them the rounding error of each addition (Knuth's two-sum).
struct CompensatedSum {
    double sum, error;

    DEVICE void add(u64 wide) {
        double term = bits_double(wide), total = sum + term, added = total - sum;
        error += (sum - (total - added)) + (term - added);
        sum = total;
    }
    DEVICE void merge(CompensatedSum other) { add(double_bits(other.sum)), error += other.error; }
    // An infinite term makes the error NaN.
    DEVICE u64 result() const { return double_bits(error == error ? sum + error : sum); }
    // Returns what rounding took from `result`.
    DEVICE u64 remainder() const {
        double rest = sum - (sum + error) + error;
        return double_bits(rest - rest == 0 ? rest : 0);
    }
};

// Keeps the highest of the ranks that `Ranking` gives.
struct HighestRank {
    u64 rank;

    DEVICE void add(u64 other) { rank = other > rank ? other : rank; }
    DEVICE void merge(HighestRank other) { add(other.rank); }
    DEVICE u64 result() const { return rank; }
    DEVICE u64 remainder() const { return 0; }
};

// Ranks elements so that both the minimum and the maximum are the highest. A NaN outranks every number.
struct Ranking {
    // The bits to invert: the sign bit of a signed type for a maximum, and all the others for a minimum.
    u64 flip;
    bool is_float;

    DEVICE bool finds_minimum() const { return flip & 1; }
    DEVICE u64 rank(u64 wide) const { return is_float && wide << 1 > 0x7ffull << 53 ? ~0ull : sortable(wide) ^ flip; }
    DEVICE u64 element(u64 rank) const { return is_float && rank == ~0ull ? 0x7ff8ull << 48 : sortable(rank ^ flip); }
    // Inverts the magnitude of a negative float, so that floats compare as signed integers. It is its own inverse.
    DEVICE u64 sortable(u64 wide) const { return is_float ? wide ^ (u64)((i64)wide >> 63) >> 1 : wide; }
};

}  // namespace arrays
