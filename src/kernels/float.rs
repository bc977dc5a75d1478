//! f32 loops. Those marked `inline(always)` take the instruction set of the `vectorized!` function that calls them.

use super::vectorized;

/// The f32s in an AVX-512 register. Every instruction set keeps this many running totals, so all add in the same order.
const LANES: usize = 16;

/// Joins `term(a[lane], b[lane])` into each lane.
#[inline(always)]
fn fold_chunk<T: Copy>(
    lanes: &mut [T; LANES],
    a: &[f32; LANES],
    b: &[f32; LANES],
    term: impl Fn(f32, f32) -> T,
    join: impl Fn(T, T) -> T,
) {
    for lane in 0..LANES {
        lanes[lane] = join(lanes[lane], term(a[lane], b[lane]));
    }
}

/// Lanes that are 8 apart are joined first, then 4, 2 and 1 apart, as when a register is halved again and again.
#[inline(always)]
fn join_lanes<T: Copy>(lanes: [T; LANES], join: impl Fn(T, T) -> T) -> T {
    // Without this barrier the compiler vectorises the caller's loop only as wide as the last steps below.
    let lanes = std::hint::black_box(lanes);
    let eight_apart = |lane: usize| join(lanes[lane], lanes[lane + 8]);
    let four_apart = |lane: usize| join(eight_apart(lane), eight_apart(lane + 4));
    let even_lanes = join(four_apart(0), four_apart(2));
    let odd_lanes = join(four_apart(1), four_apart(3));
    join(even_lanes, odd_lanes)
}

/// Reduces `term(a[i], b[i])` with `join`: first in [`LANES`] independent lanes, then across them in a fixed order.
#[inline(always)]
fn fold<T: Copy>(a: &[f32], b: &[f32], start: T, term: impl Fn(f32, f32) -> T, join: impl Fn(T, T) -> T) -> T {
    let (chunks_a, rest_a) = a.as_chunks::<LANES>();
    let (chunks_b, rest_b) = b[..a.len()].as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for (a, b) in chunks_a.iter().zip(chunks_b) {
        fold_chunk(&mut lanes, a, b, &term, &join);
    }
    let total = join_lanes(lanes, &join);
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
    // This is one instruction, where `f32::max` needs more to handle NaNs.
    let larger = |x: f32, y: f32| if x > y { x } else { y };
    fold(values, values, f32::NEG_INFINITY, |x, _| term(x), larger)
}

/// How many of the values are `least` or more.
#[inline(always)]
pub fn count_reaching(values: &[f32], least: f32) -> usize {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [0u32; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] += u32::from(chunk[lane] >= least);
        }
    }
    let in_chunks = lanes.iter().sum::<u32>() as usize;
    let in_rest = rest.iter().filter(|&&value| value >= least).count();
    in_chunks + in_rest
}

#[inline(always)]
pub fn scale(values: &mut [f32], factor: f32) {
    for value in values {
        *value *= factor;
    }
}

