//! AdamW and the moving average.

use crate::{
    Result,
    train::backend::{ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON, GradientBlock, Parameter, Rates},
};
use tch::Tensor;

pub fn update(parameter: Parameter<Tensor>, block: GradientBlock<Tensor>, rates: Rates) -> Result<()> {
    let Parameter { value, momentum, variance, average } = parameter;
    let (rows, width) = value.size2()?;
    let gradient_rows = block.array.f_narrow(0, block.first_row as i64, rows)?;
    let gradient = gradient_rows.f_narrow(1, block.first_column as i64, width)?;

    let _ = momentum.f_lerp_(&gradient, f64::from(1.0 - ADAM_BETA1))?;
    let _ = variance.f_lerp_(&gradient.f_square()?, f64::from(1.0 - ADAM_BETA2))?;

    // tch's `addcdiv` takes no factor, so the step size and its sign are folded into the divisor.
    let factor = -f64::from(rates.step_size);
    let mut divisor = variance.f_sqrt()?;
    let _ = divisor.f_mul_scalar_(f64::from(rates.variance_scale) / factor)?;
    let _ = divisor.f_add_scalar_(f64::from(ADAM_EPSILON) / factor)?;
    let _ = value.f_mul_scalar_(f64::from(rates.shrink))?;
    let _ = value.f_addcdiv_(momentum, &divisor)?;

    let _ = average.f_lerp_(value, f64::from(rates.average_step))?;
    Ok(())
}
