//! Which columns of a table of features hold the ids and the numbers.

use super::{
    columns::Column,
    names::{self, LISTED_ITEM},
    reading::Reading,
    sample::Sample,
    table::{Content, Table, Wanted},
};
use crate::{Result, ensure, error};

/// Of several columns with lists of numbers, one with such a word in its name is meant.
const VECTOR_WORDS: [&str; 3] = ["emb", "vec", "feat"];

pub struct VectorColumns {
    /// `None` if the rows go by `--items`, or by their numbers.
    pub item: Option<usize>,
    /// One column of lists, or a column for each number.
    pub numbers: Vec<Wanted>,
}

pub fn item_column<'a>(reading: &'a Reading) -> Column<'a> {
    reading.shared(LISTED_ITEM.optional(), &reading.settings.item_column)
}

impl VectorColumns {
    /// `has_list` is whether the caller has a list of the rows' items.
    pub fn find(table: &Table, has_list: bool, reading: &Reading) -> Result<Self> {
        let header = table.header();
        let samples = table.samples()?;
        let item = find_item(table, &samples, has_list, reading)?;
        let is_free = |&position: &usize| Some(position) != item && !is_index(table, position);
        let mut free: Vec<usize> = (0..header.width()).filter(is_free).collect();
        // A trailing delimiter leaves a column with no name and no cells.
        free.retain(|&position| !header.names[position].is_empty() || !samples[position].is_empty());
        let chosen = reading.settings.vector_column.0.as_deref();

        let of_item = match item {
            Some(position) => table.describe(position, "item")?,
            None => "there is no item column".to_owned(),
        };
        if let Some(list) = find_list(table, &samples, &free, chosen)? {
            reading.note(&format!("{of_item}; {} is the vector", header.label(list)))?;
            return Ok(Self { item, numbers: vec![Content::Vector.at(list)] });
        }
        let numbers = find_numbers(table, &samples, &free, chosen)?;
        let [first, last] = [numbers[0], numbers[numbers.len() - 1]].map(|position| header.label(position));
        reading.note(&format!("{of_item}; {} columns, from {first} to {last}, are the vector", numbers.len()))?;
        Ok(Self { item, numbers: numbers.into_iter().map(|position| Content::Value.at(position)).collect() })
    }
}

fn is_index(table: &Table, position: usize) -> bool {
    let header = table.header();
    let name = &header.names[position];
    (position == 0 && header.has_index) || (!name.is_empty() && names::is_row_index(name))
}

fn find_item(table: &Table, samples: &[Sample], has_list: bool, reading: &Reading) -> Result<Option<usize>> {
    let header = table.header();
    let mut column = item_column(reading);
    if column.falls_back && column.chosen_number().is_some() {
        // Any position fits a table this wide, so only the file's own option may give one.
        column.chosen = None;
    }
    if column.is_ignored() {
        return Ok(None);
    }
    if let Some(position) = column.find(header)? {
        return Ok(Some(position));
    }
    if let Some(index) = (0..header.width()).find(|&position| is_index(table, position)) {
        let is_replaced_by_list = has_list && samples[index].is_counter();
        if header.is_named && !is_replaced_by_list && header.width() > 1 {
            // Another column may hold the ids under a name that isn't known.
            check_no_other_ids(table, samples, index, reading)?;
        }
        return Ok((!is_replaced_by_list).then_some(index));
    }

    let first = &samples[0];
    let could_be_ids =
        first.is_distinct() && first.vector_lengths().is_none() && (first.is_whole_numbers() || !first.is_numbers());
    if !could_be_ids || header.width() == 1 {
        return Ok(None);
    }
    let stands_out = !first.is_numbers() || samples[1..].iter().any(|other| !other.is_whole_numbers());
    ensure!(
        stands_out,
        BadInput,
        "{}, such as {}, could hold the items or be a feature; set {} to 1 or none",
        header.label(0),
        first.example(),
        reading.own_key("item_column")
    );
    Ok(Some(0))
}

fn check_no_other_ids(table: &Table, samples: &[Sample], index: usize, reading: &Reading) -> Result<()> {
    let first = usize::from(index == 0);
    ensure!(
        !(samples[index].is_counter() && samples[first].is_distinct() && samples[first].is_whole_numbers()),
        BadInput,
        "both the row index and {} could hold the items; set {} to a position from 1",
        table.header().label(first),
        reading.own_key("item_column")
    );
    Ok(())
}

/// The column of lists that is meant, if any is.
fn find_list(table: &Table, samples: &[Sample], free: &[usize], chosen: Option<&str>) -> Result<Option<usize>> {
    let names = &table.header().names;
    let mut lists = free.to_vec();
    lists.retain(|&position| match chosen {
        Some(name) => names[position] == name && !samples[position].is_numbers(),
        None => samples[position].vector_lengths().is_some_and(|lengths| lengths.iter().any(|&length| length > 1)),
    });
    let is_even = |position: usize| samples[position].vector_lengths().is_some_and(|lengths| lengths.len() == 1);
    let is_named = |position: usize| VECTOR_WORDS.iter().any(|word| names::simplified(&names[position]).contains(word));
    let merit = |position: usize| (is_even(position), is_named(position));
    let best = lists.iter().map(|&position| merit(position)).max();
    lists.retain(|&position| Some(merit(position)) == best);

    let [list] = lists[..] else {
        let names: Vec<&String> = lists.iter().map(|&position| &names[position]).collect();
        ensure!(names.is_empty(), BadInput, "set vector_column to the one of {names:?} that holds the features");
        return Ok(None);
    };
    // In JSON, the parts of Spark's sparse vectors are columns of their own.
    let indices = names[list].strip_suffix("values").map(|stem| format!("{stem}indices"));
    let is_sparse =
        names.iter().zip(samples).any(|(name, sample)| Some(name) == indices.as_ref() && !sample.is_empty());
    ensure!(!is_sparse, BadInput, "sparse vectors are read from Parquet, but not from JSON");
    Ok(Some(list))
}

/// The columns of a wide table. `chosen` is what their names start with.
fn find_numbers(table: &Table, samples: &[Sample], free: &[usize], chosen: Option<&str>) -> Result<Vec<usize>> {
    let header = table.header();
    let stem = |position: usize| names::stem(&header.names[position]);
    let mut numbers = free.to_vec();
    numbers.retain(|&position| match chosen {
        Some(start) => header.names[position].starts_with(start),
        None => samples[position].is_mostly_numbers(),
    });
    let Some(&middle) = numbers.get(numbers.len() / 2) else {
        let wanted = chosen.map_or("numbers, or lists of them,".to_owned(), |name| format!("the name {name:?}"));
        return Err(error!(BadInput, "there is no column with {wanted} {}", header.listed()));
    };
    // Beside `e0` to `e383`, a price is no part of the vector.
    let numbered: Vec<usize> = free.iter().copied().filter(|&position| stem(position) == stem(middle)).collect();
    Ok(if 2 * numbered.len() > numbers.len() { numbered } else { numbers })
}
