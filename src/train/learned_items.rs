//! The items that the epochs learn, numbered afresh.
//!
//! Most of a catalog may never have sold. Such items would take most of the time, and would crowd the others out of
//! every neighbourhood and every sample of negatives. So the default method leaves them out, and places them afterwards.

use super::backend::{ITEMS, Weights};
use crate::{
    Matrix, Result,
    base::{lists::Lists, memory},
    data::{
        assortment::{ABSENT, Assortment},
        log::Choices,
    },
    graph::sparse::{self, Sparse},
    search::Embeddings,
};
use std::borrow::Cow;

pub struct LearnedItems {
    /// The assortment's row of each, in order.
    rows: Vec<u32>,
    /// The reverse, with [`ABSENT`] for an item that is left out.
    positions: Vec<u32>,
}

impl LearnedItems {
    pub fn of(assortment: &Assortment) -> Result<Self> {
        let count = assortment.items.len();
        let rows = memory::collect_all((0..count as u32).filter(|&item| assortment.is_learned(item)))?;
        let mut positions = memory::collect(std::iter::repeat_n(ABSENT, count))?;
        for (position, &row) in (0..).zip(&rows) {
            positions[row as usize] = position;
        }
        Ok(Self { rows, positions })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn are_all(&self) -> bool {
        self.rows.len() == self.positions.len()
    }

    /// Every item that was chosen is a learned one.
    pub fn choices<'a>(&self, choices: &'a Choices) -> Result<Cow<'a, Choices>> {
        if self.are_all() {
            return Ok(Cow::Borrowed(choices));
        }
        let renumbered = choices.items.pairs().map(|(user, item)| (user, self.positions[item as usize]));
        Ok(Cow::Owned(Choices {
            items: Lists::group(choices.items.len(), renumbered)?,
            strengths: memory::collect(choices.strengths.iter().copied())?,
            ages: memory::collect(choices.ages.iter().copied())?,
        }))
    }

    pub fn graph<'a>(&self, graph: &'a Sparse) -> Result<Cow<'a, Sparse>> {
        if self.are_all() {
            return Ok(Cow::Borrowed(graph));
        }
        sparse::renumbered(graph, &self.positions, self.len()).map(Cow::Owned)
    }

    /// Their rows of a matrix that has one for each item.
    pub fn select<'a>(&self, matrix: &'a Matrix) -> Result<Cow<'a, Matrix>> {
        if self.are_all() { Ok(Cow::Borrowed(matrix)) } else { matrix.select(&self.rows).map(Cow::Owned) }
    }

    /// Leaves only their rows in the items' table, and returns the whole table unless that is all of them.
    pub fn narrow(&self, weights: &mut Weights<Matrix>) -> Result<Option<Matrix>> {
        let Cow::Owned(selected) = self.select(&weights[ITEMS])? else { return Ok(None) };
        Ok(Some(std::mem::replace(&mut weights[ITEMS], selected)))
    }

    /// Undoes [`Self::narrow`].
    pub fn widen(&self, weights: &mut Weights<Matrix>, whole_table: Option<Matrix>) {
        if let Some(mut table) = whole_table {
            table.set_rows(&self.rows, &weights[ITEMS]);
            weights[ITEMS] = table;
        }
    }

    /// Every item's vector and bias, given the users' vectors followed by the learned items'. The others get zeros.
    pub fn all_items(&self, vectors: &Matrix, biases: &[f32]) -> Result<Embeddings> {
        let first_item = vectors.rows() - self.len();
        let mut all = Embeddings::from(Matrix::zeros(self.positions.len(), vectors.width())?);
        for (&row, vector) in self.rows.iter().zip(vectors.iter().skip(first_item)) {
            all.vectors.row_mut(row as usize).copy_from_slice(vector);
        }
        if !biases.is_empty() {
            let bias = |&position: &u32| biases.get(position as usize).copied().unwrap_or(0.0);
            all.biases = memory::collect(self.positions.iter().map(bias))?;
        }
        Ok(all)
    }
}
