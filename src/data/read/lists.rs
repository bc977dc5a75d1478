//! Lists of items and of users, and tables of titles.

use super::{
    array::ArrayReader,
    columns::{self, Column},
    id_column,
    names::{self, LISTED_ITEM, LISTED_USER, TITLE},
    reading::Reading,
    source::{self, InputFile},
    spelling::{self, NOT_UTF_8},
    table::{Content, Shape, Table},
    value,
};
use crate::{Id, Ids, Options, Result, base::lists::Lists, ensure};
use std::path::Path;

/// The id of each feature row: one to a line, the item column of a table, or a `.npy` array.
pub fn item_ids(path: impl AsRef<Path>, options: &Options) -> Result<Ids> {
    Reading::run(path.as_ref(), options, |reading| {
        let mut ids = Ids::default();
        let item = reading.shared(LISTED_ITEM, &reading.settings.item_column);
        each_listed(reading, item, &mut |id| ids.push_distinct(Id::Bytes(id)))?;
        spelling::distinct_as_integers(ids, reading)
    })
}

/// The items of a list or a table, in which any may come more than once. An empty file has none.
pub fn listed_items(path: impl AsRef<Path>, options: &Options) -> Result<Lists<u8>> {
    Reading::run(path.as_ref(), options, |reading| {
        listed(reading, reading.shared(LISTED_ITEM, &reading.settings.item_column))
    })
}

/// The same for users.
pub fn listed_users(path: impl AsRef<Path>, options: &Options) -> Result<Lists<u8>> {
    Reading::run(path.as_ref(), options, |reading| {
        listed(reading, reading.shared(LISTED_USER, &reading.settings.user_column))
    })
}

fn listed(reading: &Reading, key: Column) -> Result<Lists<u8>> {
    let mut ids = Ids::default();
    let metadata = std::fs::metadata(reading.path)?;
    if metadata.len() > 0 || !metadata.is_file() {
        each_listed(reading, key, &mut |id| if id.is_empty() { Ok(()) } else { ids.intern(Id::Bytes(id)).map(drop) })?;
    }
    let ids = spelling::as_integers(&ids, key.role, reading)?.map_or(ids, |respelled| respelled.ids);
    Ok(ids.into_names())
}

fn each_listed(reading: &Reading, key: Column, visit: &mut (dyn FnMut(&[u8]) -> Result<()> + Send)) -> Result<()> {
    let source = match source::open(reading.path)? {
        InputFile::Npy(stream) => return ArrayReader::npy(stream)?.each_id(reading.job, visit),
        source => source,
    };
    let (table, position) = id_column::open(source, reading, key, Shape::List)?;
    reading.note(&table.describe(position, key.role)?)?;
    // A row can't be left out of a list that numbers the rows of features, so `NA` is an id here.
    table.read(&[Content::ExactId.at(position)], |row| visit(row.cell(0)))
}

/// A table of items with their titles. An item with several rows has the title of its first.
pub fn titles(path: impl AsRef<Path>, options: &Options) -> Result<(Ids, Vec<String>)> {
    Reading::run(path.as_ref(), options, |reading| {
        let key = reading.shared(LISTED_ITEM, &reading.settings.item_column);
        let (table, item) = id_column::open(source::open(reading.path)?, reading, key, Shape::Wide)?;
        let title = find_title(&table, item, reading)?;
        columns::check_distinct(&[Some(item), Some(title)], table.header())?;
        reading.note(&format!("{}; {}", table.describe(item, "item")?, table.describe(title, "title")?))?;

        let mut ids = Ids::default();
        let mut titles = Vec::new();
        let mut unreadable = None;
        table.read(&[Content::ExactId.at(item), Content::Value.at(title)], |row| {
            let [id, title] = row.cells();
            if !id.is_empty() && ids.intern(Id::Bytes(id))? as usize == titles.len() {
                titles.push(String::from_utf8_lossy(title).into_owned());
            }
            if unreadable.is_none() && std::str::from_utf8(title).is_err() {
                unreadable = Some(value::quoted(title));
            }
            Ok(())
        })?;
        ensure!(!ids.is_empty(), BadInput, "there are no titles");
        if let Some(title) = unreadable {
            reading.warn(&format!("the title {title} {NOT_UTF_8}"))?;
        }
        Ok((spelling::distinct_as_integers(ids, reading)?, titles))
    })
}

fn find_title(table: &Table, item: usize, reading: &Reading) -> Result<usize> {
    let header = table.header();
    let column = TITLE.named(&reading.settings.title_column);
    let described = header.names.iter().position(|name| names::simplified(name) == "description");
    let next = (!header.is_named && item + 1 < header.width()).then_some(item + 1);
    column.find(header)?.or(described).or(next).ok_or_else(|| column.missing_from(header))
}
