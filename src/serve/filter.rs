//! Reusable allow and deny sets.

use super::{Model, cache::Cache};
use crate::{Id, IdList, Result, base::lists::Lists, model::artifact::Artifact, search::RowBits};
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FilterKind {
    /// Only these items pass.
    Allow,
    /// All but these items pass.
    Deny,
}

/// A set of items by their ids, for any model. It is immutable, and threads may share it.
#[derive(Debug)]
pub struct Filter {
    kind: FilterKind,
    ids: Lists<u8>,
    unknown: usize,
    bindings: Cache<Binding>,
}

/// The rows that pass, in the models of one lineage.
#[derive(Debug)]
struct Binding {
    rows: Arc<RowBits>,
    unknown: usize,
    lineage: Arc<[u64]>,
}

impl Binding {
    fn serves(&self, artifact: &Artifact) -> bool {
        let last_shared = self.lineage.len().min(artifact.lineage.len()) - 1;
        let is_related = self.lineage[last_shared] == artifact.lineage[last_shared];
        // An id that was unknown may be among the items that have been added since.
        is_related && (self.unknown == 0 || artifact.lineage.len() <= self.lineage.len())
    }
}

impl Filter {
    /// It looks the ids up in `model` now, and in any other model with the first query to that.
    pub fn new(model: &Model, kind: FilterKind, items: IdList) -> Result<Self> {
        let mut filter = Self::unbound(kind, items.iter())?;
        filter.unknown = filter.binding(&model.artifact)?.unknown;
        Ok(filter)
    }

    pub(crate) fn unbound<'a>(kind: FilterKind, items: impl Iterator<Item = Id<'a>>) -> Result<Self> {
        let mut ids = Lists::default();
        for id in items {
            id.with_bytes(|bytes| ids.push(bytes))?;
        }
        Ok(Self { kind, ids, unknown: 0, bindings: Cache::default() })
    }

    /// How many of the ids given were not in the model that it was made with.
    pub fn unknown(&self) -> usize {
        self.unknown
    }

    #[inline]
    pub(super) fn rows(&self, artifact: &Artifact) -> Result<Arc<RowBits>> {
        Ok(self.binding(artifact)?.rows.clone())
    }

    #[inline]
    fn binding(&self, artifact: &Artifact) -> Result<Arc<Binding>> {
        self.bindings.get(|binding| binding.serves(artifact), || self.bind(artifact))
    }

    fn bind(&self, artifact: &Artifact) -> Result<Binding> {
        let mut known = 0;
        let rows = self.ids.iter().filter_map(|id| artifact.item_row(Id::Bytes(id))).inspect(|_| known += 1);
        let listed = RowBits::of(artifact.item_count(), rows)?;
        let rows = if self.kind == FilterKind::Deny { listed.complement() } else { listed };
        Ok(Binding { rows: Arc::new(rows), unknown: self.ids.len() - known, lineage: artifact.lineage.clone() })
    }
}
