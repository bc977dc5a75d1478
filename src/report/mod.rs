//! One self-contained HTML page on what a model learned. It has no scripts, and all text in it is escaped.

mod chart;
mod map;
mod samples;

use crate::{
    Id, Ids, Model, Options, Result,
    base::job::Job,
    eval::metrics::CUTOFFS,
    model::record::{Figures, Record},
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A model, with what its items are called.
struct Subject<'a> {
    model: &'a Model,
    titles: &'a (Ids, Vec<String>),
}

impl Subject<'_> {
    /// An item's title, or else its id, cut to `longest` letters.
    fn name(&self, row: u32, longest: usize) -> String {
        let (id, (ids, titles)) = (Id::Bytes(self.model.artifact.item_id(row)), self.titles);
        let whole = ids
            .row(id)
            .map(|at| titles[at as usize].clone())
            .filter(|title| !title.is_empty())
            .unwrap_or_else(|| id.to_string());
        whole.char_indices().nth(longest).map_or(whole.clone(), |(end, _)| format!("{}…", &whole[..end]))
    }

    fn direction(&self, row: u32) -> &[f32] {
        self.model.artifact.direction(self.model.artifact.vector(row))
    }

    /// The trained items, most popular first.
    fn popular(&self) -> &[u32] {
        &self.model.artifact.trained.popularity.order
    }
}

fn figures(name: &str, model: &Figures, popularity: &Figures) -> Markup {
    let figure = |figures: &Figures, metric: &str, cutoff: usize| {
        figures.get(&format!("{}@{cutoff}", metric.to_lowercase())).copied().unwrap_or(f64::NAN)
    };
    html! {
        @if !model.is_empty() {
            table.numbers {
                caption { (name) ": the model, " span.faint { "and ranking by popularity" } }
                tr { th {} @for cutoff in CUTOFFS { th colspan="2" { "top " (cutoff) } } }
                @for metric in ["Recall", "NDCG", "Precision", "MAP", "Coverage"] {
                    tr {
                        th { (metric) }
                        @for cutoff in CUTOFFS {
                            td { (format!("{:.4}", figure(model, metric, cutoff))) }
                            td.faint { (format!("{:.4}", figure(popularity, metric, cutoff))) }
                        }
                    }
                }
            }
        }
    }
}

fn modalities(record: &Record) -> Markup {
    let largest = record.modalities.iter().map(|modality| modality.lift).fold(1.0, f64::max);
    html! {
        @if !record.modalities.is_empty() {
            h2 { "Modalities" }
            p { "Lift is how many times more often than by chance an item and its neighbours share a user. Noise has a lift of 1." }
            table.numbers {
                tr { th {} th { "items with edges" } th { "weight" } th { "lift" } th {} }
                @for modality in &record.modalities {
                    tr {
                        th { (modality.name) }
                        td { (modality.connected) }
                        td { (format!("{:.2}", modality.weight)) }
                        td { (format!("{:.1}", modality.lift)) }
                        td { div.bar style=(format!("width:{:.0}px", 240.0 * modality.lift / largest)) {} }
                    }
                }
            }
        }
    }
}

/// `titles` may be empty.
pub fn page(model: &Model, titles: &(Ids, Vec<String>), options: &Options) -> Result<String> {
    let (subject, record) = (Subject { model, titles }, model.record());
    let map = Job::run(options, |job| map::section(&subject, job))?;
    let losses: Vec<f64> = record.epochs.iter().map(|epoch| epoch.loss).collect();
    let recalls: Vec<f64> = record.epochs.iter().filter_map(|epoch| epoch.valid_recall).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "tmlp model report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Model report" }
                p.lead { (model.item_count()) " items, " (model.user_count()) " stored users, " (record.interactions) " interactions." }
                h2 { "Accuracy" }
                @if record.valid.is_empty() && record.test.is_empty() { p { "Nothing was held out to measure it on." } }
                div.row { (figures("Test", &record.test, &record.test_popularity)) (figures("Validation", &record.valid, &record.valid_popularity)) }
                @if !losses.is_empty() {
                    h2 { "Learning" }
                    p { "The weights of epoch " (record.best_epoch) " were kept." }
                    div.row {
                        (chart::curve("Validation Recall@20, before evidence", &recalls, record.best_epoch))
                        (chart::curve("Training loss", &losses, record.best_epoch))
                    }
                }
                (modalities(record))
                (samples::neighbors(&subject))
                (map)
                (samples::recommendations(&subject)?)
                h2 { "Options" }
                p.options { @for (key, value) in record.options.iter().chain(model.metadata()) { code { (key) "=" (value) } " " } }
            }
        }
    };
    Ok(page.into_string())
}
