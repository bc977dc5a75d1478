//! The quantile of Student's t distribution that a 95% confidence interval needs.

/// The 97.5% quantile of the standard normal distribution, which Student's t approaches.
const NORMAL_QUANTILE: f64 = 1.959_963_984_540_054;

/// The quantiles for 1 to 9 degrees of freedom, where the series in [`quantile_975`] is least accurate.
const FIRST_QUANTILES: [f64; 9] =
    [12.706_205, 4.302_653, 3.182_446, 2.776_445, 2.570_582, 2.446_912, 2.364_624, 2.306_004, 2.262_157];

/// The 97.5% quantile, to within 0.0001. There must be at least one degree of freedom.
pub fn quantile_975(degrees_of_freedom: usize) -> f64 {
    if let Some(&quantile) = FIRST_QUANTILES.get(degrees_of_freedom - 1) {
        return quantile;
    }
    // The Cornish-Fisher expansion around the normal quantile, in powers of 1/n.
    let n = degrees_of_freedom as f64;
    let z = NORMAL_QUANTILE;
    let g1 = (z.powi(3) + z) / 4.0;
    let g2 = (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0;
    let g3 = (3.0 * z.powi(7) + 19.0 * z.powi(5) + 17.0 * z.powi(3) - 15.0 * z) / 384.0;
    let g4 = (79.0 * z.powi(9) + 776.0 * z.powi(7) + 1482.0 * z.powi(5) - 1920.0 * z.powi(3) - 945.0 * z) / 92_160.0;
    z + g1 / n + g2 / n.powi(2) + g3 / n.powi(3) + g4 / n.powi(4)
}

#[cfg(test)]
mod tests {
    use super::quantile_975;
    use std::f64::consts::FRAC_PI_2;

    #[test]
    fn quantiles_match_the_published_table() {
        // Degrees of freedom and two-sided 5% critical values, as statistical tables print them.
        let table = [
            (1, 12.706),
            (2, 4.303),
            (3, 3.182),
            (4, 2.776),
            (5, 2.571),
            (9, 2.262),
            (10, 2.228),
            (11, 2.201),
            (15, 2.131),
            (20, 2.086),
            (30, 2.042),
            (60, 2.000),
            (120, 1.980),
            (1_000_000_000, 1.960),
        ];
        for (degrees, published) in table {
            let quantile = quantile_975(degrees);
            assert!((quantile - published).abs() <= 0.0005, "{degrees} degrees: {quantile}, not {published}");
        }
    }

    /// P(|T| < t), by the midpoint rule. With t = √n tan θ, the density of θ is proportional to cosⁿ⁻¹ θ.
    fn central_probability(t: f64, degrees: usize) -> f64 {
        const STEPS: usize = 4000;
        let integral_up_to = |end: f64| {
            let step = end / STEPS as f64;
            let midpoints = (0..STEPS).map(|index| (index as f64 + 0.5) * step);
            step * midpoints.map(|angle| angle.cos().powi(degrees as i32 - 1)).sum::<f64>()
        };
        let angle = (t / (degrees as f64).sqrt()).atan();
        integral_up_to(angle) / integral_up_to(FRAC_PI_2)
    }

    #[test]
    fn the_true_quantile_is_within_the_stated_error() {
        for degrees in 1..=200 {
            let quantile = quantile_975(degrees);
            assert!(central_probability(quantile - 0.0001, degrees) < 0.95, "too high at {degrees} degrees");
            assert!(central_probability(quantile + 0.0001, degrees) > 0.95, "too low at {degrees} degrees");
        }
    }
}
