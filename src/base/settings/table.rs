//! The one definition of every option: its key, type, default, range and help.

use super::{
    declare::settings,
    value::{Auto, Device, choice},
};

choice!(Architecture { Tmlp = "tmlp", LayerGcn = "layergcn", LightGcn = "lightgcn", Bpr = "bpr" });
choice!(Preset { Default = "default", Paper = "paper" });
choice!(Pruning { Topological = "topological", Random = "random", None = "none" });
choice!(Marginals { Weighted = "weighted", Count = "count" });
choice!(Activation { Tanh = "tanh", Relu = "relu", LeakyRelu = "leaky_relu", Sigmoid = "sigmoid" });
choice!(Fuser { Concat = "concat", Linear = "linear" });
choice!(Aggregator { LightGcn = "lightgcn", LayerGcn = "layergcn" });
choice!(EdgeSampling { Alternating = "alternating", Degree = "degree", Uniform = "uniform" });
choice!(Split { Auto = "auto", Random = "random", Last = "last", Time = "time" });
choice!(
    /// What a column of a catalog is for.
    Role { Item = "item", Title = "title", Text = "text", Label = "label", Labels = "labels", Number = "number", Flag = "flag", Date = "date", Ignore = "ignore" }
);
choice!(Space { Served = "served", Content = "content" });
choice!(CpuBackend { Auto = "auto", Torch = "torch" });
choice!(Simd { Auto = "auto", Avx512 = "avx512", Avx2 = "avx2", Portable = "portable" });

pub(super) const WEIGHT_HELP: &str = "The share of modality NAME in the item graph. The weights are scaled to sum to one. If none is set, training weighs each modality by how often its neighbours share users; `preset=paper` weighs them equally.";

pub(super) const ROLE_HELP: &str = "What column NAME of the catalog is for. `auto` tells from its name and its cells. `labels` is a list such as `a|b`.";

pub(super) const STRENGTH_HELP: &str = "The strength of the events of kind NAME: 1 is a typical choice, 0 is seen but not chosen, and less takes back the user's earlier events with the item. `auto` learns it.";

