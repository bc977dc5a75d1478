//! Prints include/tmlp.h.
//!
//! cbindgen is given one flattened copy of the public modules, in which the pointer wrappers are plain pointers.

use std::{error::Error, fs, io, path::Path};

/// Lines that start like this are valid only at the top of a file, or would make cbindgen look for other files.
const MODULE_LEVEL_PREFIXES: [&str; 4] = ["//!", "#![", "mod ", "pub mod "];

/// The public modules in the order of their declarations, which becomes the header's order.
fn public_modules(crate_root: &str) -> impl Iterator<Item = &str> {
    crate_root.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'))
}

fn append_items(source: &mut String, module: &str) {
    for line in module.lines() {
        let is_module_level = MODULE_LEVEL_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
        if !is_module_level {
            source.push_str(line);
            source.push('\n');
        }
    }
}

/// The items of the public modules and then of the crate root, as one file.
fn flattened_source(folder: &Path) -> io::Result<String> {
    let crate_root = fs::read_to_string(folder.join("lib.rs"))?;
    let mut source = String::new();
    for name in public_modules(&crate_root) {
        let module = fs::read_to_string(folder.join(format!("{name}.rs")))?;
        append_items(&mut source, &module);
    }
    append_items(&mut source, &crate_root);
    Ok(source)
}

/// Rewrites `In<T>` and `Out<T>` as the pointers that they are; cbindgen would name a type for each.
fn with_plain_pointers(mut source: String) -> String {
    // The last wrapper holds no other, so the first `>` after it is the one that closes it.
    while let Some(start) = source.rfind("In<").max(source.rfind("Out<")) {
        let pointer = if source[start..].starts_with("In<") { "*const" } else { "*mut" };
        let open = start + source[start..].find('<').expect("a wrapper is opened");
        let close = open + source[open..].find('>').expect("a wrapper is closed");
        let plain = format!("{pointer} {}", &source[open + 1..close]);
        source.replace_range(start..=close, &plain);
    }
    source
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let source = flattened_source(&folder.join("src"))?;
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, with_plain_pointers(source))?;

    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"))?;
    let header = cbindgen::Builder::new().with_config(config).with_src(&file).generate()?;
    header.write(io::stdout());
    Ok(())
}
