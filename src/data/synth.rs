//! A made-up shop: skewed popularity, uneven histories, timestamps, and tastes that the features partly reveal.
//!
//! Items sit on shelves, and shelves in departments; each level adds to an item's hidden style. A user frequents a few
//! shelves and picks, among popular items there, one that suits them.

use super::write;
use crate::{
    Dataset, Features, IdList, Interactions, Matrix, Options, Part, Result,
    base::{
        job::Job,
        limits, linalg, memory,
        random::{self, Random},
        save,
    },
    ensure,
    kernels::float,
};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use std::{collections::HashSet, path::Path};

const STYLE: usize = 48;
const SHELF_SIZE: usize = 60;
/// Each modality's name, width, and noise relative to its signal.
const MODALITIES: [(&str, usize, f32); 2] = [("text", 384, 0.8), ("image", 512, 1.5)];
const GOODS: [&str; 12] =
    ["tent", "kettle", "novel", "guitar", "jacket", "camera", "lamp", "bicycle", "puzzle", "shampoo", "drill", "rug"];
const FINISHES: [&str; 10] =
    ["Classic", "Compact", "Deluxe", "Rugged", "Vintage", "Modern", "Travel", "Junior", "Studio", "Eco"];
const FIRST_SECOND: i64 = 1_704_067_200;
const YEAR: i64 = 365 * 86_400;

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub users: usize,
    pub items: usize,
    pub interactions: usize,
    pub seed: u64,
}

/// Users and items are numbered from zero.
pub struct Shop {
    pub users: Vec<u64>,
    pub items: Vec<u64>,
    pub times: Vec<i64>,
    pub features: Vec<(&'static str, Matrix)>,
    pub titles: Vec<String>,
}

fn add_noise(values: &mut [f32], size: f32, random: &mut Random) {
    values.iter_mut().for_each(|value| *value += size * random.sample::<f32, _>(StandardNormal));
}

/// Items with running totals of their popularity.
#[derive(Default, Clone)]
struct Stock(Vec<(u32, f64)>);

impl Stock {
    fn add(&mut self, item: u32, popularity: f64) {
        self.0.push((item, self.0.last().map_or(0.0, |last| last.1) + popularity));
    }

    fn draw(&self, random: &mut Random) -> u32 {
        let point = random.random::<f64>() * self.0[self.0.len() - 1].1;
        self.0[self.0.partition_point(|entry| entry.1 < point)].0
    }
}

struct Goods {
    styles: Matrix,
    shelf_of: Vec<usize>,
    shelves: Vec<Stock>,
    everything: Stock,
    departments: usize,
}

impl Goods {
    fn new(Shape { items, seed, .. }: Shape) -> Result<Self> {
        let mut random = random::stream(seed, "goods", 0);
        let shelf_count = items.div_ceil(SHELF_SIZE);
        let departments = shelf_count.isqrt().max(shelf_count.min(GOODS.len()));
        let mut level = |count: usize, parent: &dyn Fn(usize) -> Vec<f32>, spread: f32| {
            let mut styles = Matrix::zeros(count, STYLE)?;
            for (row, style) in styles.iter_mut().enumerate() {
                style.copy_from_slice(&parent(row));
                add_noise(style, spread / (STYLE as f32).sqrt(), &mut random);
            }
            Ok::<_, crate::Error>(styles)
        };
        let department_styles = level(departments, &|_| vec![0.0; STYLE], 0.6)?;
        let shelf_styles = level(shelf_count, &|shelf| department_styles.row(shelf % departments).to_vec(), 0.6)?;
        let mut shelving = random::stream(seed, "shelves", 0);
        let shelf_of = memory::collect((0..items).map(|_| shelving.random_range(0..shelf_count)))?;
        let styles = level(items, &|item| shelf_styles.row(shelf_of[item]).to_vec(), 0.55)?;
        let (mut shelves, mut everything) = (vec![Stock::default(); shelf_count], Stock::default());
        for (item, &shelf) in (0..).zip(&shelf_of) {
            let popularity = (1.2 * shelving.sample::<f64, _>(StandardNormal)).exp();
            shelves[shelf].add(item, popularity);
            everything.add(item, popularity);
        }
        Ok(Self { styles, shelf_of, shelves, everything, departments })
    }

    /// `length` distinct items, with rising times.
    fn history(&self, length: usize, random: &mut Random) -> Vec<(u32, i64)> {
        let favourites: Vec<u32> = (0..1 + length.isqrt() / 2).map(|_| self.everything.draw(random)).collect();
        let (mut chosen, mut history) = (HashSet::new(), Vec::with_capacity(length));
        let mut time = FIRST_SECOND + random.random_range(0..YEAR * 3 / 4);
        let pace = 2 * (FIRST_SECOND + YEAR - time) / length.max(1) as i64 + 1;
        let mut misses = 0;
        while history.len() < length {
            let favourite = favourites[random.random_range(0..favourites.len())] as usize;
            let suits = |item: &u32| float::score(self.styles.row(*item as usize), self.styles.row(favourite));
            let (stock, compared) = match random.random_range(0..10) {
                0 => (&self.everything, 1),
                1 | 2 => (&self.everything, 8),
                _ => (&self.shelves[self.shelf_of[favourite]], 2),
            };
            let best = (0..compared).map(|_| stock.draw(random)).max_by(|a, b| suits(a).total_cmp(&suits(b)));
            // A user who has nearly everything takes whatever is left.
            let item =
                best.filter(|_| misses < 8).unwrap_or_else(|| random.random_range(0..self.shelf_of.len() as u32));
            misses += 1;
            if chosen.insert(item) {
                history.push((item, time));
                (time, misses) = (time + random.random_range(0..pace), 0);
            }
        }
        history
    }

