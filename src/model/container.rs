//! The file that models and checkpoints are kept in: a fixed header, a JSON manifest, then named arrays.
//!
//! Checksums cover every byte. docs/model-file.md describes the layout.

use crate::{
    Id, Ids, Matrix, Result,
    base::{job::Job, lists::Lists, memory, memory::Aligned, save},
    ensure, error,
};
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::HashMap, fs::File, os::unix::fs::FileExt, path::Path};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[cfg(target_endian = "big")]
compile_error!("model files hold little-endian arrays as they are in memory");

/// Arrays are hashed in pieces of this size, which threads check while each is still in their cache.
const PIECE: usize = 1 << 19;
const LONGEST_MANIFEST: u64 = 1 << 28;

/// What a file is.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub magic: [u8; 8],
    pub version: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u64,
    file_bytes: u64,
    manifest_bytes: u64,
    manifest_checksum: u64,
    /// Of the fields above.
    checksum: u64,
}

impl Header {
    fn expected_checksum(&self) -> u64 {
        xxh3_64(&bytemuck::bytes_of(self)[..size_of::<Self>() - 8])
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest<T> {
    about: T,
    arrays: Vec<Array>,
}

#[derive(Serialize, Deserialize)]
struct Array {
    name: String,
    bytes: u64,
    /// A matrix's width; otherwise zero.
    width: usize,
    checksum: u64,
}

fn piece_checksum((at, piece): (usize, &[u8])) -> u64 {
    xxh3_64_with_seed(piece, at as u64)
}

#[derive(Default)]
pub struct Writer<'a> {
    arrays: Vec<(String, usize, &'a [u8])>,
}

impl<'a> Writer<'a> {
    pub fn array<T: Pod>(&mut self, name: &str, values: &'a [T]) {
        self.arrays.push((name.to_owned(), 0, bytemuck::cast_slice(values)));
    }

    pub fn matrix(&mut self, name: &str, matrix: &'a Matrix) {
        self.arrays.push((name.to_owned(), matrix.width(), bytemuck::cast_slice(matrix.values())));
    }

    pub fn lists<T: Pod>(&mut self, name: &str, lists: &'a Lists<T>) {
        self.array(&format!("{name}.offsets"), lists.offsets());
        self.array(&format!("{name}.values"), lists.values());
    }

    pub fn save(&self, path: &Path, format: Format, about: impl Serialize, job: &Job) -> Result<()> {
        let describe = |(name, width, bytes): &(String, usize, &[u8])| {
            let checksum = bytes.par_chunks(PIECE).enumerate().map(piece_checksum).reduce(|| 0, u64::wrapping_add);
            Array { name: name.clone(), bytes: bytes.len() as u64, width: *width, checksum }
        };
        let arrays: Vec<_> = self.arrays.iter().map(describe).collect();
        let data_bytes: u64 = arrays.iter().map(|array| array.bytes).sum();
        let manifest = serde_json::to_vec(&Manifest { about, arrays }).map_err(|cause| error!(Internal, "{cause}"))?;
        let manifest_bytes = manifest.len() as u64;
        ensure!(manifest_bytes <= LONGEST_MANIFEST, Limit, "the metadata takes more than {LONGEST_MANIFEST} bytes");
        let mut header = Header {
            magic: format.magic,
            version: format.version,
            file_bytes: size_of::<Header>() as u64 + manifest_bytes + data_bytes,
            manifest_bytes,
            manifest_checksum: xxh3_64(&manifest),
            checksum: 0,
        };
        header.checksum = header.expected_checksum();
        save::atomically(path, |out| {
            let parts =
                [bytemuck::bytes_of(&header), &manifest].into_iter().chain(self.arrays.iter().map(|array| array.2));
            parts
                .flat_map(|part| part.chunks(16 * PIECE))
                .try_for_each(|piece| job.check().and_then(|()| Ok(out.write_all(piece)?)))
        })
    }
}

pub struct Reader<'a> {
    file: File,
    /// Each array with its offset.
    arrays: HashMap<String, (u64, Array)>,
    job: &'a Job,
}

impl<'a> Reader<'a> {
    /// Checks all but the arrays' contents, so that nothing larger than the file is ever allocated.
    pub fn open<T: DeserializeOwned>(path: &Path, format: Format, job: &'a Job) -> Result<(Self, T)> {
        let (file, mut header, what) = (File::open(path)?, Header::zeroed(), format.name);
        let size = file.metadata()?.len();
        let start = &mut bytemuck::bytes_of_mut(&mut header)[..size.min(size_of::<Header>() as u64) as usize];
        file.read_exact_at(start, 0)?;
        ensure!(
            size > 0 && start.iter().zip(format.magic).all(|(&a, b)| a == b),
            NotAModel,
            "this is not a tmlp {what}"
        );
        ensure!(size >= size_of::<Header>() as u64, Truncated, "the {what} is truncated: it has only {size} bytes");
        let Header { version, file_bytes, manifest_bytes, .. } = header;
        ensure!(
            version <= format.version,
            NewerVersion,
            "the {what} has format version {version}, and this release reads up to {}; use a newer tmlp",
            format.version
        );
        ensure!(
            header.checksum == header.expected_checksum(),
            Corrupt,
            "the {what} is corrupt: its header fails its checksum"
        );
        ensure!(size >= file_bytes, Truncated, "the {what} is truncated: it has {size} of its {file_bytes} bytes");
        let mut offset = (size_of::<Header>() as u64).saturating_add(manifest_bytes);
        ensure!(
            size == file_bytes && offset <= size && manifest_bytes <= LONGEST_MANIFEST,
            Corrupt,
            "the {what} is corrupt: its length is wrong"
        );

        let mut manifest = memory::zeroed::<u8>(manifest_bytes as usize)?;
        file.read_exact_at(&mut manifest, size_of::<Header>() as u64)?;
        ensure!(
            xxh3_64(&manifest) == header.manifest_checksum,
            Corrupt,
            "the {what} is corrupt: its manifest fails its checksum"
        );
        let manifest: Manifest<T> =
            serde_json::from_slice(&manifest).map_err(|cause| error!(Corrupt, "the {what} is corrupt: {cause}"))?;
        let locate = |array: Array| {
            let start = offset;
            offset = offset.saturating_add(array.bytes);
            (array.name.clone(), (start, array))
        };
        let arrays = manifest.arrays.into_iter().map(locate).collect();
        ensure!(offset == size, Corrupt, "the {what} is corrupt: its arrays don't fill it");
        Ok((Self { file, arrays, job }, manifest.about))
    }

