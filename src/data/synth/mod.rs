//! A synthetic shop: skewed popularity, uneven histories, timestamps, and tastes that the features partly reveal.
//!
//! Items sit on shelves, and shelves in departments; each level adds to an item's style, a hidden vector. A user has a
//! few favourite items, and mostly picks popular items from their shelves that are close to them in style. Time matters in three
//! ways: half of the items have a season, each has an accessory that tends to follow it, and some are bought again.
//!
//! The constants here and in the submodules are chosen to give data of that character, and are fitted to no real shop.
//! Changing one, or the name of a random stream, changes the shop that a seed gives.

mod folder;
mod history;
mod inventory;

use super::write;
use crate::{
    Dataset, Features, Id, IdList, Interactions, Matrix, Options, Part, Result,
    base::{job::Job, limits, memory, random},
    ensure,
};
use history::Purchase;
pub use inventory::Product;
use inventory::{Inventory, MODALITIES};
use rayon::prelude::*;
use std::{io::Write, path::Path};

/// Histories are drawn in parallel for this many users at a time, which bounds their memory and paces the progress.
const USERS_PER_GROUP: usize = 8192;

pub const FILES: [&str; 6] = ["interactions.tsv", "catalog.tsv", "items.txt", "titles.tsv", "text.npy", "image.npy"];

/// The size of a shop, and which of the shops of that size it is.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub users: usize,
    pub items: usize,
    pub interactions: usize,
    pub seed: u64,
}

impl Shape {
    fn check(self) -> Result<()> {
        let Self { users, items, interactions, .. } = self;
        ensure!(users > 0 && items > 0, InvalidArgument, "a shop needs a user and an item");
        let within_limits = users.max(items) <= limits::ROWS && interactions <= limits::INTERACTIONS;
        ensure!(within_limits, Limit, "that shop is past the limits on size");
        ensure!(
            interactions <= users * items,
            InvalidArgument,
            "{users} users and {items} items can't make {interactions} interactions: no history is longer than the catalog"
        );
        Ok(())
    }
}

/// Users and items are numbered from zero.
pub struct Shop {
    /// The user of each interaction.
    pub users: Vec<u64>,
    /// The item of each interaction.
    pub items: Vec<u64>,
    /// The time of each interaction, in seconds since 1970.
    pub times: Vec<i64>,
    /// Each modality's name, and its vector for each item.
    pub features: Vec<(&'static str, Matrix)>,
    /// One for each item.
    pub products: Vec<Product>,
}

impl Shop {
    /// The same shape always gives the same shop.
    pub fn new(shape: Shape, options: &Options) -> Result<Self> {
        shape.check()?;
        Job::run(options, |job| {
            let inventory = Inventory::new(shape.items, shape.seed)?;
            let mut shop = Self {
                users: memory::with_capacity(shape.interactions)?,
                items: memory::with_capacity(shape.interactions)?,
                times: memory::with_capacity(shape.interactions)?,
                features: Vec::new(),
                products: memory::collect((0..shape.items).map(|item| inventory.product(item, shape.seed)))?,
            };
            for modality in &MODALITIES {
                job.check()?;
                let values = inventory.features(modality, shape.seed)?;
                shop.features.push((modality.name, values));
            }
            shop.add_histories(&inventory, shape, job)?;
            Ok(shop)
        })
    }

    fn add_histories(&mut self, inventory: &Inventory, shape: Shape, job: &Job) -> Result<()> {
        let lengths = history::draw_lengths(shape.users, shape.items, shape.interactions, shape.seed)?;
        // Each user has a random stream of their own, so the number of threads changes nothing.
        let draw_history = |user: usize| {
            let mut random = random::stream(shape.seed, "user", user as u64);
            history::draw(inventory, lengths[user], &mut random)
        };
        for first in (0..shape.users).step_by(USERS_PER_GROUP) {
            job.phase("users", first, shape.users)?;
            let group = first..shape.users.min(first + USERS_PER_GROUP);
            let histories: Vec<_> = group.clone().into_par_iter().map(draw_history).collect();
            for (user, history) in group.zip(histories) {
                for Purchase { item, time } in history {
                    self.users.push(user as u64);
                    self.items.push(u64::from(item));
                    self.times.push(time);
                }
            }
        }
        Ok(())
    }

    pub fn dataset(&self) -> Result<Dataset> {
        let users = IdList::Integers(&self.users);
        let items = IdList::Integers(&self.items);
        let interactions = Interactions::new(users, items, Some(&self.times))?;
        let mut dataset = Dataset::new();
        dataset.add_interactions(Part::Train, interactions)?;
        for (name, values) in &self.features {
            // Unlike `clone`, this returns an error if memory runs out.
            let copy = Matrix::from_slice(values.values(), values.width())?;
            dataset.add_features(Features::new(name, None, copy)?)?;
        }
        Ok(dataset)
    }

    /// Writes its [`FILES`]. It replaces only those that an earlier shop wrote.
    pub fn write(&self, folder: &Path) -> Result<()> {
        folder::fill(folder, &FILES, |file, out| match file {
            "interactions.tsv" => self.write_interactions(out),
            "catalog.tsv" => self.write_catalog(out),
            "items.txt" => write::ids(out, (0..self.products.len() as u64).map(Id::Integer)),
            "titles.tsv" => self.write_titles(out),
            _ => {
                let mut modality = self.features.iter().filter(|(name, _)| file.starts_with(name));
                modality.try_for_each(|(_, values)| write::npy(out, values.width(), values.iter()))
            }
        })
    }

    fn write_interactions(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "user_id\titem_id\ttime")?;
        for ((user, item), time) in self.users.iter().zip(&self.items).zip(&self.times) {
            writeln!(out, "{user}\t{item}\t{time}")?;
        }
        Ok(())
    }

    fn write_titles(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "item_id\ttitle")?;
        for (item, product) in self.products.iter().enumerate() {
            writeln!(out, "{item}\t{}", product.title)?;
        }
        Ok(())
    }

    fn write_catalog(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "item_id\ttitle\tbrand\tcategories\tprice\tin_stock")?;
        for (item, Product { title, brand, categories, price, in_stock }) in self.products.iter().enumerate() {
            writeln!(out, "{item}\t{title}\t{brand}\t{categories}\t{price:.2}\t{in_stock}")?;
        }
        Ok(())
    }
}
