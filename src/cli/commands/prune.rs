//! `tmlp prune`: the pruned item graph, as a table.

use crate::{console::Console, input::DataFiles, output::check_output};
use clap::Args;
use serde_json::json;
use std::path::PathBuf;
use tmlp::{ItemGraph, Options, Result};

#[derive(Args)]
pub struct PruneArgs {
    #[command(flatten)]
    data: DataFiles,
    /// The table to write: item_id, neighbor_id, weight. The neighbours before pruning go beside it, in FILE.neighbors
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: &PruneArgs, options: &Options, console: &Console) -> Result<()> {
    check_output(&args.out, args.data.paths())?;
    let neighbors_path = ItemGraph::neighbors_path(&args.out);
    if neighbors_path.exists() {
        check_output(&neighbors_path, args.data.paths())?;
    }
    let graph = tmlp::prune(&args.data.read_content(options)?, options)?;
    graph.save(&args.out, options)?;

    let items = graph.item_count();
    let edges = graph.edge_count();
    let text = format!("{}: {edges} edges between {items} items", args.out.display());
    console.print_result(json!({"items": items, "edges": edges}), &text)
}
