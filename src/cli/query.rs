//! The commands that use a model.

use crate::{
    arguments::{AddItems, Embed, Report, Topn},
    console::Console,
    input::{Histories, check_output},
};
use serde_json::{Value, json};
use std::{io::Write, path::Path};
use tmlp::{Answer, ErrorKind, Id, IdList, Model, Options, Query, Result, base::save, data::write, ensure, error};

/// Rows of `--all-users` that are held in memory at a time.
const ROWS_AT_ONCE: usize = 1 << 19;

fn split_ids(list: &Option<String>) -> Result<Option<Vec<String>>> {
    let split = |text: &String| {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let records =
            reader.records().collect::<Result<Vec<_>, _>>().map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        Ok(records.iter().flatten().filter(|id| !id.is_empty()).map(str::to_owned).collect())
    };
    list.as_ref().map(split).transpose()
}

fn write_answer(
    out: &mut Vec<u8>,
    model: &Model,
    user: &[u8],
    mut answer: Answer,
    why: bool,
    json: bool,
) -> Result<()> {
    let reasons: Vec<_> = if why { answer.reasons()?.collect() } else { Vec::new() };
    let name = |row: Option<u32>| row.and_then(|row| model.item_id(row)).unwrap_or_default();
    for (at, hit) in answer.hits.iter().enumerate() {
        let (item, reason) = (name(Some(hit.row)), reasons.get(at).map(|&row| name(row)));
        if json {
            let text = String::from_utf8_lossy;
            let mut line = json!({"user_id": text(user), "item_id": text(item), "score": hit.score});
            reason.inspect(|reason| line["because"] = text(reason).into());
            writeln!(out, "{line}")?;
        } else {
            write::row(out, [user, item], hit.score, reason)?;
        }
    }
    Ok(())
}

pub fn topn(arguments: &Topn, options: &Options, console: &Console) -> Result<()> {
    let (model, &Topn { n, offset, include_seen, fallback, why, .. }) =
        (Model::load(&arguments.model, options)?, arguments);
    let lists = [split_ids(&arguments.history)?, split_ids(&arguments.exclude)?, split_ids(&arguments.candidates)?];
    let lists =
        lists.each_ref().map(|list| list.as_ref().map(|ids| ids.iter().map(String::as_str).collect::<Vec<_>>()));
    let [history, exclude, candidates] = lists.each_ref().map(|list| list.as_deref().map(IdList::Texts));
    let [user, like] = [&arguments.user, &arguments.like].map(|id| id.as_deref().map(Id::from));
    let query = Query { user, history, like, exclude, candidates, offset, include_seen, fallback, ..Query::default() };
    let mut out = Vec::new();
    if !console.json {
        writeln!(out, "user_id\titem_id\tscore{}", if why { "\tbecause" } else { "" })?;
    }
    if !arguments.all_users && arguments.histories.is_none() {
        model.with_scratch(|scratch| {
            let answer = model.topn(&query, n, scratch)?;
            let outcome = answer.outcome;
            let unknown = outcome.unknown_history + outcome.unknown_excluded + outcome.unknown_candidates;
            (unknown > 0)
                .then(|| console.remark(&format!("warning: {unknown} of the items named are not in the model")));
            outcome.unknown_user.then(|| console.remark("warning: the user is not in the model"));
            write_answer(
                &mut out,
                &model,
                arguments.user.as_deref().unwrap_or_default().as_bytes(),
                answer,
                why,
                console.json,
            )
        })?;
        return console.write(&out);
    }
    let listed = arguments.histories.as_ref().map(|path| Histories::read(path, options)).transpose()?;
    ensure!(listed.is_some() || model.user_count() > 0, Unsupported, "the model stores no users");
    let count = listed.as_ref().map_or(model.user_count(), |listed| listed.users.len());
    let user_id = |at: usize| {
        listed
            .as_ref()
            .map_or_else(|| model.user_id(at as u32).unwrap_or_default(), |listed| listed.users.name(at as u32))
    };
    let at_once = (ROWS_AT_ONCE / n.clamp(1, model.item_count())).max(64);
    for first in (0..count).step_by(at_once) {
        let mut rows: Vec<_> = (first..count.min(first + at_once)).map(|at| (user_id(at), Vec::new())).collect();
        let history = |at: usize| listed.as_ref().map(|listed| listed.items_of(at));
        let ask =
            |at: usize| (Query { user: Some(user_id(first + at).into()), history: history(first + at), ..query }, n);
        model.topn_batch(&mut rows, options, ask, |(user, text), answer| match answer {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                console.remark(&format!("warning: {cause}"));
                Ok(())
            }
            answer => write_answer(text, &model, user, answer?, why, console.json),
        })?;
        rows.iter().for_each(|(_, text)| out.extend_from_slice(text));
        console.write(&std::mem::take(&mut out))?;
    }
    console.write(&out)
}

