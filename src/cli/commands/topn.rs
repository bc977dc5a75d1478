//! `tmlp topn`: recommendations for one query, or for many users.

use crate::{
    console::Console,
    histories::{self, HistoryTable},
    rules::RuleArgs,
};
use clap::{ArgGroup, Args};
use serde_json::json;
use std::{io::Write, path::PathBuf};
use tmlp::{Answer, ErrorKind, Id, IdList, Model, Options, Outcome, Query, Result, data::write, ensure, error};

/// Lines of output that one batch of users may hold in memory: some tens of megabytes.
const LINES_PER_BATCH: usize = 1 << 19;
/// However long the lists are, a batch has enough users to share among the threads.
const MIN_USERS_PER_BATCH: usize = 64;

#[derive(Args)]
#[command(group(ArgGroup::new("who").required(true).multiple(true)))]
pub struct TopnArgs {
    model: PathBuf,
    /// A user from training
    #[arg(long, value_name = "ID", group = "who", allow_hyphen_values = true)]
    user: Option<String>,
    /// A session's items, or more items of --user, oldest first; quote an id that holds a comma, as in CSV
    #[arg(long, value_name = "ID,ID", group = "who", allow_hyphen_values = true)]
    history: Option<String>,
    /// The time of each item of --history, as in a log
    #[arg(long, value_name = "TIME,TIME", requires = "history", allow_hyphen_values = true)]
    times: Option<String>,
    /// An item to find similar ones to; for what is bought together with it, use --history
    #[arg(long, value_name = "ID", group = "who", conflicts_with_all = ["user", "history"], allow_hyphen_values = true)]
    like: Option<String>,
    /// Every user from training
    #[arg(long, group = "who", conflicts_with_all = ["user", "history", "like"])]
    all_users: bool,
    /// Every user in a table of interactions: sessions, new users, or known users' later items
    #[arg(long, value_name = "FILE", group = "who", conflicts_with_all = ["user", "history", "like", "all_users"])]
    histories: Option<PathBuf>,
    /// Items for each user
    #[arg(short, default_value_t = 10)]
    n: usize,
    /// Best items to skip
    #[arg(long, default_value_t = 0)]
    offset: usize,
    /// Items to leave out
    #[arg(long, value_name = "ID,ID")]
    exclude: Option<String>,
    /// The only items to consider
    #[arg(long, value_name = "ID,ID")]
    candidates: Option<String>,
    #[command(flatten)]
    rules: RuleArgs,
    /// Ranks the items of the history too, by how likely they are to be chosen again
    #[arg(long)]
    include_seen: bool,
    /// Ranks only the items that the user has chosen before
    #[arg(long, conflicts_with = "like")]
    buy_again: bool,
    /// Recommends the trending items if nothing in the query is known
    #[arg(long)]
    fallback: bool,
    /// Adds a column with the history item behind each recommendation
    #[arg(long)]
    why: bool,
    /// Adds a column with each item's title from the catalog
    #[arg(long)]
    titles: bool,
}

pub fn run(args: &TopnArgs, options: &Options, console: &Console) -> Result<()> {
    let rules = args.rules.rules()?;
    let model = Model::load(&args.model, options)?;
    ensure!(!args.titles || model.has_titles(), Unsupported, "the model has no titles; they come from --catalog");

    let history = split_ids(args.history.as_deref())?;
    let exclude = split_ids(args.exclude.as_deref())?;
    let candidates = split_ids(args.candidates.as_deref())?;
    let times = split_ids(args.times.as_deref())?.as_deref().map(histories::parse_times).transpose()?;
    let history = history.as_deref().map(as_strs);
    let exclude = exclude.as_deref().map(as_strs);
    let candidates = candidates.as_deref().map(as_strs);
    let query = Query {
        user: args.user.as_deref().map(Id::from),
        history: history.as_deref().map(IdList::Texts),
        history_times: times.as_deref(),
        like: args.like.as_deref().map(Id::from),
        exclude: exclude.as_deref().map(IdList::Texts),
        candidates: candidates.as_deref().map(IdList::Texts),
        rules: rules.as_ref(),
        offset: args.offset,
        include_seen: args.include_seen,
        buy_again: args.buy_again,
        fallback: args.fallback,
        ..Query::default()
    };

    let printer = AnswerPrinter { model: &model, console, n: args.n, with_reasons: args.why, with_titles: args.titles };
    if let Some(path) = &args.histories {
        let table = HistoryTable::read(path, options)?;
        printer.print_many(&Audience::Listed(&table), &query, options)
    } else if args.all_users {
        ensure!(model.user_count() > 0, Unsupported, "the model stores no users");
        printer.print_many(&Audience::Stored(&model), &query, options)
    } else {
        let user_id = args.user.as_deref().unwrap_or_default();
        printer.print_one(user_id.as_bytes(), &query)
    }
}

/// The ids in an argument, if it was given. It is read as CSV, so that a quoted id may hold a comma.
fn split_ids(argument: Option<&str>) -> Result<Option<Vec<String>>> {
    let Some(text) = argument else {
        return Ok(None);
    };
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let mut ids = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        ids.extend(record.iter().filter(|id| !id.is_empty()).map(str::to_owned));
    }
    Ok(Some(ids))
}

fn as_strs(ids: &[String]) -> Vec<&str> {
    ids.iter().map(String::as_str).collect()
}

