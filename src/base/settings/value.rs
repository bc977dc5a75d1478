//! How an option's text becomes a typed value, and back.

use std::{fmt, str::FromStr};

/// Declares the enum of an option that takes one of a few words: `choice!(Name { Variant = "word", … })`.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant,)+
        }

        impl std::str::FromStr for $name {
            type Err = ();

            fn from_str(text: &str) -> Result<Self, ()> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(()),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                let word = match self {
                    $(Self::$variant => $word,)+
                };
                formatter.write_str(word)
            }
        }

        impl $crate::base::settings::value::OptionValue for $name {
            fn accepts() -> String {
                [$($word),+].join(", ")
            }
        }
    };
}
pub(super) use choice;

/// A type that an option can have.
pub trait OptionValue: FromStr + fmt::Display {
    /// The values of this type, in words.
    fn accepts() -> String;
}

/// Implements [`OptionValue`] for types that already parse and print themselves.
macro_rules! impl_value {
    ($($type:ty => $words:literal,)+) => {$(
        impl OptionValue for $type {
            fn accepts() -> String {
                $words.to_owned()
            }
        }
    )+};
}

impl_value! {
    usize => "a whole number",
    u64 => "a whole number",
    f32 => "a number",
    f64 => "a number",
    bool => "true, false",
    String => "text",
    Device => "auto, cpu, cuda, cuda:N",
}

/// A value that tmlp works out from the data unless it is given.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Auto<T>(pub Option<T>);

impl<T: FromStr> FromStr for Auto<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        if text == "auto" {
            return Ok(Self(None));
        }
        Ok(Self(Some(text.parse()?)))
    }
}

impl<T: fmt::Display> fmt::Display for Auto<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(formatter),
            None => formatter.write_str("auto"),
        }
    }
}

impl<T: OptionValue> OptionValue for Auto<T> {
    fn accepts() -> String {
        format!("auto, or {}", T::accepts())
    }
}

/// The option `device`: where the caller asks for training to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for Device {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => {
                let index = text.strip_prefix("cuda:").ok_or(())?;
                index.parse().map(Self::Cuda).map_err(|_| ())
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => formatter.write_str("auto"),
            Self::Cpu => formatter.write_str("cpu"),
            Self::Cuda(index) => write!(formatter, "cuda:{index}"),
        }
    }
}
