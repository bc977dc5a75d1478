//! The only place that trusts a caller's pointer.
//!
//! The wrappers here have the layout of raw pointers and can't be built in Rust, so one can only have come from a C
//! caller, who promised that it is NULL or valid. That is the reason for every `unsafe` block in this file.

use crate::error::{TMLP_OK, tmlp_error, tmlp_status};
use std::{
    ffi::{CStr, OsStr, c_char},
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
    panic::{self, AssertUnwindSafe},
    path::Path,
    ptr, slice,
};
use tmlp::{Result, ensure, error};

/// No struct will ever be larger; a `struct_size` above this is uninitialised memory.
const LARGEST_STRUCT: usize = 4096;

#[inline]
fn check<T>(pointer: *const T, count: usize, name: &str) -> Result<()> {
    ensure!(!pointer.is_null(), InvalidArgument, "{name} is NULL");
    ensure!(pointer.is_aligned(), InvalidArgument, "{name} is not aligned to {} bytes", align_of::<T>());
    ensure!(count <= (1 << 47) / size_of::<T>().max(1), InvalidArgument, "{name} can't have {count} elements");
    Ok(())
}

/// `const T *`.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> In<T> {
    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    #[inline]
    pub fn get<'a>(self, name: &str) -> Result<&'a T> {
        Ok(&self.slice(1, name)?[0])
    }

    #[inline]
    pub fn optional<'a>(self, name: &str) -> Result<Option<&'a T>> {
        if self.is_null() { Ok(None) } else { self.get(name).map(Some) }
    }

    #[inline]
    pub fn slice<'a>(self, count: usize, name: &str) -> Result<&'a [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        check(self.0, count, name)?;
        // SAFETY: it is not NULL, so it is valid for `count` elements.
        Ok(unsafe { slice::from_raw_parts(self.0, count) })
    }

    /// A getter's result, or zero for NULL.
    pub fn read<R: Default>(self, getter: impl FnOnce(&T) -> R) -> R {
        self.optional("").ok().flatten().map(getter).unwrap_or_default()
    }
}

impl<T> In<In<T>> {
    /// An array of handles, none of them NULL.
    #[inline]
    pub fn handles<'a>(self, count: usize, name: &str) -> Result<&'a [&'a T]> {
        let pointers = self.slice(count, name)?;
        pointers.iter().try_for_each(|pointer| check(pointer.0, 1, "an element").map_err(|cause| cause.at(name)))?;
        // SAFETY: a valid pointer that isn't NULL has the layout and the meaning of a reference.
        Ok(unsafe { slice::from_raw_parts(pointers.as_ptr().cast(), count) })
    }
}

impl In<c_char> {
    fn bytes<'a>(self, name: &str) -> Result<&'a [u8]> {
        check(self.0, 1, name)?;
        // SAFETY: it is not NULL, so it is a C string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn text<'a>(self, name: &str) -> Result<&'a str> {
        str::from_utf8(self.bytes(name)?).map_err(|_| error!(InvalidArgument, "{name} is not UTF-8"))
    }

    pub fn path<'a>(self, name: &str) -> Result<&'a Path> {
        self.bytes(name).map(|bytes| Path::new(OsStr::from_bytes(bytes)))
    }
}

/// A `repr(C)` struct that starts with `struct_size`.
///
/// # Safety
/// Any bytes must be a value of it, as they are of integers, floats and pointers.
pub unsafe trait Growable: Copy {
    /// The smallest `struct_size` that makes sense.
    const SMALLEST: usize;
}

impl<T: Growable> In<T> {
    /// A copy with zeros for the fields that the caller's version lacks.
    #[inline]
    pub fn load(self, name: &str) -> Result<T> {
        let size = *self.cast::<usize>().get(name)?;
        ensure!(
            (T::SMALLEST..=LARGEST_STRUCT).contains(&size) && size.is_multiple_of(align_of::<T>()),
            InvalidArgument,
            "{name}: struct_size is {size}; set it to the struct's sizeof"
        );
        if size < size_of::<T>() {
            let mut copy = MaybeUninit::<T>::zeroed();
            // SAFETY: the caller's struct has `size` bytes, and any bytes are a `T`.
            return Ok(unsafe {
                ptr::copy_nonoverlapping(self.0.cast::<u8>(), copy.as_mut_ptr().cast(), size);
                copy.assume_init()
            });
        }
        let later = In(self.0.wrapping_add(1)).cast::<u8>().slice(size - size_of::<T>(), name)?;
        ensure!(
            later.iter().all(|&byte| byte == 0),
            Unsupported,
            "{name} sets a field that this version of tmlp doesn't know"
        );
        self.get(name).copied()
    }
}

