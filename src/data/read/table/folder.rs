//! A table that is a folder of part files, as Spark, Hive and DuckDB write it.
//!
//! A part inside a folder such as `event=view` has that as a column, which its own rows lack.

use super::{
    batch::{Content, Expected, RowBatch, RowReader, Shape, TableFile, Wanted},
    file,
};
use crate::{
    Result,
    data::read::{columns::Header, source},
    ensure, error,
};
use percent_encoding::percent_decode_str;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// A partition's value where the rows have none.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";
/// Folders that show that the files beside them aren't the table, each with the reason.
const WARNING_SIGNS: [(&str, &str); 4] = [
    ("_temporary", "the job that writes it has not finished"),
    ("_delta_log", "it is a Delta table, which keeps deleted rows too; export it as Parquet"),
    (".hoodie", "it is a Hudi table, which keeps deleted rows too; export it as Parquet"),
    ("metadata", "it is an Iceberg table, which keeps deleted rows too; export it as Parquet"),
];

struct Part {
    path: PathBuf,
    /// Its path inside the folder.
    name: PathBuf,
    bytes: u64,
}

impl Part {
    /// The names and values of the folders that it is in.
    fn partitions(&self) -> impl Iterator<Item = (&str, String)> {
        let folders = self.name.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
        folders.map(|(name, value)| match value {
            NO_VALUE | "NULL" => (name, String::new()),
            _ => (name, percent_decode_str(value).decode_utf8_lossy().into_owned()),
        })
    }

    fn partition(&self, column: &str) -> String {
        self.partitions().find(|(name, _)| *name == column).unwrap_or_default().1
    }

    fn open(&self, expected: Expected, is_adjacency: Option<bool>) -> Result<Box<dyn TableFile>> {
        let file = source::open(&self.path).and_then(|source| file::open(source, expected, is_adjacency));
        file.map_err(|error| error.in_file(&self.name))
    }
}

fn find_parts(folder: &Path) -> Result<Vec<Part>> {
    for (name, reason) in WARNING_SIGNS {
        ensure!(!folder.join(name).is_dir(), BadInput, "the folder holds {name}, so {reason}");
    }
    // Such as `_SUCCESS`, and the checksums in `.part-0.crc`.
    let is_hidden = |entry: &DirEntry| entry.file_name().to_string_lossy().starts_with(['_', '.']);
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let mut parts = Vec::new();
    for entry in entries.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(std::io::Error::from)?;
        let metadata = entry.path().metadata()?;
        if metadata.is_file() && metadata.len() > 0 {
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
            parts.push(Part { path: entry.into_path(), name, bytes: metadata.len() });
        }
    }
    Ok(parts)
}

pub struct Folder {
    parts: Vec<Part>,
    /// The columns are judged by it, since the first part often has no rows.
    largest: Box<dyn TableFile>,
    /// Its columns, and then the partitions.
    header: Header,
    shape: Shape,
}

impl Folder {
    pub fn open(folder: &Path, expected: Expected) -> Result<Self> {
        let parts = find_parts(folder)?;
        let part = parts.iter().max_by_key(|part| part.bytes).ok_or_else(|| error!(BadInput, "the folder is empty"))?;
        let largest = part.open(expected, None)?;
        let mut header = largest.header().clone();
        for (name, _) in part.partitions() {
            if !header.names.iter().any(|known| known == name) {
                header.names.push(name.to_owned());
            }
        }
        Ok(Self { parts, largest, header, shape: expected.shape })
    }

    fn is_partition(&self, position: usize) -> bool {
        position >= self.largest.header().width()
    }

    /// Where a part has one of the table's columns. JSON leaves out a key that is null throughout, but ids must be there.
    fn place_in(&self, part: &Header, wanted: Wanted) -> Result<Wanted> {
        let Some(position) = wanted.position.filter(|&position| !self.is_partition(position)) else {
            return Ok(Content::Value.at(None));
        };
        let name = &self.header.names[position];
        let place = match name.as_str() {
            "" => (position < part.width()).then_some(position),
            _ => part.names.iter().position(|own| own == name),
        };
        let label = self.header.label(position);
        ensure!(place.is_some() || !wanted.content.is_id(), BadInput, "it lacks {label}, which another part has");
        Ok(wanted.content.at(place))
    }

    fn open_rows(&self, part: &Part, wanted: &[Wanted]) -> Result<Box<dyn RowReader>> {
        let has_header = self.largest.header().is_written();
        let expected = Expected { shape: self.shape, named: &[], has_header: Some(has_header) };
        let file = part.open(expected, Some(self.largest.is_adjacency()))?;
        let places: Result<_> = wanted.iter().map(|&wanted| self.place_in(file.header(), wanted)).collect();
        places.and_then(|places| file.into_rows(places)).map_err(|error| error.in_file(&part.name))
    }
}

impl TableFile for Folder {
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_cells(&self, position: usize) -> Result<Vec<String>> {
        if !self.is_partition(position) {
            return self.largest.first_cells(position);
        }
        Ok(self.parts.iter().map(|part| part.partition(&self.header.names[position])).collect())
    }

    fn is_adjacency(&self) -> bool {
        self.largest.is_adjacency()
    }

    fn into_rows(self: Box<Self>, wanted: Vec<Wanted>) -> Result<Box<dyn RowReader>> {
        Ok(Box::new(FolderRows {
            folder: *self,
            wanted,
            part: 0,
            rows: None,
            own_cells: RowBatch::default(),
            warning: None,
        }))
    }
}

struct FolderRows {
    folder: Folder,
    wanted: Vec<Wanted>,
    /// The part that is being read, and its rows once it is open.
    part: usize,
    rows: Option<Box<dyn RowReader>>,
    /// A batch of those, without the partitions.
    own_cells: RowBatch,
    warning: Option<String>,
}

impl FolderRows {
    fn add_partitions(&self, part: &Part, batch: &mut RowBatch) -> Result<()> {
        let partition_of = |wanted: &Wanted| {
            let position = wanted.position.filter(|&position| self.folder.is_partition(position))?;
            Some(part.partition(&self.folder.header.names[position]))
        };
        let partitions: Vec<Option<String>> = self.wanted.iter().map(partition_of).collect();
        for row in 0..self.own_cells.len() {
            for (column, partition) in partitions.iter().enumerate() {
                let own = self.own_cells.cell(row * partitions.len() + column);
                batch.push_cell(partition.as_ref().map_or(own, String::as_bytes))?;
            }
            batch.end_row(self.own_cells.number(row));
        }
        batch.row_noun = format!("{}: {}", part.name.display(), self.own_cells.row_noun);
        Ok(())
    }
}

impl RowReader for FolderRows {
    fn fill(&mut self, batch: &mut RowBatch) -> Result<()> {
        while let Some(part) = self.folder.parts.get(self.part) {
            let mut rows = self.rows.take().map_or_else(|| self.folder.open_rows(part, &self.wanted), Ok)?;
            self.own_cells.clear();
            let filled = rows.fill(&mut self.own_cells);
            self.add_partitions(part, batch)?;
            filled.map_err(|error| error.in_file(&part.name))?;
            if !batch.is_empty() {
                self.rows = Some(rows);
                break;
            }
            self.warning = self.warning.take().or(rows.warning());
            self.part += 1;
        }
        Ok(())
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}
