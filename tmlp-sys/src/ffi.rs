//! The only place that trusts a caller's pointer.
//!
//! The wrappers here have the layout of raw pointers and can't be built outside this file, so one can only have come
//! from a C caller, who promised that it is NULL or valid. That is the reason for every `unsafe` block in this file.
//!
//! A `name` argument is the pointer's name in the header, for error messages.

use std::{
    ffi::{CStr, OsStr, c_char},
    mem::MaybeUninit,
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr, slice,
};
use tmlp::{Result, ensure, error};

/// No struct will ever be larger; a `struct_size` above this is uninitialised memory.
const LARGEST_STRUCT: usize = 4096;

/// The size of a process's address space on x86-64 Linux. A longer array is a mistake, such as a negative count.
const ADDRESS_SPACE_BYTES: usize = 1 << 47;

/// Fails if `pointer` can't be the start of `count` elements.
#[inline]
fn check<T>(pointer: *const T, count: usize, name: &str) -> Result<()> {
    ensure!(!pointer.is_null(), InvalidArgument, "{name} is NULL");
    ensure!(pointer.is_aligned(), InvalidArgument, "{name} is not aligned to {} bytes", align_of::<T>());
    let max_count = ADDRESS_SPACE_BYTES / size_of::<T>().max(1);
    ensure!(count <= max_count, InvalidArgument, "{name} can't have {count} elements");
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
    pub const NULL: Self = Self(std::ptr::null());

    #[cfg(test)]
    pub fn from_raw(pointer: *const T) -> Self {
        Self(pointer)
    }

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
        if self.is_null() {
            return Ok(None);
        }
        Ok(Some(self.get(name)?))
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
        match self.optional("handle") {
            Ok(Some(value)) => getter(value),
            Ok(None) | Err(_) => R::default(),
        }
    }
}

impl<T> In<In<T>> {
    /// An array of handles, none of them NULL.
    #[inline]
    pub fn handles<'a>(self, count: usize, name: &str) -> Result<&'a [&'a T]> {
        let pointers = self.slice(count, name)?;
        for pointer in pointers {
            check(pointer.0, 1, "an element").map_err(|cause| cause.at(name))?;
        }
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
        let bytes = self.bytes(name)?;
        str::from_utf8(bytes).map_err(|_| error!(InvalidArgument, "{name} is not UTF-8"))
    }

    pub fn path<'a>(self, name: &str) -> Result<&'a Path> {
        let bytes = self.bytes(name)?;
        Ok(Path::new(OsStr::from_bytes(bytes)))
    }
}

/// A `repr(C)` struct that starts with `struct_size`, so that later releases can add fields at the end.
///
/// # Safety
/// Every bit pattern must be a valid value, as it is for a struct of integers, floats and pointers.
pub unsafe trait Growable: Copy {
    /// The smallest `struct_size` that is accepted: that of the fields without which the struct is of no use.
    const SMALLEST: usize;
}

impl<T: Growable> In<T> {
    /// Copies a struct whose caller may have been compiled against an earlier or a later header.
    /// Fields that the caller's version lacks are zero, and fields that this version lacks must be zero.
    #[inline]
    pub fn load(self, name: &str) -> Result<T> {
        let size = *self.cast::<usize>().get(name)?;
        let is_plausible = (T::SMALLEST..=LARGEST_STRUCT).contains(&size) && size.is_multiple_of(align_of::<T>());
        ensure!(is_plausible, InvalidArgument, "{name}: struct_size is {size}; set it to the struct's sizeof");

        if size < size_of::<T>() {
            let mut copy = MaybeUninit::<T>::zeroed();
            // SAFETY: the caller's struct has `size` bytes, and `copy` has more.
            unsafe { ptr::copy_nonoverlapping(self.0.cast::<u8>(), copy.as_mut_ptr().cast(), size) };
            // SAFETY: every byte is set, and `Growable` promises that any bytes are a `T`.
            return Ok(unsafe { copy.assume_init() });
        }

        let end_of_known_fields = In(self.0.wrapping_add(1)).cast::<u8>();
        let unknown_fields = end_of_known_fields.slice(size - size_of::<T>(), name)?;
        ensure!(
            unknown_fields.iter().all(|&byte| byte == 0),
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
    #[cfg(test)]
    pub fn from_raw(pointer: *mut T) -> Self {
        Self(pointer)
    }

    #[inline]
    pub fn as_input(self) -> In<T> {
        In(self.0)
    }

    /// The caller need not have initialised the memory, so `T` is a handle's type or one for which any bytes are valid.
    #[inline]
    pub fn slice<'a>(self, count: usize, name: &str) -> Result<&'a mut [T]> {
        if count == 0 {
            return Ok(&mut []);
        }
        check(self.0, count, name)?;
        // SAFETY: it is not NULL, so it is valid for `count` elements, which nothing else is using.
        Ok(unsafe { slice::from_raw_parts_mut(self.0, count) })
    }

    /// An array that the caller may leave out. It is empty for NULL.
    #[inline]
    pub fn slice_or_empty<'a>(self, count: usize, name: &str) -> Result<&'a mut [T]> {
        if self.0.is_null() {
            return Ok(&mut []);
        }
        self.slice(count, name)
    }

    #[inline]
    pub fn optional<'a>(self, name: &str) -> Result<Option<&'a mut T>> {
        if self.0.is_null() {
            return Ok(None);
        }
        Ok(Some(self.get(name)?))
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

impl Out<f32> {
    /// The first `rows` × `width` floats of a buffer that holds `capacity`.
    pub fn matrix<'a>(self, capacity: usize, rows: usize, width: usize) -> Result<&'a mut [f32]> {
        let needed = rows * width;
        ensure!(capacity >= needed, InvalidArgument, "capacity is {capacity} floats, but {rows} × {width} are needed");
        self.slice(needed, "out")
    }
}

impl<T> Out<Out<T>> {
    /// Stores a new handle. The pointer is checked first, so that no long call ends with nowhere to put its result.
    pub fn create(self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        let destination = self.get("out")?;
        let handle = Box::new(make()?);
        *destination = Out(Box::into_raw(handle));
        Ok(())
    }

    /// Stores a new handle, or NULL if `make` gives none. Does nothing if the caller gave no place for it.
    #[inline]
    pub fn create_if_wanted(self, make: impl FnOnce() -> Option<T>) {
        let Ok(Some(destination)) = self.optional("out") else {
            return;
        };
        *destination = match make() {
            Some(value) => Out(Box::into_raw(Box::new(value))),
            None => Out(ptr::null_mut()),
        };
    }
}

impl<T: Growable> Out<T> {
    /// Writes as much of `value` as the caller's version has. `struct_size` must have come from `load` of this pointer.
    #[inline]
    pub fn store(self, value: &T, struct_size: usize) {
        if struct_size >= size_of::<T>() {
            // SAFETY: `load` found that the caller's struct holds a whole `T`.
            unsafe { self.0.write(*value) };
        } else {
            let bytes = ptr::from_ref(value).cast::<u8>();
            // SAFETY: `load` found that the caller's struct has `struct_size` bytes, and `value` has more.
            unsafe { ptr::copy_nonoverlapping(bytes, self.0.cast(), struct_size) };
        }
    }
}
