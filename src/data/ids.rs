//! The caller's ids, and the rows that they stand for.

use crate::{
    Result,
    base::{limits, lists::Lists, memory},
    ensure, error,
};
use foldhash::fast::RandomState;
use hashbrown::{HashTable, hash_table::Entry};
use std::{cmp::Ordering, fmt, hash::BuildHasher};

/// One id. An integer equals its canonical decimal only: 42 is "42", not "0042".
#[derive(Debug, Clone, Copy)]
pub enum Id<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
}

impl<'a> Id<'a> {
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
            Self::Bytes([] | [b'0', _, ..]) => None,
            Self::Bytes(digits) => digits.iter().try_fold(0u64, |number, digit| {
                number.checked_mul(10)?.checked_add(digit.is_ascii_digit().then(|| u64::from(digit - b'0'))?)
            }),
        }
    }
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
    /// Bytes cut by rising offsets, one more than there are ids.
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
    pub fn get(self, at: usize) -> Id<'a> {
        match self {
            Self::Integers(numbers) => numbers[at].into(),
            Self::Texts(texts) => texts[at].into(),
            Self::Packed { bytes, offsets } => Id::Bytes(&bytes[offsets[at] as usize..offsets[at + 1] as usize]),
        }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Id<'a>> + Clone {
        (0..self.len()).map(move |at| self.get(at))
    }
}

/// An id's length and first bytes. Most ids fit whole, so that finding one reads nothing but the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Key([u8; 12]);

impl Key {
    #[inline]
    fn of(id: &[u8]) -> Self {
        let (mut key, kept) = ([0; 12], id.len().min(11));
        key[0] = id.len().min(12) as u8;
        key[1..=kept].copy_from_slice(&id[..kept]);
        Self(key)
    }

    #[inline]
    fn whole(&self) -> Option<&[u8]> {
        self.0.get(1..=usize::from(self.0[0]))
    }
}

#[derive(Debug, Clone, Copy)]
struct Bucket {
    key: Key,
    row: u32,
}

impl Bucket {
    #[inline]
    fn name<'a>(&'a self, names: &'a Lists<u8>) -> &'a [u8] {
        self.key.whole().unwrap_or_else(|| names.get(self.row as usize))
    }

    #[inline]
    fn holds(&self, key: Key, id: &[u8], names: &Lists<u8>) -> bool {
        self.key == key && (key.whole().is_some() || names.get(self.row as usize) == id)
    }
}

/// Distinct ids, numbered from zero.
#[derive(Debug, Clone, Default)]
pub struct Ids {
    names: Lists<u8>,
    rows: HashTable<Bucket>,
    hasher: RandomState,
}

impl Ids {
    /// Numbers the ids in order. A repeated id is an error.
    pub fn distinct<'a>(ids: impl ExactSizeIterator<Item = Id<'a>>) -> Result<Self> {
        let mut all = Self::default();
        all.reserve(ids.len().min(limits::ROWS))?;
        for (row, id) in ids.enumerate() {
            let first = all.intern(id).map_err(|error| error.at(format_args!("row {row}")))?;
            ensure!(first as usize == row, BadInput, "the id \"{id}\" is listed twice, for rows {first} and {row}");
        }
        Ok(all)
    }

    /// The ids 0, 1, 2 and so on.
    pub fn numbered(count: usize) -> Result<Self> {
        Self::distinct((0..count).map(|row| Id::Integer(row as u64)))
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        let Self { names, rows, hasher } = self;
        rows.try_reserve(more, |slot| hasher.hash_one(slot.name(names)))
            .map_err(|_| error!(NoMemory, "could not allocate a table of {} ids", names.len() + more))
    }

    /// The row of an id, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, id: Id) -> Result<u32> {
        self.reserve(1)?;
        let Self { names, rows, hasher } = self;
        id.with_bytes(|bytes| {
            let key = Key::of(bytes);
            match rows.entry(
                hasher.hash_one(bytes),
                |slot| slot.holds(key, bytes, names),
                |slot| hasher.hash_one(slot.name(names)),
            ) {
                Entry::Occupied(known) => Ok(known.get().row),
                Entry::Vacant(place) => {
                    let (row, length) = (names.len(), bytes.len());
                    ensure!(length > 0, BadInput, "an id is empty");
                    ensure!(
                        length <= limits::ID_BYTES,
                        Limit,
                        "an id is {length} bytes long; the limit is {}",
                        limits::ID_BYTES
                    );
                    ensure!(row < limits::ROWS, Limit, "there are more than {} distinct ids", limits::ROWS);
                    names.push(bytes)?;
                    Ok(place.insert(Bucket { key, row: row as u32 }).get().row)
                }
            }
        })
    }

    #[inline]
    pub fn row(&self, id: Id) -> Option<u32> {
        id.with_bytes(|bytes| {
            let key = Key::of(bytes);
            self.rows.find(self.hasher.hash_one(bytes), |slot| slot.holds(key, bytes, &self.names)).map(|slot| slot.row)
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

    /// The chosen rows ordered by id, shorter ids first, so that integers come in numeric order.
    pub fn sorted_rows(&self, chosen: impl Fn(u32) -> bool) -> Result<Vec<u32>> {
        let mut rows = memory::with_capacity(self.len())?;
        rows.extend((0..self.len() as u32).filter(|&row| chosen(row)));
        let order = |&a: &u32, &b: &u32| -> Ordering {
            let (a, b) = (self.name(a), self.name(b));
            (a.len(), a).cmp(&(b.len(), b))
        };
        rayon::slice::ParallelSliceMut::par_sort_unstable_by(&mut rows[..], order);
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_differ_only_late_or_in_length_are_distinct() {
        let names: Vec<Vec<u8>> =
            (1..40).flat_map(|length| [vec![0; length], [vec![0; length - 1], vec![1]].concat()]).collect();
        let mut ids = Ids::default();
        assert!((0..).zip(&names).all(|(row, name)| ids.intern(Id::Bytes(name)).unwrap() == row));
        assert!((0..).zip(&names).all(|(row, name)| ids.row(Id::Bytes(name)) == Some(row)));
    }
}
