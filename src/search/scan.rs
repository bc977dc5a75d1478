//! One pass over an index's heads, which serves many searches at once.

use super::{Hit, Index, Search};
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists, memory},
    kernels::{
        Isa,
        int8::{Lane, TILE},
    },
};
use rayon::prelude::*;

/// Searches that share one pass. A span stays in the first-level cache for all of them, and so do their codes.
pub const GROUP: usize = 16 * TILE;

/// Offers each search every slot of `index` that could enter its result and that `admits` lets in.
/// `admits` gets the search, its number and the slot.
pub fn scan<S: AsMut<Search>>(isa: Isa, index: &Index, searches: &mut [S], admits: impl Fn(&S, usize, u32) -> bool) {
    for search in searches.iter_mut() {
        search.as_mut().begin_scan(isa, index);
    }
    for span in 0..index.digest().spans.len() {
        if !scan_span(isa, index, span, searches, &admits) {
            break;
        }
    }
    for search in searches {
        search.as_mut().offer_survivors(isa, index);
    }
}

/// Returns whether any search still needed the span.
#[inline]
fn scan_span<S: AsMut<Search>>(
    isa: Isa,
    index: &Index,
    span: usize,
    searches: &mut [S],
    admits: &impl Fn(&S, usize, u32) -> bool,
) -> bool {
    let slots = index.slots(span);
    let mut was_needed = false;
    let mut next = 0;
    while next < searches.len() {
        // Fill a tile with the next searches that aren't finished.
        let mut lanes = [Lane::default(); TILE];
        let mut members = [0; TILE];
        let mut count = 0;
        for (member, search) in searches.iter_mut().enumerate().skip(next) {
            next = member + 1;
            if let Some(lane) = search.as_mut().lane(index, span) {
                lanes[count] = lane;
                members[count] = member;
                count += 1;
                if count == TILE {
                    break;
                }
            }
        }
        if count == 0 {
            break;
        }
        was_needed = true;
        let mut masks = index.scan(isa, span, &lanes[..count], None);
        for (lane, &member) in members[..count].iter().enumerate() {
            let search = &mut searches[member];
            search.as_mut().drop_unboosted(isa, index, span, &mut masks, lane);
            index.survivors(span, &masks, lane, |item| {
                if admits(search, member, slots[item]) {
                    search.as_mut().add_survivor(slots[item]);
                }
            });
            if search.as_mut().has_many_survivors() {
                search.as_mut().offer_survivors(isa, index);
            }
        }
    }
    was_needed
}

/// The `wanted(query)` best rows for each query among those that `admits(query, row)` lets in, on all threads.
/// Biases count in full.
pub fn each(
    index: &Index,
    queries: &Matrix,
    wanted: impl Fn(usize) -> usize + Sync,
    admits: impl Fn(usize, u32) -> bool + Sync,
    job: &Job,
) -> Result<Lists<Hit>> {
    each_with_bonuses(index, queries, wanted, |_| &[], admits, job)
}

/// [`each`], where `bonuses(query)` gives some admitted slots, in order, with what is added to their scores.
pub fn each_with_bonuses<'a>(
    index: &Index,
    queries: &Matrix,
    wanted: impl Fn(usize) -> usize + Sync,
    bonuses: impl Fn(usize) -> &'a [Hit] + Sync,
    admits: impl Fn(usize, u32) -> bool + Sync,
    job: &Job,
) -> Result<Lists<Hit>> {
    let isa = job.settings.isa()?;
    let asked = memory::collect_all((0..queries.rows()).filter(|&query| wanted(query) > 0))?;
    let search_group = |searches: &mut Vec<Search>, group: &[usize]| {
        job.check()?;
        searches.resize_with(group.len(), Search::default);
        for (search, &query) in searches.iter_mut().zip(group) {
            queries.row(query).clone_into(&mut search.probe.vector);
            search.probe.bias_weight = 1.0;
            search.begin(isa, wanted(query), None);
            let (slots, amounts): (Vec<u32>, Vec<f32>) =
                bonuses(query).iter().map(|bonus| (bonus.row, bonus.score)).unzip();
            search.offer(isa, index, &slots, &amounts);
        }
        scan(isa, index, searches, |_, member, slot| {
            let was_offered = bonuses(group[member]).binary_search_by_key(&slot, |bonus| bonus.row).is_ok();
            !was_offered && admits(group[member], index.row(slot))
        });
        let mut found = Vec::new();
        for (search, &query) in searches.iter_mut().zip(group) {
            search.settle(index);
            found.extend(search.hits().iter().map(|&hit| (query as u32, hit)));
        }
        Ok(found)
    };
    let found = memory::par_try_collect(asked.par_chunks(GROUP).map_init(Vec::new, search_group))?;
    Lists::group(queries.rows(), found.iter().flatten().copied())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Options,
        base::random,
        search::{Embeddings, Probe, Usage},
    };
    use rand::RngExt;

    const ITEMS: usize = 5000;
    const WIDTH: usize = 47;

    fn brute_force(index: &Index, probe: &Probe) -> Vec<Hit> {
        let score = |row: u32| probe.score(index.vectors().row(row as usize), index.bias(row));
        let mut hits: Vec<Hit> = (0..ITEMS as u32).map(|row| Hit { row, score: score(row) }).collect();
        Hit::sort(&mut hits);
        hits.truncate(10);
        hits
    }

    #[test]
    fn biases_change_without_a_new_index_and_searches_stay_exact() {
        let mut random = random::stream(1, "biases", 0);
        let mut vectors = Matrix::zeros(ITEMS, WIDTH).unwrap();
        for vector in vectors.iter_mut() {
            for (at, value) in vector.iter_mut().enumerate() {
                *value = random.random_range(-1.0..1.0) / (1 + at) as f32;
            }
        }
        let biases = (0..ITEMS).map(|_| random.random_range(-3.0..3.0)).collect();
        let items = Embeddings { vectors, biases };
        let built = Job::run(&Options::new(), |job| Index::build(items, Usage::Batches, job)).unwrap();

        // The largest spreads leave the dot product only the last bits of a score.
        for spread in [1e-3f32, 3.0, 1e6, 1e9] {
            let new_biases = (0..ITEMS).map(|_| spread * (1.0 + random.random_range(0..4) as f32)).collect();
            let changed = built.with_biases(new_biases).unwrap();
            assert!(std::ptr::eq(changed.digest(), built.digest()));
            for index in [&built, &changed] {
                for isa in Isa::available() {
                    for bias_weight in [1.0, 0.0, -0.7, 40.0] {
                        let mut search = Search::default();
                        let vector = index.vectors().row(random.random_range(0..ITEMS)).to_vec();
                        search.probe = Probe { vector, bias_weight };
                        search.begin(isa, 10, None);
                        scan(isa, index, std::slice::from_mut(&mut search), |_, _, _| true);
                        search.settle(index);
                        let expected = brute_force(index, &search.probe);
                        assert_eq!(search.hits(), expected, "{spread}, {bias_weight}");
                    }
                }
            }
        }
    }
}