#[inline(always)]
pub fn add_scaled(target: &mut [f32], factor: f32, source: &[f32]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// Adds rows of the row-major `source` to `target`, which is as wide as they are. `rows` gives each row and its weight.
#[inline(always)]
pub fn add_rows(target: &mut [f32], source: &[f32], rows: impl Iterator<Item = (u32, f32)> + Clone) {
    // A strip of fixed width keeps its running sums in registers. The widest, 12 AVX-512 registers, is a whole vector
    // at the default settings: 64 numbers for each of two modalities and 64 for the embedding.
    let mut done = 0;
    done = add_strips::<192>(target, source, &rows, done);
    done = add_strips::<64>(target, source, &rows, done);
    done = add_strips::<LANES>(target, source, &rows, done);
    add_strips::<1>(target, source, &rows, done);
}

/// [`add_rows`] for as many strips of `COLUMNS` as fit from column `start` on. Returns the first column that is left.
#[inline(always)]
fn add_strips<const COLUMNS: usize>(
    target: &mut [f32],
    source: &[f32],
    rows: &(impl Iterator<Item = (u32, f32)> + Clone),
    mut start: usize,
) -> usize {
    let width = target.len();
    while let Some(strip) = target[start..].first_chunk_mut::<COLUMNS>() {
        let mut sums = *strip;
        for (row, weight) in rows.clone() {
            let values = &source[row as usize * width + start..][..COLUMNS];
            for column in 0..COLUMNS {
                sums[column] += weight * values[column];
            }
        }
        *strip = sums;
        start += COLUMNS;
    }
    start
}

/// 1.5 × 2²³, where neighbouring f32s are one apart. Adding it to a number under 2²² in magnitude rounds that number to
/// the nearest integer, and leaves the integer in the low bits of the sum.
pub const ROUNDER: f32 = 12_582_912.0;

/// eˣ to about two parts in ten million, without branches or calls, so that loops over it vectorise.
///
/// It writes x as n·ln 2 + r, with n whole and r small, so that eˣ = 2ⁿ·eʳ.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Keeps later products clear of subnormal numbers, which are slow.
    const LOWEST: f32 = -60.0;
    // The last whole number whose exponential is a finite f32.
    const HIGHEST: f32 = 88.0;
    // ln 2 is the first less the second. The first has so few bits that its product with n is exact.
    const LN_2_COARSE: f32 = 355.0 / 512.0;
    const LN_2_EXCESS: f32 = 2.121_944_4e-4;
    // The layout of an f32.
    const EXPONENT_BIAS: u32 = 127;
    const FRACTION_BITS: u32 = 23;

    let x = x.clamp(LOWEST, HIGHEST);
    let n_in_low_bits = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = n_in_low_bits - ROUNDER;
    let r = x - n * LN_2_COARSE + n * LN_2_EXCESS;

    // The Taylor series of eʳ up to r⁶, by Horner's rule.
    let mut exp_r = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        exp_r = exp_r * r + coefficient;
    }

    let two_to_n = f32::from_bits(n_in_low_bits.to_bits().wrapping_add(EXPONENT_BIAS) << FRACTION_BITS);
    exp_r * two_to_n
}

/// The natural logarithm of a positive number, to about one part in a million. Like [`exp`], it vectorises, and gives the
/// same bits on every processor.
///
/// It writes x as 2ⁿ·m with m near one, and sums the series of ln m = 2 artanh((m − 1) / (m + 1)).
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    const FRACTION_BITS: u32 = 23;
    // Counting from these bits puts m between √½ and √2.
    const LOWEST_M: i32 = std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;

    let bits = x.to_bits() as i32;
    let n = bits.wrapping_sub(LOWEST_M) >> FRACTION_BITS;
    let m = f32::from_bits(bits.wrapping_sub(n << FRACTION_BITS) as u32);
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 1.0 / 7.0;
    for coefficient in [1.0 / 5.0, 1.0 / 3.0, 1.0] {
        series = series * (s * s) + coefficient;
    }
    n as f32 * std::f32::consts::LN_2 + 2.0 * s * series
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// Asks for `values` to be brought into the cache. It does nothing on processors other than x86-64.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

        let per_line = (super::pages::CACHE_LINE / size_of::<T>()).max(1);
        for line in values.chunks(per_line) {
            // SAFETY: every x86-64 processor has SSE, and a prefetch changes no memory.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
        }
    }
}

