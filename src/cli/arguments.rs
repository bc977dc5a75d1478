//! The command line.

use crate::reference;
use clap::{ArgGroup, Args, Parser, Subcommand};
use std::path::PathBuf;

/// A multimodal recommender: learns from interactions and item features, and answers top-N queries.
#[derive(Parser)]
#[command(name = "tmlp", version, after_long_help = reference::help())]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Sets an option; `tmlp --help` lists them
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = pair::<String>)]
    pub set: Vec<(String, String)>,
    /// Prints JSON lines instead of text and a progress bar
    #[arg(long, global = true)]
    pub json: bool,
}

fn pair<T: for<'a> From<&'a str>>(text: &str) -> Result<(String, T), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.into())).ok_or("it needs an equals sign")
}

#[derive(Subcommand)]
pub enum Command {
    /// Builds the pruned item graph from features
    Prune(Prune),
    /// Trains a model
    #[command(after_long_help = reference::help())]
    Train(Train),
    /// Searches for the options that validate best, within a time budget
    Tune(Tune),
    /// Writes one HTML page on what a model learned
    Report(Report),
    /// Marks a model on held-out interactions, alone or against another
    Eval(Eval),
    /// Recommends items
    Topn(Topn),
    /// Writes the vectors of the catalog, of the users, or of new items
    Embed(Embed),
    /// Adds or replaces items without training
    AddItems(AddItems),
    /// Describes a model
    Inspect { model: PathBuf },
    /// Makes up a shop to try things on
    Synth(Synth),
    /// Prints the reference of the options, in Markdown
    Options,
}

#[derive(Args)]
pub struct Content {
    /// The item id of each feature row; without it, ids are row numbers
    #[arg(long, value_name = "FILE")]
    pub items: Option<PathBuf>,
    /// A modality's vectors: .npy, safetensors or Parquet
    #[arg(long, value_name = "NAME=FILE", value_parser = pair::<PathBuf>)]
    pub features: Vec<(String, PathBuf)>,
}

#[derive(Args)]
pub struct Data {
    /// Users and their items: delimited text or Parquet
    #[arg(long, value_name = "FILE")]
    pub interactions: Vec<PathBuf>,
    /// Interactions to choose the epoch by; without them, some are held out
    #[arg(long, value_name = "FILE")]
    pub valid: Option<PathBuf>,
    /// Interactions to report the final figures on
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    #[command(flatten)]
    pub content: Content,
    /// A modality's neighbour lists, instead of searching its features
    #[arg(long, value_name = "NAME=FILE", value_parser = pair::<PathBuf>)]
    pub neighbors: Vec<(String, PathBuf)>,
}

#[derive(Args)]
pub struct Prune {
    #[command(flatten)]
    pub data: Data,
    /// The table to write: item_id, neighbor_id, weight
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

#[derive(Args)]
#[command(mut_arg("interactions", |argument| argument.required(true)))]
pub struct Train {
    #[command(flatten)]
    pub data: Data,
    /// A graph from `tmlp prune`, instead of building one
    #[arg(long, value_name = "FILE")]
    pub graph: Option<PathBuf>,
    /// The model file to write
    #[arg(long, value_name = "MODEL")]
    pub out: PathBuf,
}

#[derive(Args)]
#[command(mut_arg("interactions", |argument| argument.required(true)))]
pub struct Tune {
    #[command(flatten)]
    pub data: Data,
    /// An option to search, over a list (a,b,c) or a range (low..high); by default, those that matter most
    #[arg(long, value_name = "KEY=VALUES", value_parser = pair::<String>)]
    pub search: Vec<(String, String)>,
    /// Seconds to search for
    #[arg(long, value_name = "SECONDS", default_value_t = 600.0)]
    pub budget: f64,
    /// Afterwards, trains with the winning options and saves the model
    #[arg(long, value_name = "MODEL")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Report {
    pub model: PathBuf,
    /// A table with an item column and a title column
    #[arg(long, value_name = "FILE")]
    pub titles: Option<PathBuf>,
    /// The page to write
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Eval {
    pub model: PathBuf,
    /// The interactions to predict
    #[arg(long, value_name = "FILE")]
    pub test: PathBuf,
    /// Another model to compare with, on the same users
    #[arg(long, value_name = "MODEL")]
    pub baseline: Option<PathBuf>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("who").required(true).multiple(true)))]
pub struct Topn {
    pub model: PathBuf,
    /// A user from training
    #[arg(long, value_name = "ID", group = "who", allow_hyphen_values = true)]
    pub user: Option<String>,
    /// A session's items, or more items of --user; quote an id that holds a comma, as in CSV
    #[arg(long, value_name = "ID,ID", group = "who", allow_hyphen_values = true)]
    pub history: Option<String>,
    /// An item to find similar ones to
    #[arg(long, value_name = "ID", group = "who", conflicts_with_all = ["user", "history"], allow_hyphen_values = true)]
    pub like: Option<String>,
    /// Every user from training
    #[arg(long, group = "who", conflicts_with_all = ["user", "history", "like"])]
    pub all_users: bool,
    /// Every user in a table of interactions: sessions, new users, or known users' later items
    #[arg(long, value_name = "FILE", group = "who", conflicts_with_all = ["user", "history", "like", "all_users"])]
    pub histories: Option<PathBuf>,
    /// Items for each user
    #[arg(short, default_value_t = 10)]
    pub n: usize,
    /// Best items to skip
    #[arg(long, default_value_t = 0)]
    pub offset: usize,
    /// Items to leave out
    #[arg(long, value_name = "ID,ID")]
    pub exclude: Option<String>,
    /// The only items to consider
    #[arg(long, value_name = "ID,ID")]
    pub candidates: Option<String>,
    /// Lets items of the history be recommended
    #[arg(long)]
    pub include_seen: bool,
    /// Recommends the most popular items if nothing in the query is known
    #[arg(long)]
    pub fallback: bool,
    /// Adds a column with the history item behind each recommendation
    #[arg(long)]
    pub why: bool,
}

#[derive(Args)]
#[command(mut_arg("items", |argument| argument.requires("features")))]
pub struct Embed {
    pub model: PathBuf,
    /// The users' vectors instead of the items'
    #[arg(long, conflicts_with_all = ["items", "features"])]
    pub users: bool,
    #[command(flatten)]
    pub content: Content,
    /// The .npy file to write; the ids go beside it, in a .txt file
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
}

#[derive(Args)]
#[command(mut_arg("features", |argument| argument.required(true)))]
pub struct AddItems {
    pub model: PathBuf,
    #[command(flatten)]
    pub content: Content,
    /// The model file to write, which may be the one read
    #[arg(long, value_name = "MODEL")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Synth {
    #[arg(long, value_name = "N", default_value_t = 5000)]
    pub users: usize,
    #[arg(long, value_name = "N", default_value_t = 2000)]
    pub items: usize,
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    pub interactions: usize,
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// The folder for interactions.tsv, items.txt, titles.tsv, text.npy and image.npy
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
}
