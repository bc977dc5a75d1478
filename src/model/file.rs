//! Saving and loading a model. Loading trusts nothing: every row and shape is checked before use.

use super::{
    artifact::{Artifact, Popularity, Trained, TrainingState, Users},
    container::{Format, Reader, Writer},
    content::{Content, Recipe},
    projection::Projection,
    record::Record,
    segment::Segment,
};
use crate::{
    Result,
    base::{job::Job, limits},
    ensure,
    graph::Neighborhoods,
    search::{Digest, Hit, Index},
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path, sync::Arc};

const FORMAT: Format = Format { name: "model", magic: *b"TMLPMODL", version: 1 };

#[derive(Serialize, Deserialize)]
struct About {
    record: Record,
    biased: bool,
    metadata: BTreeMap<String, String>,
    content: Option<Recipe>,
    segments: usize,
    neighborhoods: Vec<NeighborhoodsAbout>,
}

#[derive(Serialize, Deserialize)]
struct NeighborhoodsAbout {
    name: String,
    weight: f64,
    size: usize,
}

fn write_index<'a>(writer: &mut Writer<'a>, name: &str, index: &'a Index) {
    let Digest { entries, codes, order, axes, heads, spans } = index.digest();
    writer.matrix(&format!("{name}.vectors"), index.vectors());
    writer.array(&format!("{name}.entries"), entries);
    writer.array(&format!("{name}.codes"), codes);
    writer.array(&format!("{name}.order"), order);
    writer.matrix(&format!("{name}.axes"), axes);
    writer.array(&format!("{name}.heads"), heads);
    writer.array(&format!("{name}.spans"), spans);
}

fn read_index(reader: &Reader, name: &str) -> Result<Index> {
    let digest = Digest {
        entries: reader.array(&format!("{name}.entries"))?,
        codes: reader.aligned(&format!("{name}.codes"))?,
        order: reader.array(&format!("{name}.order"))?,
        axes: reader.matrix(&format!("{name}.axes"))?,
        heads: reader.aligned(&format!("{name}.heads"))?,
        spans: reader.array(&format!("{name}.spans"))?,
    };
    Index::from_parts(reader.matrix(&format!("{name}.vectors"))?, digest)
}

fn fits(holds: bool, what: &str) -> Result<()> {
    ensure!(holds, Corrupt, "the model is corrupt: its {what} don't fit the rest");
    Ok(())
}

impl Artifact {
    pub fn save(&self, path: &Path, job: &Job) -> Result<()> {
        let (mut writer, Trained { record, biased, users, popularity, content, training_state }) =
            (Writer::default(), &*self.trained);
        writer.array("lineage", &self.lineage);
        for (at, segment) in self.segments.iter().enumerate() {
            writer.lists(&format!("segment{at}.ids"), segment.ids.names());
            writer.lists(&format!("segment{at}.links"), &segment.links);
            write_index(&mut writer, &format!("segment{at}"), &segment.index);
        }
        writer.lists("users.ids", users.ids.names());
        writer.matrix("users.vectors", &users.vectors);
        writer.lists("users.histories", &users.histories);
        writer.array("popularity", &popularity.counts);
        if let Some((content, anchors)) = content {
            writer.array("towers", &content.parameters);
            for (at, projection) in content.projections.iter().enumerate() {
                writer.matrix(&format!("projection{at}.means"), &projection.means);
                writer.matrix(&format!("projection{at}.axes"), &projection.axes);
            }
            write_index(&mut writer, "anchors", anchors);
        }
        for (at, modality) in training_state.neighborhoods.iter().enumerate() {
            writer.lists(&format!("neighbors{at}"), &modality.lists);
            writer.array(&format!("neighbors{at}.fingerprints"), &modality.fingerprints);
        }
        writer.lists("pruned", &training_state.pruned);
        writer.matrix("item_table", &training_state.item_table);
        writer.matrix("user_table", &training_state.user_table);
        let about =
            |its: &Neighborhoods| NeighborhoodsAbout { name: its.name.clone(), weight: its.weight, size: its.size };
        let about = About {
            record: record.clone(),
            biased: *biased,
            metadata: self.metadata.clone(),
            content: content.as_ref().map(|(content, _)| content.recipe.clone()),
            segments: self.segments.len(),
            neighborhoods: training_state.neighborhoods.iter().map(about).collect(),
        };
        writer.save(path, FORMAT, about, job)
    }

