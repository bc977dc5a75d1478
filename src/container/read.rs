//! Reading a container. Nothing in it is trusted, and nothing larger than the file is ever allocated.

use super::layout::{
    ALIGNMENT, ArrayInfo, Format, HEADER_BYTES, Header, LONGEST_MANIFEST, Manifest, PIECE, piece_checksum,
};
use crate::{
    ErrorKind, Id, Ids, Matrix, Result,
    base::{job::Job, lists::Lists, memory, memory::Aligned},
    ensure, error,
};
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use std::{
    collections::BTreeMap,
    fs::File,
    os::unix::fs::FileExt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug)]
struct Stored {
    info: ArrayInfo,
    offset: u64,
    /// The zeros before `offset`.
    padding: usize,
    is_checked: AtomicBool,
}

/// An open file. It stays readable after its path is deleted, or given to another file.
#[derive(Debug)]
pub struct Archive {
    file: File,
    version: u64,
    arrays: BTreeMap<String, Stored>,
}

impl Archive {
    /// Checks all but the arrays' contents, and returns the manifest's `about` too.
    pub fn open<T: DeserializeOwned>(path: &Path, format: Format) -> Result<(Self, T)> {
        let what = format.name;
        let file = File::open(path)?;
        let header = read_header(&file, format)?;
        let mut manifest = memory::zeroed::<u8>(header.manifest_bytes as usize)?;
        file.read_exact_at(&mut manifest, HEADER_BYTES)?;
        let is_intact = xxh3_64(&manifest) == header.manifest_checksum;
        ensure!(is_intact, Corrupt, "the {what} is corrupt: its manifest fails its checksum");
        let manifest: Manifest<T> =
            serde_json::from_slice(&manifest).map_err(|cause| error!(Corrupt, "the {what} is corrupt: {cause}"))?;

        let mut arrays = BTreeMap::new();
        let mut end = HEADER_BYTES + header.manifest_bytes;
        for info in manifest.arrays {
            let offset = header.start_after(end);
            let padding = (offset - end) as usize;
            end = offset.saturating_add(info.bytes);
            arrays.insert(info.name.clone(), Stored { info, offset, padding, is_checked: false.into() });
        }
        ensure!(end == header.file_bytes, Corrupt, "the {what} is corrupt: its arrays don't fill it");
        Ok((Self { file, version: header.version, arrays }, manifest.about))
    }

    pub fn reader<'a>(&'a self, job: &'a Job) -> Reader<'a> {
        Reader { archive: self, job }
    }
}

fn read_header(file: &File, format: Format) -> Result<Header> {
    let what = format.name;
    let size = file.metadata()?.len();
    let mut header = Header::zeroed();
    let start = &mut bytemuck::bytes_of_mut(&mut header)[..size.min(HEADER_BYTES) as usize];
    file.read_exact_at(start, 0)?;
    let has_magic = size > 0 && start.iter().zip(format.magic).all(|(&found, expected)| found == expected);
    ensure!(has_magic, NotAModel, "this is not a tmlp {what}");
    ensure!(size >= HEADER_BYTES, Truncated, "the {what} is truncated: it has only {size} bytes");

    let Header { version, file_bytes, manifest_bytes, .. } = header;
    ensure!(
        version <= format.version,
        NewerVersion,
        "the {what} has format version {version}, and this release reads up to {}; use a newer tmlp",
        format.version
    );
    let is_intact = header.checksum == header.expected_checksum();
    ensure!(is_intact, Corrupt, "the {what} is corrupt: its header fails its checksum");
    ensure!(size >= file_bytes, Truncated, "the {what} is truncated: it has {size} of its {file_bytes} bytes");
    let manifest_fits = manifest_bytes <= LONGEST_MANIFEST.min(size - HEADER_BYTES);
    ensure!(size == file_bytes && manifest_fits, Corrupt, "the {what} is corrupt: its length is wrong");
    Ok(header)
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    archive: &'a Archive,
    pub job: &'a Job,
}

impl<'a> Reader<'a> {
    pub fn version(self) -> u64 {
        self.archive.version
    }

    pub fn has(self, name: &str) -> bool {
        self.archive.arrays.contains_key(name)
    }

