//! One condition, from its text to the rows that meet it.

use super::evaluate;
use crate::{
    Filter, FilterKind, Id, IdList, Result, ensure,
    model::{artifact::Artifact, attributes::Version},
    search::RowBits,
    serve::cache::Cache,
};
use std::sync::Arc;

/// The name by which a condition tests the items' ids.
const ITEM: &str = "item";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    OneOf,
    NoneOf,
    Below,
    AtMost,
    Above,
    AtLeast,
}

impl Operator {
    pub fn takes_many(self) -> bool {
        matches!(self, Self::OneOf | Self::NoneOf)
    }
}

/// The longer of two that start alike comes first.
const OPERATORS: [(&str, Operator); 7] = [
    ("!=", Operator::NoneOf),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("==", Operator::OneOf),
    ("=", Operator::OneOf),
    ("<", Operator::Below),
    (">", Operator::Above),
];

#[derive(Debug)]
pub struct Comparison {
    pub name: String,
    pub operator: Operator,
    /// As text, since what they mean depends on the attribute.
    pub values: Vec<String>,
}

#[derive(Debug)]
pub enum Condition {
    OnItems(Filter),
    OnAttribute {
        comparison: Comparison,
        is_negated: bool,
        /// By the version of the attribute, so that a change of prices leaves a condition on brands as it is.
        meeting: Cache<(Version, Arc<RowBits>)>,
    },
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        let negated = text.trim_start().strip_prefix("not ");
        let comparison = Comparison::parse(negated.unwrap_or(text))
            .map_err(|cause| cause.at(format_args!("the condition {text:?}")))?;
        let is_negated = negated.is_some();
        if comparison.name != ITEM || !comparison.operator.takes_many() {
            return Ok(Self::OnAttribute { comparison, is_negated, meeting: Cache::default() });
        }
        let allows = (comparison.operator == Operator::OneOf) != is_negated;
        let kind = if allows { FilterKind::Allow } else { FilterKind::Deny };
        Filter::unbound(kind, comparison.values.iter().map(|id| Id::from(id.as_str()))).map(Self::OnItems)
    }

    pub fn of_items(items: IdList) -> Result<Self> {
        Filter::unbound(FilterKind::Allow, items.iter()).map(Self::OnItems)
    }

    pub fn rows(&self, artifact: &Artifact) -> Result<Arc<RowBits>> {
        match self {
            Self::OnItems(items) => items.rows(artifact),
            Self::OnAttribute { comparison, is_negated, meeting } => {
                let attribute = artifact.attributes.get(&comparison.name)?;
                let make = || {
                    let rows = evaluate::meeting(comparison, attribute)?;
                    Ok((attribute.version, Arc::new(if *is_negated { rows.complement() } else { rows })))
                };
                Ok(meeting.get(|&(version, _)| version == attribute.version, make)?.1.clone())
            }
        }
    }
}

impl Comparison {
    fn parse(text: &str) -> Result<Self> {
        let operator_at = |at: usize| OPERATORS.into_iter().find(|(symbol, _)| text[at..].starts_with(symbol));
        let found = text.char_indices().find_map(|(at, _)| Some((at, operator_at(at)?)));
        let (name, operator, values) = match found {
            Some((at, (symbol, operator))) => (&text[..at], operator, split_values(&text[at + symbol.len()..])),
            // A name alone is a flag that must be set.
            None => (text, Operator::OneOf, vec!["true".to_owned()]),
        };
        let name = name.trim();
        ensure!(!name.is_empty(), InvalidArgument, "it must start with an attribute's name, as price<15 does");
        ensure!(values.iter().all(|value| !value.is_empty()), InvalidArgument, "a value is empty");
        ensure!(operator.takes_many() || values.len() == 1, InvalidArgument, "only = and != take several values");
        Ok(Self { name: name.to_owned(), operator, values })
    }
}

/// Cuts at each bar. A backslash makes the next character an ordinary one.
fn split_values(text: &str) -> Vec<String> {
    let mut values = Vec::new();
    let mut value = String::new();
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '|' => values.push(std::mem::take(&mut value)),
            '\\' => value.push(letters.next().unwrap_or(letter)),
            _ => value.push(letter),
        }
    }
    values.push(value);
    values.iter().map(|value| value.trim().to_owned()).collect()
}
