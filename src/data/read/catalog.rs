//! A catalog from a table, in which an item may have many rows, as it has in an export of sales.

use super::{
    columns::Column,
    id_column,
    names::{self, LISTED_ITEM},
    reading::Reading,
    source,
    spelling::{self, NOT_UTF_8},
    table::{Content, Shape, Wanted},
    times::{self, TimeColumn},
    value,
};
use crate::{
    Catalog, Id, Ids, Options, Result,
    base::{limits, lists::Lists, settings::Role},
    data::catalog::cell,
    ensure, error,
};
use std::path::Path;

/// With more rows than this for each item, the table lists sales or offers, and some columns describe those.
const ROWS_PER_ITEM_IN_A_LOG: usize = 3;
/// A column describes the item if this share of such a table's rows has its item's commonest value. A price with
/// discounts reaches it, and a quantity or a customer doesn't.
const LEAST_AGREEMENT: f64 = 0.45;

impl Catalog {
    /// Reads a table. An item with several rows takes each column's commonest value.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Reading::run(path.as_ref(), options, |reading| CatalogRows::read(reading)?.merge(reading))
    }
}

fn item_column<'a>(reading: &'a Reading) -> Column<'a> {
    match reading.settings.roles.iter().find(|&(_, &role)| role == Role::Item) {
        Some((name, _)) => Column { chosen: Some(name), ..LISTED_ITEM },
        None => reading.shared(LISTED_ITEM, &reading.settings.item_column),
    }
}

/// A table's rows as they are.
struct CatalogRows {
    items: Ids,
    item_of_row: Vec<u32>,
    /// The other columns, with their names.
    columns: Vec<(String, Lists<u8>)>,
}

impl CatalogRows {
    fn read(reading: &Reading) -> Result<Self> {
        let source = source::open(reading.path)?;
        let (table, item_position) = id_column::open(source, reading, item_column(reading), Shape::List)?;
        let header = table.header();
        ensure!(header.width() <= limits::COLUMNS + 1, Limit, "there are more than {} columns", limits::COLUMNS);
        reading.job.note(format!("catalog: {}", table.describe(item_position, "item")?))?;

        let id = if reading.settings.exact_ids { Content::ExactId } else { Content::Id };
        let mut wanted: Vec<Wanted> = vec![id.at(item_position)];
        let mut columns = Vec::new();
        let has_header = header.is_written();
        // Above ids that are words, a header would pass for a product.
        let surely_has_none = reading.own_header() == Some(false) || table.sample(item_position)?.is_numbers();
        ensure!(
            has_header || surely_has_none,
            BadInput,
            "no row names an item column; set {} to its name, or {}=false if there is no header",
            reading.own_key("item_column"),
            reading.own_key("header")
        );
        for (position, name) in header.names.iter().enumerate() {
            // A column without a name is the row numbers of pandas or R, or follows a trailing delimiter.
            let is_index = has_header && names::is_row_index(name) && (position == 0 || name != "index");
            if position != item_position && !is_index {
                wanted.push(Content::Labels.at(position));
                columns.push((
                    if has_header { name.clone() } else { format!("column{}", position + 1) },
                    Lists::default(),
                ));
            }
        }

        let mut rows = Self { items: Ids::default(), item_of_row: Vec::new(), columns };
        let mut without_item = 0;
        table.read(&wanted, |row| {
            if row.cell(0).is_empty() {
                without_item += 1;
                return Ok(());
            }
            rows.item_of_row.try_reserve(1)?;
            rows.item_of_row.push(rows.items.intern(Id::Bytes(row.cell(0)))?);
            for (column, (_, cells)) in (1..).zip(&mut rows.columns) {
                cells.push(cell::cleaned(row.cell(column)))?;
            }
            Ok(())
        })?;
        reading.report_left_out("item", without_item, without_item + rows.item_of_row.len())?;

        if let Some(respelled) = spelling::as_integers(&rows.items, "item", reading)? {
            rows.items = respelled.ids;
            for item in &mut rows.item_of_row {
                *item = respelled.rows[*item as usize];
            }
        }
        Ok(rows)
    }

    fn merge(self, reading: &Reading) -> Result<Catalog> {
        let job = reading.job;
        let rows_by_item = Lists::group(self.items.len(), self.item_of_row.iter().copied().zip(0u32..))?;
        let is_a_log = self.item_of_row.len() > ROWS_PER_ITEM_IN_A_LOG * self.items.len();
        let mut catalog = Catalog::new(self.items)?;
        for (name, cells) in self.columns {
            job.check()?;
            let merged = MergedColumn::of(&cells, &rows_by_item)?;
            let given = job.settings.roles.iter().find(|(given, _)| given.eq_ignore_ascii_case(&name));
            if is_a_log && merged.agreement() < LEAST_AGREEMENT && given.is_none() {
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
            if given.is_some_and(|(_, &role)| role == Role::Ignore) {
                catalog.add_column(&name, merged.cells)?;
                continue;
            }
            if let Some(text) = merged.cells.iter().find(|cell| std::str::from_utf8(cell).is_err()) {
                return Err(error!(BadInput, "{} in the column {name:?} {NOT_UTF_8}", value::quoted(text)));
            }
            let dates = as_iso_dates(&merged.cells, reading).map_err(|error| error.at(format_args!("{name:?}")))?;
            catalog.add_column(&name, dates.unwrap_or(merged.cells))?;
        }
        Ok(catalog)
    }
}

/// A catalog's cells are read one by one, but only the whole column tells whether 01/02/2024 has the day first.
fn as_iso_dates(cells: &Lists<u8>, reading: &Reading) -> Result<Option<Lists<u8>>> {
    let filled = || cells.iter().filter(|cell| !cell.is_empty());
    let is_date = |cell: &[u8]| cell.contains(&b'/') || cell.contains(&b'-');
    let mut column = TimeColumn::new(reading.settings.day_first.0);
    let are_dates = filled().all(|cell| is_date(cell) && column.push(cell).is_ok());
    if !are_dates || filled().all(|cell| times::time(cell).is_ok()) {
        return Ok(None);
    }
    let mut times = column.finish()?.into_iter();
    let mut dates = Lists::default();
    for cell in cells.iter() {
        let time = if cell.is_empty() { None } else { times.next() };
        dates.push(time.map(times::iso).unwrap_or_default().as_bytes())?;
    }
    Ok(Some(dates))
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
