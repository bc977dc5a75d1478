//! How one training runs, resolved once from the options and the size of the data.
//!
//! This is the only place that knows what `model` and `preset` mean. The rest of the trainer reads the recipe.

use crate::{
    base::settings::{Aggregator, Architecture, EdgeSampling, Fuser, Preset, Settings},
    model::tower::{Encoder, TowerShape},
};

/// `alpha=auto` is this over the interactions per item. Alignment is a prior on each item, so it should give way as the
/// items' own interactions grow. This gives about 5 for a sparse shop's 12 interactions an item, and 2 for a dense set's 30.
const ALPHA_TIMES_DENSITY: f32 = 65.0;
/// Without a ceiling, alignment would drown the ranking loss on a catalog that has mostly not sold.
const LARGEST_ALPHA: f32 = 6.0;

/// What the recipe needs to know of the data.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances {
    pub items: usize,
    pub interactions: usize,
    /// Whether there is enough held out to choose an epoch by.
    pub has_validation: bool,
    pub holds_anything_out: bool,
    pub is_warm_start: bool,
    /// Whether what is held out is all that came after some time.
    pub holds_out_latest: bool,
}

#[derive(Debug, Clone)]
pub struct Recipe {
    pub seed: u64,
    /// Whether the modalities are weighted by their lift, instead of as the caller set them, or equally.
    pub weighs_by_lift: bool,
    /// The principal components that the towers take; `None` for the features as they are.
    pub components: Option<usize>,
    /// `None` for a method that learns from ids alone.
    pub towers: Option<TowerShape>,
    /// The width of the items' id embeddings when there are towers beside them.
    embedding_width: usize,
    pub initialization: Initialization,
    /// Whether each user's and item's row is scaled to length one before aggregation.
    pub unit_rows: bool,
    /// Whether stronger and later choices count for more, instead of all alike as in the papers.
    pub weighs_choices: bool,
    pub aggregation: Aggregation,
    pub edge_dropout: Option<EdgeDropout>,
    pub ranking: Ranking,
    pub alignment: Option<Alignment>,
    /// The weight of the L2 penalty on the embedding rows of a step.
    pub l2: f32,
    /// Whether BPR and the L2 penalty are summed over a step's interactions, as LayerGCN's are, instead of averaged.
    pub sums_over_batch: bool,
    pub optimizer: Optimizer,
    pub stopping: Stopping,
    /// Epochs on all interactions, after validation has chosen the weights.
    pub refit_epochs: usize,
    /// The most links of evidence that an item keeps; `None` without evidence.
    pub evidence_links: Option<usize>,
}

/// How the embedding tables start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Initialization {
    /// Small normal numbers, so that the towers and the first steps decide the directions.
    SmallNormal,
    XavierUniform,
}

/// How rows are mixed over the user-item graph, whose normalised adjacency is Â.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aggregation {
    /// x + Âx + … + Â^layers x.
    Sum { layers: usize },
    /// LayerGCN: each layer is scaled, row by row, by `epsilon` plus its cosine with x, the ego layer.
    Refined { layers: usize, epsilon: f32, includes_ego: bool },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EdgeDropout {
    pub share: f64,
    pub sampling: EdgeSampling,
}

/// The loss that puts a user's items above others. It also decides how an epoch is cut into steps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ranking {
    Softmax(Softmax),
    Bpr(Bpr),
}

/// A few large steps, each against shared negatives. A step's own interactions are hidden from aggregation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Softmax {
    pub steps: usize,
    pub negatives: usize,
    pub temperature: f32,
    /// An item's odds are multiplied by its number of users to this power.
    pub popularity: f32,
}

/// Bayesian personalised ranking: many small steps, with one negative for each interaction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bpr {
    pub batch: usize,
    /// Multiplies each dot product.
    pub score_scale: f32,
}

/// The loss that pulls each item towards its neighbours in the item graph.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Alignment {
    pub scope: AlignmentScope,
    pub alpha: f32,
    pub tau: f32,
    pub hops: usize,
}

/// The items that one step aligns.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AlignmentScope {
    /// All of them, with items that share users as neighbours too. It goes with [`Ranking::Softmax`].
    Catalog,
    /// Those of the step, as published. It goes with [`Ranking::Bpr`].
    Batch,
}

/// AdamW, and the moving average of the weights that is validated and served.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Optimizer {
    pub table_rate: f32,
    pub tower_rate: f32,
    pub decay: f32,
    pub averaging: f32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stopping {
    pub epochs: usize,
    pub patience: usize,
    /// The last `patience` epochs must raise the best recall by more than this share.
    pub tolerance: f64,
}

/// Whether the settings ask for tmlp's own recipe, and not for one of the papers'.
pub fn is_default_method(settings: &Settings) -> bool {
    settings.model == Architecture::Tmlp && settings.preset == Preset::Default
}

