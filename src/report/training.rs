//! The sections that show a model's record of its training: accuracy, learning curves and modalities.

use super::chart;
use crate::{
    eval::metrics::CUTOFFS,
    model::record::{Figures, Record},
};
use maud::{Markup, html};

/// The width in pixels of the bar of the largest lift.
const FULL_BAR: f64 = 240.0;

pub fn accuracy_section(record: &Record) -> Markup {
    html! {
        h2 { "Accuracy" }
        @if record.valid.is_empty() && record.test.is_empty() {
            p { "Nothing was held out to measure it on." }
        }
        @if !record.valid.is_empty() {
            p { "Validation is on " (record.validation_method()) "." }
        }
        div.row {
            @if record.valid_trending.is_empty() {
                (accuracy_table("Validation", &record.valid, "ranking by popularity", &record.valid_popularity))
            } @else {
                (accuracy_table("Validation", &record.valid, "what was trending", &record.valid_trending))
            }
            (accuracy_table("With repeats", &record.valid_with_repeats, "buying again", &record.valid_buy_again))
            (accuracy_table("Test", &record.test, "ranking by popularity", &record.test_popularity))
        }
    }
}

/// The model's figures beside those of a simple rule. Nothing if the model has none.
fn accuracy_table(name: &str, model: &Figures, rule_name: &str, rule: &Figures) -> Markup {
    if model.is_empty() {
        return html! {};
    }
    html! {
        table.numbers {
            caption {
                (name) ": the model, "
                span.faint { "and " (rule_name) }
            }
            tr {
                th {}
                @for cutoff in CUTOFFS {
                    th colspan="2" { "top " (cutoff) }
                }
            }
            @for metric in ["Recall", "NDCG", "Precision", "MAP", "Coverage"] {
                tr {
                    th { (metric) }
                    @for cutoff in CUTOFFS {
                        td { (format_figure(model, metric, cutoff)) }
                        td.faint { (format_figure(rule, metric, cutoff)) }
                    }
                }
            }
        }
    }
}

fn format_figure(figures: &Figures, metric: &str, cutoff: usize) -> String {
    let key = format!("{}@{cutoff}", metric.to_lowercase());
    let value = figures.get(&key).copied().unwrap_or(f64::NAN);
    format!("{value:.4}")
}

pub fn learning_section(record: &Record) -> Markup {
    if record.epochs.is_empty() {
        return html! {};
    }
    let losses: Vec<f64> = record.epochs.iter().map(|epoch| epoch.loss).collect();
    let recalls: Vec<f64> = record.epochs.iter().filter_map(|epoch| epoch.valid_recall).collect();
    html! {
        h2 { "Learning" }
        p { "The weights of epoch " (record.best_epoch) " were kept." }
        div.row {
            (chart::curve("Validation Recall@20, before evidence", &recalls, record.best_epoch))
            (chart::curve("Training loss", &losses, record.best_epoch))
        }
    }
}

pub fn modalities_section(record: &Record) -> Markup {
    if record.modalities.is_empty() {
        return html! {};
    }
    // At least 1, so that a modality that does worse than chance never gets a full bar.
    let largest_lift = record.modalities.iter().filter_map(|modality| modality.lift).fold(1.0, f64::max);
    html! {
        h2 { "Modalities" }
        p {
            "Lift is how many times more often than by chance an item and its neighbours share a user. "
            "Noise has a lift of 1."
        }
        table.numbers {
            tr {
                th {}
                th { "items with edges" }
                th { "weight" }
                th { "lift" }
                th {}
            }
            @for modality in &record.modalities {
                @let bar_width = FULL_BAR * modality.lift.unwrap_or(0.0) / largest_lift;
                tr {
                    th { (modality.name) }
                    td { (modality.connected) }
                    td { (format!("{:.2}", modality.weight)) }
                    td { (modality.lift.map_or("unknown".into(), |lift| format!("{lift:.1}"))) }
                    td { div.bar style=(format!("width:{bar_width:.0}px")) {} }
                }
            }
        }
    }
}
