//! `tmlp report`: writes the HTML page on a model.

use crate::{console::Console, output::check_output};
use clap::Args;
use serde_json::json;
use std::path::PathBuf;
use tmlp::{Model, Options, Result, base::save, data::read, report};

#[derive(Args)]
pub struct ReportArgs {
    model: PathBuf,
    /// A table with an item column and a title column, for a model that was trained without a catalog
    #[arg(long, value_name = "FILE")]
    titles: Option<PathBuf>,
    /// The page to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: &ReportArgs, options: &Options, console: &Console) -> Result<()> {
    check_output(&args.out, args.titles.iter().chain([&args.model]))?;
    let titles = match &args.titles {
        Some(path) => read::titles(path, options)?,
        None => Default::default(),
    };
    let model = Model::load(&args.model, options)?;
    let page = report::page(&model, &titles, options)?;
    save::atomically(&args.out, |file| Ok(file.write_all(page.as_bytes())?))?;

    let text = format!("{}: open it in a browser", args.out.display());
    console.print_result(json!({"bytes": page.len()}), &text)
}
