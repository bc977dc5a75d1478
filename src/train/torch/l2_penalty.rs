//! The L2 penalty: the sum, over each interaction's user, each positive and each negative of a step, of
//!
//! ```text
//! weight × ½ ‖its row of the embedding table‖²
//! ```

use super::{
    ops::{self, NodeViews},
    step::DeviceStep,
};
use crate::{
    Result,
    train::{
        backend::{ITEMS, USERS, Weights},
        problem::Problem,
    },
};
use tch::Tensor;

pub fn add_gradient(
    weight: f32,
    problem: &Problem,
    step: &DeviceStep,
    weights: &Weights<Tensor>,
    gradient: &NodeViews,
) -> Result<()> {
    let user_of_positive = step.users.f_index_select(0, &step.positive_layout.owners)?;
    penalize_rows(weight, &weights[USERS], &user_of_positive, &gradient.users)?;

    let id_columns = ops::columns(&gradient.items, problem.encoder.width..problem.width)?;
    penalize_rows(weight, &weights[ITEMS], &step.positives, &id_columns)?;
    penalize_rows(weight, &weights[ITEMS], &step.negatives, &id_columns)
}

fn penalize_rows(weight: f32, table: &Tensor, rows: &Tensor, gradient: &Tensor) -> Result<()> {
    let slopes = table.f_index_select(0, rows)?.f_mul_scalar(f64::from(weight))?;
    ops::add_to_rows(gradient, rows, &slopes)
}
