//! The subcommands. Each has a file with its arguments and a `run`.

mod embed;
mod eval;
mod inspect;
mod prune;
mod report;
mod synth;
mod topn;
mod train;
mod tune;
mod update;

use crate::{console::Console, reference};
use clap::Subcommand;
use std::process::ExitCode;
use tmlp::{Options, Result};

#[derive(Subcommand)]
pub enum Command {
    /// Builds the pruned item graph from features
    Prune(prune::PruneArgs),
    /// Trains a model
    #[command(after_long_help = reference::help())]
    Train(train::TrainArgs),
    /// Searches for the options that validate best, within a time budget
    Tune(tune::TuneArgs),
    /// Writes one HTML page on what a model learned
    Report(report::ReportArgs),
    /// Marks a model on held-out interactions, alone or against another
    Eval(eval::EvalArgs),
    /// Recommends items
    Topn(topn::TopnArgs),
    /// Writes the vectors of the catalog, of the users, or of new items
    Embed(embed::EmbedArgs),
    /// Tells a model of new events, items and removals, without training
    Update(update::UpdateArgs),
    /// The same as update, for items alone
    AddItems(update::AddItemsArgs),
    /// Describes a model
    Inspect(inspect::InspectArgs),
    /// Makes up a shop to try things on
    Synth(synth::SynthArgs),
    /// Prints the reference of the options, in Markdown
    Options,
}

impl Command {
    pub fn run(&self, options: &Options, console: &Console) -> Result<ExitCode> {
        let outcome = match self {
            Self::Prune(args) => prune::run(args, options, console),
            Self::Train(args) => train::run(args, options, console),
            Self::Tune(args) => tune::run(args, options, console),
            Self::Report(args) => report::run(args, options, console),
            // It alone has more to say than whether it worked.
            Self::Eval(args) => return eval::run(args, options, console),
            Self::Topn(args) => topn::run(args, options, console),
            Self::Embed(args) => embed::run(args, options, console),
            Self::Update(args) => update::run(args, options, console),
            Self::AddItems(args) => update::add_items(args, options, console),
            Self::Inspect(args) => inspect::run(args, options, console),
            Self::Synth(args) => synth::run(args, options, console),
            Self::Options => console.print(&reference::markdown()),
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}
