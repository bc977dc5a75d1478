//! Prints include/tmlp.h.

use std::{error::Error, fs, path::Path};

/// Rewrites `In<T>` and `Out<T>` as the pointers that they are; cbindgen would name a type for each.
fn with_plain_pointers(mut source: String) -> String {
    let last = |source: &str| {
        [("In<", "*const "), ("Out<", "*mut ")]
            .map(|(wrapper, pointer)| (source.rfind(wrapper), wrapper, pointer))
            .into_iter()
            .max()
    };
    while let Some((Some(start), wrapper, pointer)) = last(&source) {
        let end = start + source[start..].find('>').expect("a wrapper is closed");
        source.remove(end);
        source.replace_range(start..start + wrapper.len(), pointer);
    }
    source
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = fs::read_to_string(folder.join("src/lib.rs"))?;
    let (mut source, file) = (String::new(), tempfile::NamedTempFile::new()?);
    for module in root.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).chain(["lib"]) {
        let text = fs::read_to_string(folder.join(format!("src/{module}.rs")))?;
        let is_item = |line: &&str| !["//!", "#![", "mod ", "pub mod "].iter().any(|start| line.starts_with(start));
        source.extend(text.lines().filter(is_item).flat_map(|line| [line, "\n"]));
    }
    fs::write(&file, with_plain_pointers(source))?;
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"))?;
    cbindgen::Builder::new().with_config(config).with_src(&file).generate()?.write(std::io::stdout());
    Ok(())
}
