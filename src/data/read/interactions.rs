//! Interactions from a table.

use super::{
    columns::{Column, ITEM, RATING, TIME, USER},
    table::Table,
    value,
};
use crate::{
    Dataset, Id, Interactions, Options, Part, Result,
    base::{job::Job, settings::Split},
    ensure, error,
};
use std::path::Path;

/// MMRec's files say which part each row is in.
const LABEL: Column = Column::new("x_label", &[&["xlabel"]]).optional();
const PARTS: [Part; 3] = [Part::Train, Part::Valid, Part::Test];

impl Dataset {
    /// Adds a table of interactions to a part. As `Part::Train`, a file with an `x_label` column fills all three.
    pub fn read_interactions(&mut self, part: Part, path: impl AsRef<Path>, options: &Options) -> Result<()> {
        let path = path.as_ref();
        self.add_parts(Job::run(options, |job| read(path, part, job).map_err(|error| error.in_file(path)))?)
    }
}

fn read(path: &Path, part: Part, job: &Job) -> Result<Vec<(Part, Interactions)>> {
    let settings = &job.settings;
    let min_rating = settings.min_rating.0;
    // A column that this run doesn't use can't be a reason to refuse the file.
    let unused = Column::new("", &[]).optional();
    let rating = if min_rating.is_some() { RATING.named(&settings.rating_column) } else { unused };
    let times_matter = settings.split == Split::Time || settings.time_column.0.is_some();
    let columns = [
        USER.named(&settings.user_column),
        ITEM.named(&settings.item_column),
        rating,
        TIME.named(&settings.time_column),
        LABEL,
    ];
    let table = Table::open(path, columns, 4, settings.header.0)?;
    let [_, _, rated, mut timed, labelled] = table.has();
    ensure!(
        rated || min_rating.is_none() || part != Part::Train,
        BadInput,
        "min_rating is set, but there is no rating column; set rating_column"
    );

    let mut parts = PARTS.map(|_| (Interactions::default(), Vec::new()));
    let (mut low_rated, mut bad_time) = (0, None);
    table.read(job, |[user, item, rating, time, label]| {
        for (role, id) in [("user", user), ("item", item)] {
            ensure!(!id.is_empty(), BadInput, "the {role} is missing");
        }
        if let Some(least) = min_rating.filter(|_| rated)
            && value::number(rating, "rating")? < least
        {
            low_rated += 1;
            return Ok(());
        }
        let (interactions, times) = match label {
            _ if !labelled || part != Part::Train => &mut parts[part as usize],
            [digit @ b'0'..=b'2'] => &mut parts[usize::from(digit - b'0')],
            _ => return Err(error!(BadInput, "x_label is {}, not 0, 1 or 2", value::shown(label))),
        };
        if timed {
            times.try_reserve(1)?;
            match value::time(time) {
                Ok(time) => times.push(time),
                Err(cause) if times_matter => return Err(cause),
                Err(cause) => (timed, bad_time) = (false, Some(cause)),
            }
        }
        interactions.push(Id::Bytes(user), Id::Bytes(item))
    })?;

    if let Some(cause) = bad_time {
        job.warn(format!("{}: its times are not used: {cause}", path.display()))?;
    }
    if low_rated > 0 {
        job.note(format!("{}: {low_rated} interactions rated below min_rating are left out", path.display()))?;
    }
    let kept = PARTS.into_iter().zip(parts).filter(|(its, (interactions, _))| *its == part || !interactions.is_empty());
    Ok(kept
        .map(|(part, (interactions, times))| (part, Interactions { times: timed.then_some(times), ..interactions }))
        .collect())
}
