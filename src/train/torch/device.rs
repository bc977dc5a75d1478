//! Finding a GPU that works.
#![allow(unsafe_code)]

use crate::{
    Result,
    base::{
        job::Job,
        settings::{CpuBackend, Device},
    },
    ensure, error,
};
use once_cell::sync::Lazy;
use std::{ffi::CStr, process};
use tch::{Kind, Tensor};

/// `None` on a machine without NVIDIA's driver.
static CUDA: Lazy<Option<Cuda>> = Lazy::new(Cuda::load);

struct Cuda {
    /// The number of GPUs, or why libtorch's CUDA library would not load.
    gpus: Result<usize, String>,
    /// The process that loaded it. CUDA doesn't work in a forked child of that.
    process: u32,
}

/// Loads a library for good, or says why it can't.
fn open_library(name: &CStr) -> Result<(), String> {
    // SAFETY: the name is a C string. Both libraries that this loads are made to be loaded into a running process.
    let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    if !library.is_null() {
        return Ok(());
    }
    // SAFETY: after a failed dlopen, dlerror returns a C string that lasts until this thread's next such call.
    let cause = unsafe { CStr::from_ptr(libc::dlerror()) };
    Err(cause.to_string_lossy().into_owned())
}

impl Cuda {
    fn load() -> Option<Self> {
        // The driver's library tells, since its device files may appear only on first use. Without it, the seconds that
        // libtorch's CUDA library takes to load would be wasted.
        open_library(c"libcuda.so.1").ok()?;
        // The linker drops that library, since no symbol of it is used.
        let gpus = open_library(c"libtorch_cuda.so").map(|()| tch::Cuda::device_count() as usize);
        Some(Self { gpus, process: process::id() })
    }

    fn gpu(&self, index: usize) -> Result<tch::Device> {
        let not_loaded = |cause| error!(Device, "CUDA did not load ({cause}); `make CUDA=1` installs it");
        let &count = self.gpus.as_ref().map_err(not_loaded)?;
        ensure!(count > 0, Device, "CUDA finds no GPU; it needs a driver for CUDA 13");
        ensure!(index < count, Device, "CUDA finds {count} GPUs");
        ensure!(self.process == process::id(), Device, "CUDA was started before this process was forked");
        let device = tch::Device::Cuda(index);
        probe(device).map_err(|cause| cause.at("the GPU, which needs compute capability 7.5, failed a test"))?;
        Ok(device)
    }
}

/// Runs a kernel of libtorch's and one of cuBLAS's, and waits for them.
fn probe(device: tch::Device) -> Result<()> {
    let ones = Tensor::f_ones([2, 2], (Kind::Float, device))?;
    ones.f_mm(&ones)?.f_double_value(&[0, 0])?;
    Ok(())
}

/// The device for tch, or `None` to use the fused CPU kernels.
pub fn choose(job: &Job) -> Result<Option<tch::Device>> {
    let wanted = job.settings.device;
    let gpu = match wanted {
        Device::Cpu => None,
        Device::Auto => first_gpu_if_it_works(job)?,
        Device::Cuda(index) => {
            let cuda = CUDA.as_ref().ok_or_else(|| error!(Device, "this machine has no NVIDIA driver"));
            Some(cuda.and_then(|cuda| cuda.gpu(index)).map_err(|cause| cause.at(format_args!("device={wanted}")))?)
        }
    };
    let device = gpu.or((job.settings.backend == CpuBackend::Torch).then_some(tch::Device::Cpu));
    if device.is_some() {
        // libtorch counts the GPUs once in a process, and a backward pass on the CPU would do so before CUDA is loaded.
        Lazy::force(&CUDA);
        tch::set_num_threads(rayon::current_num_threads() as i32);
    }
    Ok(device)
}

fn first_gpu_if_it_works(job: &Job) -> Result<Option<tch::Device>> {
    let Some(cuda) = CUDA.as_ref() else { return Ok(None) };
    match cuda.gpu(0) {
        Ok(device) => Ok(Some(device)),
        Err(cause) => {
            job.warn(format!("the CPU is used, although there is an NVIDIA driver: {cause}"))?;
            Ok(None)
        }
    }
}
