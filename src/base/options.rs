//! The caller's options: text keys and values, a progress callback and a cancel token.

use super::{
    progress::{Cancel, Progress},
    settings::Settings,
};
use crate::Result;
use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc};

pub(super) type ProgressCallback = Arc<dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    pub(super) values: BTreeMap<String, String>,
    pub(super) progress: Option<ProgressCallback>,
    pub(super) cancel: Cancel,
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut options = Self::new();
        for (key, value) in pairs {
            options.set(key, value)?;
        }
        Ok(options)
    }

    /// Sets one option of docs/options.md. An unknown key or a value out of range is refused at once.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        // Only to check it: `settings` parses the values again, once it is known which defaults apply.
        Settings::default().set(key, value)?;
        self.values.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// The options that were set, by key.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The options as typed values, with the defaults of those that weren't set.
    pub fn settings(&self) -> Result<Settings> {
        Settings::resolve(&self.values)
    }

    /// The callback runs on the thread that made the long call, and cancels that call by breaking.
    pub fn set_progress(&mut self, callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) {
        self.progress = Some(Arc::new(callback));
    }

    pub fn set_cancel(&mut self, cancel: Cancel) {
        self.cancel = cancel;
    }
}
