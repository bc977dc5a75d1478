//! A score that at least N items are known to reach.

use crate::kernels::{float, vectorized};

/// Halving the range of scores this often separates all but near ties, which selection then handles.
const BISECTIONS: usize = 12;

/// `Vec::retain` without a branch, for tests that go either way.
#[inline]
pub fn retain<T: Copy>(values: &mut Vec<T>, keeps: impl Fn(&T) -> bool) {
    let all = &mut values[..];
    let mut kept = 0;
    for at in 0..all.len() {
        let value = all[at];
        all[kept] = value;
        kept += usize::from(keeps(&value));
    }
    values.truncate(kept);
}

/// Kept by counting and bisection, which vectorise, where a heap would mispredict a branch at every level.
#[derive(Debug, Default)]
pub struct Threshold {
    pub value: f32,
    wanted: usize,
    /// Lower bounds of distinct items' scores.
    pub floors: Vec<f32>,
}

impl Threshold {
    pub fn reset(&mut self, wanted: usize) {
        self.value = f32::NEG_INFINITY;
        self.wanted = wanted;
        self.floors.clear();
    }

    /// Raises the value to about the N-th highest floor, and drops the floors below it.
    pub fn raise(&mut self) {
        let wanted = self.wanted;
        let is_known = self.value > f32::NEG_INFINITY;
        if is_known {
            retain(&mut self.floors, |&floor| floor >= self.value);
        }
        // A few more than are wanted would raise it too little to pay.
        let enough = if is_known { wanted + wanted / 2 } else { wanted };
        if self.floors.len() < enough {
            return;
        }
        let count = self.floors.len();
        let lowest = if is_known { self.value } else { lowest(&self.floors) };
        // Padding to whole SIMD registers, with a value that never counts, spares each count a scalar loop at its end.
        self.floors.resize(count.next_multiple_of(16), f32::NEG_INFINITY);
        self.value = bisect(&self.floors, lowest, wanted);
        self.floors.truncate(count);
        retain(&mut self.floors, |&floor| floor >= self.value);
        // Ties and wildly different magnitudes defeat bisection.
        if self.floors.len() > 2 * wanted {
            self.value = *self.floors.select_nth_unstable_by(wanted - 1, |a, b| b.total_cmp(a)).1;
            self.floors.truncate(wanted);
        }
    }
}

vectorized! {
    fn lowest(floors: &[f32]) -> f32 {
        -float::max_by(floors, |floor| -floor)
    }

    /// A value, no lower than `known`, that `wanted` floors or slightly more reach.
    fn bisect(floors: &[f32], known: f32, wanted: usize) -> f32 {
        let mut low = known;
        let mut high = float::max_by(floors, |floor| floor);
        for _ in 0..BISECTIONS {
            let middle = low / 2.0 + high / 2.0;
            let count = float::count_reaching(floors, middle);
            let is_reached = count >= wanted;
            low = if is_reached { middle } else { low };
            high = if is_reached { high } else { middle };
            if (wanted..=wanted + wanted / 5).contains(&count) {
                break;
            }
        }
        low.max(known)
    }
}
