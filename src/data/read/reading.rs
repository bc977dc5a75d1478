//! The reading of one file: the options that hold for it, and remarks and errors that name it.

use super::columns::Column;
use crate::{
    Options, Result,
    base::{
        job::Job,
        settings::{self, Auto, Settings},
    },
    ensure,
};
use std::path::Path;

/// If more than this share of the rows lacks a value, the column is hardly the right one.
const MOST_LEFT_OUT: f64 = 0.95;

pub struct Reading<'a> {
    pub path: &'a Path,
    /// With the file's own options, such as `item_column@products.csv`, in place of the shared ones.
    pub settings: Settings,
    /// The keys of those, without the file.
    own_options: Vec<&'a str>,
    pub job: &'a Job,
}

impl Reading<'_> {
    pub fn run<T: Send>(path: &Path, options: &Options, read: impl FnOnce(&Reading) -> Result<T> + Send) -> Result<T> {
        Job::run(options, |job| read(&Reading::new(path, job)?).map_err(|error| error.in_file(path)))
    }

    pub fn new<'a>(path: &'a Path, job: &'a Job) -> Result<Reading<'a>> {
        let mut reading = Reading { path, settings: job.settings.clone(), own_options: Vec::new(), job };
        for (key, value) in &job.settings.given {
            if let Some((option, file)) = settings::option_for_file(key)
                && path.ends_with(file)
            {
                reading.settings.set(option, value)?;
                reading.own_options.push(option);
            }
        }
        Ok(reading)
    }

    pub fn has_own(&self, option: &str) -> bool {
        self.own_options.contains(&option)
    }

    /// Applies an option such as `item_column` to a table that is no log. It may be meant for the log alone.
    pub fn shared<'a>(&self, column: Column<'a>, option: &'a Auto<String>) -> Column<'a> {
        Column { falls_back: !self.has_own(&format!("{}_column", column.role)), ..column.named(option) }
    }

    /// The shared option `header` is for logs, so another table has only its own.
    pub fn own_header(&self) -> Option<bool> {
        self.settings.header.0.filter(|_| self.has_own("header"))
    }

    /// The key that sets `option` for this file alone.
    pub fn own_key(&self, option: &str) -> String {
        format!("{option}@{}", self.path.file_name().unwrap_or_default().display())
    }

    /// Says how many of the `rows` are left out because they lack a `role`, such as the user.
    pub fn report_left_out(&self, role: &str, count: usize, rows: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        ensure!(
            count as f64 <= MOST_LEFT_OUT * rows as f64,
            BadInput,
            "the {role} is missing in {count} of the {rows} rows"
        );
        self.note(&format!("{count} of {rows} rows have no {role}, and are left out"))
    }

    pub fn note(&self, text: &str) -> Result<()> {
        self.job.note(format!("{}: {text}", self.path.display()))
    }

    pub fn warn(&self, text: &str) -> Result<()> {
        self.job.warn(format!("{}: {text}", self.path.display()))
    }
}
