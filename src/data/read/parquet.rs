//! Parquet files: tables of scalars, and features as an id column with a list column.

use super::{
    columns::{self, CATALOG_ITEM, Column},
    table::{Batch, Rows},
};
use crate::{
    Error, Id, Ids, Matrix, Result,
    base::{job::Job, limits},
    ensure, error,
};
use parquet::{
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, reader::RowIter},
    schema::types::{Type, TypePtr},
};
use std::{fs::File, io::Write};

impl From<ParquetError> for Error {
    fn from(cause: ParquetError) -> Self {
        error!(BadInput, "{cause}")
    }
}

struct Opened {
    reader: SerializedFileReader<File>,
    fields: Vec<TypePtr>,
    names: Vec<String>,
}

impl Opened {
    fn new(file: File) -> Result<Self> {
        let reader = SerializedFileReader::new(file)?;
        let fields = reader.metadata().file_metadata().schema().get_fields().to_vec();
        Ok(Self { reader, names: fields.iter().map(|field| field.name().to_owned()).collect(), fields })
    }

    /// Rows of the given columns only, in that order.
    fn rows(self, columns: impl Iterator<Item = usize>) -> Result<RowIter<'static>> {
        let root = self.reader.metadata().file_metadata().schema().name();
        let wanted =
            Type::group_type_builder(root).with_fields(columns.map(|at| self.fields[at].clone()).collect()).build()?;
        Ok(RowIter::from_file_into(Box::new(self.reader)).project(Some(wanted))?)
    }
}

fn write_cell(name: &str, field: &Field, text: &mut Vec<u8>) -> Result<()> {
    text.clear();
    let mut integer = |value: i128| text.write_all(itoa::Buffer::new().format(value).as_bytes());
    Ok(match field {
        Field::Null => Ok(()),
        Field::Int(value) => integer((*value).into()),
        Field::Long(value) | Field::TimestampMillis(value) | Field::TimestampMicros(value) => integer((*value).into()),
        Field::Date(days) => integer(i128::from(*days) * 86_400),
        Field::Str(value) => text.write_all(value.as_bytes()),
        Field::Bytes(value) => text.write_all(value.data()),
        Field::Float(value) => write!(text, "{value}"),
        Field::Double(value) => write!(text, "{value}"),
        Field::Decimal(_) => text.write_all(field.to_string().trim_end_matches('.').as_bytes()),
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
            return Err(error!(BadInput, "the column {name:?} holds lists or records, not single values"));
        }
        other => write!(text, "{other}"),
    }?)
}

pub struct Scalars {
    rows: std::iter::Zip<std::ops::RangeFrom<u64>, RowIter<'static>>,
    places: Vec<Option<usize>>,
}

impl Scalars {
    pub fn open(file: File, columns: &[Column]) -> Result<Self> {
        let opened = Opened::new(file)?;
        let places = columns::locate(columns, &opened.names)?;
        Ok(Self { rows: (1..).zip(opened.rows(places.iter().flatten().copied())?), places })
    }
}

impl Rows for Scalars {
    fn places(&self) -> &[Option<usize>] {
        &self.places
    }

    fn unit(&self) -> &'static str {
        "row"
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        let mut cells = vec![Vec::new(); self.places.len()];
        while !batch.is_full() {
            let Some((number, row)) = self.rows.next() else { break };
            let present = cells.iter_mut().zip(&self.places).filter(|(_, place)| place.is_some());
            present
                .zip(row?.get_column_iter())
                .try_for_each(|((cell, _), (name, field))| write_cell(name, field, cell))?;
            batch.push(number, cells.iter().map(Vec::as_slice))?;
        }
        Ok(())
    }
}

/// A null or empty list is an item without features.
pub fn features(file: File, job: &Job) -> Result<(Ids, Matrix)> {
    let opened = Opened::new(file)?;
    let id_column = CATALOG_ITEM.named(&job.settings.item_column).find(&opened.names)?;
    let chosen = job.settings.vector_column.0.as_ref();
    let is_vector = |at: &usize| chosen.map_or(opened.fields[*at].is_group(), |name| *name == opened.names[*at]);
    let [vector_column] = (0..opened.fields.len()).filter(is_vector).collect::<Vec<_>>()[..] else {
        return Err(error!(
            BadInput,
            "set vector_column to the one of {:?} that holds each item's list of numbers", opened.names
        ));
    };
    let count = opened.reader.metadata().row_groups().iter().map(|group| group.num_rows() as u128).sum::<u128>();
    ensure!(count <= limits::ROWS as u128, Limit, "there are {count} rows; the limit is {}", limits::ROWS);

    let (mut ids, mut matrix, mut id) = (Ids::default(), Matrix::default(), Vec::new());
    let mut read_row = |row: usize, cells: Vec<(String, Field)>| {
        write_cell(&cells[0].0, &cells[0].1, &mut id)?;
        ensure!(ids.intern(Id::Bytes(&id))? as usize == row, BadInput, "the id \"{}\" is listed twice", Id::Bytes(&id));
        let list = match &cells[1] {
            (_, Field::ListInternal(list)) if !list.elements().is_empty() => list.elements(),
            (_, Field::ListInternal(_) | Field::Null) => return Ok(()),
            (name, _) => return Err(error!(BadInput, "the column {name:?} does not hold lists")),
        };
        ensure!(list.len() <= limits::WIDTH, Limit, "the list is {} long; the limit is {}", list.len(), limits::WIDTH);
        if matrix.rows() == 0 {
            matrix = Matrix::zeros(count as usize, list.len())?;
        }
        ensure!(
            list.len() == matrix.width(),
            BadInput,
            "the list has {} numbers, but earlier ones have {}",
            list.len(),
            matrix.width()
        );
        for (value, field) in matrix.row_mut(row).iter_mut().zip(list) {
            *value = match field {
                Field::Float16(number) => number.to_f32(),
                Field::Float(number) => *number,
                Field::Double(number) => *number as f32,
                other => return Err(error!(BadInput, "the list holds {other}, which is not a floating-point number")),
            };
        }
        Ok(())
    };
    for (row, cells) in opened.rows(id_column.into_iter().chain([vector_column]))?.take(count as usize).enumerate() {
        job.check()?;
        read_row(row, cells?.into_columns()).map_err(|error| error.at(format_args!("row {}", row + 1)))?;
    }
    Ok((ids, matrix))
}
