//! Parquet files: tables of scalars, and features as an id column with a list column.

use super::{
    batch::{RowBatch, RowReader},
    columns::{self, CATALOG_ITEM, Column},
    value,
};
use crate::{
    Error, Id, Ids, Matrix, Result,
    base::{job::Job, limits},
    data::catalog::cell,
    ensure, error,
};
use parquet::{
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, reader::RowIter},
    schema::types::{Type, TypePtr},
};
use std::{fs::File, io::Write};

const SECONDS_PER_DAY: i64 = 86_400;

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(BadInput, "{cause}")
    }
}

/// A file whose schema has been read.
struct ParquetFile {
    reader: SerializedFileReader<File>,
    column_types: Vec<TypePtr>,
    column_names: Vec<String>,
}

impl ParquetFile {
    fn open(file: File) -> Result<Self> {
        let reader = SerializedFileReader::new(file)?;
        let column_types = reader.metadata().file_metadata().schema().get_fields().to_vec();
        let column_names = column_types.iter().map(|column| column.name().to_owned()).collect();
        Ok(Self { reader, column_types, column_names })
    }

    fn row_count(&self) -> Result<usize> {
        // A damaged file may claim any counts, so they are added in a type that is wider than theirs.
        let groups = self.reader.metadata().row_groups();
        let count: u128 = groups.iter().map(|group| group.num_rows() as u128).sum();
        ensure!(count <= limits::ROWS as u128, Limit, "there are {count} rows; the limit is {}", limits::ROWS);
        Ok(count as usize)
    }

    /// The position of the column named `chosen`, or else of the only nested one.
    fn find_vector_column(&self, chosen: Option<&str>) -> Result<usize> {
        let names = &self.column_names;
        let is_candidate = |&position: &usize| match chosen {
            Some(name) => names[position] == name,
            None => self.column_types[position].is_group(),
        };
        let candidates: Vec<usize> = (0..names.len()).filter(is_candidate).collect();
        match candidates[..] {
            [position] => Ok(position),
            _ => Err(error!(
                BadInput,
                "set vector_column to the one of {names:?} that holds each item's list of numbers"
            )),
        }
    }

    /// Rows of the columns at `positions` only, in that order.
    fn into_rows(self, positions: impl Iterator<Item = usize>) -> Result<RowIter<'static>> {
        let schema_name = self.reader.metadata().file_metadata().schema().name();
        let columns = positions.map(|position| self.column_types[position].clone()).collect();
        let projection = Type::group_type_builder(schema_name).with_fields(columns).build()?;
        let rows = RowIter::from_file_into(Box::new(self.reader));
        Ok(rows.project(Some(projection))?)
    }
}

/// The rows of a table of scalars.
pub struct ParquetRows {
    /// Holds only the wanted columns that the file has.
    rows: RowIter<'static>,
    rows_read: u64,
    positions: Vec<Option<usize>>,
    /// Whether a list becomes labels and anything else that is nested an empty cell, instead of being an error.
    flattens: bool,
}

impl ParquetRows {
    pub fn open(file: File, columns: &[Column]) -> Result<Self> {
        let file = ParquetFile::open(file)?;
        let positions = columns::locate(columns, &file.column_names)?;
        let rows = file.into_rows(positions.iter().flatten().copied())?;
        Ok(Self { rows, rows_read: 0, positions, flattens: false })
    }

    /// Every column, with their names.
    pub fn open_all(file: File) -> Result<(Self, Vec<String>)> {
        let file = ParquetFile::open(file)?;
        let names = file.column_names.clone();
        let rows = file.into_rows(0..names.len())?;
        let positions = (0..names.len()).map(Some).collect();
        Ok((Self { rows, rows_read: 0, positions, flattens: true }, names))
    }
}

impl RowReader for ParquetRows {
    fn positions(&self) -> &[Option<usize>] {
        &self.positions
    }

    fn row_noun(&self) -> &'static str {
        "row"
    }

    fn fill(&mut self, batch: &mut RowBatch) -> Result<()> {
        // The cells of columns that the file lacks stay empty.
        let mut cells = vec![Vec::new(); self.positions.len()];
        let present: Vec<usize> = (0..cells.len()).filter(|&column| self.positions[column].is_some()).collect();
        while !batch.is_full() {
            let Some(row) = self.rows.next() else { break };
            let row = row?;
            self.rows_read += 1;
            for (&column, (name, field)) in present.iter().zip(row.get_column_iter()) {
                let format = if self.flattens { format_flattened } else { format_cell };
                format(name, field, &mut cells[column])?;
            }
            batch.push(self.rows_read, cells.iter().map(Vec::as_slice))?;
        }
        Ok(())
    }
}

