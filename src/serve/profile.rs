//! From whom a query is for, to a vector and a history.

use super::{Model, Outcome, Query, scratch::QueryState};
use crate::{Error, Id, Result, base::limits, ensure, error, kernels::float, search::Probe};

/// The history items whose vectors are asked for ahead: as many misses as a core keeps in flight.
const PREFETCHED: usize = 8;

impl Model {
    /// Sets the state's probe and history, or marks it for the popularity fallback.
    pub(super) fn find_profile(&self, query: &Query, state: &mut QueryState) -> Result<()> {
        let QueryState { search, history, outcome, .. } = state;
        let probe = &mut search.probe;
        let is_personal = query.user.is_some() || query.history.is_some();
        let kinds = usize::from(is_personal) + usize::from(query.like.is_some()) + usize::from(query.vector.is_some());
        ensure!(
            kinds == 1 || kinds == 0 && query.fallback,
            InvalidArgument,
            "a query needs one of: a user or a history or both, an item to be like, a vector"
        );
        *outcome = Outcome::default();
        history.clear();
        if let Some(vector) = query.vector {
            return self.probe_with_vector(vector, probe);
        }

        let users = &self.artifact.trained.users;
        let user = query.user.and_then(|id| users.ids.row(id));
        let stored = user.map_or(&[][..], |row| users.histories.get(row as usize));
        let listed = query.history.into_iter().flat_map(|list| list.iter()).chain(query.like);
        outcome.unknown_user = query.user.is_some() && user.is_none();
        outcome.unknown_history = self.find_new_items(listed, stored, history)?;
        if user.is_none() && history.is_empty() {
            outcome.fallback = query.fallback;
            return if query.fallback { Ok(()) } else { Err(self.not_found(query)) };
        }

        // What is popular is no more like an item for that.
        probe.bias_weight = if query.like.is_some() { 0.0 } else { 1.0 };
        let Some(user) = user else {
            self.mean_direction(history, &mut probe.vector);
            return Ok(());
        };
        let own = users.vectors.row(user as usize);
        if history.is_empty() {
            own.clone_into(&mut probe.vector);
            history.extend_from_slice(stored);
        } else {
            let new_share = history.len() as f64 / (history.len() + stored.len().max(1)) as f64;
            self.mean_direction(history, &mut probe.vector);
            blend_with_stored(&mut probe.vector, new_share, own);
            history.extend_from_slice(stored);
            history.sort_unstable();
        }
        Ok(())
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

    /// Sets `rows` to the distinct known items that aren't `stored`, sorted, and counts the unknown ones.
    fn find_new_items<'a>(
        &self,
        listed: impl Iterator<Item = Id<'a>>,
        stored: &[u32],
        rows: &mut Vec<u32>,
    ) -> Result<usize> {
        let mut unknown = 0;
        rows.try_reserve(listed.size_hint().0 + stored.len())?;
        for id in listed {
            match self.artifact.item_row(id) {
                Some(row) if stored.binary_search(&row).is_ok() => {}
                Some(row) => rows.push(row),
                None => unknown += 1,
            }
        }
        rows.sort_unstable();
        rows.dedup();
        Ok(unknown)
    }

    /// The normalised sum of the items' unit vectors.
    fn mean_direction(&self, items: &[u32], direction: &mut Vec<f32>) {
        direction.clear();
        direction.resize(self.artifact.width(), 0.0);
        for &item in items.iter().take(PREFETCHED) {
            float::prefetch(self.artifact.vector(item));
        }
        for &item in items {
            float::add_direction(direction, 1.0, self.artifact.vector(item));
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