settings! {
    "Running" {
        /// Threads to use. 0 means every core that the process and its container may use.
        threads: usize = "0", 0.0..=1024.0;
        /// Seeds every random choice. The same seed and thread count give the same model on the CPU.
        seed: u64 = "1";
        /// Where to train. `auto` takes the first GPU if there is one and tmlp was built with `make CUDA=1`.
        device: Device = "auto";
        /// `torch` trains on the CPU with the libtorch operations that a GPU runs, instead of tmlp's fused kernels. It needs `make TORCH=1` or `make CUDA=1`.
        backend: CpuBackend = "auto";
        /// The instruction set of the search kernels. Results are the same with each.
        simd: Simd = "auto";
        /// Training that would need more gigabytes than this is refused. `auto` is what the machine or container has free.
        memory_gb: Auto<f64> = "auto", 0.0..=1e6;
    }
    "Input" {
        /// The name of the user column, or its position from 1. `auto` looks for the usual names. For one file alone, follow this or any of the next eleven keys with `@FILE`.
        user_column: Auto<String> = "auto";
        /// The same for the item column, also of lists, catalogs and features that have it.
        item_column: Auto<String> = "auto";
        /// The rating column. For this and the next four, `none` ignores the column.
        rating_column: Auto<String> = "auto";
        /// The time column.
        time_column: Auto<String> = "auto";
        /// The column with the kind of each event, such as view, cart or purchase.
        kind_column: Auto<String> = "auto";
        /// The column with a quantity or a weight for each event.
        amount_column: Auto<String> = "auto";
        /// The column that is 1 for a choice, and 0 for an item that was only shown.
        label_column: Auto<String> = "auto";
        /// The title column of `tmlp report --titles`.
        title_column: Auto<String> = "auto";
        /// The column, array or tensor that holds the features, or how the names of a wide table's columns start. `auto` takes the only one that could.
        vector_column: Auto<String> = "auto";
        /// Whether a table of interactions has a header.
        header: Auto<bool> = "auto";
        /// Whether a date such as 01/02/2024 has the day first. With `auto`, a day above 12 must settle it.
        day_first: Auto<bool> = "auto";
        /// Takes ids as they are written, so that `17850.0` is not 17850, and `NULL` or `[1, 2]` is an id too.
        exact_ids: bool = "false";
        /// Items rated lower than this count as seen, but not as chosen. With `auto`, every rating above zero is a choice.
        min_rating: Auto<f64> = "auto", -1e18..=1e18;
        /// An event's strength grows as its quantity, or else its rating, to this power. `auto` learns it.
        amount_power: Auto<f32> = "auto", 0.0..=4.0;
        /// Users and items with fewer interactions than this are left out, repeatedly, until none is.
        core: usize = "1", 1.0..=10_000.0;
        /// What is held out. `auto` is the latest window, or without times `random`: a share of each user's items, ignoring times. `last` is each user's last item, and `time` the LayerGCN paper's protocol.
        split: Split = "auto";
        /// The share of interactions held out for validation when no validation set is given. `auto` is 0.1, or as many of the latest windows as it takes.
        valid_share: Auto<f64> = "auto", 0.0..=0.5;
        /// The share held out for testing when no test set is given. `auto` is 0.2 with `split=time`, otherwise 0.
        test_share: Auto<f64> = "auto", 0.0..=0.4;
    }
    "Item graph" {
        /// The size of an item's neighbourhood in each modality, counting the item itself.
        neighbors: usize = "10", 2.0..=1000.0;
        /// From 50,000 items on, a search for every item's neighbours on the CPU finds about this share of the exact ones, or more. 1 compares all pairs, which takes time quadratic in the items.
        neighbor_recall: f64 = "0.95", 0.5..=1.0;
        /// The edges that each item keeps after pruning.
        keep: usize = "10", 1.0..=1000.0;
        /// Which edges are kept.
        pruning: Pruning = "topological";
        /// The marginal in the topological similarity: a row's weight sum, or its neighbour count.
        marginals: Marginals = "weighted";
        /// For experiments: the chance that an edge is replaced by a random one before pruning.
        corruption: f64 = "0", 0.0..=1.0;
    }
    "Model" {
        /// The method.
        model: Architecture = "tmlp";
        /// `paper` trains TMLP exactly as published, which is far slower and less accurate.
        preset: Preset = "default";
        /// The width of an embedding, and of each tower's output.
        width: usize = "64", 4.0..=1024.0;
        /// The principal components kept of each modality's features. 0 keeps the features as they are.
        components: usize = "128", 0.0..=1024.0;
        /// Linear layers in a tower.
        depth: usize = "2", 2.0..=4.0;
        /// The width of a tower's hidden layers.
        hidden: usize = "64", 4.0..=4096.0;
        /// The towers' activation function.
        activation: Activation = "tanh";
        /// The dropout rate after a tower's hidden layers.
        dropout: f32 = "0", 0.0..=0.9;
        /// Whether the towers' outputs are set side by side, or mixed into one by a linear layer.
        fuser: Fuser = "concat";
        /// How layers of the user-item graph are combined.
        aggregator: Aggregator = "lightgcn";
        /// Hops over the user-item graph.
        layers: usize = "2", 0.0..=16.0;
        /// Added to LayerGCN's cosine between a layer and the embedding table.
        epsilon: f32 = "0", 0.0..=1.0;
    }
    "Training" {
        /// The most epochs to run. `auto` leaves it to validation or, without enough to validate on, takes a fixed number.
        epochs: Auto<usize> = "auto", 1.0..=100_000.0;
        /// Training stops after this many epochs without a better validation Recall@20.
        patience: usize = "4", 1.0..=100_000.0;
        /// In the default preset, a gain over those epochs counts only if it is more than this share.
        tolerance: f64 = "0.002", 0.0..=1.0;
        /// The learning rate.
        lr: f32 = "0.03", 1e-9..=1e9;
        /// AdamW's weight decay.
        decay: f32 = "0.1", 0.0..=10.0;
        /// The weight of the L2 penalty on a batch's embedding rows.
        l2: f32 = "0", 0.0..=10.0;
        /// The weight of the neighbourhood alignment loss. `auto` is 65 over the interactions per item, and at most 6.
        alpha: Auto<f32> = "auto", 0.0..=1000.0;
        /// The temperature of the alignment loss.
        tau: f32 = "1", 0.05..=100.0;
        /// Items this many hops apart in the pruned graph count as neighbours in the alignment loss.
        hops: usize = "1", 1.0..=3.0;
        /// Steps in an epoch of the default preset.
        steps: usize = "16", 2.0..=4096.0;
        /// Negatives shared by each step's softmax, in the default preset.
        negatives: usize = "512", 1.0..=65_536.0;
        /// The temperature of that softmax.
        temperature: f32 = "0.2", 0.01..=100.0;
        /// In that softmax, an item's odds are multiplied by its number of users to this power.
        popularity: f32 = "0.5", 0.0..=2.0;
        /// The decay of the moving average of the weights that is validated and served. 0 turns it off.
        averaging: f32 = "0.9", 0.0..=0.9999;
        /// Interactions in a step of the papers' methods.
        batch: usize = "2048", 1.0..=65_536.0;
        /// The share of user-item edges dropped for each epoch.
        edge_dropout: f64 = "0", 0.0..=0.9;
        /// Which edges stay: those of low degree, any, or each in turn (DegreeDrop).
        edge_sampling: EdgeSampling = "alternating";
        /// Whether scores include popularity, trends, recency, repeats and links from the user's history, weighted on validation.
        evidence: bool = "true";
        /// The most links of evidence that an item keeps. Fewer make queries faster.
        links: usize = "64", 0.0..=1000.0;
        /// Epochs on all interactions, the held-out ones too, after validation has chosen the weights. `auto` is 2, or 5 if the latest events were held out; a warm start has its own epochs here.
        refit: Auto<usize> = "auto", 0.0..=1000.0;
        /// The path of an earlier model to continue from.
        warm_start: String = "";
        /// A file that holds the state after each epoch. A run that finds it resumes, and saving the model removes it.
        checkpoint: String = "";
    }
    "Saved model" {
        /// `false` leaves user ids, vectors and histories out of the model. It then answers by history only.
        store_users: bool = "true";
    }
    "Evaluating" {
        /// Whether evaluation ranks seen items too, and counts their repeats as hits.
        include_seen: bool = "false";
        /// A model may replace a baseline only if the test rules out that its Recall@20 is lower by this share.
        max_drop: f64 = "0.25", 0.0..=1.0;
        /// The share of the baseline's users, and of its items, that a model may lack.
        max_lost: f64 = "0.05", 0.0..=1.0;
    }
    "Embedding" {
        /// `served` gives the vectors that queries score; `content` gives the towers' own outputs.
        space: Space = "served";
    }
}

