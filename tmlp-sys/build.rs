//! Names the shared library, hides all but its own symbols, and with the feature `torch` lets it find libtorch.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let name = if cfg!(feature = "train") { "libtmlp" } else { "libtmlp_serve" };
    // torch-sys's symbols would leak otherwise; a version script doesn't stop them.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{name}.so.1,--exclude-libs,ALL");
    if let Ok(folder) = std::env::var("DEP_TCH_LIBTORCH_LIB") {
        // libtorch is looked for first where `make install` puts it, and then where the build found it.
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/tmlp/torch/lib:{folder}");
    }
}
