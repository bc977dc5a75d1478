//! `tmlp add-items`: adds items to a saved model, and updates those that it has.

use crate::{
    console::Console,
    input::{CatalogFile, ContentFiles},
    output::check_output,
};
use clap::{ArgGroup, Args};
use serde_json::json;
use std::path::PathBuf;
use tmlp::{Features, Model, Options, Result};

#[derive(Args)]
#[command(group(ArgGroup::new("what").args(["catalog", "features"]).required(true).multiple(true)))]
pub struct AddItemsArgs {
    model: PathBuf,
    #[command(flatten)]
    products: CatalogFile,
    #[command(flatten)]
    content: ContentFiles,
    /// The model file to write, which may be the one read
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

pub fn run(args: &AddItemsArgs, options: &Options, console: &Console) -> Result<()> {
    // The model isn't listed as an input, because it may be overwritten.
    check_output(&args.out, args.content.paths().chain(&args.products.catalog))?;
    let model = Model::load(&args.model, options)?;
    let features = args.content.read(options)?;
    let modalities: Vec<&Features> = features.iter().collect();
    let grown = match args.products.read(options)? {
        Some(catalog) => model.add_catalog(&catalog, &modalities, options)?,
        None => model.add_items(&modalities, options)?,
    };
    grown.save(&args.out, options)?;

    let items = grown.item_count();
    let text = format!("{}: {items} items", args.out.display());
    console.print_result(json!({"items": items}), &text)
}