/// The defaults that a model or preset changes.
pub fn method_defaults(model: Architecture, preset: Preset) -> Vec<(&'static str, &'static str)> {
    // Evidence and weight averaging are tmlp's additions, which no paper has.
    let published = [("evidence", "false"), ("averaging", "0")];
    // The baselines use no features, so they have no alignment loss.
    let baseline = [("alpha", "0"), ("lr", "0.001"), ("decay", "0"), ("patience", "50")];
    let specific: &[_] = match (model, preset) {
        (Architecture::Tmlp, Preset::Default) => return Vec::new(),
        (Architecture::Tmlp, Preset::Paper) => &[
            ("keep", "9"),
            ("components", "0"),
            ("depth", "3"),
            ("hidden", "512"),
            ("alpha", "0.6"),
            ("lr", "0.005"),
            ("decay", "0.01"),
            ("patience", "20"),
        ],
        (Architecture::LayerGcn, _) => {
            &[("aggregator", "layergcn"), ("layers", "4"), ("edge_dropout", "0.1"), ("l2", "0.001")]
        }
        (Architecture::LightGcn, _) => &[("layers", "3"), ("l2", "0.001")],
        (Architecture::Bpr, _) => &[("layers", "0"), ("l2", "0.05")],
    };

    let mut defaults = published.to_vec();
    if model != Architecture::Tmlp {
        defaults.extend(baseline);
    }
    defaults.extend(specific);
    defaults
}
