//! What the colours of the map stand for.

use super::subject::Subject;
use crate::model::attributes::{Attribute, Values};
use foldhash::HashMap;
use maud::{Markup, html};
use std::cmp::Reverse;

/// Hues, in degrees, that are easy to tell apart.
const HUES: [f32; 8] = [215.0, 25.0, 130.0, 340.0, 275.0, 55.0, 180.0, 0.0];
/// A label that more than this share of the items has, like the root of all categories, would colour the whole map.
const LARGEST_SHARE: f64 = 0.9;
/// An attribute colours the map only if its few commonest labels cover this share of the items.
const LEAST_COVERED: f64 = 0.5;
const LABEL_CHARS: usize = 40;

pub fn fill(hue: Option<f32>) -> String {
    hue.map_or("hsl(0 0% 60% / .4)".into(), |hue| format!("hsl({hue:.0} 60% 48% / .55)"))
}

/// The commonest labels of one of the catalog's attributes, each with a colour.
pub struct Legend<'a> {
    attribute: &'a Attribute,
    codes: Vec<u32>,
}

impl<'a> Legend<'a> {
    /// Of the attribute that covers the most of these items, if any covers enough.
    pub fn choose(subject: &'a Subject, items: &[u32]) -> Option<Self> {
        let legends = subject.attributes().iter().map(|attribute| Self::of(attribute, items));
        let covered = |legend: &Self| items.iter().filter(|&&item| legend.hue(item).is_some()).count();
        let best = legends.filter(|legend| legend.codes.len() > 1).max_by_key(covered)?;
        (covered(&best) as f64 >= LEAST_COVERED * items.len() as f64).then_some(best)
    }

    /// Takes the commonest label of the items that have no colour yet, again and again.
    fn of(attribute: &'a Attribute, items: &[u32]) -> Self {
        let mut legend = Self { attribute, codes: Vec::new() };
        let universal: Vec<u32> = legend
            .counts(items)
            .filter(|&(_, count)| count as f64 > LARGEST_SHARE * items.len() as f64)
            .map(|(code, _)| code)
            .collect();
        while legend.codes.len() < HUES.len() {
            let telling = legend.counts(items).filter(|(code, _)| !universal.contains(code));
            let Some((code, _)) = telling.max_by_key(|&(code, count)| (count, Reverse(code))) else { break };
            legend.codes.push(code);
        }
        legend
    }

    /// Each label's number of items without a colour.
    fn counts(&self, items: &[u32]) -> impl Iterator<Item = (u32, usize)> + use<> {
        let mut counts: HashMap<u32, usize> = HashMap::default();
        for &item in items.iter().filter(|&&item| self.hue(item).is_none()) {
            for &code in self.attribute.values.labels_of(item) {
                *counts.entry(code).or_default() += 1;
            }
        }
        counts.into_iter()
    }

    pub fn hue(&self, item: u32) -> Option<f32> {
        let own = self.attribute.values.labels_of(item);
        self.codes.iter().position(|code| own.contains(code)).map(|at| HUES[at])
    }

    fn label(&self, code: u32) -> String {
        match &self.attribute.values {
            Values::Labels { names, .. } | Values::LabelLists { names, .. } => {
                names.id(code).to_string().chars().take(LABEL_CHARS).collect()
            }
            Values::Numbers(_) => String::new(),
        }
    }

    pub fn render(&self) -> Markup {
        let swatch = |hue: Option<f32>, label: &str| html! { span.swatch style=(format!("background:{}", fill(hue))) {} (label) " " };
        html! {
            p {
                "The colours show " code { (self.attribute.name) } ": "
                @for (&code, hue) in self.codes.iter().zip(HUES) {
                    (swatch(Some(hue), &self.label(code)))
                }
                (swatch(None, "other"))
            }
        }
    }
}
