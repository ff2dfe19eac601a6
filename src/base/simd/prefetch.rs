//! The processor's hint to load memory into its cache ahead of use.
#![allow(unsafe_code)]

/// Tells the processor that the byte will soon be read. Any address is safe, even an invalid one.
#[inline(always)]
pub fn prefetch(_byte: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_byte.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the instruction never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _byte, options(nostack, readonly, preserves_flags));
    }
}

/// Works like `prefetch`, but for the second-level cache. A large area would push the present work out of the first.
#[inline(always)]
pub fn prefetch_to_l2(_byte: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_byte.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the instruction never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _byte, options(nostack, readonly, preserves_flags));
    }
}
