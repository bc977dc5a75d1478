//! `tmlp eval`: a model's figures on held-out interactions, and its comparison with a baseline.

use crate::console::{self, Console};
use clap::Args;
use serde_json::json;
use std::{path::PathBuf, process::ExitCode};
use tmlp::{
    Dataset, Model, Options, Part, Result,
    eval::{Comparison, Difference, Verdict, metrics::CUTOFFS},
    model::record::Figures,
};

/// The exit code when the model must not replace the baseline.
const EXIT_REJECTED: u8 = 3;
/// The exit code when the test can't tell.
const EXIT_UNDECIDED: u8 = 4;

#[derive(Args)]
pub struct EvalArgs {
    model: PathBuf,
    /// The interactions to predict
    #[arg(long, value_name = "FILE")]
    test: PathBuf,
    /// The model in service; the exit code is then 0 only if MODEL may replace it
    #[arg(long, value_name = "MODEL")]
    baseline: Option<PathBuf>,
    /// Ranks seen items too, and counts their repeats as hits
    #[arg(long)]
    include_seen: bool,
}

pub fn run(args: &EvalArgs, options: &Options, console: &Console) -> Result<ExitCode> {
    let mut options = options.clone();
    if args.include_seen {
        options.set("include_seen", "true")?;
    }
    let options = &options;
    let model = Model::load(&args.model, options)?;
    let mut dataset = Dataset::new();
    model.read_interactions(&mut dataset, Part::Test, &args.test, options)?;
    let evaluation = model.evaluate(&dataset, options)?;

    let mut fields = json!({
        "users": evaluation.users,
        "unknown_users": evaluation.unknown_users,
        "unknown_items": evaluation.unknown_items,
        "repeats": evaluation.repeats,
        "learned": evaluation.learned,
    });
    for (metric, &value) in &evaluation.figures {
        fields[format!("test_{metric}")] = value.into();
    }
    let mut text = format!(
        "{} users; {} unknown users and {} interactions with unknown items count as misses\n",
        evaluation.users, evaluation.unknown_users, evaluation.unknown_items
    );
    if evaluation.learned > 0 {
        text += &format!(
            "{} interactions are ones that the model has learned from, and are left out\n",
            evaluation.learned
        );
    }
    if evaluation.repeats > 0 {
        let fate =
            if options.settings()?.include_seen { "count too" } else { "are left out; --include-seen counts them" };
        text += &format!("{} interactions repeat ones that the model knows, and {fate}\n", evaluation.repeats);
    }
    text += &format!("\n{}", figures_table(&evaluation.figures));

    let mut code = ExitCode::SUCCESS;
    if let Some(path) = &args.baseline {
        let baseline = Model::load(path, options)?;
        let comparison = model.compare(&baseline, &dataset, options)?;
        fields["comparison"] = json!(comparison);
        fields["verdict"] = json!(comparison.verdict);
        fields["may_ship"] = comparison.verdict.may_ship().into();
        text += &format!("\n\n{}\n\n{}", comparison_table(&comparison), conclusion(&comparison));
        code = exit_code(comparison.verdict);
    }
    match console.print_result(fields, &text) {
        // The verdict stands even if nobody reads the figures.
        Err(error) if !console::reader_is_gone() => Err(error),
        _ => Ok(code),
    }
}

fn exit_code(verdict: Verdict) -> ExitCode {
    match verdict {
        Verdict::Better | Verdict::NotClearlyDifferent => ExitCode::SUCCESS,
        Verdict::Worse | Verdict::Incomplete => EXIT_REJECTED.into(),
        Verdict::TooLittleData => EXIT_UNDECIDED.into(),
    }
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

fn conclusion(comparison: &Comparison) -> String {
    let Comparison { learned, lost_users, lost_items, .. } = comparison;
    let mut text = format!(
        "The model lacks {} of the baseline's {} users, and {} of its {} items.\n",
        lost_users.count, lost_users.of, lost_items.count, lost_items.of
    );
    if *learned > 0 {
        text += &format!("{learned} interactions that either has learned from are left out of the comparison.\n");
    }
    let verdict = match comparison.verdict {
        Verdict::Better => "better. It may ship.",
        Verdict::NotClearlyDifferent => "not clearly different. It may ship.",
        Verdict::Worse => "worse. It must not ship.",
        Verdict::Incomplete => "incomplete. It lacks more than max_lost allows, and must not ship.",
        Verdict::TooLittleData => "too little data to rule out a drop of max_drop. Test on a longer period.",
    };
    text + "By Recall@20, against the baseline: " + verdict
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
