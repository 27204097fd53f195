//! Has freed memory go back to the system, so that the resident size follows the budget.

/// Left alone, glibc learns to keep up to 64 MiB of freed buffers for each thread, and the threads of one job
/// after another add up to several budgets. Buffers below these sizes are still reused, which saves page faults.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn limit_hoarding(memory: usize, lanes: usize) {
    let large = (memory / 16 / lanes.max(2)).clamp(1 << 20, 4 << 20) as i32;
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, large), (libc::M_TRIM_THRESHOLD, 2 * large)] {
        // SAFETY: it takes no pointers, and only changes where later allocations come from.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn limit_hoarding(_: usize, _: usize) {}

/// Returns freed memory that lies between live allocations, which only the thread that had it would use again.
pub(in crate::actors) fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointers, and only releases pages that hold no allocation.
    unsafe {
        libc::malloc_trim(0);
    }
}
