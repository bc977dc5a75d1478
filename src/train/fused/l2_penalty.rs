//! The L2 penalty: the sum, over each interaction's user, each positive and each negative of a step, of
//!
//! ```text
//! weight × ½ ‖its row of the embedding table‖²
//! ```

use crate::{
    Matrix,
    kernels::float,
    train::{
        backend::{ITEMS, USERS, Weights},
        plan::Step,
        problem::Problem,
    },
};

pub fn add_gradient(weight: f32, problem: &Problem, step: &Step, weights: &Weights<Matrix>, gradient: &mut Matrix) {
    for (index, _) in step.positives.pairs() {
        let user = step.users[index as usize] as usize;
        float::add_scaled(gradient.row_mut(user), weight, weights[USERS].row(user));
    }
    for item in step.drawn_items() {
        let id_columns = &mut gradient.row_mut(problem.item_node(item))[problem.encoder.width..];
        float::add_scaled(id_columns, weight, weights[ITEMS].row(item as usize));
    }
}