/// Replaces `text` with a value as a text table would hold it. Dates and times become counts since 1970.
fn format_cell(column_name: &str, field: &Field, text: &mut Vec<u8>) -> Result<()> {
    text.clear();
    match field {
        Field::Null => {}
        Field::Int(value) => push_integer(text, i64::from(*value)),
        Field::Long(value) | Field::TimestampMillis(value) | Field::TimestampMicros(value) => {
            push_integer(text, *value);
        }
        Field::Date(days) => push_integer(text, i64::from(*days) * SECONDS_PER_DAY),
        Field::Str(value) => text.extend_from_slice(value.as_bytes()),
        Field::Bytes(value) => text.extend_from_slice(value.data()),
        Field::Float(value) => write!(text, "{value}")?,
        Field::Double(value) => write!(text, "{value}")?,
        // A decimal without a fraction prints as "42.", which as an id would differ from 42.
        Field::Decimal(_) => text.extend_from_slice(field.to_string().trim_end_matches('.').as_bytes()),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
            return Err(error!(BadInput, "the column {column_name:?} holds lists or records, not single values"));
        }
        other => write!(text, "{other}")?,
    }
    Ok(())
}

/// As [`format_cell`], with dates as dates, and a list of strings or integers as labels. Other nested values, such as
/// an embedding, give an empty cell.
fn format_flattened(column_name: &str, field: &Field, text: &mut Vec<u8>) -> Result<()> {
    text.clear();
    match field {
        Field::ListInternal(list) => {
            for element in list.elements() {
                match element {
                    Field::Str(label) => text.extend_from_slice(label.as_bytes()),
                    Field::Int(_) | Field::Long(_) => write!(text, "{element}")?,
                    _ => continue,
                }
                text.push(cell::SEPARATOR);
            }
            text.pop();
        }
        Field::Group(_) | Field::MapInternal(_) => {}
        Field::Date(_) | Field::TimestampMillis(_) | Field::TimestampMicros(_) => {
            format_cell(column_name, field, text)?;
            let time = jiff::Timestamp::from_microsecond(value::time(text)?);
            text.clear();
            if let Ok(time) = time {
                write!(text, "{time}")?;
            }
        }
        _ => format_cell(column_name, field, text)?,
    }
    Ok(())
}

fn push_integer(text: &mut Vec<u8>, value: i64) {
    text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Each row's id and vector, in the file's order. A null or empty list leaves a row of zeros: an item without features.
pub fn read_features(file: File, job: &Job) -> Result<(Ids, Matrix)> {
    let file = ParquetFile::open(file)?;
    let id_column = CATALOG_ITEM.named(&job.settings.item_column).find(&file.column_names)?;
    let vector_column = file.find_vector_column(job.settings.vector_column.0.as_deref())?;
    let row_count = file.row_count()?;
    let rows = file.into_rows(id_column.into_iter().chain([vector_column]))?;

    let mut collector = FeatureCollector { row_count, ..FeatureCollector::default() };
    for (row, cells) in rows.take(row_count).enumerate() {
        job.check()?;
        let cells = cells?.into_columns();
        collector.add_row(row, &cells).map_err(|error| error.at(format_args!("row {}", row + 1)))?;
    }
    ensure!(collector.values.rows() > 0, BadInput, "no row has a list of numbers");
    Ok((collector.ids, collector.values))
}

#[derive(Default)]
struct FeatureCollector {
    row_count: usize,
    ids: Ids,
    /// Empty until the first list shows how wide it must be.
    values: Matrix,
    /// A buffer that every row reuses.
    id_text: Vec<u8>,
}

impl FeatureCollector {
    /// `cells` are the id and the vector, each with the name of its column.
    fn add_row(&mut self, row: usize, cells: &[(String, Field)]) -> Result<()> {
        let (id_column, id) = &cells[0];
        format_cell(id_column, id, &mut self.id_text)?;
        self.ids.push_distinct(Id::Bytes(&self.id_text))?;

        let (vector_column, vector) = &cells[1];
        match vector {
            Field::ListInternal(list) => self.set_vector(row, list.elements()),
            Field::Null => Ok(()),
            _ => Err(error!(BadInput, "the column {vector_column:?} does not hold lists")),
        }
    }

    fn set_vector(&mut self, row: usize, list: &[Field]) -> Result<()> {
        if list.is_empty() {
            return Ok(());
        }
        let length = list.len();
        ensure!(length <= limits::WIDTH, Limit, "the list is {length} long; the limit is {}", limits::WIDTH);
        if self.values.rows() == 0 {
            self.values = Matrix::zeros(self.row_count, length)?;
        }
        let width = self.values.width();
        ensure!(length == width, BadInput, "the list has {length} numbers, but earlier ones have {width}");

        for (value, field) in self.values.row_mut(row).iter_mut().zip(list) {
            *value = match field {
                Field::Float16(number) => number.to_f32(),
                Field::Float(number) => *number,
                Field::Double(number) => *number as f32,
                other => return Err(error!(BadInput, "the list holds {other}, which is not a floating-point number")),
            };
        }
        Ok(())
    }
}
