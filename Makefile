PYTHON ?= python3
BIN := .venv/bin
PYTEST := scripts/loopback-only --if-possible $(BIN)/python -m pytest -q --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-quick test-long test-cluster test-k8s lint protos

# Installing accepts the locked files as they are, and names those that had changed.
install: .venv/installed
	@$(BIN)/python -m genesis_cluster.base.integrity

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Genesis needs Python 3.11 or newer; try: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@# pip compiles everything but an editable package, and PYTHONDONTWRITEBYTECODE would keep it so.
	@$(BIN)/python -m compileall -q genesis_cluster
	@touch $@

demo: install
	$(BIN)/genesis solve --repo examples/bookshop

test: install
	$(PYTEST) -n 3

test-quick: install
	$(PYTEST) -n 2 -m 'not slow and not deployment and not long'

test-long: install
	$(PYTEST) -n 2 -m long

# Needs root, sshd, rsync and iproute2.
test-cluster: install
	scripts/loopback-only $(BIN)/python -m pytest -q -m deployment tests/deployment/test_ray_up.py tests/deployment/test_evaluators.py

# Needs kube-apiserver, etcd, kubectl and kustomize, and KubeRay's CRD in RAYCLUSTER_CRD.
test-k8s: install
	scripts/loopback-only $(BIN)/python -m pytest -q -m deployment tests/deployment/test_kubernetes.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate_protos.py --check

protos: install
	$(BIN)/python scripts/generate_protos.py
