//! Saving a model.

use super::{
    catalog,
    manifest::{ContentManifest, FORMAT, ModelManifest},
};
use crate::{
    Result,
    base::job::Job,
    container::Writer,
    model::{artifact::Artifact, placement::Placer},
    search::{Digest, Index},
};
use std::path::Path;

impl Artifact {
    pub fn save(&self, path: &Path, job: &Job) -> Result<()> {
        let trained = &*self.trained;
        let training_state = trained.training_state.get_or_warn(job)?;
        let titles = self.attributes.titles.to_lists(self.item_count())?;
        let mut writer = Writer::default();
        writer.array("lineage", &self.lineage);
        for (at, segment) in self.segments.iter().enumerate() {
            writer.ids(&format!("segment{at}.ids"), &segment.ids);
            writer.array(&format!("segment{at}.replaced"), segment.replaced());
            writer.lists(&format!("segment{at}.links"), &segment.links);
            writer.array(&format!("segment{at}.standings"), &segment.standings);
            write_index(&mut writer, &format!("segment{at}"), &segment.index);
        }
        writer.ids("users.ids", &trained.users.ids);
        writer.matrix("users.vectors", &trained.users.vectors);
        writer.lists("users.histories", &trained.users.histories.items);
        writer.array("users.tallies", &trained.users.histories.tallies);
        writer.array("activity", &trained.activity);
        writer.array("popularity", &trained.popularity.counts);
        if let Some(likeness) = &trained.likeness {
            writer.lists("likeness", likeness);
        }
        catalog::write_attributes(&mut writer, &self.attributes, &titles);
        let manifest = ModelManifest {
            requires: Vec::new(),
            index_version: Digest::VERSION,
            record: trained.record.clone(),
            dynamics: trained.dynamics.clone(),
            biased: self.served().has_biases,
            metadata: self.metadata.clone(),
            content: trained.placer.as_ref().map(|placer| write_placer(&mut writer, placer)),
            catalog: self.attributes.schema.clone(),
            segments: self.segments.len(),
            neighborhoods: training_state.write(&mut writer),
        };
        writer.save(path, FORMAT, manifest, job)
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
