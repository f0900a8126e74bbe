# Every target installs what it needs. Dependencies and caches live in TARN_CACHE, keyed by content.
TARN_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tarn
SCALE ?= 1
STORE ?= local
SCHEDULES ?= 10000
FUZZ_SECONDS ?= 600

key = $(shell cat $(1) | sha256sum | cut -c1-12)
export TARN_CACHE
export TARN_TOOLCHAIN := $(TARN_CACHE)/toolchain-$(call key,environment.yml)
export TARN_DUCKDB_SOURCE := $(TARN_CACHE)/duckdb-$(call key,scripts/duckdb-source.txt scripts/install)
export TARN_CONSOLE := $(TARN_CACHE)/console-$(call key,console/environment.yml console/libraries.* scripts/bundle-console)
export TARN_PEERS := $(TARN_CACHE)/peers-$(call key,tests/environment.yml tests/requirements.txt tests/jars.txt console/linters.txt)
export TARN_TOOLS := $(TARN_CACHE)/tools-$(call key,tests/tools/environment.yml tests/tools/*.txt)
export TARN_PYTHON311 := $(TARN_CACHE)/python311-$(call key,packaging/python/environment.yml)
export CCACHE_DIR := $(TARN_CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export PYTHONPATH := $(CURDIR)/scripts:$(CURDIR)/build/python

BUILD := build/release
TOOLS := $(TARN_TOOLCHAIN)/bin
PYTHON := $(TARN_PEERS)/bin/python
CONFIGURED := $(BUILD)/$(notdir $(TARN_TOOLCHAIN))-$(notdir $(TARN_DUCKDB_SOURCE))-$(notdir $(TARN_CONSOLE))
SANITIZED := build/sanitize/$(notdir $(CONFIGURED))
THREAD_SANITIZED := build/sanitize-threads/$(notdir $(CONFIGURED))
COMPILE := $(TOOLS)/cmake --build $(BUILD) --parallel $(shell nproc)
COMPILE_SANITIZED := $(TOOLS)/cmake --build build/sanitize --parallel $(shell nproc)
# The C++ and SQL tests sync many small files, which costs nothing in memory.
CTEST := TMPDIR=/dev/shm $(TOOLS)/ctest --parallel $(shell nproc) --output-on-failure --test-dir

.PHONY: all package wheel demo pipeline check test test-tools screenshots bench simulate sanitize fuzz lint format clean toolchain peers tools debian
.NOTPARALLEL:

all: $(CONFIGURED)
	@$(COMPILE) --target tarn tarn_api

package: all
	@$(TOOLS)/python scripts/package.py

wheel: all
	@scripts/install python311 $(TARN_PYTHON311)
	@$(COMPILE) --target tarn_python tarn_python311
	@$(TOOLS)/python scripts/make_wheel.py

demo: all peers
	@$(PYTHON) examples/walkthrough.py --scale $(SCALE) --store $(STORE)

pipeline: all peers
	@$(PYTHON) examples/pipeline.py

check: $(CONFIGURED) peers
	@$(COMPILE)
	@$(CTEST) $(BUILD) --exclude-regex ^simulator
	@$(PYTHON) scripts/lint.py --changed

# Each process may start its own Spark, so there are at most four.
test: wheel peers tools debian
	@$(COMPILE)
	@$(CTEST) $(BUILD)
	@$(PYTHON) -m pytest --numprocesses $(shell nproc) --maxprocesses 4 --dist loadfile

test-tools: wheel peers tools
	@scripts/install superset $(TARN_TOOLS)/superset
	@$(PYTHON) -m pytest --numprocesses $(shell nproc) --maxprocesses 4 --dist loadscope tests/tools

screenshots: all peers debian
	@mkdir -p build/screenshots
	@$(PYTHON) scripts/screenshots.py build/screenshots

bench: wheel peers
	@$(COMPILE) --target tarn_clocked_sql
	@$(PYTHON) bench/run.py $(WORKLOADS)

simulate: $(CONFIGURED)
	@$(COMPILE) --target tarn_simulator
	@TMPDIR=/dev/shm $(BUILD)/tarn_simulator --schedules $(SCHEDULES)
	@TMPDIR=/dev/shm $(BUILD)/tarn_simulator --schedules $$(($(SCHEDULES) / 10)) --upkeep

# DuckDB is not built with ThreadSanitizer, which so misses its waits for its own threads and reports races at the end
# of every query. The tests that run SQL are therefore left out of that run.
sanitize: $(SANITIZED) $(THREAD_SANITIZED)
	@$(COMPILE_SANITIZED) --target tarn_unit_tests tarn_session_tests tarn_sql_runner tarn_simulator
	@$(CTEST) build/sanitize
	@$(TOOLS)/cmake --build build/sanitize-threads --parallel $(shell nproc) --target tarn_unit_tests
	@build/sanitize-threads/tarn_unit_tests --gtest_brief=1

fuzz: all peers $(SANITIZED)
	@$(COMPILE_SANITIZED) --target fuzz_targets
	@$(PYTHON) scripts/fuzz.py --seconds $(FUZZ_SECONDS) $(TARGETS)

lint: $(CONFIGURED) peers
	@$(PYTHON) scripts/lint.py

format: toolchain peers
	@$(PYTHON) scripts/lint.py --format

clean:
	rm -rf build

toolchain:
	@scripts/install toolchain $(TARN_TOOLCHAIN)
	@scripts/install duckdb $(TARN_DUCKDB_SOURCE)
	@scripts/install console $(TARN_CONSOLE)
	@mkdir -p build && ln -sfn $(TARN_CONSOLE)/console build/console

peers:
	@scripts/install peers $(TARN_PEERS)

tools:
	@scripts/install tools $(TARN_TOOLS)
	@scripts/install airflow $(TARN_TOOLS)/airflow

# No conda package has Chromium or PgBouncer, or a psqlODBC for this PostgreSQL. Where they cannot be installed, their
# tests skip and say so, or fail in CI.
debian:
	-@{ command -v chromium && command -v firefox-esr && command -v pgbouncer && ls /usr/lib/*/odbc/psqlodbcw.so; } >/dev/null 2>&1 || \
	  ! [ -w /var/lib/dpkg ] || \
	  { apt-get update -qq && \
	    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
	      chromium firefox-esr pgbouncer odbc-postgresql libodbc2 >/dev/null; }

$(CONFIGURED) $(SANITIZED) $(THREAD_SANITIZED): CMakePresets.json | toolchain
	@$(TOOLS)/cmake --preset $(notdir $(@D)) --fresh --log-level WARNING
	@touch $@
