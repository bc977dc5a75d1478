//! Writing a container.

use super::layout::{
    ALIGNMENT, ArrayInfo, Format, HEADER_BYTES, Header, LONGEST_MANIFEST, Manifest, PIECE, piece_checksum,
};
use crate::{
    Ids, Matrix, Result,
    base::{job::Job, lists::Lists, save},
    ensure, error,
};
use bytemuck::Pod;
use rayon::prelude::*;
use serde::Serialize;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// Written between two looks at the cancel token: a few milliseconds' worth.
const WRITTEN_AT_ONCE: usize = 1 << 23;

struct Borrowed<'a> {
    name: String,
    width: usize,
    bytes: &'a [u8],
}

impl Borrowed<'_> {
    fn info(&self) -> ArrayInfo {
        let pieces = self.bytes.par_chunks(PIECE).enumerate();
        let checksum = pieces.map(|(number, piece)| piece_checksum(number, piece)).reduce(|| 0, u64::wrapping_add);
        ArrayInfo { name: self.name.clone(), bytes: self.bytes.len() as u64, width: self.width, checksum }
    }
}

#[derive(Default)]
pub struct Writer<'a> {
    arrays: Vec<Borrowed<'a>>,
}

impl<'a> Writer<'a> {
    pub fn array<T: Pod>(&mut self, name: &str, values: &'a [T]) {
        self.arrays.push(Borrowed { name: name.to_owned(), width: 0, bytes: bytemuck::cast_slice(values) });
    }

    pub fn matrix(&mut self, name: &str, matrix: &'a Matrix) {
        let bytes = bytemuck::cast_slice(matrix.values());
        self.arrays.push(Borrowed { name: name.to_owned(), width: matrix.width(), bytes });
    }

    pub fn lists<T: Pod>(&mut self, name: &str, lists: &'a Lists<T>) {
        self.array(&format!("{name}.offsets"), lists.offsets());
        self.array(&format!("{name}.values"), lists.values());
    }

    pub fn ids(&mut self, name: &str, ids: &'a Ids) {
        self.lists(name, ids.names());
    }

    pub fn save(&self, path: &Path, format: Format, about: impl Serialize, job: &Job) -> Result<()> {
        let arrays = self.arrays.iter().map(Borrowed::info).collect();
        let manifest = serde_json::to_vec(&Manifest { about, arrays }).map_err(|cause| error!(Internal, "{cause}"))?;
        let manifest_bytes = manifest.len() as u64;
        ensure!(manifest_bytes <= LONGEST_MANIFEST, Limit, "the metadata takes more than {LONGEST_MANIFEST} bytes");
        let mut header = Header {
            magic: format.magic,
            version: format.version,
            file_bytes: HEADER_BYTES + manifest_bytes,
            manifest_bytes,
            manifest_checksum: xxh3_64(&manifest),
            checksum: 0,
        };
        let mut paddings = Vec::new();
        for array in &self.arrays {
            let start = header.start_after(header.file_bytes);
            paddings.push((start - header.file_bytes) as usize);
            header.file_bytes = start + array.bytes.len() as u64;
        }
        header.checksum = header.expected_checksum();

        save::atomically(path, |out| {
            out.write_all(bytemuck::bytes_of(&header))?;
            out.write_all(&manifest)?;
            for (array, padding) in self.arrays.iter().zip(paddings) {
                out.write_all(&[0; ALIGNMENT as usize][..padding])?;
                for part in array.bytes.chunks(WRITTEN_AT_ONCE) {
                    job.check()?;
                    out.write_all(part)?;
                }
            }
            Ok(())
        })
    }
}
