//! `tmlp topn`: recommendations for one query, or for many users.

use crate::{
    console::Console,
    histories::{self, HistoryTable},
    hit_table::{Extras, Format, HitTable, UserRows},
    output::check_output,
    rules::RuleArgs,
};
use clap::{ArgGroup, Args};
use serde_json::json;
use std::path::PathBuf;
use tmlp::{
    Answer, ErrorKind, Id, IdList, Model, Options, Outcome, Query, Result, base::save, data::write, ensure, error,
};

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
    /// Writes a table with ranks instead of printing: .parquet, .tsv, .jsonl, or .csv for spreadsheets
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: &TopnArgs, options: &Options, console: &Console) -> Result<()> {
    let rules = args.rules.rules()?;
    let format = match &args.out {
        Some(out) => {
            check_output(out, args.histories.iter().chain([&args.model]))?;
            Format::of_file(out)?
        }
        None if console.json => Format::JsonLines,
        None => Format::Tsv,
    };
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

    let listed = args.histories.as_ref().map(|path| HistoryTable::read(path, &model, options)).transpose()?;
    let audience = if let Some(table) = &listed {
        Audience::Listed(table)
    } else if args.all_users {
        ensure!(model.user_count() > 0, Unsupported, "the model stores no users");
        Audience::Stored(&model)
    } else {
        Audience::One(args.user.as_deref().unwrap_or_default())
    };
    let extras = Extras { rank: args.out.is_some(), because: args.why, title: args.titles };
    let table = HitTable::new(&model, format, extras, args.offset);
    let asker =
        Asker { model: &model, table: &table, audience: &audience, template: query, n: args.n, options, console };
    let Some(out) = &args.out else {
        return asker.write_text(|bytes| console.write(bytes));
    };

    save::atomically(out, |file| match format {
        Format::Parquet => write::parquet(file, asker.batches().map(|batch| Ok(table.columns_of(&batch?)))),
        _ => asker.write_text(|bytes| Ok(file.write_all(bytes)?)),
    })?;
    let users = audience.len();
    console.print_result(json!({"users": users}), &format!("{}: the lists of {users} users", out.display()))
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
    /// A single query, and the id of its user, if it has one.
    One(&'a str),
    /// `--all-users`: those in the model.
    Stored(&'a Model),
    /// `--histories`: those in a table.
    Listed(&'a HistoryTable),
}

impl Audience<'_> {
    fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Stored(model) => model.user_count(),
            Self::Listed(table) => table.users.len(),
        }
    }

    fn id(&self, user: usize) -> &[u8] {
        match self {
            Self::One(id) => id.as_bytes(),
            Self::Stored(model) => model.user_id(user as u32).unwrap_or_default(),
            Self::Listed(table) => table.users.name(user as u32),
        }
    }

    /// `template` for one user, with their events apart from any that the model stores.
    fn query<'q>(&'q self, user: usize, template: &Query<'q>) -> Query<'q> {
        let query = Query { user: Some(self.id(user).into()), ..*template };
        match self {
            Self::One(_) => *template,
            Self::Stored(_) => query,
            Self::Listed(table) => table.with_history(user, query),
        }
    }
}

/// Asks the model for each user of an audience.
struct Asker<'a> {
    model: &'a Model,
    table: &'a HitTable<'a>,
    audience: &'a Audience<'a>,
    /// It gets each user's own id and history.
    template: Query<'a>,
    /// Hits for each query.
    n: usize,
    options: &'a Options,
    console: &'a Console,
}

impl<'a> Asker<'a> {
    fn write_text(&self, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // The header goes out with the first batch, so that nothing is printed if the query is refused.
        let mut output = self.table.header();
        for batch in self.batches() {
            for user in batch? {
                output.extend_from_slice(&user.lines);
            }
            write(&output)?;
            output.clear();
        }
        Ok(())
    }

    /// Even without users there is one batch, for the header.
    fn batches(&self) -> impl Iterator<Item = Result<Vec<UserRows<'a>>>> {
        let lines_per_user = self.n.clamp(1, self.model.item_count());
        let batch_size = (LINES_PER_BATCH / lines_per_user).max(MIN_USERS_PER_BATCH);
        (0..self.audience.len().max(1)).step_by(batch_size).map(move |start| {
            let end = self.audience.len().min(start + batch_size);
            let mut batch: Vec<_> = (start..end).map(|user| UserRows::new(self.audience.id(user))).collect();
            let ask = |index: usize| (self.audience.query(start + index, &self.template), self.n);
            self.model.topn_batch(&mut batch, self.options, ask, |user, answer| self.deliver(user, answer))?;
            Ok(batch)
        })
    }

    /// Among many users, one of whom the model knows nothing gets a warning, and doesn't stop the others.
    fn deliver(&self, user: &mut UserRows<'a>, answer: Result<Answer>) -> Result<()> {
        let is_alone = matches!(self.audience, Audience::One(_));
        match answer {
            Ok(answer) => {
                if is_alone {
                    self.warn_of_unknown_ids(answer.outcome);
                }
                self.table.fill(user, answer)
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !is_alone => {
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
}
