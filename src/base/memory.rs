//! Large allocations that fail with an error instead of aborting the host.

use crate::{Result, error};
use bytemuck::Pod;
use std::ops::{Deref, DerefMut};

const CACHE_LINE: usize = 64;

pub fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| error!(NoMemory, "could not allocate {}", readable(len.saturating_mul(size_of::<T>()) as u64)))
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

pub fn readable(bytes: u64) -> String {
    match bytes as f64 {
        large @ 1e9.. => format!("{:.1} GB", large / 1e9),
        small => format!("{:.1} MB", small / 1e6),
    }
}

/// Numbers that start on a cache line, so that no SIMD load straddles two.
#[derive(Debug, Default)]
pub struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
}

impl<T: Pod> Aligned<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let mut storage = zeroed(len.saturating_add(CACHE_LINE / size_of::<T>()))?;
        crate::kernels::pages::prefer_huge(&mut storage);
        Ok(Self::within(storage, len))
    }

    fn within(mut storage: Vec<T>, len: usize) -> Self {
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl<T: Pod> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::within(vec![T::zeroed(); self.len() + CACHE_LINE / size_of::<T>()], self.len());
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
