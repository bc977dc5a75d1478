//! Finding a GPU.
#![allow(unsafe_code)]

use crate::{
    Result,
    base::settings::{Backend, Device, Settings},
    ensure, error,
};
use once_cell::sync::Lazy;
use std::{ffi::CStr, path::Path};

/// The number of GPUs, or why libtorch's CUDA half would not load.
///
/// The linker drops that half, since no symbol of it is used, and libtorch remembers its first answer for good. So it
/// is loaded here, once, before the first question.
static GPUS: Lazy<Result<usize, String>> = Lazy::new(|| {
    // SAFETY: the name is a C string, and the library only registers itself with the libtorch that is already loaded.
    if unsafe { libc::dlopen(c"libtorch_cuda.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }.is_null() {
        // SAFETY: after a failed dlopen, dlerror returns a C string that lasts until this thread's next such call.
        return Err(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into_owned());
    }
    Ok(tch::Cuda::device_count() as usize)
});

/// Loading CUDA takes seconds, which a machine without NVIDIA's driver is spared.
fn has_driver() -> bool {
    ["/dev/nvidiactl", "/dev/dxg"].iter().any(|path| Path::new(path).exists())
}

/// The device for tch, or `None` to use the fused CPU kernels.
pub fn choose(settings: &Settings) -> Result<Option<tch::Device>> {
    match settings.device {
        Device::Cuda(index) => {
            ensure!(has_driver(), Device, "device={}, but this machine has no NVIDIA driver", settings.device);
            let loaded = GPUS.as_ref().map_err(|cause| {
                error!(Device, "device={}, but CUDA did not load ({cause}); `make CUDA=1` installs it", settings.device)
            });
            let count = *loaded?;
            ensure!(index < count, Device, "device={}, but CUDA finds {count} GPUs", settings.device);
            Ok(Some(tch::Device::Cuda(index)))
        }
        Device::Auto if has_driver() && GPUS.as_ref().is_ok_and(|&count| count > 0) => Ok(Some(tch::Device::Cuda(0))),
        _ if settings.backend == Backend::Torch => {
            tch::set_num_threads(rayon::current_num_threads() as i32);
            Ok(Some(tch::Device::Cpu))
        }
        _ => Ok(None),
    }
}