vectorized! {
    /// [`dot`] for callers that aren't vectorised themselves.
    pub fn score(a: &[f32], b: &[f32]) -> f32 {
        dot(a, b)
    }

    /// [`add_scaled`] for callers that aren't vectorised themselves.
    pub fn accumulate(target: &mut [f32], factor: f32, source: &[f32]) {
        add_scaled(target, factor, source);
    }

    /// The bits of [`dot`] for `a` followed by `last_a`, and `b` followed by `last_b`.
    pub fn score_with_last(a: &[f32], last_a: f32, b: &[f32], last_b: f32) -> f32 {
        let (chunks_a, rest_a) = a.as_chunks::<LANES>();
        let (chunks_b, rest_b) = b[..a.len()].as_chunks::<LANES>();
        if rest_a.len() < LANES - 1 {
            return dot(a, b) + last_a * last_b;
        }
        // The last numbers complete a chunk.
        let mut lanes = [0.0; LANES];
        for (a, b) in chunks_a.iter().zip(chunks_b) {
            fold_chunk(&mut lanes, a, b, |x, y| x * y, |x, y| x + y);
        }
        for lane in 0..LANES - 1 {
            lanes[lane] += rest_a[lane] * rest_b[lane];
        }
        lanes[LANES - 1] += last_a * last_b;
        join_lanes(lanes, |x, y| x + y)
    }

    /// The Euclidean length, in f64 so that no f32 overflows or underflows.
    pub fn length(values: &[f32]) -> f64 {
        let square = |x: f32, _| f64::from(x) * f64::from(x);
        let sum_of_squares = fold(values, values, 0.0, square, |x, y| x + y);
        sum_of_squares.sqrt()
    }

    /// Scales to length one, unless all values are zero, and returns the original length.
    pub fn normalize(values: &mut [f32]) -> f64 {
        let length = length(values);
        if length > 0.0 {
            let factor = length.recip();
            for value in values {
                *value = (f64::from(*value) * factor) as f32;
            }
        }
        length
    }

    /// Adds `source` scaled to the given length, or nothing if `source` is all zeros.
    pub fn add_direction(target: &mut [f32], new_length: f64, source: &[f32]) {
        let length = length(source);
        if length > 0.0 {
            let factor = new_length / length;
            for (target, &source) in target.iter_mut().zip(source) {
                *target += (f64::from(source) * factor) as f32;
            }
        }
    }

    /// The cosine of the angle between two vectors, or zero if either is all zeros.
    pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
        let product = f64::from(dot(a, b));
        let lengths = length(a) * length(b);
        product / lengths.max(f64::MIN_POSITIVE)
    }

    /// The largest magnitude.
    pub fn peak(values: &[f32]) -> f32 {
        max_by(values, f32::abs).max(0.0)
    }

    /// `product` = `vector` × `matrix`, for a row-major matrix as wide as `product`.
    pub fn vector_times_matrix(product: &mut [f32], vector: &[f32], matrix: &[f32]) {
        product.fill(0.0);
        let weighted_rows = vector.iter().enumerate().map(|(row, &weight)| (row as u32, weight));
        add_rows(product, matrix, weighted_rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_accurate() {
        for step in -6000..8000 {
            let x = step as f32 / 100.0;
            let ratio = f64::from(exp(x)) / f64::from(x).exp();
            assert!((ratio - 1.0).abs() < 5e-7, "{x}");
        }
    }

    #[test]
    fn ln_is_accurate() {
        assert_eq!(ln(1.0), 0.0);
        for step in -6000..6000 {
            let x = (step as f32 / 100.0).exp();
            let exact = f64::from(x).ln();
            assert!((f64::from(ln(x)) - exact).abs() < 1e-6 * exact.abs().max(1.0), "{x}");
        }
    }

    #[test]
    fn the_dot_product_is_the_same_with_any_instruction_set() {
        let values: Vec<f32> = (0..400).map(|at| (at as f32).sin()).collect();
        for width in [1, 15, 16, 17, 192, 200] {
            let a = &values[..width];
            let b = &values[200..200 + width];
            // `score` runs with the best instruction set, and `dot` here with the portable one.
            assert_eq!(score(a, b), dot(b, a));
            let last = width - 1;
            assert_eq!(score_with_last(&a[..last], a[last], &b[..last], b[last]), dot(a, b));
            let exact: f64 = a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
            assert!((f64::from(score(a, b)) - exact).abs() < 1e-4);
        }
    }
}
