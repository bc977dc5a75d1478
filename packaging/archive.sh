#!/bin/sh
# Repacks a Rust static library so that only tmlp_* is visible, and it can link beside any other Rust library.
# usage: archive.sh IN.a OUT.a
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

roots=$(grep -o 'tmlp_[a-z_]*(' "$(dirname "$0")/../include/tmlp.h" | tr -d '(' | sort -u | sed 's/^/--undefined=/')
# Dissolving the section groups keeps the final link from merging ours with another library's.
# shellcheck disable=SC2086
ld -r --gc-sections --force-group-allocation $roots "$1" -o "$work/tmlp.o"
objcopy --wildcard --keep-global-symbol='tmlp_*' --remove-section=.llvmbc --remove-section=.llvmcmd "$work/tmlp.o"
strip --strip-unneeded "$work/tmlp.o"
ar rcsD "$work/out.a" "$work/tmlp.o"
install -m 644 "$work/out.a" "$2"