    pub fn load(path: &Path, job: &Job) -> Result<Self> {
        let load = || {
            let (reader, about): (_, About) = Reader::open(path, FORMAT, job)?;
            let (segments, lineage) = (read_segments(&reader, about.segments)?, reader.array::<u64>("lineage")?);
            let (catalog, width) = (segments[0].ids.len(), segments[0].index.vectors().width());
            let users = Users {
                ids: reader.ids("users.ids")?,
                vectors: reader.matrix("users.vectors")?,
                histories: reader.lists("users.histories", |&item| (item as usize) < catalog)?,
            };
            let count = users.ids.len();
            fits(
                users.vectors.rows() == count
                    && users.histories.len() == count
                    && (count == 0 || users.vectors.width() == width),
                "users",
            )?;
            let popularity = Popularity::new(reader.array("popularity")?)?;
            fits(popularity.counts.len() == catalog && !lineage.is_empty(), "items")?;
            let content = about
                .content
                .map(|recipe| read_content(&reader, recipe, catalog, width - usize::from(about.biased)))
                .transpose()?;
            let training_state = read_training_state(&reader, about.neighborhoods, catalog, count)?;
            let trained =
                Trained { record: about.record, biased: about.biased, users, popularity, content, training_state };
            Ok(Self::new(Arc::new(trained), segments, lineage.into(), about.metadata))
        };
        load().map_err(|error: crate::Error| error.in_file(path))
    }
}

fn read_segments(reader: &Reader, count: usize) -> Result<Vec<Arc<Segment>>> {
    let mut segments: Vec<Arc<Segment>> = Vec::new();
    for at in 0..count.max(1) {
        let (ids, index) =
            rayon::join(|| reader.ids(&format!("segment{at}.ids")), || read_index(reader, &format!("segment{at}")));
        let (ids, index, first_row) = (ids?, index?, segments.last().map_or(0, |last| last.end_row()));
        let (catalog, width) = segments
            .first()
            .map_or((ids.len(), index.vectors().width()), |first| (first.ids.len(), first.index.vectors().width()));
        let links = reader
            .lists(&format!("segment{at}.links"), |link: &Hit| ((link.row as usize) < catalog) & (link.score > 0.0))?;
        let row_fits = |slot: u32| {
            if (slot as usize) < ids.len() { index.row(slot) == first_row + slot } else { index.row(slot) < first_row }
        };
        let sizes_fit = catalog > 0
            && ids.len() <= index.len()
            && first_row as usize + index.len() <= limits::ROWS
            && links.len() == index.len();
        fits(
            sizes_fit
                && index.vectors().width() == width
                && width <= limits::WIDTH
                && (0..index.len() as u32).all(row_fits),
            "items",
        )?;
        segments.push(Arc::new(Segment::new(first_row, ids, index, links)?));
    }
    Ok(segments)
}

fn read_content(reader: &Reader, recipe: Recipe, catalog: usize, width: usize) -> Result<(Content, Index)> {
    let read_projection = |at: usize| {
        let (means, axes) =
            (reader.matrix(&format!("projection{at}.means"))?, reader.matrix(&format!("projection{at}.axes"))?);
        fits(means.rows() == 2 && means.width() == axes.rows() && axes.width() > 0, "projections")
            .map(|()| Projection { means, axes })
    };
    let projections = (0..recipe.modalities.len()).map(read_projection).collect::<Result<Vec<_>>>()?;
    let input =
        |projection: &Projection| if recipe.raw_input { projection.input_width() } else { projection.axes.width() };
    let (inputs, parameters): (Vec<_>, _) = (recipe.for_towers(projections.iter().map(input)), reader.array("towers")?);
    fits(recipe.encoder.fits(&inputs, parameters.len()) && recipe.encoder.width <= width, "towers")?;
    let (content, anchors) = (Content { recipe, projections, parameters }, read_index(reader, "anchors")?);
    let rows_fit = (0..anchors.len() as u32).all(|slot| (anchors.row(slot) as usize) < catalog);
    fits(rows_fit && anchors.vectors().width() == content.key_width(), "anchors")?;
    Ok((content, anchors))
}

fn read_training_state(
    reader: &Reader,
    about: Vec<NeighborhoodsAbout>,
    catalog: usize,
    users: usize,
) -> Result<TrainingState> {
    let links = |name: &str| reader.lists(name, |link: &Hit| (link.row as usize) < catalog);
    let read_modality = |(at, NeighborhoodsAbout { name, weight, size })| {
        let (lists, fingerprints) =
            (links(&format!("neighbors{at}"))?, reader.array(&format!("neighbors{at}.fingerprints"))?);
        fits(lists.len() == catalog && fingerprints.len() == catalog, "neighbours")?;
        Ok(Neighborhoods { name, weight, size, lists, fingerprints })
    };
    let neighborhoods = about.into_iter().enumerate().map(read_modality).collect::<Result<_>>()?;
    let (pruned, item_table, user_table) =
        (links("pruned")?, reader.matrix("item_table")?, reader.matrix("user_table")?);
    fits(
        [pruned.len(), item_table.rows()].iter().all(|rows| [0, catalog].contains(rows))
            && [0, users].contains(&user_table.rows()),
        "tables",
    )?;
    Ok(TrainingState { neighborhoods, pruned, item_table, user_table })
}
