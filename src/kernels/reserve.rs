//! An allocator that lets a call end with an error when memory runs out, where Rust's own would abort the process.
//!
//! tmlp asks for whatever grows with its input in a way that can fail. But once memory is nearly gone, the next small
//! allocation fails too, in tmlp or in a library, and that one can't. So some address space is set aside. An allocation
//! that fails gives part of it back to the system and tries again, and running jobs then stop at their next check.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ffi::c_void,
    ptr,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering},
};

/// The C library asks the system for a megabyte or more at a time, so a smaller piece might not help it.
const PIECE_BYTES: usize = 2 << 20;
/// Together they cover what the threads of a job take between two checks. They are never touched, so they take no RAM.
const PIECES: usize = 16;
/// A larger request is one that grows with the input, and so can fail by itself.
const LARGEST_DRAW: usize = 8 << 20;
/// The last pieces are only for requests as small as an error's message, so that the error can always be made.
const SMALL_DRAW: usize = 4 << 10;
const PIECES_FOR_SMALL_DRAWS: usize = 2;

static RESERVE: [AtomicPtr<c_void>; PIECES] = [const { AtomicPtr::new(ptr::null_mut()) }; PIECES];
static IS_WHOLE: AtomicBool = AtomicBool::new(false);
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);

/// How often an allocation has needed the reserve.
#[inline]
pub fn shortages() -> usize {
    SHORTAGES.load(Ordering::Relaxed)
}

/// Sets aside what the reserve lacks, and returns whether at least half of it is there. A call shouldn't start with less.
#[inline]
pub fn refill() -> bool {
    IS_WHOLE.load(Ordering::Relaxed) || map_missing_pieces()
}

#[cold]
fn map_missing_pieces() -> bool {
    // This comes first, so that it can't hide a piece that another thread takes meanwhile.
    IS_WHOLE.store(true, Ordering::SeqCst);
    for slot in RESERVE.iter().filter(|slot| slot.load(Ordering::SeqCst).is_null()) {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping, at an address of the kernel's choice, touches no existing memory.
        let piece = unsafe { libc::mmap(ptr::null_mut(), PIECE_BYTES, access, kind, -1, 0) };
        if piece == libc::MAP_FAILED {
            IS_WHOLE.store(false, Ordering::SeqCst);
            return RESERVE.iter().filter(|slot| !slot.load(Ordering::SeqCst).is_null()).count() >= PIECES / 2;
        }
        // Another thread may have filled the slot too.
        give_back(slot, piece);
    }
    true
}

/// Unmaps the piece in `slot`, and puts `replacement` there. Returns whether there was one.
fn give_back(slot: &AtomicPtr<c_void>, replacement: *mut c_void) -> bool {
    let piece = slot.swap(replacement, Ordering::SeqCst);
    if !piece.is_null() {
        // SAFETY: a slot holds only mappings of this size, which nothing uses, and the swap gave this one to us alone.
        unsafe { libc::munmap(piece, PIECE_BYTES) };
    }
    !piece.is_null()
}

/// Tries `allocate` again after each piece that it gives back.
#[cold]
fn draw_on_reserve(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    if bytes > LARGEST_DRAW {
        return ptr::null_mut();
    }
    SHORTAGES.fetch_add(1, Ordering::Relaxed);
    let usable = if bytes > SMALL_DRAW { PIECES - PIECES_FOR_SMALL_DRAWS } else { PIECES };
    for slot in &RESERVE[..usable] {
        if give_back(slot, ptr::null_mut()) {
            IS_WHOLE.store(false, Ordering::SeqCst);
            let block = allocate();
            if !block.is_null() {
                return block;
            }
        }
    }
    ptr::null_mut()
}

#[inline]
fn with_reserve(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() { draw_on_reserve(bytes, allocate) } else { block }
}

/// The system's allocator, with the reserve behind it. The C libraries and the command make it their global one.
pub struct Allocator;

// SAFETY: every block comes from `System` and goes back to it, with the caller's own arguments. A failed call changes
// nothing, so it may be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the same conditions.
        with_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the same conditions.
        with_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller meets the same conditions.
        with_reserve(new_size, || unsafe { System.realloc(block, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller meets the same conditions.
        unsafe { System.dealloc(block, layout) }
    }
}
