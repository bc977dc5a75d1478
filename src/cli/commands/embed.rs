//! `tmlp embed`: writes vectors with their ids.

use crate::{console::Console, input::ContentFiles, output::check_output};
use clap::Args;
use serde_json::json;
use std::path::{Path, PathBuf};
use tmlp::{
    Features, Id, Model, Options, Result,
    base::save,
    data::write::{self, ColumnValues},
    ensure,
};

/// Rows in one row group of a Parquet file: some tens of megabytes.
const ROWS_PER_GROUP: usize = 1 << 15;
/// A file with one of these endings would be taken for what it isn't. Under any other, an array is written as `.npy`.
const OTHER_FORMATS: [&str; 9] = ["txt", "csv", "tsv", "json", "jsonl", "safetensors", "npz", "gz", "arrow"];

#[derive(Args)]
#[command(mut_arg("items", |argument| argument.requires("features")))]
pub struct EmbedArgs {
    model: PathBuf,
    /// The users' vectors instead of the items'
    #[arg(long, conflicts_with_all = ["items", "features"])]
    users: bool,
    #[command(flatten)]
    content: ContentFiles,
    /// A .parquet file, or a .npy file, beside which the ids go into a .txt file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

/// Where the vectors and their ids go.
struct Output<'a> {
    vector_file: &'a Path,
    /// `None` for Parquet, which holds the ids too.
    id_file: Option<PathBuf>,
    id_column: &'static str,
    console: &'a Console,
}

pub fn run(args: &EmbedArgs, options: &Options, console: &Console) -> Result<()> {
    let ending = args.out.extension().unwrap_or_default().to_ascii_lowercase();
    let is_other_format = OTHER_FORMATS.iter().any(|&other| ending == other);
    ensure!(!is_other_format, InvalidArgument, "{}: end --out in .npy or .parquet", args.out.display());
    let id_file = (ending != "parquet").then(|| args.out.with_extension("txt"));
    for file in id_file.iter().chain([&args.out]) {
        check_output(file, args.content.paths().chain([&args.model]))?;
    }
    let model = Model::load(&args.model, options)?;
    let features = args.content.read(options)?;
    let id_column = if args.users { "user_id" } else { "item_id" };
    let output = Output { vector_file: &args.out, id_file, id_column, console };

    if !features.is_empty() {
        let modalities: Vec<&Features> = features.iter().collect();
        let (ids, vectors) = model.embed_items(&modalities, options)?;
        let names: Vec<&[u8]> = ids.names().iter().collect();
        return output.write(&names, vectors.width(), |at| vectors.row(at).to_vec());
    }
    let wants_content = options.pairs().any(|pair| pair == ("space", "content"));
    ensure!(!wants_content, InvalidArgument, "space=content needs --features");
    if args.users {
        ensure!(model.user_count() > 0, Unsupported, "the model stores no users");
        let ids: Vec<&[u8]> = (0..model.user_count() as u32).filter_map(|row| model.user_id(row)).collect();
        return output.write(&ids, model.width(), |at| model.user_vector(at as u32).unwrap_or_default());
    }
    let rows: Vec<u32> = (0..model.item_count() as u32).filter(|&row| !model.is_removed(row)).collect();
    let ids: Vec<&[u8]> = rows.iter().filter_map(|&row| model.item_id(row)).collect();
    output.write(&ids, model.width(), |at| model.item_vector(rows[at]).unwrap_or_default())
}

impl Output<'_> {
    /// `vector_at` gives the vector for a position of `ids`.
    fn write(&self, ids: &[&[u8]], width: usize, vector_at: impl Fn(usize) -> Vec<f32>) -> Result<()> {
        let count = ids.len();
        let mut text = format!("{}: {count} × {width}", self.vector_file.display());
        if let Some(id_file) = &self.id_file {
            save::atomically(self.vector_file, |file| write::npy(file, width, (0..count).map(vector_at)))?;
            save::atomically(id_file, |file| write::ids(file, ids.iter().copied().map(Id::Bytes)))?;
            text += &format!("; ids in {}", id_file.display());
        } else {
            let groups = (0..count.max(1)).step_by(ROWS_PER_GROUP).map(|start| {
                let rows = start..count.min(start + ROWS_PER_GROUP);
                let vectors = ColumnValues::Vectors { values: rows.clone().flat_map(&vector_at).collect(), width };
                Ok(vec![(self.id_column, ColumnValues::Texts(ids[rows].to_vec())), ("vector", vectors)])
            });
            save::atomically(self.vector_file, |file| write::parquet(file, groups))?;
        }
        self.console.print_result(json!({"rows": count, "width": width}), &text)
    }
}
