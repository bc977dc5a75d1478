//! The synthetic shop's items: their shelves, hidden styles, popularity, seasons, features and titles.

use crate::{
    Matrix, Result,
    base::{
        linalg, memory,
        random::{self, Random},
    },
    kernels::float,
};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

/// The width of a style. It is far below the features' widths, so that they are a noisy view of a few hidden factors.
const STYLE_WIDTH: usize = 48;
/// The mean number of items on a shelf: more than a usual history, so that a user's shelves still hold unseen items.
const ITEMS_PER_SHELF: usize = 60;

// The expected length of what each level adds to a style. They are about equal, so that an item's department, its shelf
// and the item itself each explain about a third of it, and a style's length is about one.
const DEPARTMENT_SPREAD: f32 = 0.6;
const SHELF_SPREAD: f32 = 0.6;
const ITEM_SPREAD: f32 = 0.55;

/// The standard deviation of the logarithm of popularity. It gives a few bestsellers and a long tail.
const POPULARITY_SIGMA: f64 = 1.2;

/// The share of the items that sell mostly in a season of their own.
const SEASONAL_SHARE: f64 = 0.5;
/// The standard deviation of a season, in years: about a month.
const SEASON_SIGMA: f64 = 0.08;
/// The appeal of a seasonal item out of season, and of the others all year, beside a peak of one.
const OFF_SEASON_APPEAL: f64 = 0.02;
const STEADY_APPEAL: f64 = 0.25;
/// One item in this many runs out, and is bought again.
const ITEMS_PER_STAPLE: u32 = 5;

/// What titles call the items of each department.
const PRODUCT_NOUNS: [&str; 12] =
    ["tent", "kettle", "novel", "guitar", "jacket", "camera", "lamp", "bicycle", "puzzle", "shampoo", "drill", "rug"];
/// What tells the shelves of a department apart in titles.
const SHELF_ADJECTIVES: [&str; 10] =
    ["Classic", "Compact", "Deluxe", "Rugged", "Vintage", "Modern", "Travel", "Junior", "Studio", "Eco"];

// A shelf has a few of its department's brands, which it shares with the shelves beside it.
const BRANDS_PER_DEPARTMENT: usize = 12;
const BRANDS_PER_SHELF: usize = 5;
const BRANDED_SHARE: f64 = 0.9;
/// Prices are log-normal around this. Neither they nor the stock have any bearing on what sells.
const TYPICAL_PRICE: f64 = 20.0;
const IN_STOCK_SHARE: f64 = 0.9;

/// An item's row in the catalog.
pub struct Product {
    pub title: String,
    /// Empty for an item without one.
    pub brand: String,
    /// Its department and its shelf, as a list of labels.
    pub categories: String,
    pub price: f64,
    pub in_stock: bool,
}

pub struct SyntheticModality {
    pub name: &'static str,
    width: usize,
    /// The size of the noise, relative to the signal.
    noise: f32,
}

/// The widths are those of common text and image encoders. Images are noisier, so that the modalities differ in worth.
pub const MODALITIES: [SyntheticModality; 2] = [
    SyntheticModality { name: "text", width: 384, noise: 0.8 },
    SyntheticModality { name: "image", width: 512, noise: 1.5 },
];

/// Draws items in proportion to their popularity.
#[derive(Default, Clone)]
pub struct PopularitySampler {
    items: Vec<u32>,
    /// For each item, the sum of the popularities up to and including its own.
    running_totals: Vec<f64>,
}

impl PopularitySampler {
    fn total(&self) -> f64 {
        self.running_totals.last().copied().unwrap_or(0.0)
    }

    fn add(&mut self, item: u32, popularity: f64) {
        self.items.push(item);
        self.running_totals.push(self.total() + popularity);
    }

    pub fn draw(&self, random: &mut Random) -> u32 {
        let point = random.random::<f64>() * self.total();
        let index = self.running_totals.partition_point(|&total| total < point);
        self.items[index]
    }
}

pub struct Inventory {
    /// One row for each item.
    styles: Matrix,
    shelf_of_item: Vec<usize>,
    /// Shelf `s` is in department `s % department_count`.
    department_count: usize,
    /// For a seasonal item, the share of the year at which it peaks.
    peaks: Vec<Option<f64>>,
    /// For each item, one from its shelf that tends to be bought next.
    accessories: Vec<u32>,
    shelves: Vec<PopularitySampler>,
    whole_shop: PopularitySampler,
}

