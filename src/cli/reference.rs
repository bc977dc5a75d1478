//! The options table, as `--help` and as docs/options.md.

use tmlp::base::settings::{Architecture, Description, Preset, Settings, method_defaults};

/// The options as plain text.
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

/// The page docs/options.md.
pub fn markdown() -> String {
    let mut text = String::from(
        "# Options\n\n<!-- Generated from src/base/settings/table.rs by `make generate`. -->\n\n\
         Set them with `--set KEY=VALUE` or `tmlp_options_set`. An unknown key or a value out of range is an error. \
         One set of options can serve every call: each reads the keys that concern it.\n",
    );
    for group in Settings::describe().chunk_by(|a, b| a.group == b.group) {
        text += &format!("\n## {}\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n", group[0].group);
        for Description { key, default, accepts, help, .. } in group {
            text += &format!("| `{key}` | {default} | {accepts} | {help} |\n");
        }
    }

    text += "\n## Defaults of the papers' methods\n\n| With | These defaults change |\n|---|---|\n";
    text += &changed_defaults_row("preset=paper", Architecture::Tmlp, Preset::Paper);
    for model in [Architecture::LayerGcn, Architecture::LightGcn, Architecture::Bpr] {
        text += &changed_defaults_row(&format!("model={model}"), model, Preset::Default);
    }
    text.trim_end().to_owned()
}

fn changed_defaults_row(option: &str, model: Architecture, preset: Preset) -> String {
    let defaults = method_defaults(model, preset);
    let changes: Vec<_> = defaults.iter().map(|(key, value)| format!("`{key}={value}`")).collect();
    format!("| `{option}` | {} |\n", changes.join(", "))
}
