//! The commands that make and judge models.

use crate::{
    arguments::{Eval, Prune, Synth, Train, Tune},
    console::Console,
    input::check_output,
};
use serde_json::{Value, json};
use std::{path::Path, time::Duration};
use tmlp::{
    Dataset, ItemGraph, Model, Options, Part, Result,
    data::synth::{Shape, Shop},
    error,
    eval::{Comparison, Difference, Slice, metrics::CUTOFFS},
    model::record::Figures,
    tune::{self, Dimension, Trial},
};

pub fn prune(Prune { data, out }: &Prune, options: &Options, console: &Console) -> Result<()> {
    check_output(out, data.files())?;
    let graph = tmlp::prune(&data.read_content(options)?, options)?;
    graph.save(out, options)?;
    let (items, edges) = (graph.item_count(), graph.edge_count());
    console.conclude(
        json!({"items": items, "edges": edges}),
        &format!("{}: {edges} edges between {items} items", out.display()),
    )
}

fn add_figures(line: &mut Value, prefix: &str, figures: &Figures) {
    figures.iter().for_each(|(name, &value)| line[format!("{prefix}_{name}")] = value.into());
}

pub fn train(Train { data, graph, out }: &Train, options: &Options, console: &Console) -> Result<()> {
    check_output(out, data.files().chain(graph))?;
    let graph = graph.as_ref().map(|path| ItemGraph::load(path, options)).transpose()?;
    save_trained(&tmlp::train(&data.read(options)?, graph.as_ref(), options)?, out, options, console)
}

pub fn tune(Tune { data, search, budget, out }: &Tune, options: &Options, console: &Console) -> Result<()> {
    out.as_ref().map_or(Ok(()), |out| check_output(out, data.files()))?;
    let budget = Duration::try_from_secs_f64(*budget)
        .map_err(|_| error!(InvalidArgument, "--budget must be a number of seconds"))?;
    let space = search.iter().map(|(key, values)| Dimension::parse(key, values)).collect::<Result<Vec<_>>>()?;
    let dataset = data.read(options)?;
    let as_arguments = |trial: &Trial| {
        trial.options.iter().map(|(key, value)| format!("--set {key}={value}")).collect::<Vec<_>>().join(" ")
    };
    let best = tune::search(&dataset, &space, budget, options, |trial| {
        let outcome = trial
            .recall
            .map_or(format!("stopped ({})", trial.remark), |recall| format!("validation Recall@20 {recall:.4}"));
        let text = format!("trial {}: {outcome} after {} epochs  {}", trial.number, trial.epochs, as_arguments(trial));
        console.conclude(json!({"trial": trial.number, "options": trial.options, "epochs": trial.epochs, "final_valid_recall@20": trial.recall}), &text)
    })?;
    let advice = if best.options.is_empty() { "the options as given".into() } else { as_arguments(&best) };
    let text =
        format!("best: trial {}, validation Recall@20 {:.4}\n{advice}", best.number, best.recall.unwrap_or_default());
    console.conclude(
        json!({"best_trial": best.number, "options": best.options, "final_valid_recall@20": best.recall}),
        &text,
    )?;
    let Some(out) = out else { return Ok(()) };
    let mut options = options.clone();
    best.options.iter().try_for_each(|(key, value)| options.set(key, value))?;
    save_trained(&tmlp::train(&dataset, None, &options)?, out, &options, console)
}

fn save_trained(model: &Model, out: &Path, options: &Options, console: &Console) -> Result<()> {
    model.save(out, options)?;

    let record = model.record();
    let mut line = json!({"epochs": record.epochs.len(), "best_epoch": record.best_epoch});
    let mut text = format!(
        "{}: {} users, {} items, epoch {} of {}",
        out.display(),
        model.user_count(),
        model.item_count(),
        record.best_epoch,
        record.epochs.len()
    );
    // Only an epoch's line has `valid_recall@20`, so that a reader can tell them apart by it.
    for (name, prefix, figures, popularity) in [
        ("validation", "final_valid", &record.valid, &record.valid_popularity),
        ("test", "test", &record.test, &record.test_popularity),
    ] {
        add_figures(&mut line, prefix, figures);
        if let (Some(recall), Some(ndcg), Some(&popular)) =
            (figures.get("recall@20"), figures.get("ndcg@20"), popularity.get("recall@20"))
        {
            line[format!("popularity_{name}_recall@20")] = popular.into();
            text += &format!(
                "\n{name}: Recall@20 {recall:.4}, NDCG@20 {ndcg:.4} (by popularity alone, Recall@20 {popular:.4})"
            );
        }
    }
    console.conclude(line, &text)
}

pub fn eval(Eval { model, test, baseline }: &Eval, options: &Options, console: &Console) -> Result<()> {
    let (model, mut dataset) = (Model::load(model, options)?, Dataset::new());
    dataset.read_interactions(Part::Test, test, options)?;
    let found = model.evaluate(&dataset, options)?;
    let mut line =
        json!({"users": found.users, "unknown_users": found.unknown_users, "unknown_items": found.unknown_items});
    add_figures(&mut line, "test", &found.figures);
    let mut text = format!(
        "{} users; {} unknown users and {} interactions with unknown items count as misses\n\n{:10}{}",
        found.users,
        found.unknown_users,
        found.unknown_items,
        "",
        CUTOFFS.map(|cutoff| format!("{:>8}", format!("@{cutoff}"))).concat()
    );
    for metric in ["recall", "ndcg", "precision", "map", "coverage"] {
        text += &format!(
            "\n{metric:10}{}",
            CUTOFFS.map(|cutoff| format!("{:8.4}", found.figures[&format!("{metric}@{cutoff}")])).concat()
        );
    }
    if let Some(baseline) = baseline {
        let comparison = model.compare(&Model::load(baseline, options)?, &dataset, options)?;
        (line["comparison"], line["verdict"]) = (json!(comparison), verdict(&comparison).into());
        text += &comparison_table(&comparison);
    }
    console.conclude(line, &text)
}

fn verdict(comparison: &Comparison) -> &'static str {
    match comparison.overall.recall {
        Difference { low, .. } if low > 0.0 => "better",
        Difference { high, .. } if high < 0.0 => "worse",
        _ => "not clearly different",
    }
}

fn comparison_table(comparison: &Comparison) -> String {
    let row = |name: &str, users: usize, Difference { model, baseline, low, high }| {
        format!("\n{name:34}{users:>8}{model:9.4}{baseline:10.4}   {low:+.4} to {high:+.4}")
    };
    let Slice { users, recall, ndcg, .. } = comparison.overall;
    let mut text = format!("\n\n{:34}   users    model  baseline   95% interval of the difference", "");
    text += &(row("NDCG@20", users, ndcg) + &row("Recall@20", users, recall));
    for (slices, before, after) in [
        (&comparison.by_history_length, "histories of", "items"),
        (&comparison.by_item_popularity, "items with", "users"),
    ] {
        slices
            .iter()
            .for_each(|slice| text += &row(&format!("  {before} {} {after}", slice.name), slice.users, slice.recall));
    }
    text + &format!("\n\nBy Recall@20, against the baseline: {}.", verdict(comparison))
}

pub fn synth(
    &Synth { users, items, interactions, seed, ref out }: &Synth,
    options: &Options,
    console: &Console,
) -> Result<()> {
    Shop::new(Shape { users, items, interactions, seed }, options)?.write(out)?;
    let text = format!("{}: {interactions} interactions of {users} users with {items} items", out.display());
    console.conclude(json!({"users": users, "items": items, "interactions": interactions}), &text)
}
