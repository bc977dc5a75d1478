//! Options as typed values. The table in `table.rs` gives their parsing, ranges, help and reference page.

mod table;
mod value;

pub use table::*;
pub use value::{Auto, Device};

use crate::kernels::Isa;
use crate::{Error, Result, ensure, error};
use std::{collections::BTreeMap, ops::RangeInclusive};
use value::Value;

/// One row of the reference.
#[derive(Debug, Clone)]
pub struct Description {
    pub group: &'static str,
    pub key: &'static str,
    pub default: &'static str,
    pub accepts: String,
    pub help: String,
}

fn accepts<T: Value>(range: Option<RangeInclusive<f64>>) -> String {
    match range {
        Some(range) => format!("{} from {} to {}", T::accepts(), range.start(), range.end()),
        None => T::accepts(),
    }
}

fn parse<T: Value>(key: &str, text: &str, range: Option<RangeInclusive<f64>>) -> Result<T> {
    let in_range = range.as_ref().zip(text.parse::<f64>().ok()).is_none_or(|(range, number)| range.contains(&number));
    let value = text.parse().ok().filter(|_| in_range);
    value.ok_or_else(|| error!(InvalidArgument, "option {key} can't be {text:?}; it takes {}", accepts::<T>(range)))
}

/// Declares [`Settings`]: `name: Type = "default"`, with an optional range, under its help.
macro_rules! settings {
    ($($group:literal { $($(#[doc = $help:literal])+ $key:ident: $type:ty = $default:literal $(, $range:expr)?;)+ })+) => {
        #[derive(Debug, Clone, PartialEq)]
        pub struct Settings {
            $($($(#[doc = $help])+ pub $key: $type,)+)+
            /// The options that the caller set, as text.
            pub given: std::collections::BTreeMap<String, String>,
            /// `weight.NAME`, by modality.
            pub weights: std::collections::BTreeMap<String, f64>,
            /// `meta.NAME`: the caller's own notes, stored in the model.
            pub metadata: std::collections::BTreeMap<String, String>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($($key: $default.parse().ok().expect("a default parses"),)+)+
                    given: Default::default(),
                    weights: Default::default(),
                    metadata: Default::default(),
                }
            }
        }

        impl Settings {
            pub(super) fn set_listed(&mut self, key: &str, text: &str) -> $crate::Result<()> {
                match key {
                    $($(stringify!($key) => self.$key = super::parse(key, text, None$(.or(Some($range)))?)?,)+)+
                    _ => return Err(super::unknown(key)),
                }
                Ok(())
            }

            pub(super) fn listed_values(&self) -> Vec<(&'static str, String)> {
                vec![$($((stringify!($key), self.$key.to_string()),)+)+]
            }

            pub(super) fn listed() -> Vec<super::Description> {
                vec![$($(super::Description {
                    group: $group,
                    key: stringify!($key),
                    default: $default,
                    accepts: super::accepts::<$type>(None$(.or(Some($range)))?),
                    help: concat!($($help),+).trim().to_owned(),
                },)+)+]
            }
        }
    };
}
use settings;

const WEIGHTS: RangeInclusive<f64> = 0.0..=1e6;

fn unknown(key: &str) -> Error {
    let shown: String = key.chars().take(64).collect();
    let likeness = |known: &Description| strsim::jaro_winkler(&shown, known.key);
    let nearest = Settings::describe().into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    error!(InvalidArgument, "unknown option {shown:?}; did you mean {:?}?", nearest.map_or("", |known| known.key))
}

impl Settings {
    /// The defaults, then those of the chosen model and preset, then what the caller set.
    pub fn resolve(given: &BTreeMap<String, String>) -> Result<Self> {
        let apply =
            |mut settings: Self| given.iter().try_for_each(|(key, value)| settings.set(key, value)).map(|()| settings);
        let chosen = apply(Self::default())?;
        ensure!(
            chosen.preset == Preset::Default || chosen.model == Architecture::Tmlp,
            InvalidArgument,
            "preset=paper is a recipe for model=tmlp; model={} already follows its own paper",
            chosen.model
        );
        let mut settings = Self::default();
        method_defaults(chosen.model, chosen.preset)
            .into_iter()
            .try_for_each(|(key, value)| settings.set(key, value))?;
        settings.given = given.clone();
        apply(settings)
    }

    /// The instruction set of the search kernels.
    pub fn isa(&self) -> Result<Isa> {
        if self.simd == Simd::Auto {
            return Ok(Isa::best());
        }
        let chosen = Isa::available().find(|isa| isa.name() == self.simd.to_string());
        chosen.ok_or_else(|| error!(Unsupported, "this processor can't run simd={}", self.simd))
    }

    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        match key.split_once('.').filter(|(_, name)| !name.is_empty()) {
            Some(("weight", name)) => drop(self.weights.insert(name.to_owned(), parse(key, text, Some(WEIGHTS))?)),
            Some(("meta", name)) => drop(self.metadata.insert(name.to_owned(), text.to_owned())),
            _ => self.set_listed(key, text)?,
        }
        Ok(())
    }

    /// Every option but `meta.*` with its value, as [`Self::set`] takes them.
    pub fn values(&self) -> Vec<(String, String)> {
        let listed = self.listed_values().into_iter().map(|(key, value)| (key.to_owned(), value));
        listed.chain(self.weights.iter().map(|(name, weight)| (format!("weight.{name}"), weight.to_string()))).collect()
    }

    /// Every option, group by group.
    pub fn describe() -> Vec<Description> {
        let mut all = Self::listed();
        let mut insert = |group, key, default, accepts, help: &str| {
            let at = all.iter().position(|known| known.group == group).unwrap_or(0);
            all.insert(at, Description { group, key, default, accepts, help: help.to_owned() });
        };
        insert("Item graph", "weight.NAME", "1", accepts::<f64>(Some(WEIGHTS)), WEIGHT_HELP);
        insert("Saved model", "meta.NAME", "", String::accepts(), "A note of your own, stored in the model.");
        all
    }
}
