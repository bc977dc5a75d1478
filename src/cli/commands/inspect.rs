//! `tmlp inspect`: a model's description, as JSON or as an outline.

use crate::console::Console;
use clap::Args;
use serde_json::Value;
use std::path::PathBuf;
use tmlp::{Model, Options, Result};

#[derive(Args)]
pub struct InspectArgs {
    model: PathBuf,
}

pub fn run(args: &InspectArgs, options: &Options, console: &Console) -> Result<()> {
    let mut description = Model::load(&args.model, options)?.describe();
    if console.json {
        return console.print(&description.to_string());
    }

    // The figures of every epoch would swamp the outline, so it gives only their number.
    let epochs = &mut description["training"]["epochs"];
    let epoch_count = epochs.as_array().map_or(0, Vec::len);
    *epochs = epoch_count.into();

    let mut text = String::new();
    write_outline(&mut text, &description, 0);
    console.print(text.trim_end())
}

/// Writes nested values as indented `name: value` lines, leaving out empty objects and arrays.
fn write_outline(text: &mut String, value: &Value, depth: usize) {
    let indent = "  ".repeat(depth);
    for (name, child) in named_children(value) {
        let shown = match child {
            Value::Object(fields) if fields.is_empty() => continue,
            Value::Array(elements) if elements.is_empty() => continue,
            Value::Object(_) | Value::Array(_) => String::new(),
            // Text from a model file is escaped, so that it can't send control codes to the terminal.
            Value::String(string) => format!(" {}", string.escape_debug()),
            Value::Number(number) if number.is_f64() => format!(" {:.4}", number.as_f64().unwrap_or_default()),
            other => format!(" {other}"),
        };
        *text += &format!("{indent}{name}:{shown}\n");
        write_outline(text, child, depth + 1);
    }
}

/// An object's fields by their escaped names, or an array's elements numbered from one.
fn named_children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.escape_debug().to_string(), child)).collect(),
        Value::Array(elements) => (1..).map(|number: usize| number.to_string()).zip(elements).collect(),
        _ => Vec::new(),
    }
}
