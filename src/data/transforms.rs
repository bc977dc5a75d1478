//! What training fits between the caller's input and the modalities. New items go through the same.

use super::{calibration::Calibration, text::TextTransform};
use crate::{Features, Result, base::memory};
use std::{borrow::Cow, collections::BTreeMap};

#[derive(Debug, Clone, Default)]
pub struct Transforms {
    /// By modality, for the features that need one.
    pub calibrations: BTreeMap<String, Calibration>,
    /// One for each modality that is made from a catalog.
    pub texts: Vec<TextTransform>,
}

impl Transforms {
    pub const NONE: &Self = &Self { calibrations: BTreeMap::new(), texts: Vec::new() };

    pub fn calibrated<'a>(&self, given: &'a Features) -> Result<Cow<'a, Features>> {
        let Some(calibration) = self.calibrations.get(given.name()) else { return Ok(Cow::Borrowed(given)) };
        Features::new(given.name(), given.ids().cloned(), calibration.apply(given.values())?).map(Cow::Owned)
    }
}

impl memory::TryClone for Transforms {
    fn try_clone(&self) -> Result<Self> {
        Ok(Self { calibrations: self.calibrations.clone(), texts: self.texts.try_clone()? })
    }
}
