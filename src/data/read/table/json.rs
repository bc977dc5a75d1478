//! JSON lines: an object for each row. The keys of an inner object are columns named `outer.inner`.

use super::batch::{Content, RowBatch, RowReader, SAMPLED_ROWS, TableFile, Wanted};
use crate::{
    Error, Result,
    base::limits::{self, LINE_BYTES},
    data::{
        catalog::cell,
        read::{columns::Header, source::Stream, value},
    },
    ensure, error,
};
use foldhash::HashMap;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt,
    io::{BufRead, BufReader, Read},
};

/// Objects inside more than this many others are no columns.
const DEEPEST: usize = 3;
/// JSON with a comment or a title above it must not pass for a table of text.
const LINES_TO_TELL: usize = 5;
/// A warning names no more keys than this.
const LISTED_KEYS: usize = 10;
const ONE_TO_A_LINE: &str =
    "tmlp reads one object to a line, as `jq -c '.[]'` and pandas' `to_json(orient=\"records\", lines=True)` write";

/// Whether text that begins with `start` is JSON lines. Other kinds of JSON are an error.
pub fn is_json(start: &[u8]) -> Result<bool> {
    let is_object = |line: &[u8]| line.starts_with(b"{\"") && line.trim_ascii_end().ends_with(b"}");
    if start.split(|&byte| byte == b'\n').take(LINES_TO_TELL).any(is_object) {
        return Ok(true);
    }
    let mut marks = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    match (marks.next(), marks.next()) {
        (Some(b'{'), Some(b'"')) => Ok(true),
        (Some(b'{'), Some(b'\'')) => {
            Err(error!(BadInput, "these are Python's dicts, not JSON; write each with json.dumps"))
        }
        (Some(b'['), Some(b'{' | b'[' | b'"')) => Err(error!(BadInput, "this is one JSON array; {ONE_TO_A_LINE}")),
        _ => Ok(false),
    }
}

/// A string that is borrowed from the line unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's keys, each with its value as written, so that a long number keeps all its digits.
struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

fn not_json(cause: serde_json::Error) -> Error {
    error!(BadInput, "this is no JSON object ({cause}); {ONE_TO_A_LINE}")
}

/// Visits each value of an object that is no object itself, with its column's name.
fn each_value<'a>(object: &'a str, prefix: &str, depth: usize, visit: &mut dyn FnMut(&str, &'a str)) -> Result<()> {
    let Fields(fields) = serde_json::from_str(object).map_err(not_json)?;
    for (Text(key), value) in fields {
        let name = if depth == 0 { key } else { Cow::Owned(format!("{prefix}.{key}")) };
        if value.get().starts_with('{') && depth < DEEPEST {
            each_value(value.get(), &name, depth + 1, visit)?;
        } else {
            visit(&name, value.get());
        }
    }
    Ok(())
}

fn is_row(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    !(line.is_empty() || line.starts_with(b"#") || line.starts_with(b"//"))
}

fn text_of(line: &[u8]) -> Result<&str> {
    std::str::from_utf8(line).map_err(|_| error!(BadInput, "this JSON is not UTF-8"))
}

/// A string without its quotes, nothing for null, and anything else as it is written.
fn unquoted(value: &str) -> Result<Cow<'_, str>> {
    match value {
        "null" => Ok("".into()),
        _ if value.starts_with('"') => Ok(serde_json::from_str::<Text>(value).map_err(not_json)?.0),
        _ => Ok(value.into()),
    }
}

pub struct JsonFile {
    input: BufReader<Stream<'static>>,
    header: Header,
    positions: HashMap<String, usize>,
    first_cells: Vec<Vec<String>>,
    wanted: Vec<Wanted>,
    line_number: u64,
    /// Keys that the first lines lack.
    late_keys: BTreeSet<String>,
}

