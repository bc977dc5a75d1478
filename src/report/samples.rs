//! A few items' neighbours, and a few recommendations.

use super::Subject;
use crate::{
    IdList, Query, Result, Scratch,
    base::{linalg, lists::Lists},
    kernels::float,
};
use maud::{Markup, html};

const ITEMS: usize = 3;
const LISTS: usize = 4;
const MOST_NEIGHBORS: usize = 20;

fn neighbors_of(subject: &Subject, item: u32) -> Markup {
    let training_state = &subject.model.artifact.trained.training_state;
    let sources = |other: u32| {
        let found = training_state
            .neighborhoods
            .iter()
            .filter(|its| its.lists.get(item as usize).iter().any(|link| link.row == other));
        found.map(|its| its.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let kept: Vec<u32> = training_state.pruned.get(item as usize).iter().map(|link| link.row).collect();
    let mut rows = [&[item], &kept[..]].concat();
    for link in training_state.neighborhoods.iter().flat_map(|its| its.lists.get(item as usize)) {
        rows.extend((!rows.contains(&link.row)).then_some(link.row));
    }
    rows.truncate(MOST_NEIGHBORS + 1);
    html! {
        h3 { (subject.name(item, 110)) }
        div.scroll { table.heat {
            tr { th colspan="4" {} @for at in 0..rows.len() { th.cell { (at) } } }
            @for (at, &row) in rows.iter().enumerate() {
                tr {
                    th { (at) }
                    @if at == 0 { td colspan="3" { "this item" } } @else {
                        @let fate = if kept.contains(&row) { "kept" } else { "dropped" };
                        td class=(fate) { (fate) }
                        td.faint { (sources(row)) }
                        td { (subject.name(row, 56)) }
                    }
                    @for &column in &rows {
                        @let similarity = float::cosine(subject.direction(row), subject.direction(column));
                        td.cell title=(format!("{similarity:.2}")) style=(format!("background:rgb(37 99 176 / {:.2})", similarity.max(0.0))) {}
                    }
                }
            }
        } }
    }
}

pub fn neighbors(subject: &Subject) -> Markup {
    let training_state = &subject.model.artifact.trained.training_state;
    let pruned = &training_state.pruned;
    let has_edges = |&item: &u32| !pruned.is_empty() && !pruned.get(item as usize).is_empty();
    let mut connected: Vec<u32> = subject.popular().iter().copied().filter(has_edges).take(3000).collect();
    // Items that lost an edge show more.
    let lost_any = |item: u32| {
        let is_kept = |row: u32| row == item || pruned.get(item as usize).iter().any(|kept| kept.row == row);
        training_state
            .neighborhoods
            .iter()
            .any(|its| its.lists.get(item as usize).iter().any(|link| !is_kept(link.row)))
    };
    connected.sort_by_key(|&item| !lost_any(item));
    connected.truncate(10 * ITEMS);
    html! {
        @if !connected.is_empty() {
            h2 { "What pruning kept" }
            p { "The content neighbours of a few popular items. The darker a cell, the higher the cosine of the two items' learned vectors." }
            @for at in linalg::spread(connected.len(), ITEMS) { (neighbors_of(subject, connected[at as usize])) }
        }
    }
}

/// Stored users with short histories or, without any, sessions of one popular item. No user's id is shown.
pub fn recommendations(subject: &Subject) -> Result<Markup> {
    let (model, mut scratch, mut parts) = (subject.model, Scratch::default(), Vec::new());
    let users: Vec<u32> = (0..model.user_count() as u32)
        .filter(|&user| (2..=8).contains(&model.user_history(user).map_or(0, <[u32]>::len)))
        .collect();
    let pool = if users.is_empty() { &subject.popular()[..subject.popular().len().min(300)] } else { &users };
    for row in linalg::spread(pool.len(), LISTS).into_iter().map(|at| pool[at as usize]) {
        let mut session = Lists::default();
        let (query, history) = if users.is_empty() {
            session.push(model.artifact.item_id(row))?;
            (Query::history(IdList::Packed { bytes: session.values(), offsets: session.offsets() }), vec![row])
        } else {
            (Query::user(model.user_id(row).unwrap_or_default()), model.user_history(row).unwrap_or_default().to_vec())
        };
        let mut answer = model.topn(&query, 5, &mut scratch)?;
        parts.push(html! {
            div.row {
                div { h3 { "Someone who chose" } ul { @for &item in &history { li { (subject.name(item, 70)) } } } }
                div {
                    h3 { "is recommended" }
                    ol { @for (hit, reason) in answer.hits.iter().zip(answer.reasons()?) {
                        li { (subject.name(hit.row, 70)) @if let Some(reason) = reason { br; span.faint { "because of " (subject.name(reason, 56)) } } }
                    } }
                }
            }
        });
    }
    Ok(html! { h2 { "Sample recommendations" } @for part in parts { (part) } })
}
