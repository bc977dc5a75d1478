//! The groups that a cap counts in: the items with the same value of an attribute.

use crate::{
    Result,
    base::memory,
    error,
    model::{
        artifact::Artifact,
        attributes::{Values, Version},
    },
    search::UNGROUPED,
    serve::cache::Cache,
};
use foldhash::HashMap;
use std::sync::Arc;

#[derive(Debug)]
pub struct Groups {
    attribute: String,
    /// Labels are numbered already, but numbers, such as a product's id among its variants, are numbered here.
    numbered: Cache<(Version, Arc<Vec<u32>>)>,
}

impl Groups {
    pub fn by(attribute: &str) -> Self {
        Self { attribute: attribute.to_owned(), numbered: Cache::default() }
    }

    pub fn of_rows(&self, artifact: &Artifact) -> Result<Arc<Vec<u32>>> {
        let attribute = artifact.attributes.get(&self.attribute)?;
        match &attribute.values {
            Values::Labels { codes, .. } => Ok(codes.clone()),
            Values::Numbers(numbers) => {
                let make = || Ok((attribute.version, Arc::new(number_distinct(numbers)?)));
                Ok(self.numbered.get(|&(version, _)| version == attribute.version, make)?.1.clone())
            }
            Values::LabelLists { .. } => {
                let name = &attribute.name;
                Err(error!(InvalidArgument, "a cap needs one value for each item, but {name:?} holds lists of labels"))
            }
        }
    }
}

fn number_distinct(numbers: &[f64]) -> Result<Vec<u32>> {
    let mut known: HashMap<u64, u32> = HashMap::default();
    let mut groups = memory::with_capacity(numbers.len())?;
    for number in numbers {
        known.try_reserve(1)?;
        let next = known.len() as u32;
        // Adding zero turns -0 into +0.
        groups.push(if number.is_nan() { UNGROUPED } else { *known.entry((number + 0.0).to_bits()).or_insert(next) });
    }
    Ok(groups)
}
