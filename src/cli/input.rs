//! The arguments that name input files, which several commands share, and reading those files.

use clap::Args;
use std::path::PathBuf;
use tmlp::{Catalog, Dataset, Features, Ids, NeighborLists, Options, Part, Result, data::read, ensure};

/// Parses an argument of the form `KEY=VALUE`.
pub fn key_value<T: for<'a> From<&'a str>>(text: &str) -> Result<(String, T), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it needs an equals sign")?;
    Ok((key.to_owned(), value.into()))
}

#[derive(Args)]
pub struct ContentFiles {
    /// The item id of each feature row; without it, ids are row numbers
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// A modality's vectors: .npy, .npz, safetensors or a table
    #[arg(long, value_name = "NAME=FILE", value_parser = key_value::<PathBuf>)]
    features: Vec<(String, PathBuf)>,
}

impl ContentFiles {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let features = self.features.iter().map(|(_, path)| path);
        self.items.iter().chain(features)
    }

    /// The features of each modality.
    pub fn read(&self, options: &Options) -> Result<Vec<Features>> {
        let ids = self.read_ids(options)?;
        self.read_features(ids.as_ref(), options)
    }

    fn read_ids(&self, options: &Options) -> Result<Option<Ids>> {
        match &self.items {
            Some(path) => Ok(Some(read::item_ids(path, options)?)),
            None => Ok(None),
        }
    }

    fn read_features(&self, ids: Option<&Ids>, options: &Options) -> Result<Vec<Features>> {
        self.features.iter().map(|(name, path)| Features::read(name, path, ids.cloned(), options)).collect()
    }
}

#[derive(Args)]
pub struct CatalogFile {
    /// A product table: an item column, and any titles, brands, categories, prices and so on
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
}

impl CatalogFile {
    pub fn read(&self, options: &Options) -> Result<Option<Catalog>> {
        self.catalog.as_ref().map(|path| Catalog::read(path, options)).transpose()
    }
}

#[derive(Args)]
pub struct DataFiles {
    /// Users and their items: delimited text, JSON lines, Parquet, or a folder of parts
    #[arg(long, value_name = "FILE", num_args = 1..)]
    interactions: Vec<PathBuf>,
    /// Interactions to choose the epoch by; without them, some are held out
    #[arg(long, value_name = "FILE")]
    valid: Option<PathBuf>,
    /// Interactions to report the final figures on
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    #[command(flatten)]
    products: CatalogFile,
    #[command(flatten)]
    content: ContentFiles,
    /// A modality's neighbour lists, instead of searching its features
    #[arg(long, value_name = "NAME=FILE", value_parser = key_value::<PathBuf>)]
    neighbors: Vec<(String, PathBuf)>,
}

impl DataFiles {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let tables = self.interactions.iter().chain(&self.valid).chain(&self.test).chain(&self.products.catalog);
        let neighbors = self.neighbors.iter().map(|(_, path)| path);
        tables.chain(self.content.paths()).chain(neighbors)
    }

    /// The catalog, the features and the neighbour lists, without any interactions.
    pub fn read_content(&self, options: &Options) -> Result<Dataset> {
        let mut dataset = Dataset::new();
        if let Some(catalog) = self.products.read(options)? {
            dataset.add_catalog(catalog)?;
        }
        let ids = self.content.read_ids(options)?;
        for features in self.content.read_features(ids.as_ref(), options)? {
            dataset.add_features(features)?;
        }
        for (name, path) in &self.neighbors {
            let lists = NeighborLists::read(name, path, ids.clone(), options)?;
            dataset.add_neighbors(lists)?;
        }
        Ok(dataset)
    }

    pub fn read(&self, options: &Options) -> Result<Dataset> {
        let mut dataset = self.read_content(options)?;
        for path in &self.interactions {
            dataset.read_interactions(Part::Train, path, options)?;
        }
        if let Some(path) = &self.valid {
            dataset.read_interactions(Part::Valid, path, options)?;
        }
        if let Some(path) = &self.test {
            dataset.read_interactions(Part::Test, path, options)?;
        }

        // Training refuses an empty dataset too, but can't name the file.
        if let [path] = &self.interactions[..] {
            let has_any = dataset.interactions(Part::Train).any(|interactions| !interactions.is_empty());
            ensure!(has_any, BadInput, "{}: there are no interactions to train on", path.display());
        }
        Ok(dataset)
    }
}
