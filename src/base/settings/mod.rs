//! Options as typed values. The table in `table.rs` gives their parsing, ranges, help and reference page.

mod declare;
mod table;
mod value;

pub use declare::Description;
pub use table::*;
pub use value::{Auto, Device};

use crate::{Error, Result, ensure, error, kernels::Isa};
use declare::{accepts, parse};
use std::{collections::BTreeMap, ops::RangeInclusive};

/// The range of `weight.NAME`. Only the ratios of the weights matter, so the upper end just rules out infinity.
const WEIGHT_RANGE: RangeInclusive<f64> = 0.0..=1e6;
/// The range of `strength.NAME`, wide enough for any ratio of purchases to views.
const STRENGTH_RANGE: RangeInclusive<f64> = -1000.0..=1000.0;
/// An unknown key is cut to this many characters, so that a huge one can't flood the message.
const SHOWN_KEY_CHARS: usize = 64;

/// The options that say how a file is read.
pub const FILE_OPTIONS: [&str; 12] = [
    "user_column",
    "item_column",
    "rating_column",
    "time_column",
    "kind_column",
    "amount_column",
    "label_column",
    "title_column",
    "vector_column",
    "header",
    "day_first",
    "exact_ids",
];

/// The option and the file of a key such as `item_column@products.csv`.
pub fn option_for_file(key: &str) -> Option<(&str, &str)> {
    key.split_once('@').filter(|(option, file)| FILE_OPTIONS.contains(option) && !file.is_empty())
}

impl Settings {
    /// The defaults, then those of the chosen model and preset, then what the caller set.
    pub fn resolve(given: &BTreeMap<String, String>) -> Result<Self> {
        // A first pass finds the model and the preset, which decide the defaults of the second.
        let mut chosen = Self::default();
        chosen.set_all(given)?;
        ensure!(
            chosen.preset == Preset::Default || chosen.model == Architecture::Tmlp,
            InvalidArgument,
            "preset=paper is a recipe for model=tmlp; model={} already follows its own paper",
            chosen.model
        );

        let mut settings = Self::default();
        for (key, value) in method_defaults(chosen.model, chosen.preset) {
            settings.set(key, value)?;
        }
        settings.set_all(given)?;
        settings.given = given.clone();
        Ok(settings)
    }

    /// The instruction set of the search kernels.
    pub fn isa(&self) -> Result<Isa> {
        if self.simd == Simd::Auto {
            return Ok(Isa::best());
        }
        let name = self.simd.to_string();
        let chosen = Isa::available().find(|isa| isa.name() == name);
        chosen.ok_or_else(|| error!(Unsupported, "this processor can't run simd={name}"))
    }

    /// Sets one option from its text.
    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        if let Some((option, _)) = option_for_file(key) {
            // It is only checked here. The reader of that file finds it among those that were given.
            return Self::default().set(option, text);
        }
        match key.split_once('.') {
            Some(("weight", name)) if !name.is_empty() => {
                let weight = parse(key, text, Some(WEIGHT_RANGE))?;
                self.weights.insert(name.to_owned(), weight);
            }
            Some(("strength", name)) if !name.is_empty() => match parse(key, text, Some(STRENGTH_RANGE))? {
                Auto(Some(strength)) => {
                    self.strengths.insert(name.to_owned(), strength);
                }
                Auto(None) => {
                    self.strengths.remove(name);
                }
            },
            Some(("column", name)) if !name.is_empty() => match parse(key, text, None)? {
                Auto(Some(role)) => {
                    self.roles.insert(name.to_owned(), role);
                }
                Auto(None) => {
                    self.roles.remove(name);
                }
            },
            Some(("meta", name)) if !name.is_empty() => {
                self.metadata.insert(name.to_owned(), text.to_owned());
            }
            _ => {
                let is_listed = self.set_listed(key, text)?;
                if !is_listed {
                    return Err(unknown_option(key));
                }
            }
        }
        Ok(())
    }

    fn set_all(&mut self, options: &BTreeMap<String, String>) -> Result<()> {
        for (key, text) in options {
            self.set(key, text)?;
        }
        Ok(())
    }

    /// Every option but `meta.*` with its value, as [`Self::set`] takes them.
    pub fn values(&self) -> Vec<(String, String)> {
        let listed = self.listed_values().into_iter().map(|(key, value)| (key.to_owned(), value));
        let weights = self.weights.iter().map(|(name, weight)| (format!("weight.{name}"), weight.to_string()));
        let strengths =
            self.strengths.iter().map(|(name, strength)| (format!("strength.{name}"), strength.to_string()));
        let roles = self.roles.iter().map(|(name, role)| (format!("column.{name}"), role.to_string()));
        listed.chain(weights).chain(strengths).chain(roles).collect()
    }

    /// Every option, group by group.
    pub fn describe() -> Vec<Description> {
        // The caller chooses part of these keys, so the table can't hold them.
        let weight = Description {
            group: "Item graph",
            key: "weight.NAME",
            default: "1",
            accepts: accepts::<f64>(Some(WEIGHT_RANGE)),
            help: WEIGHT_HELP.to_owned(),
        };
        let strength = Description {
            group: "Input",
            key: "strength.NAME",
            default: "auto",
            accepts: accepts::<Auto<f32>>(Some(STRENGTH_RANGE)),
            help: STRENGTH_HELP.to_owned(),
        };
        let role = Description {
            group: "Input",
            key: "column.NAME",
            default: "auto",
            accepts: accepts::<Auto<Role>>(None),
            help: ROLE_HELP.to_owned(),
        };
        let meta = Description {
            group: "Saved model",
            key: "meta.NAME",
            default: "",
            accepts: accepts::<String>(None),
            help: "A note of your own, stored in the model.".to_owned(),
        };

        let mut all = Self::listed_descriptions();
        for description in [weight, strength, role, meta] {
            let group_start = all.iter().position(|listed| listed.group == description.group).unwrap_or(0);
            all.insert(group_start, description);
        }
        all
    }
}

/// The error for a key that is no option, with the most similar one that is.
fn unknown_option(key: &str) -> Error {
    let shown: String = key.chars().take(SHOWN_KEY_CHARS).collect();
    let similarity = |known: &str| strsim::jaro_winkler(&shown, known);
    let known_keys = Settings::describe().into_iter().map(|description| description.key);
    let nearest = known_keys.max_by(|a, b| similarity(a).total_cmp(&similarity(b))).unwrap_or_default();
    error!(InvalidArgument, "unknown option {shown:?}; did you mean {nearest:?}?")
}
