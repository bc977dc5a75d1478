//! The items that have features but that nobody has chosen. They are placed among the others, as added items are.

use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::float,
    model::{
        anchors::Anchors,
        content::{Content, Projected},
        exposure::{self, Exposure, Exposures},
        placement::{self, LinkWeights},
    },
    search::{Embeddings, Hit},
};

/// An item keeps links to this many of the unsold items that are anchored at it. Most of a catalog may be unsold, and
/// more would only slow every query down.
const LINKS_TO_UNSOLD: usize = 16;

/// Where the log doesn't show how new items sell, a season's worth of them may be added before they dilute each other:
/// this share of the items that have sold, or a shelf's worth in a small shop.
const USUAL_ROOM_SHARE: f32 = 0.125;
const LEAST_ROOM: f32 = 20.0;

/// An item that was on offer and didn't sell is a worse bet than a new one. Fits on young synthetic shops give about this.
const USUAL_UNSOLD: Exposure = Exposure { links: 0.35, constant: -0.6, ..Exposure::USUAL };

#[derive(Default)]
pub struct Unsold {
    /// In order.
    pub rows: Vec<u32>,
    /// For each of `rows`, nearest first.
    pub anchors: Lists<Hit>,
}

/// The rows of the items that can be anchors, and of those that need some. `counts` are each item's users.
pub fn divide(projected: &Projected, counts: &[u32]) -> Result<(Vec<u32>, Vec<u32>)> {
    let described = (0..counts.len() as u32).filter(|&item| projected.has_any(item));
    let sold = memory::collect_all(described.clone().filter(|&item| counts[item as usize] > 0))?;
    let unsold = memory::collect_all(described.filter(|&item| counts[item as usize] == 0))?;
    // If no item has both features and interactions, those with features are all that later ones can go by.
    Ok(if sold.is_empty() { (unsold, sold) } else { (sold, unsold) })
}

/// The exposures that counting gives. `counts` are each item's users.
pub fn usual_exposures(counts: &[u32]) -> Exposures {
    // By Good and Turing's estimate, all the unsold items together will be chosen about as often as the items that have
    // one user so far.
    let singles = counts.iter().filter(|&&count| count == 1).count();
    let sold = counts.iter().filter(|&&count| count > 0).count();
    let room_for_added = (USUAL_ROOM_SHARE * sold as f32).max(LEAST_ROOM);
    Exposures {
        unsold: Exposure { room: (singles + 1) as f32, ..USUAL_UNSOLD },
        added: Exposure { room: room_for_added, ..Exposure::default() },
    }
}

impl Unsold {
    pub fn find(content: &Content, projected: &Projected, counts: &[u32], job: &Job) -> Result<Self> {
        let (sold, rows) = divide(projected, counts)?;
        if rows.is_empty() {
            return Ok(Self::default());
        }
        let anchors = Anchors::new(content, projected, &sold, job)?.nearest(content, projected, &rows, job)?;
        Ok(Self { rows, anchors })
    }

    /// Overwrites their vectors and biases among `items`. `adjust` may change the vectors first. `unit` is what one in
    /// log-odds is in the scores.
    pub fn place(
        &self,
        items: &mut Embeddings,
        exposure: Exposure,
        unit: f32,
        adjust: impl FnOnce(&mut Matrix) -> Result<()>,
    ) -> Result<()> {
        let mut placed = placement::among_anchors(&self.anchors, &items.vectors, &items.biases)?;
        adjust(&mut placed.vectors)?;
        float::scale(placed.vectors.values_mut(), exposure.taste);
        items.vectors.set_rows(&self.rows, &placed.vectors);
        let nearest = memory::collect(self.anchors.iter().map(placement::nearest_anchor))?;
        let crowding = exposure::crowding(&nearest, items.vectors.rows())?;
        for ((&row, bias), crowding) in self.rows.iter().zip(placed.biases).zip(crowding) {
            items.biases[row as usize] = exposure.bias(bias, unit) + exposure.of_crowd(crowding, self.rows.len(), unit);
        }
        Ok(())
    }

    /// `links`, in which the unsold items have only their links with their anchors, times `factor`.
    pub fn linked(&self, links: Lists<Hit>, weights: LinkWeights, factor: f32, counts: &[u32]) -> Result<Lists<Hit>> {
        if self.rows.is_empty() {
            return Ok(links);
        }
        let mut is_unsold = memory::collect(std::iter::repeat_n(false, links.len()))?;
        for &row in &self.rows {
            is_unsold[row as usize] = true;
        }
        let mut to_anchors = Vec::new();
        for (&row, anchors) in self.rows.iter().zip(self.anchors.iter()) {
            to_anchors.try_reserve(anchors.len())?;
            to_anchors
                .extend(weights.links(anchors.iter().map(|anchor| anchor.row), counts, factor).map(|link| (row, link)));
        }
        let both_ways = to_anchors.iter().flat_map(|&(row, link)| [(row, link), (link.row, Hit { row, ..link })]);
        let new_links = Lists::group(links.len(), both_ways)?;

        let mut all = Lists::default();
        let mut list = Vec::new();
        for (row, (old, new)) in links.iter().zip(new_links.iter()).enumerate() {
            new.clone_into(&mut list);
            if !is_unsold[row] {
                Hit::keep_best(&mut list, LINKS_TO_UNSOLD);
                list.extend(old.iter().filter(|link| !is_unsold[link.row as usize]));
            }
            Hit::sort(&mut list);
            all.push(&list)?;
        }
        Ok(all)
    }
}
