//! Runs loops with the best vector instructions that this processor has.

/// Runs `work` compiled for AVX-512, for AVX2 with FMA, or for the baseline. `WARPLINE_SIMD=avx2` or `portable` lowers
/// the choice. Only inlined code gains, so the closure and all that it calls must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    return x86::run(work);
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::is_x86_feature_detected as has;
    use std::sync::LazyLock;

    enum InstructionSet {
        Baseline,
        Avx2,
        Avx512,
    }

    static CHOSEN: LazyLock<InstructionSet> = LazyLock::new(|| {
        let limit = std::env::var("WARPLINE_SIMD").unwrap_or_default();
        if limit == "portable" || !(has!("avx2") && has!("fma")) {
            InstructionSet::Baseline
        } else if limit == "avx2" || !(has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl")) {
            InstructionSet::Avx2
        } else {
            InstructionSet::Avx512
        }
    });

    #[inline(always)]
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        match *CHOSEN {
            InstructionSet::Baseline => work(),
            // SAFETY: This is only chosen if the processor has the features that the function enables.
            InstructionSet::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: As above.
            InstructionSet::Avx512 => unsafe { with_avx512(work) },
        }
    }

    #[target_feature(enable = "avx2,fma")]
    fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[target_feature(enable = "avx2,fma,avx512f,avx512dq,avx512bw,avx512vl")]
    fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
}
