//! What a filter or a rule has worked out for the last few models that it was used with.

use crate::Result;
use std::sync::{Arc, RwLock};

/// A service has a current model and the one before, and may be comparing two of each.
const KEPT: usize = 4;

/// Nobody waits for it: a thread that finds it being changed does the work again instead.
#[derive(Debug)]
pub struct Cache<T>(RwLock<Vec<Arc<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> Cache<T> {
    #[inline]
    pub fn get(&self, fits: impl Fn(&T) -> bool, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Ok(entries) = self.0.try_read()
            && let Some(entry) = entries.iter().find(|entry| fits(entry))
        {
            return Ok(entry.clone());
        }
        let made = Arc::new(make()?);
        if let Ok(mut entries) = self.0.try_write()
            && !entries.iter().any(|entry| fits(entry))
        {
            entries.truncate(KEPT - 1);
            entries.insert(0, made.clone());
        }
        Ok(made)
    }
}
