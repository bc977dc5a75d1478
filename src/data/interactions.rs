//! Interactions as the caller gave them.

use super::{
    clock::TimeUnit,
    ids::{self, GROUP, Id, IdList, Ids},
    strengths::Strengths,
};
use crate::{
    Result,
    base::{limits, lists::Lists, memory},
    ensure,
};

/// Interactions from one source, which numbers its users and items by itself.
#[derive(Debug, Default)]
pub struct Interactions {
    pub(crate) users: Ids,
    pub(crate) items: Ids,
    /// Each interaction as a row of `users` and a row of `items`, in the order given and with any repeats.
    pub(crate) pairs: Vec<(u32, u32)>,
    /// One for each pair, if known, in microseconds since 1970.
    pub(crate) times: Option<Vec<i64>>,
    /// A quantity, rating or weight for each pair, if known; NaN where one is missing.
    pub(crate) amounts: Option<Vec<f32>>,
    pub(crate) kinds: Option<Kinds>,
    /// The least rating that was let in, if they came from a file whose ratings were filtered.
    pub(crate) min_rating: Option<f64>,
}

/// The kind of each interaction.
#[derive(Debug, Default)]
pub(crate) struct Kinds {
    /// In lower case. An interaction without a kind has the empty name.
    pub names: Vec<String>,
    /// For each interaction, a position in `names`.
    pub numbers: Vec<u8>,
}

impl Kinds {
    #[inline]
    pub fn push(&mut self, name: &[u8]) -> Result<()> {
        let name = String::from_utf8_lossy(name);
        let number = self.names.iter().position(|known| known.eq_ignore_ascii_case(&name)).unwrap_or(self.names.len());
        if number == self.names.len() {
            ensure!(number < limits::EVENT_KINDS, Limit, "there are more than {} kinds of event", limits::EVENT_KINDS);
            ensure!(name.len() <= limits::ID_BYTES, Limit, "a kind's name is longer than {} bytes", limits::ID_BYTES);
            self.names.push(name.to_ascii_lowercase());
        }
        self.numbers.try_reserve(1)?;
        self.numbers.push(number as u8);
        Ok(())
    }
}

impl Interactions {
    /// The lists run in parallel: `users[i]` chose `items[i]` at `times[i]`.
    ///
    /// Times are seconds, milliseconds, microseconds or nanoseconds since 1970; their size tells which.
    pub fn new(users: IdList, items: IdList, times: Option<&[i64]>) -> Result<Self> {
        let count = users.len();
        ensure!(items.len() == count, InvalidArgument, "there are {count} users but {} items", items.len());
        if let Some(times) = times {
            ensure!(times.len() == count, InvalidArgument, "there are {count} interactions but {} times", times.len());
        }
        check_interaction_count(count)?;

        let mut numbering = PairNumbering::default();
        numbering.numbered.pairs = memory::with_capacity(count)?;
        for (index, (user, item)) in users.iter().zip(items.iter()).enumerate() {
            let pushed = user.with_bytes(|user| item.with_bytes(|item| numbering.push(user, item)));
            pushed.map_err(|error| error.at(format_args!("interaction {index}")))?;
        }
        let mut interactions = numbering.finish()?;
        if let Some(times) = times {
            let unit = TimeUnit::of_all(times);
            interactions.times = Some(memory::collect(times.iter().map(|&count| unit.to_microseconds(count)))?);
        }
        Ok(interactions)
    }

    /// Gives each interaction a quantity, rating or weight. Zero means seen but not chosen, less takes back, and NaN
    /// means unknown.
    pub fn with_amounts(mut self, amounts: &[f32]) -> Result<Self> {
        let count = self.len();
        ensure!(
            amounts.len() == count,
            InvalidArgument,
            "there are {count} interactions but {} amounts",
            amounts.len()
        );
        for (index, amount) in amounts.iter().enumerate() {
            ensure!(!amount.is_infinite(), BadInput, "interaction {index}: the amount is infinite");
        }
        self.amounts = Some(memory::collect(amounts.iter().copied())?);
        Ok(self)
    }

