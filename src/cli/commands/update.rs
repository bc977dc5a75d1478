//! `tmlp update`: changes a saved model without training. `tmlp add-items` is the same for items alone.

use crate::{
    console::Console,
    input::{CatalogFile, ContentFiles},
    output::{check_output, lock},
};
use clap::{ArgGroup, Args};
use serde_json::json;
use std::path::PathBuf;
use tmlp::{Dataset, IdList, Model, Options, Part, Result, Update, base::lists::Lists, data::read};

#[derive(Args)]
struct ItemArgs {
    model: PathBuf,
    #[command(flatten)]
    products: CatalogFile,
    #[command(flatten)]
    content: ContentFiles,
    /// The model file to write, which may be the one read
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

#[derive(Args, Default)]
struct EventArgs {
    /// New events, in any form that training takes
    #[arg(long, value_name = "FILE", num_args = 1..)]
    interactions: Vec<PathBuf>,
    /// Items never to return again: one id to a line, or a table with an item column
    #[arg(long, value_name = "FILE")]
    remove_items: Option<PathBuf>,
    /// Users to forget: one id to a line, or a table with a user column
    #[arg(long, value_name = "FILE")]
    remove_users: Option<PathBuf>,
}

#[derive(Args)]
#[command(mut_arg("items", |argument| argument.requires("features")))]
pub struct UpdateArgs {
    #[command(flatten)]
    items: ItemArgs,
    #[command(flatten)]
    events: EventArgs,
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").args(["catalog", "features"]).required(true).multiple(true)))]
pub struct AddItemsArgs {
    #[command(flatten)]
    items: ItemArgs,
}

pub fn run(args: &UpdateArgs, options: &Options, console: &Console) -> Result<()> {
    update(&args.items, &args.events, options, console)
}

pub fn add_items(args: &AddItemsArgs, options: &Options, console: &Console) -> Result<()> {
    update(&args.items, &EventArgs::default(), options, console)
}

fn packed(ids: &Lists<u8>) -> IdList<'_> {
    IdList::Packed { bytes: ids.values(), offsets: ids.offsets() }
}

fn update(args: &ItemArgs, events: &EventArgs, options: &Options, console: &Console) -> Result<()> {
    // The model isn't listed as an input, because it may be overwritten.
    let tables = events.interactions.iter().chain(&events.remove_items).chain(&events.remove_users);
    check_output(&args.out, args.content.paths().chain(&args.products.catalog).chain(tables))?;
    let _lock = lock(&args.out, console)?;
    let model = Model::load(&args.model, options)?;

    let mut dataset = Dataset::new();
    if let Some(catalog) = args.products.read(options)? {
        dataset.add_catalog(catalog)?;
    }
    for features in args.content.read(options)? {
        dataset.add_features(features)?;
    }
    for path in &events.interactions {
        model.read_interactions(&mut dataset, Part::Train, path, options)?;
    }
    let remove_items = events.remove_items.as_ref().map(|path| read::listed_items(path, options)).transpose()?;
    let remove_users = events.remove_users.as_ref().map(|path| read::listed_users(path, options)).transpose()?;
    let update = Update {
        dataset: Some(&dataset),
        remove_items: remove_items.as_ref().map(packed),
        remove_users: remove_users.as_ref().map(packed),
    };
    let updated = model.update(&update, options)?;
    updated.save(&args.out, options)?;

    let users = updated.user_count();
    let items = (0..updated.item_count() as u32).filter(|&row| !updated.is_removed(row)).count();
    let text = format!("{}: {users} users, {items} items", args.out.display());
    console.print_result(json!({"users": users, "items": items}), &text)
}
