//! The users and items that have only held-out interactions.
//!
//! After training, such a user's row is still random, and such an item's has only ever been pushed away.

use super::backend::{ITEMS, USERS, Weights};
use crate::{Matrix, Result, base::lists::Lists, model::popularity::Popularity};

/// Some rows of one table, as they were before training.
struct SavedRows {
    table: usize,
    rows: Vec<u32>,
    values: Matrix,
}

pub struct UntrainedRows([SavedRows; 2]);

impl UntrainedRows {
    /// `histories` are what is about to be trained on, from the weights `start`.
    pub fn save(histories: &Lists<u32>, start: &Weights<Matrix>) -> Result<Self> {
        let counts = Popularity::count(histories, start[ITEMS].rows())?;
        let users = (0..histories.len() as u32).filter(|&user| histories.get(user as usize).is_empty());
        let items = (0..counts.len() as u32).filter(|&item| counts[item as usize] == 0);
        let save = |table: usize, rows: Vec<u32>| -> Result<SavedRows> {
            Ok(SavedRows { table, values: start[table].select(&rows)?, rows })
        };
        Ok(Self([save(USERS, users.collect())?, save(ITEMS, items.collect())?]))
    }

    /// For more training, now with their interactions.
    pub fn restore(&self, weights: &mut Weights<Matrix>) {
        for saved in &self.0 {
            weights[saved.table].set_rows(&saved.rows, &saved.values);
        }
    }

    /// For aggregating without more training, so that only their neighbours describe them.
    pub fn set_to_zero(&self, weights: &mut Weights<Matrix>) {
        for saved in &self.0 {
            for &row in &saved.rows {
                weights[saved.table].row_mut(row as usize).fill(0.0);
            }
        }
    }
}
