//! Which column of a list, a catalog or a table of titles holds the ids.

use super::{
    columns::Column,
    reading::Reading,
    source::InputFile,
    table::{Expected, Shape, Table},
};
use crate::{Result, ensure};

/// Opens a table whose rows are items, or users, and finds their column.
pub fn open<'a>(source: InputFile, reading: &'a Reading, key: Column, shape: Shape) -> Result<(Table<'a>, usize)> {
    let expected = Expected { shape, named: &[key], has_header: reading.own_header() };
    let table = Table::from_source(source, reading, expected)?;
    let position = find(&table, key, shape, reading)?;
    Ok((table, position))
}

fn find(table: &Table, key: Column, shape: Shape, reading: &Reading) -> Result<usize> {
    let header = table.header();
    if let Some(position) = key.find(header)? {
        return Ok(position);
    }
    let is_indexed_list = shape == Shape::List && header.width() == 2;
    if header.has_index && is_indexed_list {
        return Ok(1);
    }
    let own_option = reading.own_key(&format!("{}_column", key.role));
    ensure!(
        header.width() == 1 || !(header.is_named || header.has_index),
        BadInput,
        "there is no {} column {}; set {own_option} to its name, or to its position from 1",
        key.role,
        header.listed()
    );
    if !is_indexed_list {
        return Ok(0);
    }

    // Without a header, pandas still writes its index first.
    let [first, second] = [table.sample(0)?, table.sample(1)?];
    let may_be_index = (first.is_counter() || first.is_increasing()) && !second.is_counter();
    let may_be_ids =
        second.is_distinct() && second.cells().iter().all(|cell| !cell.contains(' ')) && second.has_digits();
    if !may_be_index || !may_be_ids {
        return Ok(0);
    }
    ensure!(
        first.is_counter() && first.cells()[0] == "0",
        BadInput,
        "column 1, such as {}, could hold the {}s or row numbers; set {own_option} to 1 or 2",
        first.example(),
        key.role
    );
    Ok(1)
}
