//! Finding a GPU.
#![allow(unsafe_code)]

use crate::{
    Result,
    base::settings::{CpuBackend, Device, Settings},
    ensure, error,
};
use once_cell::sync::Lazy;
use std::{ffi::CStr, path::Path};

/// NVIDIA's driver on Linux, and the GPU under the Windows Subsystem for Linux.
const DRIVER_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];

/// The number of GPUs, or why libtorch's CUDA library would not load.
static GPUS: Lazy<Result<usize, String>> = Lazy::new(count_gpus);

/// The linker drops libtorch's CUDA library, since no symbol of it is used. libtorch counts the GPUs only once in a
/// process, so that library has to be loaded by hand before the first count.
fn count_gpus() -> Result<usize, String> {
    // SAFETY: the name is a C string, and the library only registers itself with the libtorch that is already loaded.
    let library = unsafe { libc::dlopen(c"libtorch_cuda.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    if library.is_null() {
        // SAFETY: after a failed dlopen, dlerror returns a C string that lasts until this thread's next such call.
        let cause = unsafe { CStr::from_ptr(libc::dlerror()) };
        return Err(cause.to_string_lossy().into_owned());
    }
    Ok(tch::Cuda::device_count() as usize)
}

/// Ask this before [`GPUS`]: loading CUDA takes seconds, which are wasted on a machine without a driver.
fn has_driver() -> bool {
    DRIVER_FILES.iter().any(|path| Path::new(path).exists())
}

fn has_gpu() -> bool {
    has_driver() && GPUS.as_ref().is_ok_and(|&count| count > 0)
}

/// The device for tch, or `None` to use the fused CPU kernels.
pub fn choose(settings: &Settings) -> Result<Option<tch::Device>> {
    let device = &settings.device;
    match *device {
        Device::Cuda(index) => {
            ensure!(has_driver(), Device, "device={device}, but this machine has no NVIDIA driver");
            let &count = GPUS.as_ref().map_err(|cause| {
                error!(Device, "device={device}, but CUDA did not load ({cause}); `make CUDA=1` installs it")
            })?;
            ensure!(index < count, Device, "device={device}, but CUDA finds {count} GPUs");
            Ok(Some(tch::Device::Cuda(index)))
        }
        Device::Auto if has_gpu() => Ok(Some(tch::Device::Cuda(0))),
        _ if settings.backend == CpuBackend::Torch => {
            tch::set_num_threads(rayon::current_num_threads() as i32);
            Ok(Some(tch::Device::Cpu))
        }
        _ => Ok(None),
    }
}
