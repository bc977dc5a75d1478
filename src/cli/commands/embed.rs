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

/// Where the vectors and their ids go.
struct Output<'a> {
    vector_file: &'a Path,
    id_file: &'a Path,
    console: &'a Console,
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
    let output = Output { vector_file, id_file, console };

    if !features.is_empty() {
        let modalities: Vec<&Features> = features.iter().collect();
        let (ids, vectors) = model.embed_items(&modalities, options)?;
        return output.write(ids.iter(), vectors.width(), vectors.iter());
    }
    let wants_content = options.pairs().any(|pair| pair == ("space", "content"));
    ensure!(!wants_content, InvalidArgument, "space=content needs --features");
    if args.users {
        ensure!(model.user_count() > 0, Unsupported, "the model stores no users");
        let rows = 0..model.user_count() as u32;
        let ids = rows.clone().filter_map(|row| model.user_id(row)).map(Id::Bytes);
        return output.write(ids, model.width(), rows.map(|row| model.user_vector(row).unwrap_or_default()));
    }
    let rows = 0..model.item_count() as u32;
    let ids = rows.clone().filter_map(|row| model.item_id(row)).map(Id::Bytes);
    output.write(ids, model.width(), rows.map(|row| model.item_vector(row).unwrap_or_default()))
}

impl Output<'_> {
    fn write<'a>(
        &self,
        ids: impl Iterator<Item = Id<'a>>,
        width: usize,
        vectors: impl ExactSizeIterator<Item: AsRef<[f32]>>,
    ) -> Result<()> {
        let count = vectors.len();
        save::atomically(self.vector_file, |file| write::npy(file, width, vectors))?;
        save::atomically(self.id_file, |file| write::ids(file, ids))?;

        let text = format!("{}: {count} × {width}; ids in {}", self.vector_file.display(), self.id_file.display());
        self.console.print_result(json!({"rows": count, "width": width}), &text)
    }
}
