//! The caller's ids, and the rows that they stand for.

use crate::{
    Result,
    base::{limits, lists::Lists, memory},
    ensure, error,
};
use foldhash::fast::RandomState;
use hashbrown::{HashTable, hash_table::Entry};
use rayon::slice::ParallelSliceMut;
use std::{fmt, hash::BuildHasher};

/// One id. An integer equals its canonical decimal only: 42 is "42", not "0042".
#[derive(Debug, Clone, Copy)]
pub enum Id<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
}

impl Id<'_> {
    /// Calls `read` with the id's bytes. An integer is formatted on the stack, which is why they can't be returned.
    #[inline]
    pub fn with_bytes<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Integer(number) => read(itoa::Buffer::new().format(number).as_bytes()),
            Self::Bytes(bytes) => read(bytes),
        }
    }

    /// The integer that this id equals, if there is one.
    #[inline]
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Integer(number) => Some(number),
            Self::Bytes(bytes) => parse_canonical_decimal(bytes),
        }
    }
}

/// Stricter than `str::parse`, which accepts a plus sign and leading zeros.
#[inline]
fn parse_canonical_decimal(digits: &[u8]) -> Option<u64> {
    let has_leading_zero = matches!(digits, [b'0', _, ..]);
    if digits.is_empty() || has_leading_zero {
        return None;
    }
    let mut number: u64 = 0;
    for &digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        let value = u64::from(digit - b'0');
        number = number.checked_mul(10)?.checked_add(value)?;
    }
    Some(number)
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.with_bytes(|bytes| formatter.write_str(&String::from_utf8_lossy(bytes)))
    }
}

impl From<u64> for Id<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(number)
    }
}

impl<'a> From<&'a str> for Id<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl<'a> From<&'a [u8]> for Id<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

/// A borrowed list of ids.
#[derive(Debug, Clone, Copy)]
pub enum IdList<'a> {
    Integers(&'a [u64]),
    Texts(&'a [&'a str]),
    /// Id `i` is `bytes[offsets[i]..offsets[i + 1]]`, so there is one more offset than there are ids.
    Packed {
        bytes: &'a [u8],
        offsets: &'a [u64],
    },
}

impl<'a> IdList<'a> {
    pub fn len(self) -> usize {
        match self {
            Self::Integers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
            Self::Packed { offsets, .. } => offsets.len().saturating_sub(1),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(self, index: usize) -> Id<'a> {
        match self {
            Self::Integers(numbers) => numbers[index].into(),
            Self::Texts(texts) => texts[index].into(),
            Self::Packed { bytes, offsets } => {
                let start = offsets[index] as usize;
                let end = offsets[index + 1] as usize;
                Id::Bytes(&bytes[start..end])
            }
        }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Id<'a>> + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }
}

/// With a byte of length and a row number, this many bytes make a [`Bucket`] of 16: four to a cache line.
const PREFIX_BYTES: usize = 11;

/// An id's length and first bytes, kept in the hash table itself. Most ids fit whole, so that finding one takes no
/// second cache miss for its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct IdPrefix {
    /// The length, then the bytes, padded with zeros. Any id that doesn't fit has the length `PREFIX_BYTES + 1`.
    /// They share an array so that comparing two prefixes is a single comparison of memory.
    encoded: [u8; 1 + PREFIX_BYTES],
}

impl IdPrefix {
    #[inline]
    fn of(id: &[u8]) -> Self {
        let kept = id.len().min(PREFIX_BYTES);
        let mut encoded = [0; 1 + PREFIX_BYTES];
        encoded[0] = id.len().min(PREFIX_BYTES + 1) as u8;
        encoded[1..=kept].copy_from_slice(&id[..kept]);
        Self { encoded }
    }

    /// The id, if all of it fits.
    #[inline]
    fn whole_id(&self) -> Option<&[u8]> {
        let [length, bytes @ ..] = &self.encoded;
        bytes.get(..usize::from(*length))
    }
}

/// One id's entry in the hash table.
#[derive(Debug, Clone, Copy)]
struct Bucket {
    prefix: IdPrefix,
    row: u32,
}

impl Bucket {
    #[inline]
    fn name<'a>(&'a self, names: &'a Lists<u8>) -> &'a [u8] {
        self.prefix.whole_id().unwrap_or_else(|| names.get(self.row as usize))
    }

    /// Whether this is the entry of `id`, whose prefix is `prefix`.
    #[inline]
    fn holds(&self, prefix: IdPrefix, id: &[u8], names: &Lists<u8>) -> bool {
        if self.prefix != prefix {
            return false;
        }
        prefix.whole_id().is_some() || names.get(self.row as usize) == id
    }
}

/// The most ids that [`Ids::intern_group`] takes: several times as many misses as a core keeps in flight.
pub const GROUP: usize = 128;

/// Distinct ids, numbered from zero.
#[derive(Debug, Clone, Default)]
pub struct Ids {
    /// The id of each row.
    names: Lists<u8>,
    /// The row of each id.
    rows: HashTable<Bucket>,
    hasher: RandomState,
}

impl Ids {
    /// Numbers the ids in order. A repeated id is an error.
    pub fn distinct<'a>(ids: impl ExactSizeIterator<Item = Id<'a>>) -> Result<Self> {
        let mut distinct = Self::default();
        distinct.reserve(ids.len().min(limits::ROWS))?;
        for (row, id) in ids.enumerate() {
            let first = distinct.intern(id).map_err(|error| error.at(format_args!("row {row}")))?;
            ensure!(first as usize == row, BadInput, "the id \"{id}\" is listed twice, for rows {first} and {row}");
        }
        Ok(distinct)
    }

