//! Lets the hottest loops use instructions that not every processor has.

/// Compiles its body twice, and runs the version that suits the processor. Only what is inlined into it gains.
macro_rules! tuned {
    ($body:expr) => {
        $crate::cpu::run(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use tuned;

#[inline(always)]
pub(crate) fn run<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if *modern::IS_THERE {
        // SAFETY: the processor has been found to have every feature that the function enables.
        return unsafe { modern::run(work) };
    }
    work()
}

/// Asks the processor to fetch an item that will be needed soon.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}

#[cfg(target_arch = "x86_64")]
mod modern {
    use std::arch::is_x86_feature_detected as has;
    use std::sync::LazyLock;

    pub static IS_THERE: LazyLock<bool> = LazyLock::new(|| {
        has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("movbe") && has!("popcnt")
    });

    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,movbe,popcnt")]
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
}
