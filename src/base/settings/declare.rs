//! The macro that turns the table of options into a struct, its parsing and its reference.

use super::value::OptionValue;
use crate::{Result, error};
use std::ops::RangeInclusive;

/// One row of the reference.
#[derive(Debug, Clone)]
pub struct Description {
    pub group: &'static str,
    pub key: &'static str,
    pub default: &'static str,
    pub accepts: String,
    pub help: String,
}

/// The values that an option of this type and range takes, in words.
pub(super) fn accepts<T: OptionValue>(range: Option<RangeInclusive<f64>>) -> String {
    match range {
        Some(range) => format!("{} from {} to {}", T::accepts(), range.start(), range.end()),
        None => T::accepts(),
    }
}

/// Parses the value of option `key`. The range applies to numbers only, so that `auto` passes it.
pub(super) fn parse<T: OptionValue>(key: &str, text: &str, range: Option<RangeInclusive<f64>>) -> Result<T> {
    let in_range = match (&range, text.parse::<f64>()) {
        (Some(range), Ok(number)) => range.contains(&number),
        _ => true,
    };
    match text.parse() {
        Ok(value) if in_range => Ok(value),
        _ => Err(error!(InvalidArgument, "option {key} can't be {text:?}; it takes {}", accepts::<T>(range))),
    }
}

/// Declares `Settings` from named groups of options.
///
/// An option is its help, as a doc comment, and then `key: Type = "default";` or `key: Type = "default", range;`.
macro_rules! settings {
    (@range) => { None };
    (@range $range:expr) => { Some($range) };
    ($(
        $group:literal {$(
            $(#[doc = $help:literal])+
            $key:ident: $type:ty = $default:literal $(, $range:expr)?;
        )+}
    )+) => {
        /// The value of every option.
        #[derive(Debug, Clone, PartialEq)]
        pub struct Settings {
            $($(
                $(#[doc = $help])+
                pub $key: $type,
            )+)+
            /// The options that the caller set, as text.
            pub given: std::collections::BTreeMap<String, String>,
            /// `weight.NAME`, by modality.
            pub weights: std::collections::BTreeMap<String, f64>,
            /// `strength.NAME`, by kind of event.
            pub strengths: std::collections::BTreeMap<String, f32>,
            /// `column.NAME`, by column of the catalog.
            pub roles: std::collections::BTreeMap<String, Role>,
            /// `meta.NAME`: the caller's own notes, stored in the model.
            pub metadata: std::collections::BTreeMap<String, String>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($($key: $default.parse().ok().expect("a default parses"),)+)+
                    given: Default::default(),
                    weights: Default::default(),
                    strengths: Default::default(),
                    roles: Default::default(),
                    metadata: Default::default(),
                }
            }
        }

        impl Settings {
            /// Sets an option of the table. Returns whether the table has this key.
            pub(super) fn set_listed(&mut self, key: &str, text: &str) -> $crate::Result<bool> {
                use $crate::base::settings::declare::parse;
                match key {
                    $($(stringify!($key) => self.$key = parse(key, text, settings!(@range $($range)?))?,)+)+
                    _ => return Ok(false),
                }
                Ok(true)
            }

            /// The key and the value of every option of the table.
            pub(super) fn listed_values(&self) -> Vec<(&'static str, String)> {
                vec![$($((stringify!($key), self.$key.to_string()),)+)+]
            }

            /// The description of every option of the table.
            pub(super) fn listed_descriptions() -> Vec<$crate::base::settings::declare::Description> {
                use $crate::base::settings::declare::{Description, accepts};
                vec![$($(
                    Description {
                        group: $group,
                        key: stringify!($key),
                        default: $default,
                        accepts: accepts::<$type>(settings!(@range $($range)?)),
                        help: concat!($($help),+).trim().to_owned(),
                    },
                )+)+]
            }
        }
    };
}
pub(super) use settings;
