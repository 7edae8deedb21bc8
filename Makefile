PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv/oldest
# The versions to install. With PINS= pip takes the newest that have wheels here.
PINS ?= constraints.txt
INSTALL := $(BIN)/python scripts/install.py $(addprefix --constraint ,$(PINS))
# Without this, a missing wheel starts a build of LLVM bindings or BLAS that fails minutes later.
WHEELS := --only-binary :all:
# For the asv targets: a commit to compare with, and a regular expression that picks benchmarks.
BASE ?= HEAD~1
BENCH ?= .
# The tests start hundreds of Pythons, and the benchmarks time them. Each would compile the package.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest test-oldest-quick lint docs site gpu pins publish bench bench-compare bench-site bench-peers

demo: .venv/.base
	$(BIN)/regimebench run examples/forecaster.py:Quadratic examples/threshold_finder.py:Sweep \
		--tasks paper --jobs 2 --results demo-results
	$(BIN)/regimebench run examples/random_features.py:RandomFeatures \
		--tasks chaos-lorenz --results demo-results
	$(BIN)/regimebench leaderboard --tasks paper --tasks chaos-lorenz \
		--results demo-results --out demo-results/site

test: .venv/.torch .venv/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8

# The tests again, with each dependency at its lower bound. PyTorch stays at its pinned version.
test-oldest: $(OLDEST)/.torch
	$(OLDEST)/bin/python -m pytest --numprocesses auto --maxprocesses 8

test-oldest-quick: $(OLDEST)/.base
	$(OLDEST)/bin/python -m pytest --numprocesses auto --maxprocesses 8 --only-gpu-skips \
		-k 'not on_a_phone and not 200_entries' --disable-warnings \
		tests/test_setup.py tests/test_cli.py tests/metrics tests/results/test_store.py \
		tests/harness/test_cluster.py tests/leaderboard/test_site.py tests/tasks/equilibrium

lint: .venv/.torch .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet --builder html \
		--doctree-dir build/doctrees $(SPHINXOPTS) docs build/manual

# The public site: the leaderboard, with the manual beside it. REPOSITORY=URL adds a link to the code.
site: SPHINXOPTS = --html-define board=../index.html
site: docs
	mkdir -p site && rm -rf site/manual && cp -R build/manual site/manual
	$(BIN)/regimebench leaderboard --submissions submissions --out site \
		$(addprefix --repository ,$(REPOSITORY))

gpu: .venv/.torch .venv/.test
	$(BIN)/python scripts/gpu.py

pins: .venv/.torch .venv/.test
	$(BIN)/python tests/results/test_pins.py

publish: .venv/.torch .venv/.chronos .venv/.pysindy
	$(BIN)/python scripts/publish.py

bench: .venv/.torch .venv/.bench
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --set-commit-hash $$(git rev-parse HEAD) --bench '$(BENCH)'

bench-compare: .venv/.bench
	$(BIN)/asv machine --yes
	$(BIN)/asv continuous --factor 1.3 --bench '$(BENCH)' $(BASE) HEAD

bench-site: .venv/.bench
	$(BIN)/asv publish

bench-peers: .venv/.torch .venv/.test .venv/.bench
	$(BIN)/python -m pytest benchmarks/peers --benchmark-columns=median,rounds

.venv/.base: pyproject.toml constraints.txt
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Repeat the command with, say, PYTHON=python3.13")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) $(WHEELS) --editable .
	touch $@

# One stamp for each extra of pyproject.toml. Two of them hold asv, which Linux on Arm must build.
.venv/.%: .venv/.base
	$(INSTALL) $(if $(filter bench integrations,$*),--prefer-binary,$(WHEELS)) --editable '.[$*]'
	touch $@

# What the dependencies themselves need is left free, as it is for a user.
$(OLDEST)/.base: pyproject.toml scripts/oldest.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11) and "The oldest versions are tested on the oldest Python. Repeat the command with PYTHON=python3.11")'
	$(PYTHON) -m venv --clear $(OLDEST)
	$(PYTHON) scripts/oldest.py cluster test > $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m pip install --quiet $(WHEELS) --constraint $(OLDEST)/pins.txt --editable '.[cluster,test]'
	touch $@

$(OLDEST)/.torch: $(OLDEST)/.base constraints.txt
	$(OLDEST)/bin/python -m pip install --quiet $(WHEELS) --constraint $(OLDEST)/pins.txt $$(grep ^torch== constraints.txt)
	touch $@
