//! The command line: a subcommand, and the flags that all subcommands take.

use crate::{commands::Command, input::key_value, reference};
use clap::Parser;

/// A multimodal recommender: learns from interactions and item features, and answers top-N queries.
#[derive(Parser)]
#[command(name = "tmlp", version, after_long_help = reference::help())]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Sets an option; `tmlp --help` lists them
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = key_value::<String>)]
    pub set: Vec<(String, String)>,
    /// Prints JSON lines instead of text and a progress bar
    #[arg(long, global = true)]
    pub json: bool,
}