impl Recipe {
    pub fn resolve(settings: &Settings, circumstances: Circumstances) -> Self {
        let is_default = is_default_method(settings);
        let is_tmlp = settings.model == Architecture::Tmlp;
        let aggregation = aggregation(settings);
        let drops_edges = settings.edge_dropout > 0.0 && settings.layers > 0;
        Self {
            seed: settings.seed,
            weighs_by_lift: settings.weights.is_empty() && settings.preset != Preset::Paper,
            components: (settings.components > 0).then_some(settings.components),
            towers: is_tmlp.then(|| tower_shape(settings)),
            embedding_width: settings.width,
            initialization: if is_default { Initialization::SmallNormal } else { Initialization::XavierUniform },
            unit_rows: is_tmlp,
            weighs_choices: is_default,
            aggregation,
            edge_dropout: drops_edges
                .then_some(EdgeDropout { share: settings.edge_dropout, sampling: settings.edge_sampling }),
            ranking: ranking(settings, aggregation),
            alignment: alignment(settings, circumstances),
            l2: settings.l2,
            sums_over_batch: settings.model == Architecture::LayerGcn,
            optimizer: Optimizer {
                table_rate: settings.lr,
                // Every item shares the towers, so the default's large steps would move them too far.
                tower_rate: if is_default { settings.lr / 2.0 } else { settings.lr },
                decay: settings.decay,
                averaging: settings.averaging,
            },
            stopping: Stopping {
                epochs: settings.epochs.0.unwrap_or(usual_epochs(is_default, circumstances)),
                patience: settings.patience,
                // The papers go on after any gain.
                tolerance: if is_default { settings.tolerance } else { 0.0 },
            },
            refit_epochs: settings.refit.0.unwrap_or(usual_refit_epochs(is_default, circumstances)),
            evidence_links: settings.evidence.then_some(settings.links),
        }
    }

    /// The width of the items' id embeddings. TMLP without towers has nothing else, so it doubles them.
    pub fn id_width(&self, encoder: &Encoder) -> usize {
        let lacks_towers = self.towers.is_some() && encoder.width == 0;
        if lacks_towers { 2 * self.embedding_width } else { self.embedding_width }
    }
}

impl Softmax {
    /// What is added to the cosine of an item with this many users, so that the vectors needn't learn popularity.
    pub fn bias(&self, users: f32) -> f32 {
        self.popularity * self.temperature * users.ln_1p()
    }
}

fn tower_shape(settings: &Settings) -> TowerShape {
    TowerShape {
        as_published: settings.preset == Preset::Paper,
        depth: settings.depth,
        hidden: settings.hidden,
        output: settings.width,
        activation: settings.activation,
        dropout: settings.dropout,
        has_fuser: settings.fuser == Fuser::Linear,
    }
}

fn aggregation(settings: &Settings) -> Aggregation {
    let layers = settings.layers;
    if settings.aggregator == Aggregator::LayerGcn && layers > 0 {
        // LayerGCN leaves out its ego layer, but TMLP needs it: an item without interactions has nothing else.
        let includes_ego = settings.model == Architecture::Tmlp;
        Aggregation::Refined { layers, epsilon: settings.epsilon, includes_ego }
    } else {
        Aggregation::Sum { layers }
    }
}

fn ranking(settings: &Settings, aggregation: Aggregation) -> Ranking {
    if is_default_method(settings) {
        let &Settings { steps, negatives, temperature, popularity, .. } = settings;
        return Ranking::Softmax(Softmax { steps, negatives, temperature, popularity });
    }
    let score_scale = match aggregation {
        // LightGCN takes the mean of its layers, on both sides of a product.
        Aggregation::Sum { layers } if settings.model != Architecture::Tmlp => (layers as f32 + 1.0).powi(-2),
        _ => 1.0,
    };
    Ranking::Bpr(Bpr { batch: settings.batch, score_scale })
}

fn alignment(settings: &Settings, circumstances: Circumstances) -> Option<Alignment> {
    let by_density = ALPHA_TIMES_DENSITY * circumstances.items as f32 / circumstances.interactions as f32;
    let alpha = settings.alpha.0.unwrap_or(by_density.min(LARGEST_ALPHA));
    let scope = if is_default_method(settings) { AlignmentScope::Catalog } else { AlignmentScope::Batch };
    (alpha > 0.0).then_some(Alignment { scope, alpha, tau: settings.tau, hops: settings.hops })
}

/// The latest events bring new users and items, which start from nothing and matter most.
fn usual_refit_epochs(is_default: bool, circumstances: Circumstances) -> usize {
    if circumstances.is_warm_start {
        usual_epochs(is_default, Circumstances { holds_anything_out: false, ..circumstances })
    } else if circumstances.holds_out_latest {
        5
    } else {
        2
    }
}

/// With validation these are only ceilings. Without it, they are about where validated runs stop; the papers' small
/// steps need many more epochs than the default's large ones.
fn usual_epochs(is_default: bool, circumstances: Circumstances) -> usize {
    let (for_default, for_papers) = if circumstances.is_warm_start && circumstances.holds_anything_out {
        // Most of what is new to it is held out, and so is left to the refit.
        (1, 5)
    } else if circumstances.is_warm_start {
        (4, 20)
    } else if circumstances.has_validation {
        (200, 1000)
    } else {
        (12, 100)
    };
    if is_default { for_default } else { for_papers }
}
