# docs/development.md explains each target. Each does its own set-up.

# `quick` builds the modules without LTO, for a fast edit-and-test loop.
PROFILE ?= release

TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
WASM := wasm32-wasip1
WASM_DIR := $(TARGET_DIR)/$(WASM)/$(PROFILE)
TRIM := $(TARGET_DIR)/debug/seawall-trim

FILTERS := $(patsubst filters/%/module/Cargo.toml,%,$(wildcard filters/*/module/Cargo.toml))

# The bundle is built from filters/all and ships as seawall.wasm.
filter_of = $(patsubst seawall,all,$(1))
module_of = dist/$(patsubst all,seawall,$(1)).wasm
compile = cargo build --target $(WASM) --profile $(PROFILE) $(foreach f,$(1),-p seawall-$(f)-module)
trim = $(TRIM) $(WASM_DIR)/seawall_$(subst -,_,$(1))_module.wasm $(call module_of,$(1))

.PHONY: build modules bench bench-parts drills drill-parts envoy trimmer clean

build: modules
ifneq ($(wildcard cli/Cargo.toml),)
	cargo build --release --bin seawall
	cp $(TARGET_DIR)/release/seawall dist/seawall
endif

# One cargo run for all of them, so that their links share the cores.
modules: trimmer rust-target-$(WASM)
	$(call compile,$(FILTERS))
	$(foreach f,$(FILTERS),$(call trim,$(f)) &&) true

dist/%.wasm: trimmer rust-target-$(WASM)
	$(call compile,$(call filter_of,$*))
	$(call trim,$(call filter_of,$*))

# ONLY=canary,bundle picks rows or drills by name. The benchmark also takes WORKLOAD= and SHORT=1.
bench: modules bench-parts
	$(TARGET_DIR)/debug/seawall-bench

bench-parts: .cache/empty-filter.wasm
	cargo build -p seawall-bench

# Not trimmed: it stands for a filter as the SDK builds it.
.cache/empty-filter.wasm: rust-target-$(WASM)
	cargo build --target $(WASM) --release -p seawall-empty-filter
	@mkdir -p .cache
	cp $(TARGET_DIR)/$(WASM)/release/seawall_empty_filter.wasm $@

drills: modules drill-parts
	$(TARGET_DIR)/quick/seawall-drills

# Unoptimised, the client would take the CPU that Envoy needs.
drill-parts:
	cargo build --profile quick -p seawall-drills

trimmer:
	@mkdir -p dist
	cargo build -p seawall-trim

rust-target-%:
	@test -d "$$(rustc --print target-libdir --target $*)" || rustup target add $*

envoy:
ifndef ENVOY_IMAGE
	@python3 scripts/fetch_envoy.py >/dev/null
endif

clean:
	cargo clean
	rm -rf dist .cache
