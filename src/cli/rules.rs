//! The arguments that give a query its rules.

use crate::input::key_value;
use clap::Args;
use tmlp::{Result, Rules, error};

#[derive(Args)]
pub struct RuleArgs {
    /// Only items that meet it: 'price<15', 'brand=Acme|Zenith', 'colour!=red', in_stock, 'item=17|18', 'not sale'
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// At most N items with the same value of an attribute, as in brand=2
    #[arg(long, value_name = "ATTRIBUTE=N", value_parser = key_value::<String>)]
    max_per: Vec<(String, String)>,
    /// Multiplies the odds of the items that meet a condition, as in 2:brand=Acme or '0.5:item=17|18'
    #[arg(long, value_name = "FACTOR:CONDITION")]
    boost: Vec<String>,
}

impl RuleArgs {
    /// `None` if no rule is given.
    pub fn rules(&self) -> Result<Option<Rules>> {
        let mut rules = Rules::new();
        for condition in &self.conditions {
            rules.require(condition)?;
        }
        for (attribute, most) in &self.max_per {
            let most = most
                .trim()
                .parse()
                .map_err(|_| error!(InvalidArgument, "--max-per {attribute}={most}: {most:?} is not a count"))?;
            rules.max_per(attribute, most)?;
        }
        for boost in &self.boost {
            let parts =
                boost.split_once(':').and_then(|(factor, condition)| Some((factor.trim().parse().ok()?, condition)));
            let (factor, condition) = parts.ok_or_else(|| {
                error!(InvalidArgument, "--boost {boost:?} must be a factor and a condition, as in 2:brand=Acme")
            })?;
            rules.boost(condition, factor)?;
        }
        let has_any = !(self.conditions.is_empty() && self.max_per.is_empty() && self.boost.is_empty());
        Ok(has_any.then_some(rules))
    }
}
