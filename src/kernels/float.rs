//! f32 loops. Those marked `inline(always)` take the instruction set of the `vectorized!` function that calls them.

use super::vectorized;

const LANES: usize = 16;

/// Folds pairs of numbers in 16 independent lanes, then joins the lanes in a fixed order.
#[inline(always)]
fn fold<T: Copy>(a: &[f32], b: &[f32], start: T, term: impl Fn(f32, f32) -> T, join: impl Fn(T, T) -> T) -> T {
    let ((whole_a, rest_a), (whole_b, rest_b)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [start; LANES];
    for (a, b) in whole_a.iter().zip(whole_b) {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Without this barrier the compiler vectorises the loop above only as wide as the last steps below.
    let lanes = std::hint::black_box(lanes);
    let quarter = |at: usize| join(join(lanes[at], lanes[at + 8]), join(lanes[at + 4], lanes[at + 12]));
    let total = join(join(quarter(0), quarter(2)), join(quarter(1), quarter(3)));
    rest_a.iter().zip(rest_b).fold(total, |total, (&a, &b)| join(total, term(a, b)))
}

/// The sum of `term` over pairs of numbers.
#[inline(always)]
pub fn sum_by(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    fold(a, b, 0.0, term, |x, y| x + y)
}

/// The canonical dot product: the same bits on every processor, and in either order of its arguments.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_by(a, b, |x, y| x * y)
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    sum_by(values, values, |x, _| x)
}

/// The largest `term` of the values.
#[inline(always)]
pub fn max_by(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold(values, values, f32::NEG_INFINITY, |x, _| term(x), |x, y| if x > y { x } else { y })
}

#[inline(always)]
pub fn count_reaching(values: &[f32], least: f32) -> usize {
    let (whole, rest) = values.as_chunks::<LANES>();
    let mut lanes = [0u32; LANES];
    for values in whole {
        for lane in 0..LANES {
            lanes[lane] += u32::from(values[lane] >= least);
        }
    }
    lanes.iter().sum::<u32>() as usize + rest.iter().filter(|&&value| value >= least).count()
}

#[inline(always)]
pub fn scale(values: &mut [f32], factor: f32) {
    values.iter_mut().for_each(|value| *value *= factor);
}

#[inline(always)]
pub fn add_scaled(target: &mut [f32], factor: f32, source: &[f32]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target += factor * source);
}

/// Adds the weighted rows of `source`, whose rows are as wide as `target`.
#[inline(always)]
pub fn add_rows(target: &mut [f32], source: &[f32], rows: impl Iterator<Item = (u32, f32)> + Clone) {
    let (width, mut done) = (target.len(), 0);
    // Fixed widths keep the running sums in registers.
    macro_rules! columns {
        ($($count:literal),+) => {$(
            while let Some(part) = target[done..].first_chunk_mut::<$count>() {
                let mut sums = *part;
                for (row, weight) in rows.clone() {
                    let values = &source[row as usize * width + done..][..$count];
                    for column in 0..$count {
                        sums[column] += weight * values[column];
                    }
                }
                *part = sums;
                done += $count;
            }
        )+};
    }
    columns!(192, 64, 16, 1);
}

/// Adding this leaves a small number's nearest integer in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;

/// eˣ to about two parts in ten million, without branches or calls, so that loops over it vectorise.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // The floor keeps later products clear of subnormal numbers, which are slow.
    let x = x.clamp(-60.0, 88.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let r = x - twos * (355.0 / 512.0) + twos * 2.121_944_4e-4;
    let series =
        [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].into_iter().fold(1.0 / 720.0, |sum, term| sum * r + term);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// Asks for `values` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in values.chunks((64 / size_of::<T>()).max(1)) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch changes no memory.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    let _ = values;
}

vectorized! {
    /// [`dot`] for callers that aren't vectorised themselves.
    pub fn score(a: &[f32], b: &[f32]) -> f32 {
        dot(a, b)
    }

    /// The Euclidean length, in f64 so that no f32 overflows or underflows.
    pub fn length(values: &[f32]) -> f64 {
        fold(values, values, 0.0, |x, _| f64::from(x) * f64::from(x), |x, y| x + y).sqrt()
    }

    /// Scales to length one, leaving zeros as they are, and returns the length before.
    pub fn normalize(values: &mut [f32]) -> f64 {
        let length = length(values);
        if length > 0.0 {
            let factor = length.recip();
            values.iter_mut().for_each(|value| *value = (f64::from(*value) * factor) as f32);
        }
        length
    }

    /// Adds `source` scaled to the given length.
    pub fn add_direction(target: &mut [f32], new_length: f64, source: &[f32]) {
        let length = length(source);
        if length > 0.0 {
            let factor = new_length / length;
            target.iter_mut().zip(source).for_each(|(target, &source)| *target += (f64::from(source) * factor) as f32);
        }
    }

    /// Zero if either is.
    pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
        f64::from(dot(a, b)) / (length(a) * length(b)).max(f64::MIN_POSITIVE)
    }

    /// The largest magnitude.
    pub fn peak(values: &[f32]) -> f32 {
        max_by(values, f32::abs).max(0.0)
    }

    /// `product` = `vector` × `matrix`, for a row-major matrix as wide as `product`.
    pub fn vector_times_matrix(product: &mut [f32], vector: &[f32], matrix: &[f32]) {
        product.fill(0.0);
        add_rows(product, matrix, vector.iter().enumerate().map(|(row, &weight)| (row as u32, weight)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_accurate() {
        for step in -6000..8000 {
            let x = step as f32 / 100.0;
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 5e-7, "{x}");
        }
    }

    #[test]
    fn the_dot_product_is_the_same_with_any_instruction_set() {
        let values: Vec<f32> = (0..400).map(|at| (at as f32).sin()).collect();
        for width in [1, 15, 16, 17, 192, 200] {
            let (a, b) = (&values[..width], &values[200..200 + width]);
            assert_eq!(score(a, b), dot(b, a));
            let exact: f64 = a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
            assert!((f64::from(score(a, b)) - exact).abs() < 1e-4);
        }
    }
}