/// `T *`.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    #[inline]
    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// For handles and numbers, which any bytes are.
    #[inline]
    pub fn slice<'a>(self, count: usize, name: &str) -> Result<&'a mut [T]> {
        if count == 0 {
            return Ok(&mut []);
        }
        check(self.0, count, name)?;
        // SAFETY: it is not NULL, so it is valid for `count` elements, which nothing else is using.
        Ok(unsafe { slice::from_raw_parts_mut(self.0, count) })
    }

    /// Empty for NULL.
    #[inline]
    pub fn column<'a>(self, count: usize, name: &str) -> Result<&'a mut [T]> {
        self.slice(if self.0.is_null() { 0 } else { count }, name)
    }

    #[inline]
    pub fn get<'a>(self, name: &str) -> Result<&'a mut T> {
        Ok(&mut self.slice(1, name)?[0])
    }

    /// Frees a handle.
    pub fn free(self) {
        if !self.0.is_null() {
            // SAFETY: a handle comes from `create`, and is freed once.
            drop(unsafe { Box::from_raw(self.0) });
        }
    }
}

impl<T> Out<Out<T>> {
    /// Stores a new handle. The place is checked before the work is done.
    pub fn create(self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        let place = self.get("out")?;
        *place = Out(Box::into_raw(Box::new(make()?)));
        Ok(())
    }
}

impl<T: Growable> Out<T> {
    /// Writes as much of `value` as the caller's version has. `value` must have come from `load` of this pointer.
    #[inline]
    pub fn store(self, value: &T, struct_size: usize) {
        // SAFETY: `load` found that the struct has `struct_size` bytes.
        unsafe {
            if struct_size >= size_of::<T>() {
                self.0.write(*value);
            } else {
                ptr::copy_nonoverlapping(ptr::from_ref(value).cast::<u8>(), self.0.cast(), struct_size);
            }
        }
    }
}

/// Lets the caller's pointers visit the threads of one call, during which the caller leaves them alone.
#[derive(Clone, Copy)]
pub struct Lent<T>(pub T);

// SAFETY: no two threads are given the same output, and the call joins its threads before it returns.
unsafe impl<T> Send for Lent<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Lent<T> {}

/// Turns a function's errors and panics into a status and an error object.
#[inline]
pub fn guard(error: Out<Out<tmlp_error>>, body: impl FnOnce() -> Result<()>) -> tmlp_status {
    // This copy of Rust's runtime is private to the library, so the hook silences no one else's panics.
    static QUIET: std::sync::Once = std::sync::Once::new();
    if !cfg!(test) {
        QUIET.call_once(|| panic::set_hook(Box::new(|_| {})));
    }
    let outcome = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
        Err(error!(Internal, "internal error: {}", text.unwrap_or("a panic")))
    });
    let status = outcome.as_ref().map_or_else(crate::error::status_of, |()| TMLP_OK);
    if let Ok([place]) = error.column(1, "error") {
        *place = Out(outcome.err().map_or(ptr::null_mut(), |cause| Box::into_raw(Box::new(tmlp_error::new(&cause)))));
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{TMLP_INTERNAL, tmlp_error_message};

    #[test]
    fn a_panic_on_any_thread_comes_back_as_a_status() {
        let on_a_worker = || tmlp::base::job::Job::run(&tmlp::Options::new(), |_| panic!("forced"));
        for body in [&(|| -> Result<()> { panic!("forced") }) as &dyn Fn() -> Result<()>, &on_a_worker] {
            let mut error = Out(ptr::null_mut());
            assert_eq!(guard(Out(&raw mut error), body), TMLP_INTERNAL);
            assert_eq!(In(tmlp_error_message(error.as_input())).text("").unwrap(), "internal error: forced");
            error.free();
        }
    }
}
