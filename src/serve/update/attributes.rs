//! Giving items the values of a catalog's columns.

use crate::{
    Catalog, Result,
    base::{job::Job, memory},
    data::{assortment::ABSENT, catalog::Schema},
    ensure,
    model::artifact::Artifact,
};

pub fn set(artifact: &mut Artifact, catalog: &Catalog, job: &Job) -> Result<()> {
    let schema = Schema::of(catalog, &artifact.attributes.schema, job)?;
    let rows = memory::collect(catalog.items().iter().map(|id| artifact.item_row(id).unwrap_or(ABSENT)))?;
    report_skipped(catalog, &rows, job)?;
    artifact.attributes = artifact.attributes.updated(catalog, &schema, &rows, job)?;
    Ok(())
}

/// `rows` are the model's for the catalog's items.
fn report_skipped(catalog: &Catalog, rows: &[u32], job: &Job) -> Result<()> {
    let Some(first) = rows.iter().position(|&row| row == ABSENT) else { return Ok(()) };
    let skipped = rows.iter().filter(|&&row| row == ABSENT).count();
    let text = format!(
        "{skipped} of the catalog's {} items, such as \"{}\", are not in the model, and can't be added without the text, labels or features that it was trained on",
        rows.len(),
        catalog.items().id(first as u32)
    );
    ensure!(skipped < rows.len(), Mismatch, "{text}");
    job.warn(text)
}
