//! From whom a query is for, to a vector and a history.

use super::{Model, Outcome, Query, scratch::QueryState};
use crate::{
    Error, Result,
    base::limits,
    ensure, error,
    kernels::float,
    model::recency::{Directions, WeightedHistory},
    search::{Hit, Probe},
};

fn check_kind(query: &Query) -> Result<()> {
    let is_personal = query.user.is_some() || query.history.is_some();
    let kinds = usize::from(is_personal) + usize::from(query.like.is_some()) + usize::from(query.vector.is_some());
    ensure!(
        kinds == 1 || kinds == 0 && query.fallback,
        InvalidArgument,
        "a query needs one of: a user or a history or both, an item to be like, a vector"
    );
    ensure!(is_personal || !query.buy_again, InvalidArgument, "buying again needs a user or a history");
    Ok(())
}

impl Model {
    /// Sets the state's probe and history, or marks it for the fallback.
    pub(super) fn find_profile(&self, query: &Query, state: &mut QueryState) -> Result<()> {
        check_kind(query)?;
        let QueryState { search, history, events, directions, outcome, .. } = state;
        let probe = &mut search.probe;
        history.clear();
        *outcome = Outcome { unknown_history: events.read(query, &self.artifact)?, ..Outcome::default() };
        if let Some(vector) = query.vector {
            return self.probe_with_vector(vector, probe);
        }

        let users = &self.artifact.users;
        let user = query.user.and_then(|id| users.slot(id));
        outcome.unknown_user = query.user.is_some() && user.is_none();
        if user.is_none() && events.is_empty() {
            outcome.fallback = query.fallback;
            return if query.fallback { Ok(()) } else { Err(self.not_found(query)) };
        }

        // What is popular is no more like an item for that.
        probe.bias_weight = if query.like.is_some() { 0.0 } else { 1.0 };
        let recency = self.artifact.trained.dynamics.recency;
        let clock = self.artifact.demand.clock;
        let later_events = user.map_or(&[][..], |user| users.events_since_training(user));
        let trained_user = user.filter(|&user| users.is_trained(user));
        if let Some(user) = trained_user {
            users.trained.vectors.row(user as usize).clone_into(&mut probe.vector);
            users.load_trained(user, history)?;
            recency.weigh(history, clock);
            if events.is_empty() && later_events.is_empty() {
                return Ok(());
            }
            if recency.turns_vectors() {
                recency.turn_back(&mut probe.vector, self.directions(history, directions));
            }
        }

        let stored_count = history.chosen().count();
        events.add_to(history, later_events, clock)?;
        recency.weigh(history, clock);
        let new_items = events.newly_chosen();
        if trained_user.is_none() {
            self.mean_direction(new_items, &mut probe.vector);
        } else if !new_items.is_empty() {
            let new_share = new_items.len() as f64 / (new_items.len() + stored_count.max(1)) as f64;
            // The directions are worked out afresh below, so one of their buffers is free.
            self.mean_direction(new_items, &mut directions.lately);
            blend_with_stored(&mut directions.lately, new_share, &probe.vector);
            probe.vector.copy_from_slice(&directions.lately);
        }
        // A single item has one direction, however it is weighed.
        if recency.turns_vectors() && (trained_user.is_some() || history.items.len() > 1) {
            recency.turn(&mut probe.vector, self.directions(history, directions));
        }
        Ok(())
    }

    fn directions<'a>(&self, history: &WeightedHistory, directions: &'a mut Directions) -> &'a Directions {
        self.artifact.prefetch_vectors(history.items.iter().rev().map(|item| item.row));
        directions.set(history, self.artifact.width(), |row| self.artifact.vector(row));
        directions
    }

    fn probe_with_vector(&self, vector: &[f32], probe: &mut Probe) -> Result<()> {
        let width = self.width();
        let given = vector.len();
        ensure!(given == width, InvalidArgument, "the vector has {given} numbers, but the model's have {width}");
        let length = float::length(vector);
        ensure!(
            length <= limits::NORM,
            InvalidArgument,
            "the vector's length is {length:e}; it must be finite and at most {:e}",
            limits::NORM
        );
        self.artifact.served().read_query(vector, probe);
        Ok(())
    }

    /// The normalised sum of the items' unit vectors, each times its strength.
    fn mean_direction(&self, items: &[Hit], direction: &mut Vec<f32>) {
        direction.clear();
        direction.resize(self.artifact.width(), 0.0);
        self.artifact.prefetch_vectors(items.iter().map(|item| item.row));
        for item in items {
            float::add_direction(direction, item.score.into(), self.artifact.vector(item.row));
        }
        float::normalize(direction);
    }

    #[cold]
    fn not_found(&self, query: &Query) -> Error {
        let remark = if self.user_count() == 0 { " (which stores no users)" } else { "" };
        match (query.user, query.like, query.history) {
            (_, Some(item), _) => error!(NotFound, "the item \"{item}\" is not in the model"),
            (Some(user), _, None) => error!(NotFound, "the user \"{user}\" is not in the model{remark}"),
            (Some(user), _, _) => {
                error!(NotFound, "neither the user \"{user}\" nor any item of the history is in the model{remark}")
            }
            _ => error!(NotFound, "no item of the history is in the model"),
        }
    }
}

/// Turns the unit vector of a user's new items into their stored one, moved towards it by `new_share`.
fn blend_with_stored(vector: &mut [f32], new_share: f64, stored: &[f32]) {
    float::add_direction(vector, (1.0 - new_share) / new_share, stored);
    float::normalize(vector);
    // The length sets the scale of the scores, so it stays.
    let length = float::length(stored);
    if length > 0.0 {
        float::scale(vector, length as f32);
    }
}
