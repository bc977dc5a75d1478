//! `tmlp eval`: a model's figures on held-out interactions, and its comparison with a baseline.

use crate::console::Console;
use clap::Args;
use serde_json::json;
use std::path::PathBuf;
use tmlp::{
    Dataset, Model, Options, Part, Result,
    eval::{Comparison, Difference, metrics::CUTOFFS},
    model::record::Figures,
};

#[derive(Args)]
pub struct EvalArgs {
    model: PathBuf,
    /// The interactions to predict
    #[arg(long, value_name = "FILE")]
    test: PathBuf,
    /// Another model to compare with, on the same users
    #[arg(long, value_name = "MODEL")]
    baseline: Option<PathBuf>,
    /// Ranks seen items too, and counts their repeats as hits
    #[arg(long)]
    include_seen: bool,
}

pub fn run(args: &EvalArgs, options: &Options, console: &Console) -> Result<()> {
    let mut options = options.clone();
    if args.include_seen {
        options.set("include_seen", "true")?;
    }
    let options = &options;
    let model = Model::load(&args.model, options)?;
    let mut dataset = Dataset::new();
    dataset.read_interactions(Part::Test, &args.test, options)?;
    let evaluation = model.evaluate(&dataset, options)?;

    let mut fields = json!({
        "users": evaluation.users,
        "unknown_users": evaluation.unknown_users,
        "unknown_items": evaluation.unknown_items,
        "repeats": evaluation.repeats,
    });
    for (metric, &value) in &evaluation.figures {
        fields[format!("test_{metric}")] = value.into();
    }
    let mut text = format!(
        "{} users; {} unknown users and {} interactions with unknown items count as misses\n",
        evaluation.users, evaluation.unknown_users, evaluation.unknown_items
    );
    if evaluation.repeats > 0 {
        let fate =
            if options.settings()?.include_seen { "count too" } else { "are left out; --include-seen counts them" };
        text += &format!("{} interactions repeat ones that the model knows, and {fate}\n", evaluation.repeats);
    }
    text += &format!("\n{}", figures_table(&evaluation.figures));

    if let Some(path) = &args.baseline {
        let baseline = Model::load(path, options)?;
        let comparison = model.compare(&baseline, &dataset, options)?;
        let verdict = verdict(&comparison.overall.recall);
        fields["comparison"] = json!(comparison);
        fields["verdict"] = verdict.into();
        text += &format!("\n\n{}", comparison_table(&comparison));
        text += &format!("\n\nBy Recall@20, against the baseline: {verdict}.");
    }
    console.print_result(fields, &text)
}

/// A row for each metric, and a column for each cutoff.
fn figures_table(figures: &Figures) -> String {
    let mut table = format!("{:10}", "");
    for cutoff in CUTOFFS {
        let heading = format!("@{cutoff}");
        table += &format!("{heading:>8}");
    }
    for metric in ["recall", "ndcg", "precision", "map", "coverage"] {
        table += &format!("\n{metric:10}");
        for cutoff in CUTOFFS {
            let value = figures[&format!("{metric}@{cutoff}")];
            table += &format!("{value:8.4}");
        }
    }
    table
}

/// A model is better or worse only if the whole confidence interval lies on one side of zero.
fn verdict(difference: &Difference) -> &'static str {
    if difference.low > 0.0 {
        "better"
    } else if difference.high < 0.0 {
        "worse"
    } else {
        "not clearly different"
    }
}

/// Both metrics over all users, and then the recall of each slice.
fn comparison_table(comparison: &Comparison) -> String {
    let overall = &comparison.overall;
    let mut rows = vec![
        format!("{:34}   users    model  baseline   95% interval of the difference", ""),
        comparison_row("NDCG@20", overall.users, &overall.ndcg),
        comparison_row("Recall@20", overall.users, &overall.recall),
    ];
    for slice in &comparison.by_history_length {
        let label = format!("  histories of {} items", slice.name);
        rows.push(comparison_row(&label, slice.users, &slice.recall));
    }
    for slice in &comparison.by_item_popularity {
        let label = format!("  items with {} users", slice.name);
        rows.push(comparison_row(&label, slice.users, &slice.recall));
    }
    rows.join("\n")
}

fn comparison_row(label: &str, users: usize, difference: &Difference) -> String {
    let Difference { model, baseline, low, high } = difference;
    format!("{label:34}{users:>8}{model:9.4}{baseline:10.4}   {low:+.4} to {high:+.4}")
}
