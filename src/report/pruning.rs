//! The section that shows, for a few items, which neighbours pruning kept and how alike their vectors are.

use super::subject::Subject;
use crate::{Hit, base::linalg, kernels::float};
use maud::{Markup, html};

/// The items that get a table. Each table takes about half a screen.
const EXAMPLES: usize = 3;
/// The examples are spread over this many items, so that they aren't all near-copies of one bestseller.
const SHORTLIST: usize = 10 * EXAMPLES;

// What fits across the page: the columns of a table, and the characters of a name in a heading and in a row.
const MAX_NEIGHBORS: usize = 20;
/// An item may keep more edges than fit, and the dropped ones must still show.
const MAX_KEPT: usize = 12;
const HEADING_CHARS: usize = 110;
const ROW_CHARS: usize = 56;

/// Nothing if the model has no item graph.
pub fn section(subject: &Subject) -> Markup {
    let examples = choose_examples(subject);
    if examples.is_empty() {
        return html! {};
    }
    html! {
        h2 { "What pruning kept" }
        p {
            "The content neighbours of a few popular items. "
            "The darker a cell, the higher the cosine of the two items' learned vectors."
            @if !lost_a_neighbor(subject, examples[0]) {
                " Pruning dropped no edge, since no item has more neighbours than it may keep."
            }
        }
        @for item in examples {
            (neighbor_table(subject, item))
        }
    }
}

fn choose_examples(subject: &Subject) -> Vec<u32> {
    if subject.training_state().pruned.is_empty() {
        return Vec::new();
    }
    let popular = subject.items_by_popularity().iter().copied();
    let connected = popular.filter(|&item| !kept_neighbors(subject, item).is_empty());
    // Only an item that lost a neighbour shows what pruning does.
    let mut shortlist: Vec<u32> =
        connected.clone().filter(|&item| lost_a_neighbor(subject, item)).take(SHORTLIST).collect();
    if shortlist.is_empty() {
        shortlist = connected.take(SHORTLIST).collect();
    }
    linalg::spread(shortlist.len(), EXAMPLES).into_iter().map(|index| shortlist[index as usize]).collect()
}

fn kept_neighbors<'a>(subject: &'a Subject, item: u32) -> &'a [Hit] {
    subject.training_state().pruned.get(item as usize)
}

/// An item's neighbours before pruning, modality by modality. They may repeat, and may include the item itself.
fn original_neighbors(subject: &Subject, item: u32) -> impl Iterator<Item = u32> {
    // A modality without weight never had edges to lose.
    let modalities = subject.training_state().neighborhoods.iter().filter(|modality| modality.weight > 0.0);
    modalities.flat_map(move |modality| modality.lists.get(item as usize)).map(|neighbor| neighbor.row)
}

fn contains(neighbors: &[Hit], item: u32) -> bool {
    neighbors.iter().any(|neighbor| neighbor.row == item)
}

fn lost_a_neighbor(subject: &Subject, item: u32) -> bool {
    let kept = kept_neighbors(subject, item);
    original_neighbors(subject, item).any(|neighbor| neighbor != item && !contains(kept, neighbor))
}

/// The names of the modalities in which `neighbor` is among the neighbours of `item`.
fn linking_modalities(subject: &Subject, item: u32, neighbor: u32) -> String {
    let mut names = Vec::new();
    for modality in &subject.training_state().neighborhoods {
        if contains(modality.lists.get(item as usize), neighbor) {
            names.push(modality.name.as_str());
        }
    }
    names.join(", ")
}

/// The items in the table of `item`: itself, then the neighbours that were kept, then those that were dropped.
fn table_items(subject: &Subject, item: u32) -> Vec<u32> {
    let mut items = vec![item];
    items.extend(kept_neighbors(subject, item).iter().take(MAX_KEPT).map(|neighbor| neighbor.row));
    for neighbor in original_neighbors(subject, item) {
        if !items.contains(&neighbor) && !contains(kept_neighbors(subject, item), neighbor) {
            items.push(neighbor);
        }
    }
    items.truncate(1 + MAX_NEIGHBORS);
    items
}

/// A row and a column for the item and for each neighbour, with the cosine of each pair as a heat map.
fn neighbor_table(subject: &Subject, item: u32) -> Markup {
    let items = table_items(subject, item);
    html! {
        h3 { (subject.name(item, HEADING_CHARS)) }
        div.scroll {
            table.heat {
                tr {
                    th colspan="4" {}
                    @for number in 0..items.len() {
                        th.cell { (number) }
                    }
                }
                @for (number, &row_item) in items.iter().enumerate() {
                    tr {
                        th { (number) }
                        @if number == 0 {
                            td colspan="3" { "this item" }
                        } @else {
                            (neighbor_cells(subject, item, row_item))
                        }
                        @for &column_item in &items {
                            (cosine_cell(subject, row_item, column_item))
                        }
                    }
                }
            }
        }
    }
}

fn neighbor_cells(subject: &Subject, item: u32, neighbor: u32) -> Markup {
    let status = if contains(kept_neighbors(subject, item), neighbor) { "kept" } else { "dropped" };
    html! {
        td class=(status) { (status) }
        td.faint { (linking_modalities(subject, item, neighbor)) }
        td { (subject.name(neighbor, ROW_CHARS)) }
    }
}

fn cosine_cell(subject: &Subject, a: u32, b: u32) -> Markup {
    let cosine = float::cosine(subject.vector(a), subject.vector(b));
    let opacity = cosine.max(0.0);
    html! {
        td.cell title=(format!("{cosine:.2}")) style=(format!("background:rgb(37 99 176 / {opacity:.2})")) {}
    }
}
