# make            the command in target/release, and the libraries in target/lib
# make serve      only the serving library
# make demo       prunes, trains, embeds and recommends from C
# make test       every test, without and with libtorch; test-cuda runs those that need a GPU
# make install    into PREFIX; make dist packs each library into target/dist
#
# CUDA=1 builds the command and libtmlp with libtorch, to train on a GPU, and installs libtorch with pip.
# TORCH=1 does the same with a smaller libtorch that runs only on the CPU. LIBTORCH=DIR uses one that you have.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PYTHON ?= python3
LIB := target/lib
export CARGO_TARGET_DIR := $(CURDIR)/target
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# Compared by value, since a sub-make finds LIBTORCH set either way.
OWN_LIBTORCH := $(CURDIR)/.libtorch/torch
export LIBTORCH ?= $(OWN_LIBTORCH)
ifeq ($(LIBTORCH),$(OWN_LIBTORCH))
TORCH_STAMP := .libtorch/$(if $(CUDA),cuda,cpu).stamp
endif

ifneq ($(CUDA)$(TORCH),)
FEATURES := --features torch
PREREQUISITES := $(TORCH_STAMP)
endif

.PHONY: all full serve demo test test-torch test-cuda lint generate install install-serve dist clean
.NOTPARALLEL:

all: full serve

# Without its dependencies the wheel runs on the CPU, given only the two libraries that it links to.
.libtorch/cpu.stamp:
	$(PYTHON) -m pip install --quiet --upgrade --no-deps --target .libtorch torch==2.11.0 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85
	touch $@

.libtorch/cuda.stamp:
	$(PYTHON) -m pip install --quiet --upgrade --target .libtorch torch==2.11.0
	touch $@ .libtorch/cpu.stamp

# Puts a built shared library in place under its SONAME.
define place
	install -D -m 755 $(1) $(LIB)/$(2).so.$(VERSION)
	strip --strip-unneeded $(LIB)/$(2).so.$(VERSION)
	ln -sf $(2).so.$(VERSION) $(LIB)/$(2).so.1
	ln -sf $(2).so.1 $(LIB)/$(2).so
endef

full: $(PREREQUISITES)
	cargo build --release --locked --workspace $(FEATURES)
	$(call place,target/release/libtmlp_sys.so,libtmlp)

# Built apart, since a workspace build would turn the feature `train` back on.
serve:
	cargo build --profile serve --locked --package tmlp-sys --no-default-features
	$(call place,target/serve/libtmlp_sys.so,libtmlp_serve)
	packaging/archive.sh target/serve/libtmlp_sys.a $(LIB)/libtmlp_serve.a

demo: full
	$(CC) -std=c99 -O2 -Iinclude examples/c/demo.c -L$(LIB) -ltmlp -Wl,-rpath,$(CURDIR)/$(LIB) -o target/demo
	rm -rf target/shop
	target/release/tmlp synth --out target/shop
	target/demo target/shop/interactions.tsv target/shop/items.txt target/shop/titles.tsv 7 text=target/shop/text.npy image=target/shop/image.npy

# Both builds have the same file names, so the one that was asked for comes last and stays.
test: serve
	.ci/install go cmake pkg-config valgrind
	$(MAKE) test-torch TORCH=1
	$(MAKE) full
	cargo test --release --locked --workspace $(FEATURES)

# The tests that need libtorch have it in their names.
test-torch: full
	cargo test --release --locked --workspace --features torch torch

test-cuda: $(TORCH_STAMP)
	cargo test --release --locked --workspace --features torch cuda -- --ignored

lint: serve $(TORCH_STAMP)
	.ci/lint

generate: full
	cargo build --release --locked --workspace --example header
	target/release/examples/header > include/tmlp.h
	cp include/tmlp.h bindings/go/tmlp.h
	target/release/tmlp options > docs/options.md

install: all
	packaging/install.sh "$(DESTDIR)$(abspath $(PREFIX))" serve full

install-serve: serve
	packaging/install.sh "$(DESTDIR)$(abspath $(PREFIX))" serve

dist: all
	packaging/dist.sh target/dist

clean:
	cargo clean
