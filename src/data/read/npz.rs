//! `.npz` files: NumPy's named arrays, or the parts of one of SciPy's sparse matrices.

use super::{
    array::ArrayReader,
    columns::{Column, Header},
};
use crate::{
    Error, Features, Id, Ids, Matrix, Result,
    base::{job::Job, memory},
    ensure, error,
};
use std::fs::File;
use zip::{ZipArchive, result::ZipError};

impl From<ZipError> for Error {
    fn from(cause: ZipError) -> Self {
        error!(BadInput, "the .npz file is damaged: {cause}")
    }
}

pub struct Npz {
    archive: ZipArchive<File>,
    names: Vec<String>,
}

impl Npz {
    pub fn open(file: File) -> Result<Self> {
        let mut archive = ZipArchive::new(file)?;
        let mut names = Vec::new();
        for number in 0..archive.len() {
            names.extend(archive.by_index_raw(number)?.name()?.strip_suffix(".npy").map(str::to_owned));
        }
        Ok(Self { archive, names })
    }

    fn array(&mut self, name: &str) -> Result<ArrayReader<'_>> {
        let entry = self.archive.by_name(&format!("{name}.npy"))?;
        ArrayReader::npy(Box::new(entry)).map_err(|error| error.at(name))
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// The array named `chosen`, or else the only one with rows and columns.
    pub fn matrix(&mut self, chosen: Option<&str>) -> Result<ArrayReader<'_>> {
        let mut candidates = Vec::new();
        for name in self.names.clone() {
            if chosen.map_or(self.array(&name)?.is_matrix(), |chosen| chosen == name) {
                candidates.push(name);
            }
        }
        match &candidates[..] {
            [name] => self.array(name),
            _ => Err(error!(BadInput, "set vector_column to the one of {:?} that has a row for each item", self.names)),
        }
    }

    /// The ids are those of an array that is named like the `item` column, if there is one.
    pub fn read_features(&mut self, item: Column, chosen: Option<&str>, job: &Job) -> Result<(Option<Ids>, Matrix)> {
        if self.has("format") && self.has("shape") && self.has("data") {
            return Ok((None, self.read_sparse(job)?));
        }
        let values = self.matrix(chosen)?.read_floats(job)?;
        let header = Header { names: self.names.clone(), is_named: true, has_index: false };
        let by_name = Column { chosen: item.chosen.filter(|_| item.chosen_number().is_none()), ..item };
        let Some(position) = by_name.find(&header)? else { return Ok((None, values)) };

        let mut ids = Ids::default();
        self.array(&header.names[position])?.each_id(job, &mut |id| ids.push_distinct(Id::Bytes(id)))?;
        ensure!(ids.len() == values.rows(), BadInput, "there are {} rows but {} item ids", values.rows(), ids.len());
        Ok((Some(ids), values))
    }

    fn integers(&mut self, name: &str, job: &Job) -> Result<Vec<i64>> {
        Ok(self.array(name)?.into_column()?.read_integers(job)?.0)
    }

    fn read_sparse(&mut self, job: &Job) -> Result<Matrix> {
        let mut format = Vec::new();
        self.array("format")?.each_id(job, &mut |text| {
            format = text.to_vec();
            Ok(())
        })?;
        let [rows, width] = self.integers("shape", job)?[..] else {
            return Err(error!(BadInput, "the sparse array must have two dimensions: a row for each item"));
        };
        let [rows, width] = [rows as usize, width as usize];
        Features::check_shape(rows, width)?;

        let values = self.array("data")?.into_column()?.read_floats(job)?;
        let count = values.rows();
        let (row_of, column_of) = match &format[..] {
            b"csr" => (uncompressed(&self.integers("indptr", job)?, count)?, self.integers("indices", job)?),
            b"csc" => (self.integers("indices", job)?, uncompressed(&self.integers("indptr", job)?, count)?),
            b"coo" => (self.integers("row", job)?, self.integers("col", job)?),
            _ => return Err(error!(BadInput, "this sparse format is not read; save the matrix after .tocsr()")),
        };
        ensure!(row_of.len() == count && column_of.len() == count, BadInput, "the sparse matrix is damaged");

        let mut matrix = Matrix::zeros(rows, width)?;
        for ((&row, &column), value) in row_of.iter().zip(&column_of).zip(values.values()) {
            let [row, column] = [row as usize, column as usize];
            ensure!(row < rows && column < width, BadInput, "the sparse matrix has an entry outside its shape");
            // SciPy adds up the entries that share a place.
            matrix.row_mut(row)[column] += value;
        }
        Ok(matrix)
    }
}

/// The row of each of `count` entries, given where each row starts.
fn uncompressed(starts: &[i64], count: usize) -> Result<Vec<i64>> {
    let is_sound = starts.is_sorted() && starts.first() == Some(&0) && starts.last() == Some(&(count as i64));
    ensure!(is_sound, BadInput, "the sparse matrix is damaged");
    let mut rows = memory::with_capacity(count)?;
    for (row, bounds) in (0..).zip(starts.windows(2)) {
        rows.resize(bounds[1] as usize, row);
    }
    Ok(rows)
}