pub fn embed(Embed { model: path, users, content, out }: &Embed, options: &Options, console: &Console) -> Result<()> {
    let id_file = out.with_extension("txt");
    ensure!(
        id_file != *out,
        InvalidArgument,
        "{}: the ids are written under this name; end --out in .npy",
        out.display()
    );
    [out, &id_file].into_iter().try_for_each(|file| check_output(file, content.files().chain([path])))?;
    let (model, features) = (Model::load(path, options)?, content.read(options)?);
    let embedded =
        (!features.is_empty()).then(|| model.embed_items(&features.iter().collect::<Vec<_>>(), options)).transpose()?;
    ensure!(
        embedded.is_some() || !options.pairs().any(|pair| pair == ("space", "content")),
        InvalidArgument,
        "space=content needs --features"
    );
    ensure!(!users || model.user_count() > 0, Unsupported, "the model stores no users");
    let rows: Vec<(Id, &[f32])> = match &embedded {
        Some((ids, vectors)) => ids.iter().zip(vectors.iter()).collect(),
        None if *users => (0..).map_while(|row| Some((model.user_id(row)?.into(), model.user_vector(row)?))).collect(),
        None => (0..).map_while(|row| Some((model.item_id(row)?.into(), model.item_vector(row)?))).collect(),
    };
    let (count, width) = (rows.len(), rows[0].1.len());
    save::atomically(out, |file| write::npy(file, width, rows.iter().map(|row| row.1)))?;
    save::atomically(&id_file, |file| write::ids(file, rows.iter().map(|row| row.0)))?;
    console.conclude(
        json!({"rows": count, "width": width}),
        &format!("{}: {count} × {width}; ids in {}", out.display(), id_file.display()),
    )
}

pub fn add_items(AddItems { model, content, out }: &AddItems, options: &Options, console: &Console) -> Result<()> {
    check_output(out, content.files())?;
    let grown = Model::load(model, options)?.add_items(&content.read(options)?.iter().collect::<Vec<_>>(), options)?;
    grown.save(out, options)?;
    console.conclude(json!({"items": grown.item_count()}), &format!("{}: {} items", out.display(), grown.item_count()))
}

pub fn report(Report { model, titles, out }: &Report, options: &Options, console: &Console) -> Result<()> {
    check_output(out, titles.iter().chain([model]))?;
    let titles = titles.as_ref().map(|path| tmlp::data::read::titles(path, options)).transpose()?.unwrap_or_default();
    let page = tmlp::report::page(&Model::load(model, options)?, &titles, options)?;
    save::atomically(out, |file| Ok(file.write_all(page.as_bytes())?))?;
    console.conclude(json!({"bytes": page.len()}), &format!("{}: open it in a browser", out.display()))
}

pub fn inspect(path: &Path, options: &Options, console: &Console) -> Result<()> {
    let mut description = Model::load(path, options)?.describe();
    if console.json {
        return console.print(&description.to_string());
    }
    description["training"]["epochs"] = description["training"]["epochs"].as_array().map_or(0, Vec::len).into();
    let mut text = String::new();
    outline(&description, 0, &mut text);
    console.print(text.trim_end())
}

/// Nested values as indented `name: value` lines.
fn outline(value: &Value, depth: usize, text: &mut String) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.escape_debug().to_string(), child)).collect(),
        Value::Array(children) => (1..).map(|number: usize| number.to_string()).zip(children).collect(),
        _ => Vec::new(),
    };
    for (name, child) in children {
        let shown = match child {
            Value::Object(fields) if fields.is_empty() => continue,
            Value::Array(children) if children.is_empty() => continue,
            Value::Object(_) | Value::Array(_) => String::new(),
            Value::String(words) => format!(" {}", words.escape_debug()),
            Value::Number(number) if number.is_f64() => format!(" {:.4}", number.as_f64().unwrap_or_default()),
            other => format!(" {other}"),
        };
        *text += &format!("{:indent$}{name}:{shown}\n", "", indent = 2 * depth);
        outline(child, depth + 1, text);
    }
}
