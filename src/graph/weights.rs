//! The modalities' shares of the item graph, as the options `weight.NAME` give them.

use super::Neighborhoods;
use crate::{Dataset, Result, base::settings::Settings, data::assortment::Assortment, ensure};

/// Every weight must name a modality of the dataset, or of a graph that comes with it.
pub fn check_names(
    dataset: &Dataset,
    assortment: &Assortment,
    in_graph: &[Neighborhoods],
    settings: &Settings,
) -> Result<()> {
    let mut names: Vec<&str> = dataset.features().iter().map(|features| features.name()).collect();
    names.extend(assortment.modalities.iter().map(|modality| modality.name.as_str()));
    names.extend(in_graph.iter().map(|modality| modality.name.as_str()));
    names.sort_unstable();
    names.dedup();
    for name in settings.weights.keys() {
        let is_known = names.contains(&name.as_str());
        ensure!(is_known, InvalidArgument, "weight.{name} is set, but the modalities are {names:?}");
    }
    Ok(())
}

/// A modality without a weight has one; then all are scaled to sum to one.
pub fn set_given(modalities: &mut [Neighborhoods], settings: &Settings) -> Result<()> {
    let given = |modality: &Neighborhoods| settings.weights.get(&modality.name).copied().unwrap_or(1.0);
    let total: f64 = modalities.iter().map(given).sum();
    ensure!(modalities.is_empty() || total > 0.0, InvalidArgument, "every modality has weight 0");
    for modality in modalities {
        modality.weight = given(modality) / total;
    }
    Ok(())
}
