#!/bin/sh
# Copies what `make` built into a prefix. The result can be moved: every path in it is relative.
# usage: install.sh PREFIX [serve] [full]
set -eu
mkdir -p "$1"
prefix=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

fill() { sed "s/@VERSION@/$version/; s/@NAME@/${3:-}/; s/@LIBRARY@/${4:-}/" "packaging/$1" | install -D -m 644 /dev/stdin "$prefix/$2"; }

shared() {
    install -D -m 755 "target/lib/lib$2.so.$version" "$prefix/lib/lib$2.so.$version"
    cp -Pf "target/lib/lib$2.so.1" "target/lib/lib$2.so" "$prefix/lib/"
    fill tmlp.pc.in "lib/pkgconfig/$1.pc" "$1" "-Wl,-rpath,\${libdir} -l$2"
}

# The libraries that libtorch loads, laid out as in its wheel, since they find each other by relative paths.
bundle_libtorch() {
    torch=$(cd "${LIBTORCH:-.libtorch/torch}" && pwd)
    mkdir -p "$prefix/lib/tmlp/torch/lib"
    if [ -d "$torch/../nvidia/cudnn" ]; then
        needed=$(find "$torch/lib" "$torch/../nvidia" -name '*.so*' ! -name '*python*')
    else
        needed=$(ldd "$torch/lib/libtorch_cpu.so" | awk '{ print $3 }' | grep -e "^$torch/")
        needed="$needed $torch/lib/libtorch_cpu.so"
    fi
    for file in $needed; do
        place=$(realpath -ms "$prefix/lib/tmlp/torch/${file#"$torch"/}")
        install -D -m 755 "$file" "$place"
    done
    find "$torch/.." -maxdepth 3 -ipath '*.dist-info/*licen[cs]e*' -type f | while read -r file; do
        install -D -m 644 "$file" "$prefix/share/doc/tmlp/third-party/${file#"$torch"/../}"
    done
}

install -D -m 644 -t "$prefix/include" include/tmlp.h bindings/cpp/include/tmlp.hpp
install -D -m 644 -t "$prefix/include/tmlp" bindings/cpp/include/tmlp/*.hpp
install -D -m 644 -t "$prefix/share/tmlp/go" bindings/go/*
install -D -m 644 -t "$prefix/share/doc/tmlp" README.md CHANGELOG.md LICENSE-MIT LICENSE-APACHE
fill tmlpConfig.cmake lib/cmake/tmlp/tmlpConfig.cmake
fill tmlpConfigVersion.cmake.in lib/cmake/tmlp/tmlpConfigVersion.cmake
for part in "$@"; do
    case $part in
    serve)
        shared tmlp-serve tmlp_serve
        install -m 644 target/lib/libtmlp_serve.a "$prefix/lib/"
        fill tmlp.pc.in lib/pkgconfig/tmlp-serve-static.pc tmlp-serve-static '-l:libtmlp_serve.a -lm -lpthread -ldl'
        ;;
    full)
        shared tmlp tmlp
        install -D -m 755 -s target/release/tmlp "$prefix/bin/tmlp"
        if objdump -p "$prefix/bin/tmlp" | grep -q 'NEEDED.*libtorch'; then bundle_libtorch; fi
        ;;
    *)
        echo "install.sh: unknown part $part" >&2
        exit 2
        ;;
    esac
done
