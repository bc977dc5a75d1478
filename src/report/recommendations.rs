//! The section with a few histories and what the model recommends for them. No user's id is shown.

use super::subject::Subject;
use crate::{IdList, Model, Query, Result, Scratch, base::linalg};
use maud::{Markup, html};
use std::ops::RangeInclusive;

// The histories shown, and the recommendations for each. Together they fill about a screen.
const EXAMPLES: usize = 4;
const HITS: usize = 5;
/// Histories that are long enough to show a taste, and short enough to read.
const HISTORY_LENGTHS: RangeInclusive<usize> = 2..=8;
/// Made-up sessions are spread over this many popular items, which a reader is likely to know.
const SESSION_ITEMS: usize = 300;

// The characters of a name that fit in half the page's width: alone, and after "because of".
const NAME_CHARS: usize = 70;
const REASON_CHARS: usize = 56;

pub fn section(subject: &Subject) -> Result<Markup> {
    let users = users_with_short_histories(subject.model);
    let examples = if users.is_empty() { session_examples(subject)? } else { user_examples(subject, &users)? };
    Ok(html! {
        h2 { "Sample recommendations" }
        @for example in examples {
            (example)
        }
    })
}

fn users_with_short_histories(model: &Model) -> Vec<u32> {
    let history_length = |user: u32| model.user_history(user).unwrap_or_default().len();
    (0..model.user_count() as u32).filter(|&user| HISTORY_LENGTHS.contains(&history_length(user))).collect()
}

fn user_examples(subject: &Subject, users: &[u32]) -> Result<Vec<Markup>> {
    let mut scratch = Scratch::default();
    let mut examples = Vec::new();
    for index in linalg::spread(users.len(), EXAMPLES) {
        let user = users[index as usize];
        let query = Query::user(subject.model.user_id(user).unwrap_or_default());
        let history = subject.model.user_history(user).unwrap_or_default();
        examples.push(example(subject, history, &query, &mut scratch)?);
    }
    Ok(examples)
}

/// Sessions of one popular item each, for a model that stores no suitable users.
fn session_examples(subject: &Subject) -> Result<Vec<Markup>> {
    let items = subject.most_popular(SESSION_ITEMS);
    let mut scratch = Scratch::default();
    let mut examples = Vec::new();
    for index in linalg::spread(items.len(), EXAMPLES) {
        let item = items[index as usize];
        let id = subject.id(item);
        let offsets = [0, id.len() as u64];
        let query = Query::history(IdList::Packed { bytes: id, offsets: &offsets });
        examples.push(example(subject, &[item], &query, &mut scratch)?);
    }
    Ok(examples)
}

/// A history beside the answer to its query.
fn example(subject: &Subject, history: &[u32], query: &Query, scratch: &mut Scratch) -> Result<Markup> {
    let mut answer = subject.model.topn(query, HITS, scratch)?;
    let hits = answer.hits;
    let reasons = answer.reasons()?;
    Ok(html! {
        div.row {
            div {
                h3 { "Someone who chose" }
                ul {
                    @for &item in history {
                        li { (subject.name(item, NAME_CHARS)) }
                    }
                }
            }
            div {
                h3 { "is recommended" }
                ol {
                    @for (hit, reason) in hits.iter().zip(reasons) {
                        (recommendation(subject, hit.row, reason))
                    }
                }
            }
        }
    })
}

fn recommendation(subject: &Subject, item: u32, reason: Option<u32>) -> Markup {
    html! {
        li {
            (subject.name(item, NAME_CHARS))
            @if let Some(reason) = reason {
                br;
                span.faint { "because of " (subject.name(reason, REASON_CHARS)) }
            }
        }
    }
}
