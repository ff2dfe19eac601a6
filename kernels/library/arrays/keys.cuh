// Maps elements to unsigned keys that sort as NumPy sorts the elements. `KeyOrder` in src/base/scalar.rs does the same.
#pragma once
#include "platform.cuh"

namespace arrays {

template <class Bits>
constexpr Bits SIGN_BIT = (Bits)((Bits)1 << (8 * sizeof(Bits) - 1));

// Both zeros get one key, and every NaN gets the highest. Elements therefore cannot be recovered from their keys.
// A caller passes a `zero` that the compiler cannot see through to have the key computed again instead of kept.
template <class Bits>
DEVICE Bits float_key(Bits bits, u32 zero = 0) {
    constexpr Bits INFINITE = (Bits)(sizeof(Bits) == 4 ? 0x7f800000 : 0x7ffull << 52);
    Bits magnitude = bits & (SIGN_BIT<Bits> - 1 - zero);
    Bits key = bits & SIGN_BIT<Bits> ? SIGN_BIT<Bits> - magnitude : SIGN_BIT<Bits> + magnitude;
    return magnitude > INFINITE ? ~(Bits)0 : key;
}

// `flip` is the sign bit for a signed integer, and otherwise 0.
template <bool IS_FLOAT, class Bits>
DEVICE Bits key_of(Bits bits, Bits flip) {
    return IS_FLOAT ? float_key(bits) : (Bits)(bits ^ flip);
}

}  // namespace arrays
