//! Lets the hottest loops use instructions that the oldest x86-64 processors lack.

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
