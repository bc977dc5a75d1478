//! One attribute's value for each item.

use crate::{
    Id, Ids, Result,
    base::{job::Job, lists::Lists, memory, settings::Role},
    data::{
        assortment::ABSENT,
        catalog::{CatalogColumn, cell},
        read::value,
    },
    ensure,
};
use std::sync::Arc;

/// If more than this share of a column's cells can't be read, it is another column than it was taken for.
const MOST_UNREADABLE_SHARE: f64 = 0.1;

/// By row. The rows past the end have no value.
#[derive(Debug, Clone)]
pub enum Values {
    /// Numbers, flags and dates. NaN is a missing value.
    Numbers(Arc<Vec<f64>>),
    /// Each code is a row of `names`, or [`ABSENT`].
    Labels {
        names: Arc<Ids>,
        codes: Arc<Vec<u32>>,
    },
    LabelLists {
        names: Arc<Ids>,
        codes: Arc<Lists<u32>>,
    },
}

impl Values {
    /// `None` for a role that makes no attribute.
    pub fn empty(role: Role) -> Option<Self> {
        match role {
            Role::Number | Role::Flag | Role::Date => Some(Self::Numbers(Arc::default())),
            Role::Label => Some(Self::Labels { names: Arc::default(), codes: Arc::default() }),
            Role::Labels => Some(Self::LabelLists { names: Arc::default(), codes: Arc::default() }),
            Role::Item | Role::Title | Role::Text | Role::Ignore => None,
        }
    }

    /// The codes of an item's labels. Numbers have none.
    pub fn labels_of(&self, row: u32) -> &[u32] {
        let row = row as usize;
        match self {
            Self::Numbers(_) => &[],
            Self::Labels { codes, .. } => codes.get(row..=row).filter(|code| code != &[ABSENT]).unwrap_or_default(),
            Self::LabelLists { codes, .. } => codes.get_or_empty(row),
        }
    }

    /// With the column's cells at `rows`, or `None` if that changes nothing. `items` name the cells in messages.
    pub(super) fn updated(
        &self,
        role: Role,
        rows: &[u32],
        column: &CatalogColumn,
        items: &Ids,
        job: &Job,
    ) -> Result<Option<Self>> {
        let cells = rows.iter().copied().zip(column.cells.iter()).filter(|&(row, _)| row != ABSENT);
        match self {
            Self::Numbers(old) => {
                let numbers = parse_numbers(role, column, items, job)?;
                let changes = rows.iter().copied().zip(numbers).filter(|&(row, _)| row != ABSENT);
                let numbers = with_changes(old, changes, f64::NAN, |a, b| a.to_bits() == b.to_bits())?;
                Ok(numbers.map(Self::Numbers))
            }
            Self::Labels { names, codes } => {
                let mut names = names.clone();
                let mut changes = memory::with_capacity(rows.len())?;
                for (row, label) in cells {
                    changes.push((row, if label.is_empty() { ABSENT } else { code_of(&mut names, label)? }));
                }
                let codes = with_changes(codes, changes.into_iter(), ABSENT, |a, b| a == b)?;
                Ok(codes.map(|codes| Self::Labels { names, codes }))
            }
            Self::LabelLists { names, codes } => {
                let mut names = names.clone();
                let mut changed_rows = memory::with_capacity(rows.len())?;
                let mut changed_lists = Lists::default();
                for (row, list) in cells {
                    let list: Vec<u32> =
                        cell::labels(list).map(|label| code_of(&mut names, label)).collect::<Result<_>>()?;
                    if list != codes.get_or_empty(row as usize) {
                        changed_rows.push(row);
                        changed_lists.push(&list)?;
                    }
                }
                if changed_rows.is_empty() {
                    return Ok(None);
                }
                let codes =
                    codes.with_replaced(memory::collect(changed_rows.into_iter().zip(changed_lists.iter()))?)?;
                Ok(Some(Self::LabelLists { names, codes: Arc::new(codes) }))
            }
        }
    }
}

/// The names are copied only if the label is new to them.
fn code_of(names: &mut Arc<Ids>, label: &[u8]) -> Result<u32> {
    match names.row(Id::Bytes(label)) {
        Some(code) => Ok(code),
        None => {
            if Arc::get_mut(names).is_none() {
                *names = memory::TryClone::try_clone(&**names)?.into();
            }
            Arc::make_mut(names).intern(Id::Bytes(label))
        }
    }
}

/// A cell that can't be read counts as missing, with a warning.
fn parse_numbers(role: Role, column: &CatalogColumn, items: &Ids, job: &Job) -> Result<Vec<f64>> {
    let numbers = memory::collect(column.cells.iter().map(|text| cell::as_number(text, role).unwrap_or(f64::NAN)))?;
    let is_unreadable = |&at: &usize| numbers[at].is_nan() && !column.cells.get(at).is_empty();
    let unreadable = memory::collect_all((0..numbers.len()).filter(is_unreadable))?;
    if let Some(&first) = unreadable.first() {
        let count = unreadable.len();
        let text = value::quoted(column.cells.get(first));
        let complaint =
            format!("{count} cells are not a {role}, such as {text} of item \"{}\"", items.id(first as u32));
        ensure!(count as f64 <= MOST_UNREADABLE_SHARE * column.filled_cells().count() as f64, BadInput, "{complaint}");
        job.warn(format!("catalog: in {:?}, {complaint}; they count as missing", column.name))?;
    }
    Ok(numbers)
}

/// A copy with new values at some rows, or `None` if all of them are the same as before.
fn with_changes<T: Copy>(
    old: &[T],
    changes: impl Iterator<Item = (u32, T)> + Clone,
    missing: T,
    is_same: impl Fn(T, T) -> bool,
) -> Result<Option<Arc<Vec<T>>>> {
    let differs = |&(row, value): &(u32, T)| !is_same(old.get(row as usize).copied().unwrap_or(missing), value);
    let changes = changes.filter(differs);
    let Some(last_row) = changes.clone().map(|(row, _)| row as usize).max() else { return Ok(None) };
    let length = old.len().max(last_row + 1);
    let mut values = memory::with_capacity(length)?;
    values.extend_from_slice(old);
    values.resize(length, missing);
    for (row, value) in changes {
        values[row as usize] = value;
    }
    Ok(Some(Arc::new(values)))
}