impl Inventory {
    pub fn new(item_count: usize, seed: u64) -> Result<Self> {
        let shelf_count = item_count.div_ceil(ITEMS_PER_SHELF);
        // A small shop still gets a department for each noun, as far as its shelves go.
        let fewest_departments = shelf_count.min(PRODUCT_NOUNS.len());
        let department_count = shelf_count.isqrt().max(fewest_departments);

        let mut shelf_random = random::stream(seed, "shelves", 0);
        let shelf_of_item = memory::collect((0..item_count).map(|_| shelf_random.random_range(0..shelf_count)))?;
        let mut shelves = vec![PopularitySampler::default(); shelf_count];
        let mut whole_shop = PopularitySampler::default();
        for (item, &shelf) in (0..).zip(&shelf_of_item) {
            let normal: f64 = shelf_random.sample(StandardNormal);
            let popularity = (POPULARITY_SIGMA * normal).exp();
            shelves[shelf].add(item, popularity);
            whole_shop.add(item, popularity);
        }

        let mut style_random = random::stream(seed, "goods", 0);
        let origins = std::iter::repeat_n(&[0.0; STYLE_WIDTH][..], department_count);
        let department_styles = draw_styles(origins, DEPARTMENT_SPREAD, &mut style_random)?;
        let shelf_parents = (0..shelf_count).map(|shelf| department_styles.row(shelf % department_count));
        let shelf_styles = draw_styles(shelf_parents, SHELF_SPREAD, &mut style_random)?;
        let item_parents = shelf_of_item.iter().map(|&shelf| shelf_styles.row(shelf));
        let styles = draw_styles(item_parents, ITEM_SPREAD, &mut style_random)?;

        let mut random = random::stream(seed, "seasons", 0);
        let peaks =
            memory::collect((0..item_count).map(|_| random.random_bool(SEASONAL_SHARE).then(|| random.random())))?;
        let accessories = memory::collect(shelf_of_item.iter().map(|&shelf| shelves[shelf].draw(&mut random)))?;

        Ok(Self { styles, shelf_of_item, department_count, peaks, accessories, shelves, whole_shop })
    }

    pub fn item_count(&self) -> usize {
        self.shelf_of_item.len()
    }

    pub fn whole_shop(&self) -> &PopularitySampler {
        &self.whole_shop
    }

    /// The shelf that `item` is on.
    pub fn shelf_of(&self, item: u32) -> &PopularitySampler {
        &self.shelves[self.shelf_of_item[item as usize]]
    }

    /// The chance that someone who comes across the item buys it, when this share of the year has passed.
    pub fn appeal(&self, item: u32, date: f64) -> f64 {
        let Some(peak) = self.peaks[item as usize] else { return STEADY_APPEAL };
        let deviations = (date - peak) / SEASON_SIGMA;
        (-deviations * deviations / 2.0).exp().max(OFF_SEASON_APPEAL)
    }

    pub fn accessory_of(&self, item: u32) -> u32 {
        self.accessories[item as usize]
    }

    pub fn runs_out(&self, item: u32) -> bool {
        item.is_multiple_of(ITEMS_PER_STAPLE)
    }

    /// How alike two items are in style.
    pub fn similarity(&self, item: u32, other: u32) -> f32 {
        float::score(self.styles.row(item as usize), self.styles.row(other as usize))
    }

    /// A random projection of each item's style, with noise, at length one.
    pub fn features(&self, modality: &SyntheticModality, seed: u64) -> Result<Matrix> {
        // The items' streams are numbered by item, so the projection takes a number that no item has.
        let mut projection_random = random::stream(seed, modality.name, u64::MAX);
        let mut projection = Matrix::zeros(STYLE_WIDTH, modality.width)?;
        add_noise(projection.values_mut(), 1.0, &mut projection_random);

        let mut features = linalg::product(self.styles.view(), projection.view())?;
        features.par_iter_mut().enumerate().for_each(|(item, row)| {
            let mut item_random = random::stream(seed, modality.name, item as u64);
            add_noise(row, modality.noise, &mut item_random);
            float::normalize(row);
        });
        Ok(features)
    }

    /// Its title is like "Rugged tent no. 7". The items of a shelf share both words.
    pub fn product(&self, item: usize, seed: u64) -> Product {
        let shelf = self.shelf_of_item[item];
        let department = shelf % self.department_count;
        let shelf_in_department = shelf / self.department_count;
        let adjective = SHELF_ADJECTIVES[shelf_in_department % SHELF_ADJECTIVES.len()];
        let noun = PRODUCT_NOUNS[department % PRODUCT_NOUNS.len()];
        let mut random = random::stream(seed, "product", item as u64);
        let brand = department * BRANDS_PER_DEPARTMENT
            + (shelf_in_department + random.random_range(0..BRANDS_PER_SHELF)) % BRANDS_PER_DEPARTMENT;
        Product {
            title: format!("{adjective} {noun} no. {item}"),
            brand: if random.random_bool(BRANDED_SHARE) { format!("Brand{brand}") } else { String::new() },
            categories: format!("{noun}|shelf {shelf}"),
            price: TYPICAL_PRICE * random.sample::<f64, _>(StandardNormal).exp(),
            in_stock: random.random_bool(IN_STOCK_SHARE),
        }
    }
}

/// One style for each of `parents`, at a distance of about `spread` from it.
fn draw_styles<'a>(
    parents: impl ExactSizeIterator<Item = &'a [f32]>,
    spread: f32,
    random: &mut Random,
) -> Result<Matrix> {
    let deviation = spread / (STYLE_WIDTH as f32).sqrt();
    let mut styles = Matrix::zeros(parents.len(), STYLE_WIDTH)?;
    for (style, parent) in styles.iter_mut().zip(parents) {
        style.copy_from_slice(parent);
        add_noise(style, deviation, random);
    }
    Ok(styles)
}

/// Adds Gaussian noise with the given standard deviation.
fn add_noise(values: &mut [f32], deviation: f32, random: &mut Random) {
    for value in values {
        let normal: f32 = random.sample(StandardNormal);
        *value += deviation * normal;
    }
}
