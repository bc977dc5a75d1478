//! An interaction while it is being cleaned and split.

/// One interaction, by the rows of its user and item.
#[derive(Debug, Clone, Copy)]
pub struct RawEvent {
    pub user: u32,
    pub item: u32,
    /// Zero in a log without times.
    pub time: i64,
    /// NaN if it is unknown.
    pub amount: f32,
    /// A position in the sorted names of the kinds.
    pub kind: u8,
    /// Otherwise the user has only seen the item.
    pub is_choice: bool,
}

/// Packed into one integer, the two rows take a single comparison.
#[inline]
pub fn pair_of(event: &RawEvent) -> u64 {
    (u64::from(event.user) << 32) | u64::from(event.item)
}

/// One event for each user and item with a choice. The events are sorted by both.
pub fn chosen_pairs(events: &[RawEvent]) -> impl Iterator<Item = &RawEvent> {
    let pairs = events.chunk_by(|a, b| pair_of(a) == pair_of(b));
    pairs.filter_map(|pair| pair.iter().find(|event| event.is_choice))
}
