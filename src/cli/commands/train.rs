//! `tmlp train`: trains a model, saves it, and prints how well it does.

use crate::{
    console::Console,
    input::DataFiles,
    output::{check_output, lock},
};
use clap::Args;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use tmlp::{ItemGraph, Model, Options, Result, model::record::Figures};

#[derive(Args)]
#[command(mut_arg("interactions", |argument| argument.required(true)))]
pub struct TrainArgs {
    #[command(flatten)]
    data: DataFiles,
    /// A graph from `tmlp prune`, instead of building one
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// The model file to write
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

pub fn run(args: &TrainArgs, options: &Options, console: &Console) -> Result<()> {
    check_output(&args.out, args.data.paths().chain(&args.graph))?;
    let graph = match &args.graph {
        Some(path) => Some(ItemGraph::load(path, options)?),
        None => None,
    };
    let dataset = args.data.read(options)?;
    let model = tmlp::train(&dataset, graph.as_ref(), options)?;
    save_and_summarize(&model, &args.out, options, console)
}

pub fn save_and_summarize(model: &Model, out: &Path, options: &Options, console: &Console) -> Result<()> {
    // An update that is under way would otherwise put the old model back.
    let _lock = lock(out, console)?;
    model.save(out, options)?;
    print_summary(model, out, console)
}

/// Prints the size and the figures of a model that was just trained and saved to `path`.
fn print_summary(model: &Model, path: &Path, console: &Console) -> Result<()> {
    let record = model.record();
    let epochs = record.epochs.len();
    let best_epoch = record.best_epoch;
    let users = model.user_count();
    let items = model.item_count();
    let mut fields = json!({"epochs": epochs, "best_epoch": best_epoch});
    let mut text = format!("{}: {users} users, {items} items, epoch {best_epoch} of {epochs}", path.display());

    if let Some([first, last]) = &record.dates {
        fields["first_date"] = first.as_str().into();
        fields["last_date"] = last.as_str().into();
        text += &format!("\nlearned from {first} to {last}");
    }
    if !record.valid.is_empty() || !record.valid_with_repeats.is_empty() {
        fields["validation"] = json!(record.validation);
        text += &format!("\nvalidated on {}", record.validation_method());
    }
    let validation = HeldOutFigures {
        name: "validation",
        // Not `valid`: a program that reads the JSON lines knows an epoch's line by the key `valid_recall@20`.
        key_prefix: "final_valid",
        model: &record.valid,
        rules: &[
            Rule { name: "trending", key: "trending_validation", figures: &record.valid_trending },
            Rule { name: "popularity", key: "popularity_validation", figures: &record.valid_popularity },
        ],
    };
    let with_repeats = HeldOutFigures {
        name: "with repeats",
        key_prefix: "with_repeats_valid",
        model: &record.valid_with_repeats,
        rules: &[Rule { name: "buying again", key: "buy_again_validation", figures: &record.valid_buy_again }],
    };
    let test = HeldOutFigures {
        name: "test",
        key_prefix: "test",
        model: &record.test,
        rules: &[Rule { name: "popularity", key: "popularity_test", figures: &record.test_popularity }],
    };
    for figures in [validation, with_repeats, test] {
        figures.add_to(&mut fields, &mut text);
    }
    console.print_result(fields, &text)
}

/// How the model, and some simple rules, did on one set of held-out interactions.
struct HeldOutFigures<'a> {
    name: &'static str,
    /// What the JSON keys of the model's figures start with.
    key_prefix: &'static str,
    model: &'a Figures,
    rules: &'a [Rule<'a>],
}

struct Rule<'a> {
    name: &'static str,
    /// What the JSON key of its recall starts with.
    key: &'static str,
    figures: &'a Figures,
}

impl HeldOutFigures<'_> {
    /// Adds nothing if no such interactions were held out.
    fn add_to(&self, fields: &mut Value, text: &mut String) {
        for (metric, &value) in self.model {
            fields[format!("{}_{metric}", self.key_prefix)] = value.into();
        }
        let Some((recall, ndcg)) = self.model.get("recall@20").zip(self.model.get("ndcg@20")) else { return };
        let mut beside = Vec::new();
        for rule in self.rules {
            if let Some(&recall) = rule.figures.get("recall@20") {
                fields[format!("{}_recall@20", rule.key)] = recall.into();
                beside.push(format!("by {} alone, Recall@20 {recall:.4}", rule.name));
            }
        }
        *text += &format!("\n{}: Recall@20 {recall:.4}, NDCG@20 {ndcg:.4} ({})", self.name, beside.join("; "));
    }
}
