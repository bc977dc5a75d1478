//! `tmlp synth`: writes a synthetic data set.

use crate::console::Console;
use clap::Args;
use serde_json::json;
use std::path::PathBuf;
use tmlp::{
    Options, Result,
    data::synth::{Shape, Shop},
};

#[derive(Args)]
pub struct SynthArgs {
    #[arg(long, value_name = "N", default_value_t = 5000)]
    users: usize,
    #[arg(long, value_name = "N", default_value_t = 2000)]
    items: usize,
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    interactions: usize,
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The folder for interactions.tsv, catalog.tsv, items.txt, titles.tsv, text.npy and image.npy
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: &SynthArgs, options: &Options, console: &Console) -> Result<()> {
    let SynthArgs { users, items, interactions, seed, .. } = *args;
    let shop = Shop::new(Shape { users, items, interactions, seed }, options)?;
    shop.write(&args.out)?;

    let text = format!("{}: {interactions} interactions of {users} users with {items} items", args.out.display());
    console.print_result(json!({"users": users, "items": items, "interactions": interactions}), &text)
}
