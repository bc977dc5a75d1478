//! Lists of different lengths, flattened into tensors.

use super::{factory::TensorFactory, ops};
use crate::{Result, base::lists::Lists, search::Hit};
use std::ops::Range;
use tch::Tensor;

/// The users or items whose loss is taken at once, which bounds the memory of autograd. Tests take few, so that their
/// small problems have several chunks too.
const CHUNK_LISTS: usize = if cfg!(test) { 16 } else { 1 << 16 };

/// Which list each value belongs to.
pub struct ListLayout {
    /// For each value, the number of its list.
    pub owners: Tensor,
    pub chunks: Vec<ListChunk>,
}

/// A run of lists, and where their values are.
pub struct ListChunk {
    pub lists: Range<usize>,
    pub values: Range<usize>,
}

impl ListLayout {
    pub fn new<T: bytemuck::Pod>(factory: TensorFactory, lists: &Lists<T>) -> Result<Self> {
        let mut chunks = Vec::new();
        for first in (0..lists.len()).step_by(CHUNK_LISTS) {
            let end = lists.len().min(first + CHUNK_LISTS);
            let values = lists.range(first).start..lists.range(end - 1).end;
            chunks.push(ListChunk { lists: first..end, values });
        }
        let owners = factory.indices(lists.pairs().map(|(list, _)| list))?;
        Ok(Self { owners, chunks })
    }

    /// The list of each value in a chunk, counted from the chunk's first list.
    pub fn owners_within(&self, chunk: &ListChunk) -> Result<Tensor> {
        let owners = ops::slice(&self.owners, &chunk.values)?;
        Ok(owners.f_sub_scalar(chunk.lists.start as i64)?)
    }
}

/// Each item's weighted neighbours.
pub struct DeviceLinks {
    pub layout: ListLayout,
    pub targets: Tensor,
    pub weights: Tensor,
}

impl DeviceLinks {
    pub fn new(factory: TensorFactory, links: &Lists<Hit>) -> Result<Self> {
        let weights: Vec<f32> = links.values().iter().map(|link| link.score).collect();
        Ok(Self {
            layout: ListLayout::new(factory, links)?,
            targets: factory.indices(links.values().iter().map(|link| link.row))?,
            weights: factory.floats(&weights)?,
        })
    }
}
