//! The options that a search varies, and their values.

use crate::{
    Result,
    base::{
        random::Random,
        settings::{Architecture, Settings},
    },
    ensure, error,
    train::recipe::is_default_method,
};
use rand::RngExt;

/// A range whose ends are this many times apart is drawn from on a log scale.
const WIDE_RANGE: f64 = 4.0;

#[derive(Debug, Clone)]
enum Choices {
    Listed(Vec<String>),
    Range { low: f64, high: f64, is_whole: bool },
}

/// An option, and the values to try for it.
#[derive(Debug, Clone)]
pub struct Dimension {
    pub(super) key: String,
    choices: Choices,
}

fn check_value(key: &str, value: &str) -> Result<()> {
    Settings::default().set(key, value)
}

fn parse_list(key: &str, list: &str) -> Result<Choices> {
    for value in list.split(',') {
        check_value(key, value)?;
    }
    Ok(Choices::Listed(list.split(',').map(str::to_owned).collect()))
}

fn parse_range(key: &str, low: &str, high: &str) -> Result<Choices> {
    check_value(key, low)?;
    check_value(key, high)?;
    // An option takes only whole numbers if it refuses a half.
    let is_whole = !low.contains(['.', 'e']) && check_value(key, &format!("{low}.5")).is_err();
    match (low.parse(), high.parse()) {
        (Ok(low), Ok(high)) if low < high => Ok(Choices::Range { low, high, is_whole }),
        _ => Err(error!(InvalidArgument, "{key}={low}..{high} is not a rising range of numbers")),
    }
}

impl Dimension {
    /// `values` is `a,b,c` or `low..high`.
    pub fn parse(key: &str, values: &str) -> Result<Self> {
        let choices = match values.split_once("..") {
            Some((low, high)) => parse_range(key, low, high)?,
            None => parse_list(key, values)?,
        };
        let is_input = Settings::describe().iter().any(|option| option.key == key && option.group == "Input");
        let changes_validation = is_input || key == "seed";
        ensure!(
            !changes_validation,
            InvalidArgument,
            "{key} changes the validation set, so its trials can't be compared"
        );
        Ok(Self { key: key.to_owned(), choices })
    }

    pub(super) fn draw(&self, random: &mut Random) -> String {
        match self.choices {
            Choices::Listed(ref values) => values[random.random_range(0..values.len())].clone(),
            Choices::Range { low, high, is_whole } => {
                let value = if low > 0.0 && high >= WIDE_RANGE * low {
                    random.random_range(low.ln()..high.ln()).exp()
                } else {
                    random.random_range(low..high)
                };
                // Two digits are as many as validation can tell apart.
                let rounded = if is_whole { value.round() } else { format!("{value:.1e}").parse().unwrap_or(value) };
                rounded.clamp(low, high).to_string()
            }
        }
    }
}

/// The options that matter most for the method, except those that the caller has set.
pub fn usual(settings: &Settings) -> Result<Vec<Dimension>> {
    let space: &[_] = match settings.model {
        Architecture::Tmlp if is_default_method(settings) => &[
            ("alpha", "0.3..20"),
            ("temperature", "0.1..0.4"),
            ("lr", "0.005..0.05"),
            ("popularity", "0..1"),
            ("keep", "5,10,20"),
            ("layers", "1,2,3"),
            ("edge_dropout", "0,0.2,0.4"),
        ],
        Architecture::Tmlp => &[("alpha", "0.2..2"), ("lr", "0.0005..0.01"), ("keep", "3..12"), ("depth", "2,3,4")],
        Architecture::Bpr => &[("l2", "0.00001..0.1"), ("lr", "0.0005..0.01")],
        Architecture::LayerGcn | Architecture::LightGcn => {
            &[("l2", "0.00001..0.01"), ("lr", "0.0005..0.01"), ("layers", "1..6"), ("edge_dropout", "0,0.1,0.2")]
        }
    };
    let unset = space.iter().filter(|(key, _)| !settings.given.contains_key(*key));
    unset.map(|(key, values)| Dimension::parse(key, values)).collect()
}
