//! Reading vectors and their indexes. These are all that format 1 stores differently.
//!
//! Format 1 has each vector in its served form, with the bias as the last number, and each slot's row inside its index.

use super::manifest::ModelManifest;
use crate::{
    Matrix, Result,
    base::limits,
    container::Reader,
    ensure,
    model::served::Served,
    search::{Digest, Embeddings, Index, Usage},
};

#[derive(Clone, Copy)]
pub struct VectorReader<'a> {
    reader: Reader<'a>,
    served: Served,
    has_current_indexes: bool,
}

impl<'a> VectorReader<'a> {
    pub fn new(reader: Reader<'a>, manifest: &ModelManifest) -> Self {
        let served = Served { has_biases: manifest.biased };
        Self { reader, served, has_current_indexes: manifest.index_version == Digest::VERSION }
    }

    fn is_format_1(self) -> bool {
        self.reader.version() == 1
    }

    pub fn users(self) -> Result<Matrix> {
        let vectors = self.reader.matrix("users.vectors")?;
        if self.is_format_1() { self.served.read_users(vectors) } else { Ok(vectors) }
    }

    pub fn items(self, segment: &str) -> Result<Embeddings> {
        let vectors = self.reader.matrix(&format!("{segment}.vectors"))?;
        if self.is_format_1() {
            return self.served.read_items(vectors);
        }
        let biases = self.reader.optional_array(&format!("{segment}.biases"))?;
        let expected = if self.served.has_biases { vectors.rows() } else { 0 };
        ensure!(biases.len() == expected, Corrupt, "the model is corrupt: its biases don't fit the rest");
        Ok(Embeddings { vectors, biases })
    }

    /// The rows of the slots that follow a segment's `new_items`.
    pub fn replaced(self, segment: &str, new_items: usize) -> Result<Vec<u32>> {
        if self.is_format_1() {
            return Ok(self.format_1_rows(segment)?.into_iter().skip(new_items).collect());
        }
        self.reader.optional_array(&format!("{segment}.replaced"))
    }

    pub fn anchor_rows(self) -> Result<Vec<u32>> {
        if self.is_format_1() { self.format_1_rows("anchors") } else { self.reader.array("anchors.rows") }
    }

    /// Each entry is three numbers of the index, and then the row.
    fn format_1_rows(self, name: &str) -> Result<Vec<u32>> {
        let entries: Vec<[u32; 4]> = self.reader.array(&format!("{name}.entries"))?;
        Ok(entries.into_iter().map(|[.., row]| row).collect())
    }

    /// The saved index of `items` or, if there is none of this release's version, a new one.
    pub fn index(self, name: &str, items: Embeddings, usage: Usage) -> Result<Index> {
        let reader = self.reader;
        let has_usable_width = (1..=limits::MODALITIES * limits::WIDTH).contains(&items.vectors.width());
        ensure!(has_usable_width, Corrupt, "the model is corrupt: {name}.vectors has a wrong width");
        if !self.has_current_indexes || !reader.has(&format!("{name}.index.fits")) {
            let is_finite = items.vectors.first_not_finite().is_none();
            ensure!(is_finite, Corrupt, "the model is corrupt: {name}.vectors has a number that isn't finite");
            return Index::build(items, usage, reader.job);
        }
        let digest = Digest {
            fits: reader.array(&format!("{name}.index.fits"))?,
            codes: reader.aligned(&format!("{name}.index.codes"))?,
            order: reader.array(&format!("{name}.index.order"))?,
            axes: reader.matrix(&format!("{name}.index.axes"))?,
            heads: reader.aligned(&format!("{name}.index.heads"))?,
            spans: reader.array(&format!("{name}.index.spans"))?,
        };
        Index::from_parts(items, digest)
    }
}
