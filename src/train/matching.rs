//! Whether the catalog and the features name their items as the interactions do.

use crate::{
    Dataset, Id, Ids, Result,
    base::{job::Job, memory},
    ensure,
};

/// If this share of the numbered rows has sold, it is no chance that the first row hasn't.
const NEARLY_ALL: f64 = 0.95;

/// `items` are all that any of them names.
pub fn check(dataset: &Dataset, items: &Ids, is_sold: &[bool], job: &Job) -> Result<()> {
    let sold = memory::collect_all((0..items.len() as u32).filter(|&item| is_sold[item as usize]))?;
    let sold = || sold.iter().map(|&item| items.id(item));
    for features in dataset.features() {
        let name = format!("the features {:?}", features.name());
        let has_padding = features.values().row(0).iter().all(|&value| value == 0.0);
        check_rows(&name, features.ids(), features.values().rows(), has_padding, sold(), job)?;
    }
    for lists in dataset.neighbors() {
        check_rows(&format!("the neighbours {:?}", lists.name()), lists.ids(), lists.iter().len(), false, sold(), job)?;
    }
    match dataset.catalog() {
        Some(catalog) => check_catalog(catalog.items(), sold(), job),
        None => Ok(()),
    }
}

fn check_catalog<'a>(listed: &Ids, sold: impl ExactSizeIterator<Item = Id<'a>> + Clone, job: &Job) -> Result<()> {
    let mut unlisted = sold.clone().filter(|&id| listed.row(id).is_none());
    let count = unlisted.clone().count();
    let Some(first) = unlisted.next() else { return Ok(()) };
    let text = format!(
        "{count} of the {} items in the interactions, such as \"{first}\", are not in the catalog, whose first is \"{}\"",
        sold.len(),
        listed.id(0)
    );
    ensure!(count < sold.len(), Mismatch, "{text}");
    if 2 * count > sold.len() { job.warn(text) } else { job.note(text) }
}

/// Without `ids`, the `rows` are numbered from zero. RecBole's first one is padding.
fn check_rows<'a>(
    name: &str,
    ids: Option<&Ids>,
    rows: usize,
    has_padding: bool,
    sold: impl ExactSizeIterator<Item = Id<'a>> + Clone,
    job: &Job,
) -> Result<()> {
    let has_row = |id: Id| match ids {
        Some(ids) => ids.row(id).is_some(),
        None => id.integer().is_some_and(|row| row < rows as u64),
    };
    let shared = sold.clone().filter(|&id| has_row(id)).count();
    // With less than half of the smaller set in common, the two were probably given different kinds of id.
    if 2 * shared < sold.len().min(rows)
        && let Some(example) = sold.clone().find(|&id| !has_row(id))
    {
        let own = ids.map_or("are numbered from 0".to_owned(), |ids| format!("have ids like \"{}\"", ids.id(0)));
        let text = format!(
            "only {shared} of the {} items in the interactions have {name}: those {own}, the interactions have ids like \
             \"{example}\". Does the list of item ids belong to them?",
            sold.len()
        );
        ensure!(shared > 0, Mismatch, "{text}");
        return job.warn(text);
    }

    let numbers = || sold.clone().map(Id::integer);
    let count_from_one = numbers().all(|number| number.is_some_and(|number| (1..=rows as u64).contains(&number)));
    if ids.is_some() || has_padding || !count_from_one {
        return Ok(());
    }
    let cure = format!("if the first row is item 1, list the ids of the rows, as `--items <(seq {rows})` does");
    ensure!(
        !numbers().any(|number| number == Some(rows as u64)),
        Mismatch,
        "the items count from 1 to {rows}, but the {rows} rows of {name} count from 0; {cure}"
    );
    if shared as f64 >= NEARLY_ALL * rows as f64 {
        job.warn(format!("the rows of {name} count from 0, but the interactions have no item 0; {cure}"))?;
    }
    Ok(())
}
