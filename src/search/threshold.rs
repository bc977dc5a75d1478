//! A score that at least N items are known to reach.

use crate::kernels::{float, vectorized};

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
        (self.value, self.wanted) = (f32::NEG_INFINITY, wanted);
        self.floors.clear();
    }

    /// Raises the value to about the N-th highest floor, and drops the floors below it.
    pub fn raise(&mut self) {
        let wanted = self.wanted;
        if self.floors.len() < wanted {
            return;
        }
        self.value = bisect(&self.floors, self.value, wanted);
        let (value, mut kept) = (self.value, 0);
        let floors = &mut self.floors[..];
        for at in 0..floors.len() {
            let floor = floors[at];
            floors[kept] = floor;
            kept += usize::from(floor >= value);
        }
        self.floors.truncate(kept);
        // Ties and wildly different magnitudes defeat bisection.
        if kept > 2 * wanted {
            self.value = *self.floors.select_nth_unstable_by(wanted - 1, |a, b| b.total_cmp(a)).1;
            self.floors.truncate(wanted);
        }
    }
}

vectorized! {
    /// A value, no lower than `known`, that `wanted` floors or slightly more reach.
    fn bisect(floors: &[f32], known: f32, wanted: usize) -> f32 {
        let reaching = |value: f32| float::sum_by(floors, floors, |floor, _| f32::from(floor >= value)) as usize;
        let mut low = if known > f32::NEG_INFINITY { known } else { -float::max_by(floors, |floor| -floor) };
        let mut high = float::max_by(floors, |floor| floor);
        for _ in 0..12 {
            let middle = low / 2.0 + high / 2.0;
            let count = reaching(middle);
            (low, high) = if count >= wanted { (middle, high) } else { (low, middle) };
            if (wanted..=wanted + wanted / 8).contains(&count) {
                break;
            }
        }
        low.max(known)
    }
}
