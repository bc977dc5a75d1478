//! The folder that a shop is written to. Its files have the names that people give their own data, so it keeps a list
//! of what it wrote, and replaces nothing else.

use crate::{Error, Result, base::save, ensure};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};
use xxhash_rust::xxh3::Xxh3;

/// It has a line for each file, with a hash of its bytes.
const LIST: &str = ".tmlp-synth";

fn line_for(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    let mut hash = Xxh3::new();
    let copied = File::open(&path).and_then(|mut file| io::copy(&mut file, &mut hash));
    copied.map_err(|cause| Error::from(cause).in_file(&path))?;
    Ok(format!("{:016x} {name}", hash.digest()))
}

/// Writes the files of these `names`, each by calling `write` with its name.
pub fn fill(folder: &Path, names: &[&str], write: impl Fn(&str, &mut dyn Write) -> Result<()>) -> Result<()> {
    fs::create_dir_all(folder).map_err(|cause| Error::from(cause).in_file(folder))?;
    let listed = fs::read_to_string(folder.join(LIST)).unwrap_or_default();
    for name in names.iter().filter(|name| folder.join(name).exists()) {
        let line = line_for(folder, name)?;
        ensure!(
            listed.lines().any(|listed| listed == line),
            InvalidArgument,
            "{}: this file is not one that `tmlp synth` wrote; choose another folder, or delete it",
            folder.join(name).display()
        );
    }

    let mut lines = String::new();
    for name in names {
        save::atomically(&folder.join(name), |out| write(name, out))?;
        lines += &format!("{}\n", line_for(folder, name)?);
    }
    save::atomically(&folder.join(LIST), |out| Ok(out.write_all(lines.as_bytes())?))
}
