//! Ids going in and coming out.

use crate::ffi::In;
use std::ffi::{c_char, c_void};
use tmlp::{Id, IdList, Ids, Result, ensure};

/// Stands for the row of something that isn't there.
pub const TMLP_NO_ROW: u32 = 0xffff_ffff;

/// A list of ids. If `offsets` is NULL, `data` is uint64_t[count]. Otherwise it is bytes, cut by count + 1 offsets.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tmlp_ids {
    pub data: In<c_void>,
    pub offsets: In<u64>,
    pub count: usize,
}

/// Bytes that belong to a handle and last as long as it does. They don't end in NUL.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct tmlp_text {
    pub data: *const c_char,
    pub size: usize,
}

impl From<Option<&[u8]>> for tmlp_text {
    #[inline]
    fn from(bytes: Option<&[u8]>) -> Self {
        match bytes {
            Some(bytes) => Self { data: bytes.as_ptr().cast(), size: bytes.len() },
            None => Self::default(),
        }
    }
}

impl In<tmlp_ids> {
    #[inline]
    pub(crate) fn list<'a>(self, name: &str) -> Result<IdList<'a>> {
        let &tmlp_ids { data, offsets, count } = self.get(name)?;
        if offsets.is_null() || count == 0 {
            let integers = data.cast::<u64>().slice(count, name)?;
            return Ok(IdList::Integers(integers));
        }
        let offsets = offsets.slice(count.saturating_add(1), name)?;
        ensure!(offsets.is_sorted(), InvalidArgument, "{name}: the offsets decrease");
        let total_bytes = offsets[count] as usize;
        let bytes = data.cast::<u8>().slice(total_bytes, name)?;
        Ok(IdList::Packed { bytes, offsets })
    }

    #[inline]
    pub(crate) fn optional_list<'a>(self, name: &str) -> Result<Option<IdList<'a>>> {
        if self.is_null() {
            return Ok(None);
        }
        Ok(Some(self.list(name)?))
    }

    #[inline]
    pub(crate) fn optional_id<'a>(self, name: &str) -> Result<Option<Id<'a>>> {
        let Some(list) = self.optional_list(name)? else { return Ok(None) };
        ensure!(list.len() == 1, InvalidArgument, "{name} must hold one id, not {}", list.len());
        Ok(Some(list.get(0)))
    }

    /// A copy of a list in which no id may repeat.
    pub(crate) fn optional_distinct(self, name: &str) -> Result<Option<Ids>> {
        let Some(list) = self.optional_list(name)? else { return Ok(None) };
        let ids = Ids::distinct(list.iter()).map_err(|cause| cause.at(name))?;
        Ok(Some(ids))
    }
}
