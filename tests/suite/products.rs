//! Made-up product tables, for the tests of catalogs and rules.

use crate::common::*;
use std::sync::LazyLock;
use tmlp::{Catalog, Dataset, Id, IdList, Ids, Model, Options, Query, Rules};

/// The shop's own product table.
pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    SHOP.write(folder.path()).unwrap();
    Catalog::read(folder.path().join("catalog.tsv"), &Options::new()).unwrap()
});

/// Trained on the shop's interactions and its catalog alone.
pub static CATALOG_MODEL: LazyLock<Model> =
    LazyLock::new(|| train(&with_catalog(shop_pairs(), CATALOG.clone()), MODEL_OPTIONS));

pub fn with_catalog(pairs: impl IntoIterator<Item = UserItem>, catalog: Catalog) -> Dataset {
    let mut dataset = dataset_of(pairs, []);
    dataset.add_catalog(catalog).unwrap();
    dataset
}

/// A catalog of these items, with a column for each name and way to make a cell from an id.
pub fn catalog_of(items: impl IntoIterator<Item = u64>, columns: &[(&str, &dyn Fn(u64) -> String)]) -> Catalog {
    let items: Vec<u64> = items.into_iter().collect();
    let mut catalog = Catalog::new(Ids::distinct(items.iter().map(|&item| Id::from(item))).unwrap()).unwrap();
    for (name, cell_of) in columns {
        let cells: Vec<String> = items.iter().map(|&item| cell_of(item)).collect();
        let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
        catalog.add_text(name, IdList::Texts(&cells)).unwrap();
    }
    catalog
}

pub fn read_catalog(text: &str, pairs: &str) -> tmlp::Result<Catalog> {
    Catalog::read(file_of(text), &options(pairs))
}

pub fn updated(model: &Model, catalog: &Catalog) -> Model {
    model.add_catalog(catalog, &[], &Options::new()).unwrap()
}

pub fn requiring(condition: &str) -> Rules {
    let mut rules = Rules::new();
    rules.require(condition).unwrap();
    rules
}

/// The ids of all the items that meet a condition, in numeric order.
pub fn meeting(model: &Model, condition: &str) -> tmlp::Result<Vec<u64>> {
    let rules = requiring(condition);
    let hits =
        model.recommend(&Query { fallback: true, rules: Some(&rules), ..Query::default() }, model.item_count())?;
    let mut ids: Vec<u64> = hits.iter().filter_map(|hit| Id::Bytes(model.item_id(hit.row)?).integer()).collect();
    ids.sort_unstable();
    Ok(ids)
}
