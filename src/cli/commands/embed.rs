//! `tmlp embed`: writes vectors to a `.npy` file, and their ids to a text file beside it.

use crate::{console::Console, input::ContentFiles, output::check_output};
use clap::Args;
use serde_json::json;
use std::path::{Path, PathBuf};
use tmlp::{Features, Id, Model, Options, Result, base::save, data::write, ensure};

#[derive(Args)]
#[command(mut_arg("items", |argument| argument.requires("features")))]
pub struct EmbedArgs {
    model: PathBuf,
    /// The users' vectors instead of the items'
    #[arg(long, conflicts_with_all = ["items", "features"])]
    users: bool,
    #[command(flatten)]
    content: ContentFiles,
    /// The .npy file to write; the ids go beside it, in a .txt file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

struct NamedVector<'a> {
    id: Id<'a>,
    vector: Vec<f32>,
}

pub fn run(args: &EmbedArgs, options: &Options, console: &Console) -> Result<()> {
    let vector_file = &args.out;
    let id_file = &vector_file.with_extension("txt");
    ensure!(
        id_file != vector_file,
        InvalidArgument,
        "{}: the ids are written under this name; end --out in .npy",
        vector_file.display()
    );
    for file in [vector_file, id_file] {
        check_output(file, args.content.paths().chain([&args.model]))?;
    }
    let model = Model::load(&args.model, options)?;
    let features = args.content.read(options)?;

    if features.is_empty() {
        let wants_content = options.pairs().any(|pair| pair == ("space", "content"));
        ensure!(!wants_content, InvalidArgument, "space=content needs --features");
        let rows = if args.users { stored_users(&model)? } else { stored_items(&model) };
        return write_files(&rows, vector_file, id_file, console);
    }

    let modalities: Vec<&Features> = features.iter().collect();
    let (ids, vectors) = model.embed_items(&modalities, options)?;
    let rows: Vec<_> =
        ids.iter().zip(vectors.iter()).map(|(id, vector)| NamedVector { id, vector: vector.to_vec() }).collect();
    write_files(&rows, vector_file, id_file, console)
}

fn stored_users(model: &Model) -> Result<Vec<NamedVector<'_>>> {
    ensure!(model.user_count() > 0, Unsupported, "the model stores no users");
    let user = |row| Some(NamedVector { id: model.user_id(row)?.into(), vector: model.user_vector(row)? });
    Ok((0..).map_while(user).collect())
}

fn stored_items(model: &Model) -> Vec<NamedVector<'_>> {
    let item = |row| Some(NamedVector { id: model.item_id(row)?.into(), vector: model.item_vector(row)? });
    (0..).map_while(item).collect()
}

fn write_files(rows: &[NamedVector], vector_file: &Path, id_file: &Path, console: &Console) -> Result<()> {
    let count = rows.len();
    let width = rows[0].vector.len();
    save::atomically(vector_file, |file| write::npy(file, width, rows.iter().map(|row| &row.vector[..])))?;
    save::atomically(id_file, |file| write::ids(file, rows.iter().map(|row| row.id)))?;

    let text = format!("{}: {count} × {width}; ids in {}", vector_file.display(), id_file.display());
    console.print_result(json!({"rows": count, "width": width}), &text)
}
