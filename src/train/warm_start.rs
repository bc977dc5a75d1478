//! Taking over what an earlier model learned.

use super::{
    backend::{ITEMS, USERS, Weights},
    weighing::Weighing,
};
use crate::{
    Ids, Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    data::{
        assortment::{Assortment, Precedent},
        log::Event,
        split::EarlierLog,
        transforms::Transforms,
    },
    ensure,
    graph::neighbors::Earlier,
    model::{
        artifact::Artifact,
        content::{Content, ContentLayout},
        record::Record,
        training_state::TrainingState,
    },
};
use std::{path::Path, sync::Arc};

pub struct WarmStart {
    artifact: Artifact,
    state: Arc<TrainingState>,
}

impl WarmStart {
    /// `None` unless the option `warm_start` is set.
    pub fn load(job: &Job) -> Result<Option<Self>> {
        if job.settings.warm_start.is_empty() {
            return Ok(None);
        }
        let path = Path::new(&job.settings.warm_start);
        let artifact = Artifact::load(path, job)?;
        let state = artifact.trained.training_state.get(job).map_err(|error| error.in_file(path))?;
        let has_tables = state.item_table.rows() > 0;
        ensure!(has_tables, Mismatch, "warm_start: the earlier model holds no embedding tables; train afresh");
        Ok(Some(Self { artifact, state }))
    }

    pub fn neighborhoods(&self) -> Earlier<'_> {
        Earlier { items: &self.artifact.first_segment().ids, modalities: &self.state.neighborhoods }
    }

    pub fn precedent(&self) -> Precedent<'_> {
        let transforms = self.content().map_or(Transforms::NONE, |content| &content.transforms);
        Precedent { schema: &self.artifact.attributes.schema, transforms }
    }

    /// What its tables have learned from. Events that came by updates are not among that.
    pub fn log(&self) -> Result<EarlierLog<'_>> {
        let users = &self.artifact.users.trained;
        let mut events = Lists::default();
        for user in 0..users.ids.len() as u32 {
            let own = users.histories.of_user(user).map(|(item, tally)| Event {
                time: tally.time,
                item,
                strength: tally.strength,
            });
            events.push(&memory::collect(own)?)?;
        }
        let trained = &self.artifact.trained;
        let chosen = events.values().iter().filter(|event| event.strength > 0.0).count();
        let pairs = if users.ids.is_empty() { trained.record.interactions } else { chosen };
        let items = &self.artifact.first_segment().ids;
        Ok(EarlierLog { users: &users.ids, items, events, pairs, clock: trained.dynamics.clock })
    }

    pub fn record(&self) -> &Record {
        &self.artifact.trained.record
    }

    pub fn weighing(&self) -> Weighing {
        let trained = &self.artifact.trained;
        Weighing {
            signals: trained.record.evidence.clone(),
            recency: trained.dynamics.recency,
            repeats: trained.dynamics.repeats,
            exposures: trained.placer.as_ref().map(|placer| placer.exposures).unwrap_or_default(),
        }
    }

    /// `None` for a model without features.
    pub fn content(&self) -> Option<&Content> {
        self.artifact.trained.placer.as_ref().map(|placer| &placer.content)
    }

    pub fn check_content(&self, assortment: &Assortment, layout: &ContentLayout) -> Result<()> {
        let had: Vec<_> = self.content().into_iter().flat_map(Content::inputs).collect();
        let has: Vec<_> = assortment.features().map(|features| (features.source.name(), features.width())).collect();
        ensure!(
            had == has,
            Mismatch,
            "warm_start: the earlier model has the features and widths {had:?}, but these are {has:?}"
        );
        if let Some(Content { layout: earlier, .. }) = self.content() {
            ensure!(
                earlier.encoder == layout.encoder && earlier.raw_input == layout.raw_input,
                Mismatch,
                "warm_start: the earlier model's towers have another shape; train with the same options"
            );
        }
        Ok(())
    }

    /// Replaces the fresh rows of the users and items that the earlier model knows.
    pub fn carry_over(&self, weights: &mut Weights<Matrix>, users: &Ids, items: &Ids, job: &Job) -> Result<()> {
        let trained = &self.artifact.trained;
        let is_same_method = trained.record.options.get("model") == Some(&job.settings.model.to_string());
        ensure!(
            is_same_method && self.state.item_table.width() == weights[ITEMS].width(),
            Mismatch,
            "warm_start: the earlier model is of another method or width; train with the same options"
        );
        let known_users =
            copy_known(&mut weights[USERS], users, &self.state.user_table, &self.artifact.users.trained.ids);
        let known_items =
            copy_known(&mut weights[ITEMS], items, &self.state.item_table, &self.artifact.first_segment().ids);
        let item_count = items.len();
        ensure!(
            2 * known_items >= item_count,
            Mismatch,
            "warm_start: the earlier model knows only {known_items} of the {item_count} items; train afresh"
        );
        job.note(format!(
            "warm start: {known_users} of {} users and {known_items} of {item_count} items are known",
            users.len()
        ))
    }
}

/// Copies the rows of the ids that both tables have, and counts them.
fn copy_known(table: &mut Matrix, ids: &Ids, earlier: &Matrix, earlier_ids: &Ids) -> usize {
    if earlier.width() != table.width() || earlier.rows() == 0 {
        return 0;
    }
    let mut known = 0;
    for (row, id) in table.iter_mut().zip(ids.iter()) {
        if let Some(earlier_row) = earlier_ids.row(id) {
            row.copy_from_slice(earlier.row(earlier_row as usize));
            known += 1;
        }
    }
    known
}
