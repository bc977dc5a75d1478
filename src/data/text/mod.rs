//! From a catalog's text and labels to modalities, with no pretrained model.
//!
//! An item is a TF-IDF vector of its terms. Its neighbours are found with that sparse vector, since a rare word that
//! two titles share says the most. The towers take its leading components, which are dense.

mod components;
mod vocabulary;
pub mod words;

pub use vocabulary::Vocabulary;

use super::catalog::{Catalog, CatalogColumn, Schema, cell};
use crate::{
    Features, Ids, Matrix, Result,
    base::{job::Job, linalg, lists::Lists, memory, settings::Role},
};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The modalities that a catalog can give. Each is weighed on its own, so that a long description can't drown a title.
pub const MODALITIES: [&str; 3] = ["catalog.title", "catalog.text", "catalog.labels"];

/// A label that this share of the items has tells none apart, like the country of a shop's customers.
const UNIFORM_SHARE: f64 = 0.9;
/// Items whose terms one task finds.
const BLOCK: usize = 1024;

/// A column that a modality takes terms from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TermSource {
    pub column: String,
    /// Whether the terms are a cell's words, or else its labels, each as a whole.
    pub by_words: bool,
}
const UNIFORM_SAMPLE: usize = 20_000;

/// How one modality is made from a catalog.
#[derive(Debug, Clone)]
pub struct TextTransform {
    pub name: String,
    pub sources: Vec<TermSource>,
    pub vocabulary: Vocabulary,
    /// A row for each of the commonest terms, and a column for each component.
    pub axes: Matrix,
}

impl TextTransform {
    /// One for each modality that the catalog has columns for, fitted on the items in `rows`.
    pub fn fit_all(catalog: &Catalog, schema: &Schema, rows: &[u32], job: &Job) -> Result<Vec<Self>> {
        let sources = |roles: &[Role], by_words: bool| -> Vec<TermSource> {
            let names = roles.iter().flat_map(|&role| schema.names_with(role));
            let varying = names.filter(|name| catalog.column(name).is_some_and(|column| !is_uniform(column)));
            varying.map(|name| TermSource { column: name.to_owned(), by_words }).collect()
        };
        // A brand or a colour is part of what an item is called, whether or not the title repeats it.
        let has_title = !sources(&[Role::Title], true).is_empty();
        let title = if has_title { sources(&[Role::Title, Role::Label], true) } else { Vec::new() };
        let text = sources(&[Role::Text], true);
        let labels = sources(&[Role::Label, Role::Labels], false);

        let mut transforms = Vec::new();
        for (name, sources) in MODALITIES.into_iter().zip([title, text, labels]) {
            transforms.extend(Self::fit(name, sources, catalog, rows, job)?);
        }
        Ok(transforms)
    }

    /// `None` if no two items share a term.
    fn fit(name: &str, sources: Vec<TermSource>, catalog: &Catalog, rows: &[u32], job: &Job) -> Result<Option<Self>> {
        if sources.is_empty() {
            return Ok(None);
        }
        let terms = find_terms(&sources, catalog, rows, job)?;
        let (vocabulary, shared_count) = Vocabulary::fit(&terms)?;
        if shared_count == 0 {
            return Ok(None);
        }
        let axes = components::fit(&vocabulary.vectors(&terms)?, shared_count, job)?;
        let columns: Vec<&str> = sources.iter().map(|source| source.column.as_str()).collect();
        job.note(format!("{name}: {} terms from {columns:?}", vocabulary.len()))?;
        Ok(Some(Self { name: name.to_owned(), sources, vocabulary, axes }))
    }

    /// The features of some of a catalog's rows. A column that it lacks counts as empty.
    pub fn apply(&self, catalog: &Catalog, rows: &[u32], job: &Job) -> Result<Features> {
        let ids = Ids::distinct(rows.iter().map(|&row| catalog.items().id(row)))?;
        let vectors = self.vocabulary.vectors(&find_terms(&self.sources, catalog, rows, job)?)?;
        let values = components::project(&vectors, &self.axes)?;
        Ok(Features::new(&self.name, Some(ids), values)?.with_terms(vectors))
    }
}

fn is_uniform(column: &CatalogColumn) -> bool {
    // A value that nearly all items have shows in a sample too.
    let mut counts: HashMap<&[u8], usize> = HashMap::default();
    let sample = linalg::spread(column.cells.len(), UNIFORM_SAMPLE);
    for cell in sample.iter().map(|&row| column.cells.get(row as usize)).filter(|cell| !cell.is_empty()) {
        *counts.entry(cell).or_default() += 1;
    }
    counts.into_values().max().is_none_or(|most| most as f64 >= UNIFORM_SHARE * sample.len() as f64)
}

/// The hashes of each row's terms, sorted, with their repeats.
fn find_terms(sources: &[TermSource], catalog: &Catalog, rows: &[u32], job: &Job) -> Result<Lists<u64>> {
    let of_block = |rows: &[u32]| {
        job.check()?;
        let columns: Vec<_> =
            sources.iter().filter_map(|source| Some((source, catalog.column(&source.column)?))).collect();
        let mut lists = Lists::default();
        let mut terms = Vec::new();
        for &row in rows {
            terms.clear();
            for (source, column) in &columns {
                add_terms(source, column.cells.get(row as usize), &mut terms);
            }
            terms.sort_unstable();
            lists.push(&terms)?;
        }
        Ok(lists)
    };
    Lists::concat(rows.par_chunks(BLOCK).map(of_block).collect::<Result<_>>()?)
}

fn add_terms(source: &TermSource, cell: &[u8], terms: &mut Vec<u64>) {
    if source.by_words {
        words::for_each(&String::from_utf8_lossy(cell), |word| terms.push(xxh3_64(word.as_bytes())));
        return;
    }
    // The same label means different things in different columns.
    let column_seed = xxh3_64(source.column.as_bytes());
    terms.extend(cell::labels(cell).map(|label| xxh3_64_with_seed(label, column_seed)));
}

impl memory::TryClone for TextTransform {
    fn try_clone(&self) -> Result<Self> {
        let vocabulary =
            Vocabulary::new(memory::copy(&self.vocabulary.hashes)?, memory::copy(&self.vocabulary.weights)?)?;
        Ok(Self { name: self.name.clone(), sources: self.sources.clone(), vocabulary, axes: self.axes.try_clone()? })
    }
}
