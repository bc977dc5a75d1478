//! Where training runs: on tmlp's own CPU kernels or, in a build with the feature `torch`, through libtorch.

use crate::{
    Result,
    base::job::Job,
    graph::neighbors::{self, Finder},
};

#[derive(Debug, Clone, Copy)]
pub enum Processor {
    /// The CPU, with the kernels in `fused/`.
    Fused,
    #[cfg(feature = "torch")]
    Torch(tch::Device),
}

impl Processor {
    #[cfg(feature = "torch")]
    pub fn choose(job: &Job) -> Result<Self> {
        Ok(super::torch::device::choose(job)?.map_or(Self::Fused, Self::Torch))
    }

    #[cfg(not(feature = "torch"))]
    pub fn choose(job: &Job) -> Result<Self> {
        use crate::{
            base::settings::{CpuBackend, Device},
            ensure,
        };
        const CURE: &str = "build tmlp with `make CUDA=1`, or with cargo's `--features torch`";
        let settings = &job.settings;
        let wants_gpu = matches!(settings.device, Device::Cuda(_));
        ensure!(
            !wants_gpu,
            Device,
            "device={}, but this build has no libtorch to drive a GPU; {CURE}",
            settings.device
        );
        ensure!(
            settings.backend != CpuBackend::Torch,
            Unsupported,
            "backend=torch, but this build has no libtorch; {CURE}"
        );
        Ok(Self::Fused)
    }

    pub fn is_gpu(self) -> bool {
        match self {
            Self::Fused => false,
            #[cfg(feature = "torch")]
            Self::Torch(device) => device.is_cuda(),
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Fused => "the CPU".into(),
            #[cfg(feature = "torch")]
            Self::Torch(device) => format!("{device:?} through libtorch"),
        }
    }

    /// The neighbour search that runs here.
    pub fn neighbor_finder(self) -> Box<Finder> {
        match self {
            Self::Fused => Box::new(neighbors::scan),
            #[cfg(feature = "torch")]
            Self::Torch(device) => Box::new(move |rows, items, nearest, job| {
                super::torch::search::neighbors(device, rows, items, nearest, job)
            }),
        }
    }
}
