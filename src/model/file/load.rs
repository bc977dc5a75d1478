//! Loading a model. It trusts nothing: every row and shape is checked before use.

use super::{
    catalog,
    manifest::{ContentManifest, FORMAT, KNOWN_REQUIREMENTS, ModelManifest},
    updates,
    vectors::VectorReader,
};
use crate::{
    Matrix, Result,
    base::{job::Job, limits, lists::Lists, memory, paged::Paged},
    container::{Archive, Reader},
    data::{clock::Clock, transforms::Transforms},
    ensure,
    graph::terms::Postings,
    model::{
        anchors::Anchors,
        artifact::{Artifact, Trained},
        content::Content,
        demand::Demand,
        histories::Histories,
        placement::Placer,
        projection::Projection,
        segment::Segment,
        training_state::{StateInFile, StateSource},
        users::{TrainedUsers, Users},
    },
    search::{Hit, Usage},
};
use std::{path::Path, sync::Arc};

impl Artifact {
    pub fn load(path: &Path, job: &Job) -> Result<Self> {
        read_artifact(path, job).map_err(|error| error.in_file(path))
    }
}

pub(super) fn ensure_fits(holds: bool, what: &str) -> Result<()> {
    ensure!(holds, Corrupt, "the model is corrupt: its {what} don't fit the rest");
    Ok(())
}

fn read_artifact(path: &Path, job: &Job) -> Result<Artifact> {
    let (archive, manifest): (_, ModelManifest) = Archive::open(path, FORMAT)?;
    for name in &manifest.requires {
        let is_known = KNOWN_REQUIREMENTS.contains(&name.as_str());
        ensure!(is_known, NewerVersion, "the model uses {name:?}, which this release lacks; use a newer tmlp");
    }
    let reader = archive.reader(job);
    let vectors = VectorReader::new(reader, &manifest);
    let user_vectors = vectors.users()?;
    let mut segments = Vec::new();
    for _ in 0..manifest.segments.max(1) {
        let segment = read_segment(reader, vectors, &segments, &user_vectors)?;
        segments.push(Arc::new(segment));
    }
    let first = &segments[0];
    let item_count = segments[segments.len() - 1].end_row() as usize;
    let mut users = Users::from(read_users(reader, user_vectors, first)?);
    // Format 1 says so only in its record.
    let was_trained_without = manifest.record.options.get("store_users").is_some_and(|value| value == "false");
    users.are_unwanted = manifest.stores_no_users || was_trained_without;
    let dynamics = manifest.dynamics;
    let counts: Vec<u32> = reader.array("popularity")?;
    let lineage = reader.array::<u64>("lineage")?;
    ensure_fits(counts.len() == first.ids.len() && !lineage.is_empty(), "items")?;
    let placer = manifest.content.map(|content| read_placer(reader, vectors, content, first)).transpose()?;
    let likeness = read_likeness(reader, first)?;
    let attributes = catalog::read_attributes(reader, manifest.catalog, item_count)?;

    let items = first.ids.len();
    let trained = Trained { record: manifest.record, counts, dynamics, likeness, placer, ..Trained::default() };
    let demand = read_demand(reader, &trained, manifest.updated_until, item_count)?;
    let mut artifact = Artifact::new(trained, segments, lineage.into(), users, demand.into())?;
    artifact.metadata = manifest.metadata;
    artifact.attributes = attributes;
    updates::read(reader, &mut artifact)?;
    reader.check_rest()?;

    let users = artifact.users.trained.ids.len();
    let state = StateInFile { archive, neighborhoods: manifest.neighborhoods, items, users };
    artifact.trained_mut()?.training_state = StateSource::InFile(Box::new(state));
    Ok(artifact)
}

fn read_links(reader: Reader, name: &str, trained_items: usize) -> Result<Lists<Hit>> {
    reader.lists(name, |link: &Hit| ((link.row as usize) < trained_items) & (link.score > 0.0))
}

fn read_likeness(reader: Reader, first: &Segment) -> Result<Option<Lists<Hit>>> {
    reader.has("likeness.offsets").then(|| read_links(reader, "likeness", first.ids.len())).transpose()
}

