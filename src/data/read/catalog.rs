//! A catalog from a table, in which an item may have many rows, as it has in an export of sales.

use super::{
    columns::{CATALOG_ITEM, Column},
    content::run_on_file,
    table::WholeTable,
};
use crate::{
    Catalog, Id, Ids, Options, Result,
    base::{job::Job, lists::Lists, settings::Role},
    data::catalog::cell,
    ensure,
};
use std::path::Path;

/// With more rows than this for each item, the table lists sales or offers, and some columns describe those.
const ROWS_PER_ITEM_IN_A_LOG: usize = 3;
/// A column describes the item if this share of such a table's rows has its item's commonest value. A price with
/// discounts reaches it, and a quantity or a customer doesn't.
const LEAST_AGREEMENT: f64 = 0.45;

impl Catalog {
    /// Reads delimited text with a header, or Parquet. An item with several rows takes each column's commonest value.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        run_on_file(path, options, |job| read(path, job))
    }
}

fn item_column(job: &Job) -> Column<'_> {
    match job.settings.roles.iter().find(|&(_, &role)| role == Role::Item) {
        Some((name, _)) => Column { chosen: Some(name), ..CATALOG_ITEM },
        // That option may be meant for the interactions alone.
        None => Column { falls_back: true, ..CATALOG_ITEM.named(&job.settings.item_column) },
    }
}

fn read(path: &Path, job: &Job) -> Result<Catalog> {
    let table = WholeTable::open(path, item_column(job))?;
    let names = table.names().to_vec();
    let item_position = table.key_position();
    let mut items = Ids::default();
    let mut item_of_row = Vec::new();
    let mut columns = vec![Lists::default(); names.len()];
    table.read(job, |position, text| {
        if position != item_position {
            return columns[position].push(cell::cleaned(text));
        }
        ensure!(!text.is_empty(), BadInput, "the item is missing");
        item_of_row.try_reserve(1)?;
        item_of_row.push(items.intern(Id::Bytes(text))?);
        Ok(())
    })?;
    if let Some(first) = items.iter().next() {
        job.note(format!("catalog: {:?} is the item, such as \"{first}\"", names[item_position]))?;
    }

    let rows_by_item = Lists::group(items.len(), item_of_row.iter().copied().zip(0u32..))?;
    let is_a_log = item_of_row.len() > ROWS_PER_ITEM_IN_A_LOG * items.len();
    let mut catalog = Catalog::new(items)?;
    for (position, (name, cells)) in names.iter().zip(columns).enumerate() {
        // A column without a name is the row numbers of pandas or R, or follows a trailing delimiter.
        if position == item_position || name.is_empty() {
            continue;
        }
        job.check()?;
        let merged = MergedColumn::of(&cells, &rows_by_item)?;
        let is_given = job.settings.roles.keys().any(|given| given.eq_ignore_ascii_case(name));
        if is_a_log && merged.agreement() < LEAST_AGREEMENT && !is_given {
            job.note(format!("catalog: {name:?} is not used, since it changes from row to row of an item"))?;
            continue;
        }
        if merged.conflicts > 0 {
            let count = merged.conflicts;
            let text = format!(
                "catalog: {count} items have several values of {name:?}; each takes its commonest, or its last"
            );
            if is_a_log { job.note(text)? } else { job.warn(text)? }
        }
        catalog.add_column(name, merged.cells)?;
    }
    Ok(catalog)
}

/// A column with one cell for each item.
#[derive(Default)]
struct MergedColumn {
    cells: Lists<u8>,
    /// The items whose rows have different values.
    conflicts: usize,
    /// The rows that have a value, and those of them that have the one that was taken.
    filled_rows: usize,
    agreeing_rows: usize,
}

impl MergedColumn {
    fn of(cells: &Lists<u8>, rows_by_item: &Lists<u32>) -> Result<Self> {
        let mut merged = Self::default();
        let mut values: Vec<(&[u8], u32)> = Vec::new();
        for rows in rows_by_item.iter() {
            values.clear();
            values.extend(rows.iter().map(|&row| (cells.get(row as usize), row)).filter(|(cell, _)| !cell.is_empty()));
            values.sort_unstable();
            let runs = values.chunk_by(|a, b| a.0 == b.0);
            let commonest = runs.max_by_key(|run| (run.len(), run[run.len() - 1].1)).unwrap_or_default();
            merged.cells.push(commonest.first().map_or(&[], |&(cell, _)| cell))?;
            merged.conflicts += usize::from(commonest.len() < values.len());
            merged.filled_rows += values.len();
            merged.agreeing_rows += commonest.len();
        }
        Ok(merged)
    }

    fn agreement(&self) -> f64 {
        self.agreeing_rows as f64 / self.filled_rows.max(1) as f64
    }
}
