//! The command line: a subcommand, and the flags that all subcommands take.

use crate::{commands::Command, input::key_value, reference};
use clap::Parser;
use std::{env, path::Path};
use tmlp::{Result, base::settings, ensure};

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

impl Arguments {
    /// An option such as `item_column@products.csv` would do nothing if no such file were read.
    pub fn check_options_for_files(&self) -> Result<()> {
        for (key, _) in &self.set {
            let Some((_, file)) = settings::option_for_file(key) else { continue };
            // A path may follow `--catalog=` or `text=`.
            let names_it = |argument: &str| argument.split('=').any(|path| Path::new(path).ends_with(file));
            let is_given = env::args_os().any(|argument| {
                let argument = argument.to_string_lossy();
                !argument.contains(key.as_str()) && names_it(&argument)
            });
            ensure!(is_given, InvalidArgument, "{key} is set, but the command names no file {file:?}");
        }
        Ok(())
    }
}