    /// The ids 0, 1, 2 and so on.
    pub fn numbered(count: usize) -> Result<Self> {
        Self::distinct((0..count).map(|row| Id::Integer(row as u64)))
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let Self { names, rows, hasher } = self;
        let rehash = |bucket: &Bucket| hasher.hash_one(bucket.name(names));
        rows.try_reserve(more, rehash)
            .map_err(|_| error!(NoMemory, "could not allocate a table of {} ids", names.len() + more))
    }

    /// The row of an id, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, id: Id) -> Result<u32> {
        // Left to grow by itself, the table would abort the process when memory runs out.
        self.reserve(1)?;
        id.with_bytes(|bytes| self.intern_bytes(bytes))
    }

    #[inline]
    fn intern_bytes(&mut self, id: &[u8]) -> Result<u32> {
        let Self { names, rows, hasher } = self;
        let prefix = IdPrefix::of(id);
        let hash = hasher.hash_one(id);
        let is_match = |bucket: &Bucket| bucket.holds(prefix, id, names);
        let rehash = |bucket: &Bucket| hasher.hash_one(bucket.name(names));
        match rows.entry(hash, is_match, rehash) {
            Entry::Occupied(entry) => Ok(entry.get().row),
            Entry::Vacant(entry) => {
                check_length(id)?;
                ensure!(names.len() < limits::ROWS, Limit, "there are more than {} distinct ids", limits::ROWS);
                let row = names.len() as u32;
                names.push(id)?;
                entry.insert(Bucket { prefix, row });
                Ok(row)
            }
        }
    }

    /// Sets the row of each of some `ids`, adding those that are new. In a large table this is twice as fast as
    /// [`Self::intern`], since the cache misses of one id don't wait for those of another.
    pub(crate) fn intern_group(&mut self, ids: &Lists<u8>, rows: &mut [u32; GROUP]) -> Result<()> {
        let mut keys = [(0, IdPrefix::of(&[])); GROUP];
        for (key, id) in keys.iter_mut().zip(ids.iter()) {
            *key = (self.hasher.hash_one(id), IdPrefix::of(id));
        }
        let mut likely = [None; GROUP];
        for (likely, &(hash, prefix)) in likely.iter_mut().zip(&keys[..ids.len()]) {
            *likely = self.rows.find(hash, |bucket| bucket.prefix == prefix).copied();
        }
        for (at, id) in ids.iter().enumerate() {
            rows[at] = match likely[at].filter(|bucket| bucket.holds(keys[at].1, id, &self.names)) {
                Some(bucket) => bucket.row,
                None => self.intern(Id::Bytes(id))?,
            };
        }
        Ok(())
    }

    /// Adds an id as the next row. A repeated id is an error.
    pub(crate) fn push_distinct(&mut self, id: Id) -> Result<()> {
        let next_row = self.len();
        let row = self.intern(id)?;
        ensure!(row as usize == next_row, BadInput, "the id \"{id}\" is listed twice");
        Ok(())
    }

    /// Interns each of `other`, and returns for each of its rows the row here.
    pub(crate) fn intern_all(&mut self, other: &Ids) -> Result<Vec<u32>> {
        memory::try_collect(other.iter().map(|id| self.intern(id)))
    }

    #[inline]
    pub fn row(&self, id: Id) -> Option<u32> {
        id.with_bytes(|bytes| {
            let prefix = IdPrefix::of(bytes);
            let hash = self.hasher.hash_one(bytes);
            let bucket = self.rows.find(hash, |bucket| bucket.holds(prefix, bytes, &self.names))?;
            Some(bucket.row)
        })
    }

    #[inline]
    pub fn name(&self, row: u32) -> &[u8] {
        self.names.get(row as usize)
    }

    #[inline]
    pub fn id(&self, row: u32) -> Id<'_> {
        Id::Bytes(self.name(row))
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Id<'_>> + Clone {
        self.names.iter().map(Id::Bytes)
    }

    pub fn names(&self) -> &Lists<u8> {
        &self.names
    }

    pub fn into_names(self) -> Lists<u8> {
        self.names
    }

    /// The chosen rows ordered by id, shorter ids first, so that integers come in numeric order.
    pub fn sorted_rows(&self, chosen: impl Fn(u32) -> bool) -> Result<Vec<u32>> {
        let mut rows = memory::with_capacity(self.len())?;
        rows.extend((0..self.len() as u32).filter(|&row| chosen(row)));
        rows.par_sort_unstable_by_key(|&row| {
            let name = self.name(row);
            (name.len(), name)
        });
        Ok(rows)
    }
}

#[inline]
pub(super) fn check_length(id: &[u8]) -> Result<()> {
    let length = id.len();
    ensure!(length > 0, BadInput, "an id is empty");
    ensure!(length <= limits::ID_BYTES, Limit, "an id is {length} bytes long; the limit is {}", limits::ID_BYTES);
    Ok(())
}

impl memory::TryClone for Ids {
    fn try_clone(&self) -> Result<Self> {
        let names = self.names.try_clone()?;
        memory::check_room(self.rows.allocation_size())?;
        Ok(Self { names, rows: self.rows.clone(), hasher: self.hasher.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_differ_only_late_or_in_length_are_distinct() {
        // Zero bytes look like a prefix's padding, and the lengths lie on both sides of `PREFIX_BYTES`.
        let mut names = Vec::new();
        for length in 1..40 {
            let mut name = vec![0; length];
            names.push(name.clone());
            name[length - 1] = 1;
            names.push(name);
        }

        let mut ids = Ids::default();
        for (row, name) in (0..).zip(&names) {
            assert_eq!(ids.intern(Id::Bytes(name)).unwrap(), row);
        }
        for (row, name) in (0..).zip(&names) {
            assert_eq!(ids.row(Id::Bytes(name)), Some(row));
        }
    }
}
