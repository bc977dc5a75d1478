//! The fused update by itself.

use super::problems::{ProblemSize, with_random_problem};
use crate::{
    Matrix,
    train::{
        backend::{Backend, GradientBlock, Parameter, Rates},
        fused::Fused,
    },
};

// p = torch.tensor([1., -2.], requires_grad=True)
// optimizer = torch.optim.AdamW([p], lr=0.1, weight_decay=0.5)
// for gradient in [[0.5, -0.001], [-1., 3.]]:
//     p.grad = torch.tensor(gradient)
//     optimizer.step()
#[test]
fn the_update_is_adamw() {
    const LEARNING_RATE: f32 = 0.1;
    const WEIGHT_DECAY: f32 = 0.5;
    const AVERAGING: f32 = 0.0;
    with_random_problem("", ProblemSize { users: 5, items: 5 }, |problem, _, _| {
        let mut backend = Fused::new(problem)?;
        let value = &mut Matrix::from_slice(&[1.0, -2.0], 2)?;
        let momentum = &mut Matrix::zeros(1, 2)?;
        let variance = &mut Matrix::zeros(1, 2)?;
        let average = &mut Matrix::zeros(1, 2)?;
        for (step, gradient) in (1..).zip([[0.5, -0.001], [-1.0, 3.0]]) {
            let parameter = Parameter { value, momentum, variance, average };
            let gradient = GradientBlock { array: &Matrix::from_slice(&gradient, 2)?, first_row: 0, first_column: 0 };
            backend.update(parameter, gradient, Rates::new(step, LEARNING_RATE, WEIGHT_DECAY, AVERAGING))?;
        }
        for (found, expected) in value.values().iter().zip([0.84411, -1.78439]) {
            assert!((found - expected).abs() < 1e-5, "{found}, not {expected}");
        }
        Ok(())
    });
}
