//! The sizes in which the processor moves memory, and huge pages for large arrays.

/// Bytes in a cache line of x86-64, and in an AVX-512 register.
pub const CACHE_LINE: usize = 64;

/// Bytes in one of Linux's transparent huge pages on x86-64.
const HUGE_PAGE: usize = 1 << 21;

/// Asks the operating system to use huge pages for `memory`, if it holds at least two whole ones.
///
/// Rows are read at random, which with small pages misses the TLB at every row. This is advice, and may be ignored.
pub fn prefer_huge<T>(memory: &mut [T]) {
    let start = memory.as_mut_ptr().cast::<u8>();
    let bytes_to_boundary = start.addr().wrapping_neg() % HUGE_PAGE;
    let whole_pages = size_of_val(memory).saturating_sub(bytes_to_boundary) / HUGE_PAGE;
    if whole_pages > 1 {
        // SAFETY: the range lies within `memory`, and this advice changes no contents.
        unsafe { libc::madvise(start.add(bytes_to_boundary).cast(), whole_pages * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}
