// Loads and stores elements whose type is known only at run time, so that one kernel serves many types.
//
// In between, an element is widened to 64 bits: an integer is extended, and a float becomes the bits of a double.
#pragma once
#include "platform.cuh"

namespace arrays {

// These are in the order of `ScalarType` in src/base/scalar.rs.
enum Scalar : u32 { U8, I8, U16, I16, U32, I32, U64, I64, F32, F64 };

// A thread loads this many elements before it uses any, to keep memory busy.
constexpr u32 BATCH = 8;

DEVICE u32 bytes_of(Scalar type) { return type >= F32 ? 4 << (type - F32) : 1 << type / 2; }
DEVICE u64 double_bits(double value) { return __builtin_bit_cast(u64, value); }
DEVICE double bits_double(u64 bits) { return __builtin_bit_cast(double, bits); }

template <class T>
DEVICE u64 widen(T value) { return value; }
DEVICE u64 widen(float value) { return double_bits(value); }
DEVICE u64 widen(double value) { return double_bits(value); }

// Calls `work` with a zero of the type.
template <class Work>
DEVICE void with_type(Scalar type, Work work) {
    switch (type) {
        case U8: return work((u8)0);
        case I8: return work((signed char)0);
        case U16: return work((u16)0);
        case I16: return work((i16)0);
        case U32: return work((u32)0);
        case I32: return work((int)0);
        case U64: return work((u64)0);
        case I64: return work((i64)0);
        case F32: return work((float)0);
        default: return work((double)0);
    }
}

// Loads `count` elements, at least one, that lie `stride` apart. The last one is repeated to fill the batch.
template <class T>
DEVICE void load_elements(const T* element, u64 stride, u32 count, T (&batch)[BATCH]) {
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
        batch[i] = *element;
        element += i + 1 < count ? stride : 0;
    }
}

// Works like `load_elements`, and widens them.
DEVICE void load_batch(const void* array, Scalar type, u64 first, u64 stride, u32 count, u64 (&batch)[BATCH]) {
    with_type(type, [&](auto zero) INLINED {
        decltype(zero) elements[BATCH];
        load_elements((const decltype(zero)*)array + first, stride, count, elements);
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) batch[i] = widen(elements[i]);
    });
}

// Returns how many of the indices `first`, `first + 2^step_log` and so on lie before `end`, up to a batch.
DEVICE u32 batch_count(u64 first, u64 end, u32 step_log) {
    return first >= end ? 0 : end - first >= BATCH << step_log ? BATCH : ((u32)(end - first - 1) >> step_log) + 1;
}

DEVICE void store_bits(void* array, u32 bytes, u64 index, u64 bits) {
    if (bytes == 8) ((u64*)array)[index] = bits;
    else if (bytes == 4) ((u32*)array)[index] = bits;
    else if (bytes == 2) ((u16*)array)[index] = bits;
    else ((u8*)array)[index] = bits;
}

DEVICE void store(void* array, Scalar type, u64 index, u64 wide) {
    store_bits(array, bytes_of(type), index, type == F32 ? float_bits(bits_double(wide)) : wide);
}

}  // namespace arrays
