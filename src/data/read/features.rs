//! Features and neighbour lists from files.

#[cfg(feature = "archives")]
use super::npz::Npz;
use super::{
    array::ArrayReader,
    reading::Reading,
    source::{self, InputFile},
    spelling,
    table::{Content, Expected, Row, Shape, Table, Wanted},
    value,
    vector_columns::{self, VectorColumns},
};
use crate::{Features, Id, Ids, Matrix, NeighborLists, Options, Result, base::memory, ensure, error};
use std::path::Path;

impl Features {
    /// Reads an array or a table. `ids` names the rows of a file that has no ids of its own.
    pub fn read(name: &str, path: impl AsRef<Path>, ids: Option<Ids>, options: &Options) -> Result<Self> {
        Reading::run(path.as_ref(), options, |reading| {
            let (own_ids, values) = read_matrix(reading, ids.is_some())?;
            let Some(own_ids) = own_ids else { return Self::new(name, ids, values) };
            let own_ids = spelling::distinct_as_integers(own_ids, reading)?;

            // The rows follow `ids`, and those that it lacks come last, sorted by id. So the file's order changes nothing.
            let mut order = own_ids.sorted_rows(|_| true)?;
            if let Some(listed) = &ids {
                order.sort_by_cached_key(|&row| listed.row(own_ids.id(row)).unwrap_or(u32::MAX));
            }
            let ordered_ids = Ids::distinct(order.iter().map(|&row| own_ids.id(row)))?;
            Self::new(name, Some(ordered_ids), values.select(&order)?)
        })
    }
}

impl NeighborLists {
    /// Reads an integer array with a row for each of `ids`.
    pub fn read(name: &str, path: impl AsRef<Path>, ids: Option<Ids>, options: &Options) -> Result<Self> {
        Reading::run(path.as_ref(), options, |reading| {
            let chosen = reading.settings.vector_column.0.as_deref();
            let (rows, width) = match source::open(reading.path)? {
                InputFile::Npy(stream) => ArrayReader::npy(stream)?.read_integers(reading.job)?,
                InputFile::Safetensors(stream) => {
                    ArrayReader::safetensors(stream, chosen)?.read_integers(reading.job)?
                }
                #[cfg(feature = "archives")]
                InputFile::Npz(file) => Npz::open(file)?.matrix(chosen)?.read_integers(reading.job)?,
                _ => return Err(error!(BadInput, "this is not an array: neighbours are .npy, .npz or safetensors")),
            };
            Self::new(name, ids, rows, width)
        })
    }
}

/// The file's own ids, if it has any, and its rows.
fn read_matrix(reading: &Reading, has_list: bool) -> Result<(Option<Ids>, Matrix)> {
    let chosen = reading.settings.vector_column.0.as_deref();
    match source::open(reading.path)? {
        InputFile::Npy(stream) => Ok((None, ArrayReader::npy(stream)?.read_floats(reading.job)?)),
        InputFile::Safetensors(stream) => {
            Ok((None, ArrayReader::safetensors(stream, chosen)?.read_floats(reading.job)?))
        }
        #[cfg(feature = "archives")]
        InputFile::Npz(file) => {
            Npz::open(file)?.read_features(vector_columns::item_column(reading), chosen, reading.job)
        }
        source => {
            let named = [vector_columns::item_column(reading)];
            let expected = Expected { shape: Shape::Wide, named: &named, has_header: reading.own_header() };
            read_table(Table::from_source(source, reading, expected)?, has_list, reading)
        }
    }
}

fn read_table(table: Table, has_list: bool, reading: &Reading) -> Result<(Option<Ids>, Matrix)> {
    let VectorColumns { item, numbers } = VectorColumns::find(&table, has_list, reading)?;
    let wanted: Vec<Wanted> = [Content::ExactId.at(item)].into_iter().chain(numbers.iter().copied()).collect();
    let mut ids = Ids::default();
    let mut rows = Rows::default();
    table.read(&wanted, |row| {
        if item.is_some() {
            ids.push_distinct(Id::Bytes(row.cell(0)))?;
        }
        rows.push(row, &numbers)
    })?;
    ensure!(rows.width > 0, BadInput, "no row has any numbers");
    Ok((item.map(|_| ids), rows.into_matrix()?))
}

/// The rows of a table so far. One without any number stays zero: an item without features.
#[derive(Default)]
struct Rows {
    count: usize,
    /// Zero until a row has had numbers.
    width: usize,
    /// Up to the end of the last such row.
    values: Vec<f32>,
    vector: Vec<f32>,
}

impl Rows {
    /// The row's first cell is its id, and the others are those of `numbers`.
    fn push(&mut self, row: Row, numbers: &[Wanted]) -> Result<()> {
        self.vector.clear();
        for (column, wanted) in (1..).zip(numbers) {
            let cell = row.cell(column);
            if wanted.content == Content::Vector {
                self.vector.extend(cell.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)));
            } else if !cell.is_empty() {
                self.vector.push(value::number(cell, "feature")? as f32);
            }
        }
        self.count += 1;
        let length = self.vector.len();
        if length == 0 {
            return Ok(());
        }
        ensure!(length >= numbers.len(), BadInput, "only {length} of its {} numbers are there", numbers.len());
        if self.width == 0 {
            Features::check_shape(self.count, length)?;
            self.width = length;
        }
        ensure!(length == self.width, BadInput, "the list has {length} numbers, but earlier ones have {}", self.width);
        self.values.try_reserve(self.count * length - self.values.len())?;
        memory::resize(&mut self.values, (self.count - 1) * length, 0.0)?;
        self.values.extend(&self.vector);
        Ok(())
    }

    fn into_matrix(self) -> Result<Matrix> {
        let mut matrix = Matrix::zeros(self.count, self.width)?;
        matrix.values_mut()[..self.values.len()].copy_from_slice(&self.values);
        Ok(matrix)
    }
}