    /// Reads an array of `T` into what `allocate` makes for its length and width.
    fn read<T: Pod, B>(
        &self,
        name: &str,
        allocate: impl FnOnce(usize, usize) -> Result<B>,
        values: impl FnOnce(&mut B) -> &mut [T],
    ) -> Result<B> {
        let (offset, array) =
            self.arrays.get(name).ok_or_else(|| error!(Corrupt, "the file is corrupt: it has no {name}"))?;
        let mut buffer = allocate(array.bytes as usize / size_of::<T>(), array.width)?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values(&mut buffer));
        ensure!(bytes.len() as u64 == array.bytes, Corrupt, "the file is corrupt: {name} has a wrong length");
        let read_piece = |(at, piece): (usize, &mut [u8])| {
            self.job.check()?;
            self.file.read_exact_at(piece, offset + (at * PIECE) as u64)?;
            Ok::<_, crate::Error>(piece_checksum((at, piece)))
        };
        let checksum =
            bytes.par_chunks_mut(PIECE).enumerate().map(read_piece).try_reduce(|| 0, |a, b| Ok(a.wrapping_add(b)))?;
        ensure!(checksum == array.checksum, Corrupt, "the file is corrupt: {name} fails its checksum");
        Ok(buffer)
    }

    pub fn array<T: Pod>(&self, name: &str) -> Result<Vec<T>> {
        self.read(name, |len, _| memory::zeroed(len), |values| &mut values[..])
    }

    pub fn aligned(&self, name: &str) -> Result<Aligned<u8>> {
        self.read(name, |len, _| Aligned::zeroed(len), |values| &mut values[..])
    }

    pub fn matrix(&self, name: &str) -> Result<Matrix> {
        self.read(name, |len, width| Matrix::zeros(len.checked_div(width).unwrap_or(0), width), Matrix::values_mut)
    }

    /// Lists whose values all pass `valid`.
    pub fn lists<T: Pod + Sync>(&self, name: &str, valid: impl Fn(&T) -> bool + Sync) -> Result<Lists<T>> {
        let lists = Lists::from_parts(self.array(&format!("{name}.offsets"))?, self.array(&format!("{name}.values"))?);
        let all_valid = |values: &[T]| values.iter().fold(true, |so_far, value| so_far & valid(value));
        let lists = lists.filter(|lists| lists.values().par_chunks(PIECE).all(all_valid));
        lists.ok_or_else(|| error!(Corrupt, "the file is corrupt: {name} is out of range"))
    }

    pub fn ids(&self, name: &str) -> Result<Ids> {
        Ids::distinct(self.lists::<u8>(name, |_| true)?.iter().map(Id::Bytes)).map_err(|cause| match cause.kind() {
            crate::ErrorKind::NoMemory => cause,
            _ => error!(Corrupt, "the file is corrupt: {name}: {cause}"),
        })
    }
}
