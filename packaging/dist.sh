#!/bin/sh
# Packs each library, with all that it needs, into a tarball that can be unpacked anywhere.
# usage: dist.sh FOLDER
set -eu
here=$(dirname "$0")
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$here/../Cargo.toml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$1"
for part in tmlp-serve:serve tmlp:full; do
    name=${part%:*}-$version-$(uname -m)-linux
    "$here/install.sh" "$work/$name" "${part#*:}"
    tar -C "$work" --owner=0 --group=0 -czf "$1/$name.tar.gz" "$name"
done