/// Reads the segment after the `earlier` ones.
fn read_segment(reader: Reader, vectors: VectorReader, earlier: &[Arc<Segment>], users: &Matrix) -> Result<Segment> {
    let name = format!("segment{}", earlier.len());
    let read_index = || {
        let items = vectors.items(&name)?;
        ensure_fits(users.rows() == 0 || users.width() == items.vectors.width(), "users")?;
        vectors.index(&name, items, Usage::Serving { queries: users })
    };
    let (ids, index) = rayon::join(|| reader.ids(&format!("{name}.ids")), read_index);
    let ids = ids?;
    let index = index?;
    let trained_items = earlier.first().map_or(ids.len(), |first| first.ids.len());
    let links = read_links(reader, &format!("{name}.links"), trained_items)?;
    let standings = reader.optional_array(&format!("{name}.standings"))?;
    let replaced = vectors.replaced(&name, ids.len())?;

    let first_row = earlier.last().map_or(0, |last| last.end_row());
    let width = index.vectors().width();
    let fits = trained_items > 0
        && ids.len() + replaced.len() == index.len()
        && links.len() == index.len()
        && [0, index.biases().len()].contains(&standings.len())
        && first_row as usize + index.len() <= limits::ROWS
        && replaced.iter().all(|&row| row < first_row)
        && width <= limits::WIDTH
        && earlier.iter().all(|segment| segment.index.vectors().width() == width);
    ensure_fits(fits, "items")?;
    if earlier.is_empty() {
        return Ok(Segment::first(ids, index, links));
    }
    Segment::added(first_row, ids, &replaced, index, links, standings)
}

fn read_users(reader: Reader, vectors: Matrix, first: &Segment) -> Result<TrainedUsers> {
    let ids = reader.ids("users.ids")?;
    let items = reader.lists("users.histories", |&item| item < first.end_row())?;
    let tallies = reader.optional_array("users.tallies")?;
    let tallies_fit = [0, items.values().len()].contains(&tallies.len());
    ensure_fits(vectors.rows() == ids.len() && items.len() == ids.len() && tallies_fit, "users")?;
    Ok(TrainedUsers { ids, vectors, histories: Histories { items, tallies } })
}

fn read_demand(reader: Reader, trained: &Trained, updated_until: Option<i64>, item_count: usize) -> Result<Demand> {
    let dynamics = &trained.dynamics;
    let has_moved = updated_until.is_some();
    let counts = if has_moved { reader.array("popularity.updated")? } else { memory::copy(&trained.counts)? };
    ensure_fits((trained.counts.len()..=item_count).contains(&counts.len()), "items")?;
    let activity = reader.optional_array("activity")?;
    ensure_fits(dynamics.forecaster.is_none() || activity.len() == counts.len(), "trends")?;
    let clock = Clock { now: updated_until.unwrap_or(dynamics.clock.now), ..dynamics.clock };
    let mut demand = Demand::new(clock, Paged::from_slice(&activity)?, counts, trained.forecasting(), None)?;
    demand.has_moved = has_moved;
    Ok(demand)
}

fn read_projection(reader: Reader, number: usize) -> Result<Projection> {
    let means = reader.matrix(&format!("projection{number}.means"))?;
    let axes = reader.matrix(&format!("projection{number}.axes"))?;
    ensure_fits(means.rows() == 2 && means.width() == axes.rows() && axes.width() > 0, "projections")?;
    Ok(Projection { means, axes })
}

fn read_placer(reader: Reader, vectors: VectorReader, manifest: ContentManifest, first: &Segment) -> Result<Placer> {
    let ContentManifest { layout, blend, link_weights, exposures, calibrations, texts } = manifest;
    let projections: Vec<Projection> =
        (0..layout.modalities.len()).map(|number| read_projection(reader, number)).collect::<Result<_>>()?;
    let parameters = reader.array("towers")?;
    let tower_input =
        |projection: &Projection| if layout.raw_input { projection.input_width() } else { projection.axes.width() };
    let inputs = layout.for_towers(projections.iter().map(tower_input));
    let output_fits = layout.encoder.width <= first.index.vectors().width();
    ensure_fits(layout.encoder.fits(&inputs, parameters.len()) && output_fits, "towers")?;
    let texts = texts.into_iter().enumerate().map(|(number, text)| catalog::read_text(reader, number, text));
    let transforms = Transforms { calibrations, texts: texts.collect::<Result<_>>()? };
    let content = Content { layout, transforms, projections, parameters };

    let keys = reader.matrix("anchors.vectors")?;
    let rows = vectors.anchor_rows()?;
    let rows_fit = rows.len() == keys.rows() && rows.iter().all(|&row| row < first.end_row());
    ensure_fits(rows_fit && keys.width() == content.key_width(), "anchors")?;
    let keys = vectors.index("anchors", keys.into(), Usage::Batches)?.with_rows(&rows)?;
    let mut postings = Vec::new();
    while reader.has(&format!("anchors.postings{}.offsets", postings.len())) {
        let name = format!("anchors.postings{}", postings.len());
        postings.push(Postings(reader.lists(&name, |entry: &Hit| (entry.row as usize) < rows.len())?));
    }
    Ok(Placer { content, anchors: Anchors { keys, postings }, blend, link_weights, exposures })
}
