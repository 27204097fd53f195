//! Large buffers that are used at random, where finding each 4 KiB page would cost more than reading it.

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Makes room for `len` items in all, on huge pages if they fill some and the system has them.
pub(super) fn reserve<T>(items: &mut Vec<T>, len: usize) {
    if len <= items.capacity() {
        return;
    }
    let mut larger = Vec::with_capacity(len);
    advise(larger.spare_capacity_mut());
    larger.append(items);
    *items = larger;
}

#[cfg(target_os = "linux")]
fn advise<T>(room: &mut [T]) {
    let (start, bytes) = (room.as_mut_ptr().cast::<u8>(), size_of_val(room));
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies in `room`, and the advice changes no byte. Failure is harmless.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise<T>(_: &mut [T]) {}
