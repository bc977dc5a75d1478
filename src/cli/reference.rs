//! The options table, as `--help` and as docs/options.md.

use tmlp::base::settings::{Architecture, Description, Preset, Settings, method_defaults};

pub fn help() -> String {
    let mut text = String::from("Options for --set, with their defaults:\n");
    for group in Settings::describe().chunk_by(|a, b| a.group == b.group) {
        text += &format!("\n{}\n", group[0].group);
        for Description { key, default, accepts, help, .. } in group {
            text += &format!("  {key}={default}  ({accepts})\n      {help}\n");
        }
    }
    text
}

pub fn markdown() -> String {
    let mut text = String::from(
        "# Options\n\n<!-- Generated from src/base/settings/table.rs by `make generate`. -->\n\n\
         Set them with `--set KEY=VALUE` or `tmlp_options_set`. An unknown key or a value out of range is an error. One set \
         of options can serve every call: each reads the keys that concern it.\n",
    );
    for group in Settings::describe().chunk_by(|a, b| a.group == b.group) {
        text += &format!("\n## {}\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n", group[0].group);
        for Description { key, default, accepts, help, .. } in group {
            text += &format!("| `{key}` | {default} | {accepts} | {help} |\n");
        }
    }
    text += "\n## Defaults of the papers' methods\n\n| With | These defaults change |\n|---|---|\n";
    let methods = [Architecture::LayerGcn, Architecture::LightGcn, Architecture::Bpr]
        .map(|model| (format!("model={model}"), model, Preset::Default));
    for (name, model, preset) in
        [("preset=paper".to_owned(), Architecture::Tmlp, Preset::Paper)].into_iter().chain(methods)
    {
        let changes: Vec<_> =
            method_defaults(model, preset).iter().map(|(key, value)| format!("`{key}={value}`")).collect();
        text += &format!("| `{name}` | {} |\n", changes.join(", "));
    }
    text.trim_end().to_owned()
}
