//! One self-contained HTML page on what a model learned. It has no scripts, and all text in it is escaped.

mod chart;
mod colors;
mod layout;
mod map;
mod pruning;
mod recommendations;
mod subject;
mod training;

use crate::{Ids, Model, Options, Result, base::job::Job};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use subject::Subject;

/// The whole page. `titles` holds item ids and the title of each, and may be empty.
pub fn page(model: &Model, titles: &(Ids, Vec<String>), options: &Options) -> Result<String> {
    let (titled_items, titles) = titles;
    let subject = Job::run(options, |job| Subject::new(model, titled_items, titles, job))?;
    let record = model.record();
    let map = Job::run(options, |job| map::section(&subject, job))?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            (head())
            body {
                h1 { "Model report" }
                p.lead {
                    (model.item_count()) " items, "
                    (model.user_count()) " stored users, "
                    (record.interactions) " interactions"
                    @if let Some([first, last]) = &record.dates {
                        " from " (first) " to " (last)
                    }
                    "."
                }
                (training::accuracy_section(record))
                (training::learning_section(record))
                (training::modalities_section(record))
                (pruning::section(&subject))
                (map)
                (recommendations::section(&subject)?)
                (options_section(model))
            }
        }
    };
    Ok(page.into_string())
}

fn head() -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "tmlp model report" }
            style { (PreEscaped(include_str!("style.css"))) }
        }
    }
}

fn options_section(model: &Model) -> Markup {
    html! {
        h2 { "Options" }
        p.options {
            @for (key, value) in model.record().options.iter().chain(model.metadata()) {
                code { (key) "=" (value) }
                " "
            }
        }
    }
}
