//! Large allocations that fail with an error instead of aborting the host.

use crate::{
    Result, ensure, error,
    kernels::{
        pages::{self, CACHE_LINE},
        reserve,
    },
};
use bytemuck::Pod;
use rayon::prelude::*;
use std::ops::{Deref, DerefMut};

/// Notices that memory has run out in an allocation that can't fail, which the [`reserve`] has paid for.
#[derive(Debug, Clone, Copy)]
pub struct Watch {
    shortages: usize,
}

impl Watch {
    pub fn start() -> Self {
        Self { shortages: reserve::shortages() }
    }

    /// Fails if that has happened since the start.
    #[inline]
    pub fn check(self) -> Result<()> {
        ensure!(reserve::shortages() == self.shortages, NoMemory, "the process has run out of memory");
        Ok(())
    }
}

pub fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>()) as u64;
    bytemuck::try_zeroed_vec(len).map_err(|()| error!(NoMemory, "could not allocate {}", readable(bytes)))
}

pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(capacity)?;
    Ok(values)
}

pub fn collect<T>(values: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = with_capacity(values.len())?;
    collected.extend(values);
    Ok(collected)
}

/// For code that allocates without a way to fail, in a library or a derived `clone`: fails unless `bytes` can be had now.
pub fn check_room(bytes: usize) -> Result<()> {
    // The compiler would otherwise leave out an allocation that nothing uses.
    std::hint::black_box(with_capacity::<u8>(bytes)?);
    Ok(())
}

/// Like `Vec::resize`.
pub fn resize<T: Clone>(values: &mut Vec<T>, length: usize, value: T) -> Result<()> {
    values.try_reserve(length.saturating_sub(values.len()))?;
    values.resize(length, value);
    Ok(())
}

/// `Clone` for what grows with the input.
pub trait TryClone: Sized {
    fn try_clone(&self) -> Result<Self>;
}

impl<T: TryClone> TryClone for Vec<T> {
    fn try_clone(&self) -> Result<Self> {
        try_collect(self.iter().map(T::try_clone))
    }
}

pub fn copy<T: Copy>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = with_capacity(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// A copy of `values`, with defaults after them up to `length`.
pub fn extended<T: Copy + Default>(values: &[T], length: usize) -> Result<Vec<T>> {
    let mut copy = with_capacity(length.max(values.len()))?;
    copy.extend_from_slice(values);
    copy.resize(length, T::default());
    Ok(copy)
}

/// [`collect`] for an iterator whose length isn't known.
pub fn collect_all<T>(values: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = with_capacity(values.size_hint().0)?;
    for value in values {
        collected.try_reserve(1)?;
        collected.push(value);
    }
    Ok(collected)
}

/// [`collect_all`] for values that may each fail.
pub fn try_collect<T>(values: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut collected = with_capacity(values.size_hint().0)?;
    for value in values {
        collected.try_reserve(1)?;
        collected.push(value?);
    }
    Ok(collected)
}

/// [`collect`] on all threads.
pub fn par_collect<T: Send>(values: impl IndexedParallelIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = with_capacity(values.len())?;
    values.collect_into_vec(&mut collected);
    Ok(collected)
}

/// [`par_collect`] for values that may each fail.
pub fn par_try_collect<T: Send>(values: impl IndexedParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut slots = collect((0..values.len()).map(|_| None))?;
    // Unlike collecting, this stops at the first failure.
    values.zip(&mut slots).try_for_each(|(value, slot)| value.map(|value| *slot = Some(value)))?;
    let mut collected = with_capacity(slots.len())?;
    collected.extend(slots.into_iter().flatten());
    Ok(collected)
}

/// A size in megabytes or gigabytes, for messages.
pub fn readable(bytes: u64) -> String {
    const MEGABYTE: f64 = 1e6;
    const GIGABYTE: f64 = 1e9;
    let bytes = bytes as f64;
    if bytes >= GIGABYTE { format!("{:.1} GB", bytes / GIGABYTE) } else { format!("{:.1} MB", bytes / MEGABYTE) }
}

/// Numbers that start on a cache line, so that no SIMD load straddles two.
#[derive(Debug, Default)]
pub struct Aligned<T> {
    storage: Vec<T>,
    /// The index in `storage` of the first number. Those before it are padding.
    start: usize,
}

impl<T: Pod> Aligned<T> {
    /// Spare numbers to allocate, so that there is room to move the start up to a cache line.
    const PADDING: usize = CACHE_LINE / size_of::<T>();

    pub fn zeroed(len: usize) -> Result<Self> {
        let mut storage = zeroed(len.saturating_add(Self::PADDING))?;
        pages::prefer_huge(&mut storage);
        Ok(Self::from_padded(storage, len))
    }

    /// Takes the first `len` numbers of `storage` that start on a cache line.
    fn from_padded(mut storage: Vec<T>, len: usize) -> Self {
        let bytes_to_boundary = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let start = bytes_to_boundary / size_of::<T>();
        storage.truncate(start + len);
        Self { storage, start }
    }
}

/// Not derived, because the copy lies at another address and needs another start.
impl<T: Pod> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        let storage = vec![T::zeroed(); self.len() + Self::PADDING];
        let mut copy = Self::from_padded(storage, self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}
