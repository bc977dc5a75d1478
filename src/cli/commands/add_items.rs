//! `tmlp add-items`: adds or replaces items of a saved model.

use crate::{console::Console, input::ContentFiles, output::check_output};
use clap::Args;
use serde_json::json;
use std::path::PathBuf;
use tmlp::{Features, Model, Options, Result};

#[derive(Args)]
#[command(mut_arg("features", |argument| argument.required(true)))]
pub struct AddItemsArgs {
    model: PathBuf,
    #[command(flatten)]
    content: ContentFiles,
    /// The model file to write, which may be the one read
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

pub fn run(args: &AddItemsArgs, options: &Options, console: &Console) -> Result<()> {
    // The model isn't listed as an input, because it may be overwritten.
    check_output(&args.out, args.content.paths())?;
    let model = Model::load(&args.model, options)?;
    let features = args.content.read(options)?;
    let modalities: Vec<&Features> = features.iter().collect();
    let grown = model.add_items(&modalities, options)?;
    grown.save(&args.out, options)?;

    let items = grown.item_count();
    let text = format!("{}: {items} items", args.out.display());
    console.print_result(json!({"items": items}), &text)
}
