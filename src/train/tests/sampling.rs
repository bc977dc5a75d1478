//! The random choices of an epoch.

use super::problems::{ProblemSize, with_random_problem};
use crate::{
    Result,
    train::{
        plan::{DROPPED, Plan},
        problem::Problem,
    },
};

/// For each interaction that the epoch drops, its item's number of users.
fn dropped_degrees(problem: &Problem, epoch: usize) -> Result<Vec<usize>> {
    let plan = Plan::draw(problem, epoch)?;
    let labelled = problem.histories.values().iter().zip(&plan.labels);
    let dropped = labelled.filter(|&(_, &label)| label >= DROPPED);
    Ok(dropped.map(|(&item, _)| problem.adjacency.get(problem.item_node(item)).len()).collect())
}

#[test]
fn degree_drop_spares_the_edges_of_rare_items_on_every_other_epoch() {
    let size = ProblemSize { users: 3000, items: 3000 };
    with_random_problem("model=layergcn edge_dropout=0.5", size, |problem, _, _| {
        let mut mean_degrees = Vec::new();
        for epoch in 0..4 {
            let degrees = dropped_degrees(problem, epoch)?;
            assert_eq!(degrees.len(), problem.interactions().div_ceil(2));
            mean_degrees.push(degrees.iter().sum::<usize>() as f64 / degrees.len() as f64);
        }
        assert!(mean_degrees[0] > mean_degrees[1] + 0.2, "{mean_degrees:?}");
        assert!(mean_degrees[2] > mean_degrees[3] + 0.2, "{mean_degrees:?}");
        Ok(())
    });
}