/// The users to recommend for, numbered from zero.
enum Audience<'a> {
    /// `--all-users`: those in the model.
    Stored(&'a Model),
    /// `--histories`: those in a table.
    Listed(&'a HistoryTable),
}

impl Audience<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Stored(model) => model.user_count(),
            Self::Listed(table) => table.users.len(),
        }
    }

    fn id(&self, user: usize) -> &[u8] {
        match self {
            Self::Stored(model) => model.user_id(user as u32).unwrap_or_default(),
            Self::Listed(table) => table.users.name(user as u32),
        }
    }

    /// `template` for one user, with their events apart from any that the model stores.
    fn query<'q>(&'q self, user: usize, template: &Query<'q>) -> Query<'q> {
        let query = Query { user: Some(self.id(user).into()), ..*template };
        match self {
            Self::Stored(_) => query,
            Self::Listed(table) => table.with_history(user, query),
        }
    }
}

/// One user's part of the output. Threads fill these in any order, and they are printed in the users' order.
struct UserLines<'a> {
    user_id: &'a [u8],
    lines: Vec<u8>,
}

/// Asks the model, and prints a line for each hit: a row of a table, or JSON.
struct AnswerPrinter<'a> {
    model: &'a Model,
    console: &'a Console,
    /// Hits for each query.
    n: usize,
    with_reasons: bool,
    with_titles: bool,
}

impl AnswerPrinter<'_> {
    fn print_one(&self, user_id: &[u8], query: &Query) -> Result<()> {
        let mut output = self.header();
        self.model.with_scratch(|scratch| {
            let answer = self.model.topn(query, self.n, scratch)?;
            self.warn_of_unknown_ids(answer.outcome);
            self.write_answer(&mut output, user_id, answer)
        })?;
        self.console.write(&output)
    }

    /// Asks `template` for each user, with the user's own id and history.
    fn print_many(&self, audience: &Audience, template: &Query, options: &Options) -> Result<()> {
        let lines_per_user = self.n.clamp(1, self.model.item_count());
        let batch_size = (LINES_PER_BATCH / lines_per_user).max(MIN_USERS_PER_BATCH);

        // The header goes out with the first batch, so that nothing is printed if the query is refused.
        let mut output = self.header();
        for start in (0..audience.len()).step_by(batch_size) {
            let end = audience.len().min(start + batch_size);
            let mut batch: Vec<_> =
                (start..end).map(|user| UserLines { user_id: audience.id(user), lines: Vec::new() }).collect();
            let ask = |index: usize| (audience.query(start + index, template), self.n);
            self.model.topn_batch(&mut batch, options, ask, |user, answer| self.write_or_warn(user, answer))?;

            for user in &batch {
                output.extend_from_slice(&user.lines);
            }
            self.console.write(&output)?;
            output.clear();
        }
        // With no users there was no batch, and the header is still to be printed.
        self.console.write(&output)
    }

    /// A user of whom the model knows nothing gets a warning, and doesn't stop the others.
    fn write_or_warn(&self, user: &mut UserLines, answer: Result<Answer>) -> Result<()> {
        match answer {
            Ok(answer) => self.write_answer(&mut user.lines, user.user_id, answer),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.console.warn(error.message());
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn warn_of_unknown_ids(&self, outcome: Outcome) {
        let unknown_items = outcome.unknown_history + outcome.unknown_excluded + outcome.unknown_candidates;
        if unknown_items > 0 {
            self.console.warn(&format!("{unknown_items} of the items named are not in the model"));
        }
        if outcome.unknown_user {
            self.console.warn("the user is not in the model");
        }
    }

    /// The names of the columns after the score.
    fn extra_columns(&self) -> impl Iterator<Item = &'static str> {
        self.with_reasons.then_some("because").into_iter().chain(self.with_titles.then_some("title"))
    }

    fn header(&self) -> Vec<u8> {
        if self.console.json {
            return Vec::new();
        }
        let names: Vec<&str> = ["user_id", "item_id", "score"].into_iter().chain(self.extra_columns()).collect();
        format!("{}\n", names.join("\t")).into_bytes()
    }

    fn write_answer(&self, output: &mut Vec<u8>, user_id: &[u8], mut answer: Answer) -> Result<()> {
        let item_id = |row: u32| self.model.item_id(row).unwrap_or_default();
        let mut reason_ids = Vec::new();
        if self.with_reasons {
            // A hit without a reason gets an empty id, so that every row has the column.
            reason_ids.extend(answer.reasons()?.map(|reason| reason.map(item_id).unwrap_or_default()));
        }

        for (rank, hit) in answer.hits.iter().enumerate() {
            let title = self.with_titles.then(|| self.model.item_title(hit.row).unwrap_or_default());
            let extras = reason_ids.get(rank).copied().into_iter().chain(title);
            if self.console.json {
                write_json_line(output, [user_id, item_id(hit.row)], hit.score, self.extra_columns().zip(extras))?;
            } else {
                write::row(output, [user_id, item_id(hit.row)], hit.score, extras)?;
            }
        }
        Ok(())
    }
}

fn write_json_line<'a>(
    output: &mut Vec<u8>,
    [user, item]: [&[u8]; 2],
    score: f32,
    extras: impl Iterator<Item = (&'static str, &'a [u8])>,
) -> Result<()> {
    let mut line = json!({
        "user_id": String::from_utf8_lossy(user),
        "item_id": String::from_utf8_lossy(item),
        "score": score,
    });
    for (name, text) in extras {
        line[name] = String::from_utf8_lossy(text).into();
    }
    writeln!(output, "{line}")?;
    Ok(())
}