impl JsonFile {
    /// The columns are the keys in `start`, which `stream` begins with.
    pub fn open(start: &[u8], stream: Stream<'static>) -> Result<Self> {
        let mut names = Vec::new();
        let mut positions = HashMap::default();
        let mut first_cells: Vec<Vec<String>> = Vec::new();
        let lines = (1..).zip(start.split(|&byte| byte == b'\n')).filter(|(_, line)| is_row(line));
        for (number, line) in lines.clone() {
            let mut add = |name: &str, value: &str| {
                let position = *positions.entry(name.to_owned()).or_insert(names.len());
                if position == names.len() {
                    names.push(name.to_owned());
                    first_cells.push(Vec::new());
                }
                if first_cells[position].len() < SAMPLED_ROWS {
                    first_cells[position].extend(unquoted(value).map(Cow::into_owned));
                }
            };
            let parsed = text_of(line).and_then(|line| each_value(line, "", 0, &mut add));
            parsed.map_err(|error| error.at(format_args!("line {number}")))?;
        }
        let is_by_column = lines.count() == 1
            && names.iter().all(|name| name.contains('.') || ["columns", "index", "data"].contains(&name.as_str()));
        ensure!(!is_by_column, BadInput, "this is one JSON object for the whole table; {ONE_TO_A_LINE}");
        ensure!(names.len() <= limits::WIDTH, Limit, "there are more than {} different keys", limits::WIDTH);
        Ok(Self {
            input: BufReader::new(stream),
            header: Header::named(names),
            positions,
            first_cells,
            wanted: Vec::new(),
            line_number: 0,
            late_keys: BTreeSet::new(),
        })
    }

    fn push_row(&mut self, line: &[u8], batch: &mut RowBatch) -> Result<()> {
        ensure!(line.len() <= LINE_BYTES, Limit, "the row is longer than {LINE_BYTES} bytes");
        let mut values = vec!["null"; self.header.width()];
        each_value(text_of(line)?, "", 0, &mut |name, value| match self.positions.get(name) {
            Some(&position) => values[position] = value,
            None if self.late_keys.len() < LISTED_KEYS && value != "null" => {
                self.late_keys.insert(name.to_owned());
            }
            None => {}
        })?;
        for wanted in &self.wanted {
            match wanted.position {
                Some(position) => {
                    batch.push_cell(&cell_of(values[position], wanted.content, &self.header.names[position])?)?
                }
                None => batch.push_cell(&[])?,
            }
        }
        batch.end_row(self.line_number);
        Ok(())
    }
}

fn cell_of<'a>(value: &'a str, content: Content, column: &str) -> Result<Cow<'a, [u8]>> {
    let mut bytes = Vec::new();
    if content == Content::Vector {
        value::push_vector(unquoted(value)?.as_bytes(), &mut bytes)?;
    } else if value.starts_with(['[', '{']) {
        ensure!(
            content == Content::Labels,
            BadInput,
            "the column {column:?} holds lists or records, not single values"
        );
        push_labels(value, 0, &mut bytes)?;
        bytes.pop();
    } else {
        return Ok(match unquoted(value)? {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        });
    }
    Ok(bytes.into())
}

/// The strings and integers of a list and of the lists in it, each followed by a separator.
fn push_labels(value: &str, depth: usize, bytes: &mut Vec<u8>) -> Result<()> {
    if value.starts_with('[') && depth < DEEPEST {
        for element in serde_json::from_str::<Vec<&RawValue>>(value).map_err(not_json)? {
            push_labels(element.get(), depth + 1, bytes)?;
        }
    } else if value.starts_with('"') || value.parse::<i64>().is_ok() {
        bytes.extend_from_slice(unquoted(value)?.as_bytes());
        bytes.push(cell::SEPARATOR);
    }
    Ok(())
}

impl TableFile for JsonFile {
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_cells(&self, position: usize) -> Result<Vec<String>> {
        Ok(self.first_cells[position].clone())
    }

    fn into_rows(mut self: Box<Self>, wanted: Vec<Wanted>) -> Result<Box<dyn RowReader>> {
        self.wanted = wanted;
        Ok(self)
    }
}

impl RowReader for JsonFile {
    fn fill(&mut self, batch: &mut RowBatch) -> Result<()> {
        "line".clone_into(&mut batch.row_noun);
        let mut line = Vec::new();
        while !batch.is_full() {
            line.clear();
            if self.input.by_ref().take(LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            self.line_number += 1;
            if is_row(&line) {
                self.push_row(&line, batch).map_err(|error| error.at(format_args!("line {}", self.line_number)))?;
            }
        }
        Ok(())
    }

    fn warning(&self) -> Option<String> {
        let keys = &self.late_keys;
        let text = format!("the keys {keys:?} are not read, since they are in no line of the first megabyte");
        (!keys.is_empty()).then_some(text)
    }
}
