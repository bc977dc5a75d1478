//! placeholder
use super::fit::Validation;
use crate::{
    Matrix, Result,
    base::{job::Job, lists::Lists},
    graph::{
        co_occurrence::CoOccurrence,
        sparse::{self, Sparse},
    },
    model::record::Figures,
    search::Hit,
};
pub struct Sources {
    co: Sparse,
    content: Sparse,
}
impl Sources {
    pub fn new(histories: &Lists<u32>, fused: &Sparse, job: &Job) -> Result<Self> {
        let co = sparse::from_links(&CoOccurrence::new(histories, fused.rows())?.nearest(100, 1, job)?)?;
        Ok(Self { co, content: fused + &fused.transpose_view().to_csr() })
    }
    pub fn weigh(&self, _v: &Matrix, _h: &Lists<u32>, _validation: &Validation, _job: &Job) -> Result<Figures> {
        Ok(usual())
    }
    pub fn links(&self, weights: &Figures) -> Result<Lists<Hit>> {
        sparse::to_links(
            &(&self.co.map(|w| w * weights["co_occurrence"]) + &self.content.map(|w| w * weights["content"])),
        )
    }
}
pub fn usual() -> Figures {
    [("co_occurrence".to_owned(), 1.0), ("content".to_owned(), 2.0)].into()
}