    /// Gives each interaction a kind, such as "view" or "purchase". Case doesn't matter.
    pub fn with_kinds(mut self, names: IdList) -> Result<Self> {
        let count = self.len();
        ensure!(names.len() == count, InvalidArgument, "there are {count} interactions but {} kinds", names.len());
        let mut kinds = Kinds::default();
        for name in names.iter() {
            name.with_bytes(|name| kinds.push(name))?;
        }
        self.kinds = Some(kinds);
        Ok(self)
    }

    /// In microseconds since 1970.
    pub fn times(&self) -> Option<&[i64]> {
        self.times.as_deref()
    }

    pub fn amounts(&self) -> Option<&[f32]> {
        self.amounts.as_deref()
    }

    /// The kind of one interaction, in lower case; empty if it has none.
    pub fn kind(&self, index: usize) -> &str {
        self.kinds.as_ref().map_or("", |kinds| &kinds.names[usize::from(kinds.numbers[index])])
    }

    /// For each interaction, whether the user chose the item, and didn't just see it or take it back.
    pub(crate) fn choices<'a>(&'a self, strengths: &'a Strengths) -> impl Iterator<Item = bool> {
        self.strengths(strengths).map(|strength| strength > 0.0)
    }

    /// The strength of each interaction.
    pub(crate) fn strengths<'a>(&'a self, strengths: &'a Strengths) -> impl Iterator<Item = f32> {
        let names = self.kinds.iter().flat_map(|kinds| &kinds.names);
        let by_kind: Vec<f32> = names.map(|name| strengths.of_kind(name.as_str().into())).collect();
        (0..self.len()).map(move |index| {
            let of_kind = self.kinds.as_ref().map_or(1.0, |kinds| by_kind[usize::from(kinds.numbers[index])]);
            let amount = self.amounts().map_or(f32::NAN, |amounts| amounts[index]);
            strengths.with_amount(of_kind, amount)
        })
    }

    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// Each user and item, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (Id<'_>, Id<'_>)> {
        self.pairs.iter().map(|&(user, item)| (self.users.id(user), self.items.id(item)))
    }
}

/// Numbers the users and items of pairs, a group at a time.
#[derive(Default)]
pub(crate) struct PairNumbering {
    numbered: Interactions,
    waiting_users: Lists<u8>,
    waiting_items: Lists<u8>,
}

impl PairNumbering {
    pub fn len(&self) -> usize {
        self.numbered.len() + self.waiting_users.len()
    }

    #[inline]
    pub fn push(&mut self, user: &[u8], item: &[u8]) -> Result<()> {
        ensure!(self.len() < limits::INTERACTIONS, Limit, "there are more than {} interactions", limits::INTERACTIONS);
        ids::check_length(user).map_err(|error| error.at("user"))?;
        ids::check_length(item).map_err(|error| error.at("item"))?;
        self.waiting_users.push(user)?;
        self.waiting_items.push(item)?;
        if self.waiting_users.len() == GROUP { self.number_waiting() } else { Ok(()) }
    }

    fn number_waiting(&mut self) -> Result<()> {
        let mut users = [0; GROUP];
        let mut items = [0; GROUP];
        self.numbered.users.intern_group(&self.waiting_users, &mut users)?;
        self.numbered.items.intern_group(&self.waiting_items, &mut items)?;
        let count = self.waiting_users.len();
        self.numbered.pairs.try_reserve(count)?;
        self.numbered.pairs.extend(users.into_iter().zip(items).take(count));
        self.waiting_users.clear();
        self.waiting_items.clear();
        Ok(())
    }

    /// They have no times, amounts or kinds yet.
    pub fn finish(mut self) -> Result<Interactions> {
        self.number_waiting()?;
        Ok(self.numbered)
    }
}

pub(super) fn check_interaction_count(count: usize) -> Result<()> {
    let limit = limits::INTERACTIONS;
    ensure!(count <= limit, Limit, "there are {count} interactions; the limit is {limit}");
    Ok(())
}
