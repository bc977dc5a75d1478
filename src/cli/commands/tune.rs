//! `tmlp tune`: searches for good options, and may train with the best.

use super::train;
use crate::{
    console::Console,
    input::{DataFiles, key_value},
    output::check_output,
};
use clap::Args;
use serde_json::json;
use std::{path::PathBuf, time::Duration};
use tmlp::{
    Options, Result, error,
    tune::{self, Dimension, Trial},
};

#[derive(Args)]
#[command(mut_arg("interactions", |argument| argument.required(true)))]
pub struct TuneArgs {
    #[command(flatten)]
    data: DataFiles,
    /// An option to search, over a list (a,b,c) or a range (low..high); by default, those that matter most
    #[arg(long, value_name = "KEY=VALUES", value_parser = key_value::<String>)]
    search: Vec<(String, String)>,
    /// Seconds to search for
    #[arg(long, value_name = "SECONDS", default_value_t = 600.0)]
    budget: f64,
    /// Afterwards, trains with the winning options and saves the model
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
}

pub fn run(args: &TuneArgs, options: &Options, console: &Console) -> Result<()> {
    if let Some(out) = &args.out {
        check_output(out, args.data.paths())?;
    }
    let Ok(budget) = Duration::try_from_secs_f64(args.budget) else {
        return Err(error!(InvalidArgument, "--budget must be a number of seconds"));
    };
    let mut space = Vec::new();
    for (key, values) in &args.search {
        space.push(Dimension::parse(key, values)?);
    }
    let dataset = args.data.read(options)?;

    let best = tune::search(&dataset, &space, budget, options, |trial| print_trial(trial, console))?;
    print_best(&best, console)?;

    if let Some(out) = &args.out {
        let mut best_options = options.clone();
        for (key, value) in &best.options {
            best_options.set(key, value)?;
        }
        let model = tmlp::train(&dataset, None, &best_options)?;
        train::save_and_summarize(&model, out, &best_options, console)?;
    }
    Ok(())
}

fn print_trial(trial: &Trial, console: &Console) -> Result<()> {
    let outcome = match trial.recall {
        Some(recall) => format!("validation Recall@20 {recall:.4}"),
        None => format!("stopped ({})", trial.remark),
    };
    let text = format!("trial {}: {outcome} after {} epochs  {}", trial.number, trial.epochs, set_flags(trial));
    let fields = json!({
        "trial": trial.number,
        "options": trial.options,
        "epochs": trial.epochs,
        "final_valid_recall@20": trial.recall,
    });
    console.print_result(fields, &text)
}

fn print_best(best: &Trial, console: &Console) -> Result<()> {
    let recall = best.recall.unwrap_or_default();
    let advice = if best.options.is_empty() { "the options as given".to_owned() } else { set_flags(best) };
    let text = format!("best: trial {}, validation Recall@20 {recall:.4}\n{advice}", best.number);
    let fields = json!({
        "best_trial": best.number,
        "options": best.options,
        "final_valid_recall@20": best.recall,
    });
    console.print_result(fields, &text)
}

/// A trial's options as `--set` flags, ready to paste.
fn set_flags(trial: &Trial) -> String {
    let flags: Vec<_> = trial.options.iter().map(|(key, value)| format!("--set {key}={value}")).collect();
    flags.join(" ")
}
