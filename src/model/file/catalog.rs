//! The parts of a model file that come from a catalog: the attributes, and the transforms of its text.

use super::load::ensure_fits;
use crate::{
    Result,
    base::lists::Lists,
    container::{Reader, Writer},
    data::{
        assortment::ABSENT,
        catalog::Schema,
        text::{TermSource, TextTransform, Vocabulary},
    },
    model::attributes::{Attribute, Attributes, Titles, Values},
};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct TextManifest {
    name: String,
    sources: Vec<TermSource>,
}

/// The schema says which attributes there are, and in which order. `titles` are the attributes' own, as lists.
pub fn write_attributes<'a>(writer: &mut Writer<'a>, attributes: &'a Attributes, titles: &'a Lists<u8>) {
    writer.lists("titles", titles);
    for (number, attribute) in attributes.columns.iter().enumerate() {
        let name = format!("attribute{number}");
        match &attribute.values {
            Values::Numbers(numbers) => writer.array(&name, numbers),
            Values::Labels { names, codes } => {
                writer.ids(&format!("{name}.names"), names);
                writer.array(&name, codes);
            }
            Values::LabelLists { names, codes } => {
                writer.ids(&format!("{name}.names"), names);
                writer.lists(&name, codes);
            }
        }
    }
}

pub fn read_attributes(reader: Reader, schema: Schema, item_count: usize) -> Result<Attributes> {
    if schema.columns.is_empty() {
        return Ok(Attributes::default());
    }
    let mut columns = Vec::new();
    for column in &schema.columns {
        if let Some(kind) = Values::empty(column.role) {
            let values = read_values(reader, &format!("attribute{}", columns.len()), &kind, item_count)?;
            columns.push(Attribute::new(&column.name, column.role, values));
        }
    }
    let titles = Titles::from_lists(&reader.lists("titles", |_| true)?)?;
    Ok(Attributes::new(schema, columns, titles))
}

fn read_values(reader: Reader, name: &str, kind: &Values, item_count: usize) -> Result<Values> {
    let read_names = || reader.ids(&format!("{name}.names"));
    let (values, rows) = match kind {
        Values::Numbers(_) => {
            let numbers: Vec<f64> = reader.array(name)?;
            let rows = numbers.len();
            (Values::Numbers(numbers.into()), rows)
        }
        Values::Labels { .. } => {
            let names = read_names()?;
            let codes: Vec<u32> = reader.array(name)?;
            ensure_fits(codes.iter().all(|&code| code == ABSENT || (code as usize) < names.len()), "attributes")?;
            let rows = codes.len();
            (Values::Labels { names: names.into(), codes: codes.into() }, rows)
        }
        Values::LabelLists { .. } => {
            let names = read_names()?;
            let codes = reader.lists(name, |&code: &u32| (code as usize) < names.len())?;
            let rows = codes.len();
            (Values::LabelLists { names: names.into(), codes: codes.into() }, rows)
        }
    };
    ensure_fits(rows <= item_count, "attributes")?;
    Ok(values)
}

pub fn write_text<'a>(writer: &mut Writer<'a>, number: usize, text: &'a TextTransform) -> TextManifest {
    writer.array(&format!("text{number}.hashes"), &text.vocabulary.hashes);
    writer.array(&format!("text{number}.weights"), &text.vocabulary.weights);
    writer.matrix(&format!("text{number}.axes"), &text.axes);
    TextManifest { name: text.name.clone(), sources: text.sources.clone() }
}

pub fn read_text(reader: Reader, number: usize, manifest: TextManifest) -> Result<TextTransform> {
    let hashes: Vec<u64> = reader.array(&format!("text{number}.hashes"))?;
    let weights: Vec<f32> = reader.array(&format!("text{number}.weights"))?;
    let axes = reader.matrix(&format!("text{number}.axes"))?;
    ensure_fits(hashes.len() == weights.len() && axes.rows() > 0, "terms")?;
    let TextManifest { name, sources } = manifest;
    Ok(TextTransform { name, sources, vocabulary: Vocabulary::new(hashes, weights)?, axes })
}
