//! Huge pages for large arrays. Rows are read at random, which with small pages misses the TLB at every row.

const HUGE_PAGE: usize = 1 << 21;

/// Asks the kernel to back the whole huge pages within `memory` as such. It is advice, and may be ignored.
pub fn prefer_huge<T>(memory: &mut [T]) {
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > HUGE_PAGE {
        // SAFETY: the range lies within `memory`, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}
