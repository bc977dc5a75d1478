//! Reading what the arguments name.

use crate::arguments::{Content, Data};
use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use tmlp::{
    Dataset, Error, Features, IdList, Ids, NeighborLists, Options, Part, Result, base::lists::Lists, data::read, ensure,
};

impl Content {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.items.iter().chain(self.features.iter().map(|(_, path)| path))
    }

    fn ids(&self, options: &Options) -> Result<Option<Ids>> {
        self.items.as_ref().map(|path| read::item_ids(path, options)).transpose()
    }

    fn features_of(&self, ids: Option<&Ids>, options: &Options) -> Result<Vec<Features>> {
        self.features.iter().map(|(name, path)| Features::read(name, path, ids.cloned(), options)).collect()
    }

    pub fn read(&self, options: &Options) -> Result<Vec<Features>> {
        self.features_of(self.ids(options)?.as_ref(), options)
    }
}

impl Data {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let tables = self.interactions.iter().chain(&self.valid).chain(&self.test);
        tables.chain(self.content.files()).chain(self.neighbors.iter().map(|(_, path)| path))
    }

    pub fn read_content(&self, options: &Options) -> Result<Dataset> {
        let (mut dataset, ids) = (Dataset::new(), self.content.ids(options)?);
        self.content
            .features_of(ids.as_ref(), options)?
            .into_iter()
            .try_for_each(|features| dataset.add_features(features))?;
        for (name, path) in &self.neighbors {
            dataset.add_neighbors(NeighborLists::read(name, path, ids.clone(), options)?)?;
        }
        Ok(dataset)
    }

    pub fn read(&self, options: &Options) -> Result<Dataset> {
        let mut dataset = self.read_content(options)?;
        for (part, paths) in [
            (Part::Train, &self.interactions[..]),
            (Part::Valid, self.valid.as_slice()),
            (Part::Test, self.test.as_slice()),
        ] {
            paths.iter().try_for_each(|path| dataset.read_interactions(part, path, options))?;
        }
        if let [only] = &self.interactions[..] {
            let any = dataset.interactions(Part::Train).any(|interactions| !interactions.is_empty());
            ensure!(any, BadInput, "{}: there are no interactions to train on", only.display());
        }
        Ok(dataset)
    }
}

/// A table of interactions, by user.
pub struct Histories {
    pub users: Ids,
    /// Where each user's items lie in `items`.
    places: Lists<u32>,
    items: Lists<u8>,
}

impl Histories {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let (mut dataset, mut users, mut items) = (Dataset::new(), Ids::default(), Lists::default());
        dataset.read_interactions(Part::Test, path, options)?;
        let pairs: Vec<_> = dataset.interactions(Part::Test).flat_map(|source| source.iter()).collect();
        let rows = pairs.iter().map(|pair| users.intern(pair.0)).collect::<Result<Vec<_>>>()?;
        let places = Lists::group(users.len(), rows.iter().copied().zip(0u32..))?;
        places.values().iter().try_for_each(|&at| pairs[at as usize].1.with_bytes(|id| items.push(id)))?;
        Ok(Self { users, places, items })
    }

    pub fn items_of(&self, user: usize) -> IdList<'_> {
        let range = self.places.range(user);
        IdList::Packed { bytes: self.items.values(), offsets: &self.items.offsets()[range.start..=range.end] }
    }
}

/// Fails now, not after the work, if `out` can't be written or is one of the `inputs`.
pub fn check_output<'a>(out: &Path, mut inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    ensure!(!out.is_dir(), InvalidArgument, "{}: this is a folder; name a file to write", out.display());
    if out.is_file() {
        ensure!(
            inputs.all(|input| identity(input) != identity(out)),
            InvalidArgument,
            "{}: writing this would overwrite an input",
            out.display()
        );
    } else if !out.exists() {
        let folder = out.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).map_err(|cause| Error::from(cause).in_file(out))?;
    }
    Ok(())
}
