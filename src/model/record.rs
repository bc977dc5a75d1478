//! What a model remembers of its own training.

use crate::data::split::Scheme;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Figures by name, such as `recall@20`.
pub type Figures = BTreeMap<String, f64>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The value of each option that shaped the model.
    pub options: BTreeMap<String, String>,
    pub interactions: usize,
    /// Of the first and the last interaction, if they have times.
    pub dates: Option<[String; 2]>,
    pub epochs: Vec<EpochRecord>,
    /// The epoch whose weights were kept, counting from one.
    pub best_epoch: usize,
    /// LayerGCN's mean cosine between each layer and the ego layer.
    pub layer_cosines: Vec<f64>,
    pub modalities: Vec<ModalityRecord>,
    /// Features that were the same for every item. New items may have them, to no effect.
    pub unused_features: Vec<String>,
    /// The weights of the kinds of evidence.
    pub evidence: Figures,
    pub validation: ValidationRecord,
    /// Figures on items that are new to their users: of a model that had not learned from those interactions, of
    /// ranking by popularity and, given times, of ranking by recent users.
    pub valid: Figures,
    pub valid_popularity: Figures,
    pub valid_trending: Figures,
    /// If users repeat themselves, figures on all that they chose: of the model, and of their own items by recent count.
    pub valid_with_repeats: Figures,
    pub valid_buy_again: Figures,
    pub test: Figures,
    pub test_popularity: Figures,
}

/// What the validation figures were measured on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ValidationRecord {
    pub scheme: Scheme,
    /// Each is predicted from all that came before it.
    pub folds: usize,
    /// Those measured on, counted once in each fold.
    pub users: usize,
    /// Of the first and the last held-out interaction, if they have times.
    pub dates: Option<[String; 2]>,
    /// Whether all of it is a warm start's earlier model's, since too little was new to that.
    #[serde(default)]
    pub is_inherited: bool,
}

impl Record {
    /// Takes the validation figures of a warm start's earlier model.
    pub fn inherit_validation(&mut self, earlier: &Self) {
        self.validation = ValidationRecord { is_inherited: true, ..earlier.validation.clone() };
        self.valid = earlier.valid.clone();
        self.valid_popularity = earlier.valid_popularity.clone();
        self.valid_trending = earlier.valid_trending.clone();
        self.valid_with_repeats = earlier.valid_with_repeats.clone();
        self.valid_buy_again = earlier.valid_buy_again.clone();
    }

    /// What one in log-odds is in the model's scores. Without evidence, a softmax's scores are cosines.
    pub fn score_unit(&self) -> f32 {
        let is = |key: &str, value: &str| self.options.get(key).is_some_and(|set| set == value);
        let scores_by_cosine = is("evidence", "false") && is("model", "tmlp") && is("preset", "default");
        let temperature = self.options.get("temperature").and_then(|text| text.parse().ok());
        temperature.filter(|_| scores_by_cosine).unwrap_or(1.0)
    }

    /// What the validation figures are of, in words.
    pub fn validation_method(&self) -> String {
        let ValidationRecord { scheme, folds, users, dates, is_inherited } = &self.validation;
        let period = dates.as_ref().map(|[first, last]| format!(", {first} to {last}")).unwrap_or_default();
        let method = match scheme {
            // Models of format 1 don't say.
            Scheme::Nothing => "held-out interactions".into(),
            Scheme::Given => "the interactions given for it".into(),
            Scheme::Random => "a random split, which overstates how well later choices are predicted".into(),
            Scheme::Windows if *folds == 1 => format!("the latest window{period}, for {users} returning users"),
            Scheme::Windows => format!("the latest {folds} windows{period}, for {users} returning users"),
            Scheme::Last => "each user's last item".into(),
            Scheme::Sessions => format!("the last items of the latest users{period}, since few users come back"),
            Scheme::Time => format!("a split by time{period}, without new users and items"),
        };
        let remark = if *is_inherited {
            "; the figures are the earlier model's, since few interactions are new to it"
        } else {
            ""
        };
        method + remark
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EpochRecord {
    pub loss: f64,
    /// Without evidence, which is added after the last epoch.
    pub valid_recall: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModalityRecord {
    pub name: String,
    pub weight: f64,
    /// Items that have edges in it.
    pub connected: usize,
    /// How many times more often than chance an item and its neighbours share a user. `None` if no two items do.
    pub lift: Option<f64>,
}
