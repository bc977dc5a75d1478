#!/bin/sh
# Repacks a Rust static library so that only tmlp_* is visible, and it can link beside any other Rust library.
# usage: archive.sh IN.a OUT.a
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

roots=$(grep -o 'tmlp_[a-z_]*(' "$(dirname "$0")/../include/tmlp.h" | tr -d '(' | sort -u | sed 's/^/--undefined=/')
# Thousands of sections, one for each function, would take more room than their code.
echo 'SECTIONS { .text 0 : { *(.text .text.*) } .rodata 0 : { *(.rodata .rodata.*) } .data.rel.ro 0 : { *(.data.rel.ro .data.rel.ro.*) }
    .gcc_except_table 0 : { *(.gcc_except_table .gcc_except_table.*) } }' >"$work/merge.ld"
# Dissolving the section groups keeps the final link from merging ours with another library's.
# shellcheck disable=SC2086
ld -r --gc-sections --force-group-allocation -T "$work/merge.ld" $roots "$1" -o "$work/tmlp.o"
objcopy --wildcard --keep-global-symbol='tmlp_*' --remove-section=.llvmbc --remove-section=.llvmcmd "$work/tmlp.o"
strip --strip-unneeded "$work/tmlp.o"
ar rcsD "$work/out.a" "$work/tmlp.o"
install -m 644 "$work/out.a" "$2"
