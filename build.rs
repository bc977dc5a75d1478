//! With the feature `torch`, lets the command and the tests find libtorch without `LD_LIBRARY_PATH`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_TCH_LIBTORCH_LIB") {
        // First where `make install` puts it, then where it is now.
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/../lib/tmlp/torch/lib:{folder}");
    }
}
