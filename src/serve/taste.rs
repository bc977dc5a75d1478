//! From whom a query is for, to a vector and a history.

use super::{Model, Query, answer::Outcome, scratch::QueryState};
use crate::{Result, base::limits, ensure, error, kernels::float, model::artifact::BIAS_INPUT};

impl Model {
    /// Sets the slate's vector and history, or marks it for the popularity fallback.
    pub(super) fn find_taste(&self, query: &Query, slate: &mut QueryState) -> Result<()> {
        let QueryState { search, history, outcome, .. } = slate;
        let (vector, users) = (&mut search.vector, &self.artifact.trained.users);
        let personal = query.user.is_some() || query.history.is_some();
        let kinds = usize::from(personal) + usize::from(query.like.is_some()) + usize::from(query.vector.is_some());
        ensure!(
            kinds == 1 || kinds == 0 && query.fallback,
            InvalidArgument,
            "a query needs one of: a user or a history or both, an item to be like, a vector"
        );
        *outcome = Outcome::default();
        history.clear();
        vector.clear();
        if let Some(given) = query.vector {
            ensure!(
                given.len() == self.width(),
                InvalidArgument,
                "the vector has {} numbers, but the model's have {}",
                given.len(),
                self.width()
            );
            let length = float::length(given);
            ensure!(
                length <= limits::NORM,
                InvalidArgument,
                "the vector's length is {length:e}; it must be finite and at most {:e}",
                limits::NORM
            );
            vector.extend_from_slice(given);
            return Ok(());
        }

        let user = query.user.and_then(|id| users.ids.row(id));
        let stored = user.map_or(&[][..], |row| users.histories.get(row as usize));
        let listed = query.history.into_iter().flat_map(|list| list.iter()).chain(query.like);
        history.try_reserve(listed.size_hint().0 + stored.len())?;
        for id in listed {
            match self.artifact.item_row(id) {
                Some(row) if stored.binary_search(&row).is_err() => history.push(row),
                Some(_) => {}
                None => outcome.unknown_history += 1,
            }
        }
        history.sort_unstable();
        history.dedup();
        outcome.unknown_user = query.user.is_some() && user.is_none();
        if user.is_none() && history.is_empty() {
            outcome.fallback = query.fallback;
            return if query.fallback { Ok(()) } else { Err(self.not_found(query)) };
        }

        let own = user.map_or(&[][..], |row| users.vectors.row(row as usize));
        if history.is_empty() {
            vector.extend_from_slice(own);
            history.extend_from_slice(stored);
            return Ok(());
        }
        vector.resize(self.width(), 0.0);
        let artifact = &self.artifact;
        if artifact.trained.biased && query.like.is_none() {
            vector[self.width() - 1] = BIAS_INPUT;
        }
        let direction = &mut vector[..self.width() - usize::from(artifact.trained.biased)];
        history.iter().take(8).for_each(|&item| float::prefetch(artifact.vector(item)));
        history
            .iter()
            .for_each(|&item| float::add_direction(direction, 1.0, artifact.direction(artifact.vector(item))));
        float::normalize(direction);
        if user.is_some() {
            // New items move the stored vector by their share of the whole history, and leave its length alone.
            let (own, share) =
                (artifact.direction(own), history.len() as f64 / (history.len() + stored.len().max(1)) as f64);
            float::add_direction(direction, (1.0 - share) / share, own);
            float::normalize(direction);
            float::scale(direction, Some(float::length(own)).filter(|&length| length > 0.0).unwrap_or(1.0) as f32);
            history.extend_from_slice(stored);
            history.sort_unstable();
        }
        Ok(())
    }

    #[cold]
    fn not_found(&self, query: &Query) -> crate::Error {
        let stores = if self.user_count() == 0 { " (which stores no users)" } else { "" };
        match (query.user, query.like, query.history) {
            (_, Some(item), _) => error!(NotFound, "the item \"{item}\" is not in the model"),
            (Some(user), _, None) => error!(NotFound, "the user \"{user}\" is not in the model{stores}"),
            (Some(user), _, _) => {
                error!(NotFound, "neither the user \"{user}\" nor any item of the history is in the model{stores}")
            }
            _ => error!(NotFound, "no item of the history is in the model"),
        }
    }
}
