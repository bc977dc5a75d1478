//! Gathering the rows that a loss needs, and scattering their gradient back.

use super::{
    normalize,
    parallel::{BLOCK_ROWS, blocks, per_thread},
    scratch::ScratchMatrix,
};
use crate::{Result, base::memory, kernels::float};
use rayon::prelude::*;

/// Sets `gathered` to the `chosen` rows of `table`.
pub fn gather(table: &[f32], width: usize, chosen: &[u32], gathered: &mut ScratchMatrix) -> Result<()> {
    gathered.reshape(chosen.len(), width)?;
    copy_rows(table, width, chosen, gathered.values_mut());
    Ok(())
}

fn copy_rows(table: &[f32], width: usize, chosen: &[u32], target: &mut [f32]) {
    for (target, &row) in target.chunks_exact_mut(width).zip(chosen) {
        target.copy_from_slice(&table[row as usize * width..][..width]);
    }
}

/// Some rows of a table, gathered and scaled to length one.
#[derive(Default)]
pub struct UnitRows {
    pub rows: ScratchMatrix,
    /// What each was multiplied by.
    scales: Vec<f32>,
}

impl UnitRows {
    pub fn gather(&mut self, table: &[f32], width: usize, chosen: &[u32]) -> Result<()> {
        self.rows.reshape(chosen.len(), width)?;
        memory::resize(&mut self.scales, chosen.len(), 0.0)?;
        let tasks = blocks(self.rows.values_mut(), width).zip(self.scales.par_chunks_mut(BLOCK_ROWS));
        tasks.for_each(|((first, rows), scales)| {
            copy_rows(table, width, &chosen[first..], rows);
            normalize::forward_block(rows, scales);
        });
        Ok(())
    }

    /// Turns the gradient of the unit rows into that of the rows that they came from.
    pub fn backward(&self, gradient: &mut ScratchMatrix) {
        normalize::backward(self.rows.values(), &self.scales, gradient.values_mut());
    }
}

/// Adds `factor` × one row of a source to one row of a target.
#[derive(Clone, Copy)]
pub struct RowAddition {
    pub target_row: u32,
    pub source_row: usize,
    pub factor: f32,
}

/// The backward pass of [`gather`]: adds each row of `source` to the row of `target` that `chosen` names for it.
pub fn scatter(target: &mut [f32], source: &ScratchMatrix, chosen: &[u32]) {
    let rows = chosen.iter().enumerate();
    let additions = rows.map(|(source_row, &target_row)| RowAddition { target_row, source_row, factor: 1.0 });
    scatter_scaled(target, source, additions);
}

/// Each thread owns a run of `target`'s rows, reads all `additions` and does those that fall in its run. So no row is
/// shared, and each gets its terms in order.
pub fn scatter_scaled(
    target: &mut [f32],
    source: &ScratchMatrix,
    additions: impl Iterator<Item = RowAddition> + Clone + Sync,
) {
    let width = source.width();
    let rows_per_thread = per_thread(target.len() / width);
    target.par_chunks_mut(rows_per_thread * width).enumerate().for_each(|(thread, rows)| {
        let first = thread * rows_per_thread;
        let owned = first..first + rows.len() / width;
        for addition in additions.clone() {
            let row = addition.target_row as usize;
            if owned.contains(&row) {
                let target = &mut rows[(row - first) * width..][..width];
                float::accumulate(target, addition.factor, source.row(addition.source_row));
            }
        }
    });
}
