//! Saving a model.

use super::{
    catalog,
    manifest::{ContentManifest, FORMAT, ModelManifest},
    updates::UpdateArrays,
};
use crate::{
    Matrix, Result,
    base::job::Job,
    container::Writer,
    model::{artifact::Artifact, placement::Placer},
    search::{Digest, Index},
};
use std::{fs, path::Path};

impl Artifact {
    pub fn save(&self, path: &Path, job: &Job) -> Result<()> {
        let trained = &*self.trained;
        let training_state = trained.training_state.get_or_warn(job)?;
        let titles = self.attributes.titles.to_lists(self.item_count())?;
        let remaining = self.users.remaining_trained()?;
        let remaining_users = remaining.as_ref().map(|slots| self.users.trained.select(slots)).transpose()?;
        let users = remaining_users.as_ref().unwrap_or(&self.users.trained);
        let user_table = match &remaining {
            _ if self.users.are_unwanted || training_state.user_table.rows() == 0 => &Matrix::default(),
            Some(slots) => &training_state.user_table.select(slots)?,
            None => &training_state.user_table,
        };
        let demand = &*self.demand;
        let activity = demand.activity.to_vec(demand.popularity.counts.len())?;
        let updates = UpdateArrays::of(self)?;

        let mut writer = Writer::default();
        writer.array("lineage", &self.lineage);
        for (at, segment) in self.segments.iter().enumerate() {
            writer.ids(&format!("segment{at}.ids"), &segment.ids);
            writer.array(&format!("segment{at}.replaced"), segment.replaced());
            writer.lists(&format!("segment{at}.links"), &segment.links);
            writer.array(&format!("segment{at}.standings"), &segment.standings);
            write_index(&mut writer, &format!("segment{at}"), &segment.index);
        }
        writer.ids("users.ids", &users.ids);
        writer.matrix("users.vectors", &users.vectors);
        writer.lists("users.histories", &users.histories.items);
        writer.array("users.tallies", &users.histories.tallies);
        writer.array("activity", &activity);
        writer.array("popularity", &trained.counts);
        if demand.has_moved {
            writer.array("popularity.updated", &demand.popularity.counts);
        }
        updates.write(&mut writer);
        if let Some(likeness) = &trained.likeness {
            writer.lists("likeness", likeness);
        }
        catalog::write_attributes(&mut writer, &self.attributes, &titles);
        let manifest = ModelManifest {
            requires: Vec::new(),
            index_version: Digest::VERSION,
            record: trained.record.clone(),
            dynamics: trained.dynamics.clone(),
            updated_until: demand.has_moved.then_some(demand.clock.now),
            stores_no_users: self.users.are_unwanted,
            biased: self.served().has_biases,
            metadata: self.metadata.clone(),
            content: trained.placer.as_ref().map(|placer| write_placer(&mut writer, placer)),
            catalog: self.attributes.schema.clone(),
            segments: self.segments.len(),
            neighborhoods: training_state.write(&mut writer, user_table),
        };
        writer.save(path, FORMAT, manifest, job)?;
        self.remove_checkpoint(path);
        Ok(())
    }

    /// The model is safe in `saved` by now, so a checkpoint that can't be removed is no failure.
    fn remove_checkpoint(&self, saved: &Path) {
        let Some(checkpoint) = self.trained.checkpoint.lock().ok().and_then(|mut path| path.take()) else { return };
        if fs::canonicalize(&checkpoint).ok() != fs::canonicalize(saved).ok() {
            fs::remove_file(checkpoint).ok();
        }
    }
}

fn write_index<'a>(writer: &mut Writer<'a>, name: &str, index: &'a Index) {
    writer.matrix(&format!("{name}.vectors"), index.vectors());
    writer.array(&format!("{name}.biases"), index.biases());
    let Digest { fits, codes, order, axes, heads, spans } = index.digest();
    writer.array(&format!("{name}.index.fits"), fits);
    writer.array(&format!("{name}.index.codes"), codes);
    writer.array(&format!("{name}.index.order"), order);
    writer.matrix(&format!("{name}.index.axes"), axes);
    writer.array(&format!("{name}.index.heads"), heads);
    writer.array(&format!("{name}.index.spans"), spans);
}

fn write_placer<'a>(writer: &mut Writer<'a>, placer: &'a Placer) -> ContentManifest {
    writer.array("towers", &placer.content.parameters);
    for (at, projection) in placer.content.projections.iter().enumerate() {
        writer.matrix(&format!("projection{at}.means"), &projection.means);
        writer.matrix(&format!("projection{at}.axes"), &projection.axes);
    }
    writer.array("anchors.rows", placer.anchors.keys.rows());
    write_index(writer, "anchors", &placer.anchors.keys);
    for (at, postings) in placer.anchors.postings.iter().enumerate() {
        writer.lists(&format!("anchors.postings{at}"), &postings.0);
    }
    let transforms = &placer.content.transforms;
    ContentManifest {
        layout: placer.content.layout.clone(),
        blend: placer.blend,
        link_weights: placer.link_weights,
        exposures: placer.exposures,
        calibrations: transforms.calibrations.clone(),
        texts: transforms.texts.iter().enumerate().map(|(at, text)| catalog::write_text(writer, at, text)).collect(),
    }
}
