// The kernels of `sort` and `argsort`, which sort each row of an array. src/backend/gpu/axis/sort.rs launches them.
#include "arrays/radix.cuh"
#include "arrays/short_rows.cuh"

// Doubles need more registers, so fewer of their blocks fit on an SM. The oldest GPUs have less shared memory.
#if __CUDA_ARCH__ >= 700
#define RADIX_BLOCKS(Bits, IS_FLOAT) (sizeof(Bits) == 8 && IS_FLOAT ? 3 : 4)
#else
#define RADIX_BLOCKS(Bits, IS_FLOAT) 2
#endif

// Signed and unsigned integers share their kernels.
#define RADIX_KERNELS(suffix, Bits, IS_FLOAT)                                                                 \
    KERNEL(count_digits_##suffix, arrays::RADIX, RADIX_BLOCKS(Bits, IS_FLOAT))(arrays::RadixLaunch launch) {  \
        arrays::count_digits<Bits, IS_FLOAT>(launch);                                                         \
    }                                                                                                         \
    KERNEL(sort_pass_##suffix, arrays::RADIX, RADIX_BLOCKS(Bits, IS_FLOAT))(arrays::RadixLaunch launch) {     \
        arrays::sort_by_digit<Bits, IS_FLOAT, false>(launch);                                                 \
    }                                                                                                         \
    KERNEL(argsort_pass_##suffix, arrays::RADIX, RADIX_BLOCKS(Bits, IS_FLOAT))(arrays::RadixLaunch launch) {  \
        arrays::sort_by_digit<Bits, IS_FLOAT, true>(launch);                                                  \
    }

RADIX_KERNELS(8, u8, false)
RADIX_KERNELS(16, u16, false)
RADIX_KERNELS(32, u32, false)
RADIX_KERNELS(64, u64, false)
RADIX_KERNELS(f32, u32, true)
RADIX_KERNELS(f64, u64, true)

KERNEL(sort_short_rows, arrays::SHORT_ROW_THREADS, 2)(arrays::ShortRowLaunch launch) { arrays::sort_short_rows(launch); }