    fn find(self, name: &str) -> Result<&'a Stored> {
        self.archive.arrays.get(name).ok_or_else(|| error!(Corrupt, "the file is corrupt: it has no {name}"))
    }

    pub fn array<T: Pod>(self, name: &str) -> Result<Vec<T>> {
        let stored = self.find(name)?;
        let mut values = memory::zeroed(stored.info.bytes as usize / size_of::<T>())?;
        self.fill(stored, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Empty if the file lacks it.
    pub fn optional_array<T: Pod>(self, name: &str) -> Result<Vec<T>> {
        if self.has(name) { self.array(name) } else { Ok(Vec::new()) }
    }

    pub fn aligned(self, name: &str) -> Result<Aligned<u8>> {
        let stored = self.find(name)?;
        let mut bytes = Aligned::zeroed(stored.info.bytes as usize)?;
        self.fill(stored, &mut bytes)?;
        Ok(bytes)
    }

    pub fn matrix(self, name: &str) -> Result<Matrix> {
        let stored = self.find(name)?;
        let numbers = stored.info.bytes as usize / size_of::<f32>();
        let rows = numbers.checked_div(stored.info.width).unwrap_or(0);
        let mut matrix = Matrix::zeros(rows, stored.info.width)?;
        self.fill(stored, bytemuck::cast_slice_mut(matrix.values_mut()))?;
        Ok(matrix)
    }

    /// Lists whose values all pass `is_valid`.
    pub fn lists<T: Pod + Sync>(self, name: &str, is_valid: impl Fn(&T) -> bool + Sync) -> Result<Lists<T>> {
        let offsets = self.array(&format!("{name}.offsets"))?;
        let values: Vec<T> = self.array(&format!("{name}.values"))?;
        // Folding without a branch lets this vectorise.
        let all_valid = |values: &[T]| values.iter().fold(true, |so_far, value| so_far & is_valid(value));
        let in_range = values.par_chunks(PIECE).all(all_valid);
        match Lists::from_parts(offsets, values) {
            Some(lists) if in_range => Ok(lists),
            _ => Err(error!(Corrupt, "the file is corrupt: {name} is out of range")),
        }
    }

    pub fn ids(self, name: &str) -> Result<Ids> {
        let names = self.lists::<u8>(name, |_| true)?;
        Ids::distinct(names.iter().map(Id::Bytes)).map_err(|cause| match cause.kind() {
            ErrorKind::NoMemory => cause,
            _ => error!(Corrupt, "the file is corrupt: {name}: {cause}"),
        })
    }

    /// Checks the arrays that haven't been read, without keeping them.
    pub fn check_rest(self) -> Result<()> {
        for stored in self.archive.arrays.values() {
            if stored.is_checked.load(Relaxed) {
                continue;
            }
            let bytes = stored.info.bytes as usize;
            let check_piece = |buffer: &mut Vec<u8>, number: usize| {
                buffer.resize(PIECE.min(bytes - number * PIECE), 0);
                self.read_piece(stored, number, buffer)
            };
            self.check(stored, (0..bytes.div_ceil(PIECE)).into_par_iter().map_init(Vec::new, check_piece))?;
        }
        Ok(())
    }

    fn fill(self, stored: &Stored, bytes: &mut [u8]) -> Result<()> {
        let name = &stored.info.name;
        ensure!(bytes.len() as u64 == stored.info.bytes, Corrupt, "the file is corrupt: {name} has a wrong length");
        let pieces = bytes.par_chunks_mut(PIECE).enumerate();
        self.check(stored, pieces.map(|(number, piece)| self.read_piece(stored, number, piece)))
    }

    /// Returns the piece's checksum.
    fn read_piece(self, stored: &Stored, number: usize, piece: &mut [u8]) -> Result<u64> {
        self.job.check()?;
        self.archive.file.read_exact_at(piece, stored.offset + (number * PIECE) as u64)?;
        Ok(piece_checksum(number, piece))
    }

    fn check(self, stored: &Stored, checksums: impl ParallelIterator<Item = Result<u64>>) -> Result<()> {
        let checksum = checksums.try_reduce(|| 0, |a, b| Ok(a.wrapping_add(b)))?;
        let padding = &mut [0; ALIGNMENT as usize][..stored.padding];
        self.archive.file.read_exact_at(padding, stored.offset - stored.padding as u64)?;
        let is_intact = checksum == stored.info.checksum && padding.iter().all(|&byte| byte == 0);
        ensure!(is_intact, Corrupt, "the file is corrupt: {} fails its checksum", stored.info.name);
        stored.is_checked.store(true, Relaxed);
        Ok(())
    }
}