    fn features(&self, (name, width, noise): (&'static str, usize, f32), seed: u64) -> Result<(&'static str, Matrix)> {
        let mut view = Matrix::zeros(STYLE, width)?;
        add_noise(view.values_mut(), 1.0, &mut random::stream(seed, name, u64::MAX));
        let mut features = linalg::product(self.styles.view(), view.view())?;
        features.par_iter_mut().enumerate().for_each(|(item, row)| {
            add_noise(row, noise, &mut random::stream(seed, name, item as u64));
            float::normalize(row);
        });
        Ok((name, features))
    }

    fn title(&self, item: usize) -> String {
        let shelf = self.shelf_of[item];
        format!(
            "{} {} no. {item}",
            FINISHES[shelf / self.departments % FINISHES.len()],
            GOODS[shelf % self.departments % GOODS.len()]
        )
    }
}

/// Uneven lengths that sum to the number of interactions.
fn history_lengths(Shape { users, items, interactions, seed }: Shape) -> Result<Vec<usize>> {
    let mut random = random::stream(seed, "lengths", 0);
    let appetites = memory::collect((0..users).map(|_| random.sample::<f64, _>(StandardNormal).exp()))?;
    let least = (interactions / users).min(2);
    let portion = (interactions - least * users) as f64 / appetites.iter().sum::<f64>();
    let mut lengths =
        memory::collect(appetites.iter().map(|appetite| (least + (appetite * portion) as usize).min(items)))?;
    let mut left = interactions - lengths.iter().sum::<usize>();
    while left > 0 {
        for length in lengths.iter_mut().filter(|length| **length < items).take(left) {
            *length += 1;
            left -= 1;
        }
    }
    Ok(lengths)
}

impl Shop {
    /// The same shape always gives the same shop.
    pub fn new(shape: Shape, options: &Options) -> Result<Self> {
        let Shape { users, items, interactions, seed } = shape;
        ensure!(users > 0 && items > 0, InvalidArgument, "a shop needs a user and an item");
        ensure!(
            users.max(items) <= limits::ROWS && interactions <= limits::INTERACTIONS,
            Limit,
            "that shop is past the limits on size"
        );
        ensure!(
            interactions <= users * items,
            InvalidArgument,
            "{users} users and {items} items can't make {interactions} distinct interactions"
        );
        Job::run(options, |job| {
            let goods = Goods::new(shape)?;
            let mut shop = Self {
                users: memory::with_capacity(interactions)?,
                items: memory::with_capacity(interactions)?,
                times: memory::with_capacity(interactions)?,
                features: MODALITIES
                    .into_iter()
                    .map(|modality| job.check().and_then(|()| goods.features(modality, seed)))
                    .collect::<Result<_>>()?,
                titles: memory::collect((0..items).map(|item| goods.title(item)))?,
            };
            const GROUP: usize = 8192;
            for (first, lengths) in (0..).step_by(GROUP).zip(history_lengths(shape)?.chunks(GROUP)) {
                job.phase("users", first, users)?;
                let history =
                    |(at, &length)| goods.history(length, &mut random::stream(seed, "user", (first + at) as u64));
                for (user, history) in (first..).zip(lengths.par_iter().enumerate().map(history).collect::<Vec<_>>()) {
                    shop.users.extend(history.iter().map(|_| user as u64));
                    shop.items.extend(history.iter().map(|&(item, _)| u64::from(item)));
                    shop.times.extend(history.iter().map(|&(_, time)| time));
                }
            }
            Ok(shop)
        })
    }

    pub fn dataset(&self) -> Result<Dataset> {
        let mut dataset = Dataset::new();
        let interactions =
            Interactions::new(IdList::Integers(&self.users), IdList::Integers(&self.items), Some(&self.times))?;
        dataset.add_interactions(Part::Train, interactions)?;
        for (name, values) in &self.features {
            dataset.add_features(Features::new(name, None, Matrix::from_slice(values.values(), values.width())?)?)?;
        }
        Ok(dataset)
    }

    /// Writes interactions.tsv, items.txt, titles.tsv, text.npy and image.npy.
    pub fn write(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|cause| crate::Error::from(cause).in_file(folder))?;
        save::atomically(&folder.join("interactions.tsv"), |out| {
            writeln!(out, "user_id\titem_id\ttime")?;
            let mut rows = self.users.iter().zip(&self.items).zip(&self.times);
            Ok(rows.try_for_each(|((user, item), time)| writeln!(out, "{user}\t{item}\t{time}"))?)
        })?;
        save::atomically(&folder.join("items.txt"), |out| {
            write::ids(out, (0..self.titles.len() as u64).map(Into::into))
        })?;
        save::atomically(&folder.join("titles.tsv"), |out| {
            writeln!(out, "item_id\ttitle")?;
            Ok(self.titles.iter().enumerate().try_for_each(|(item, title)| writeln!(out, "{item}\t{title}"))?)
        })?;
        self.features.iter().try_for_each(|(name, values)| {
            save::atomically(&folder.join(format!("{name}.npy")), |out| write::npy(out, values.width(), values.iter()))
        })
    }
}
