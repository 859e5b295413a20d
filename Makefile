# make check          lint, and run the tests that need neither root nor the lab
# make test           set up, build the wheel, lint, and run every test but the slow ones
# make test-all       the same, with the slow ones, which include every supported version of ansible-core
# make test-core CORE=X  run the tests on that one release of ansible-core
# make test-openssh   compare logins with those of an older and a newer OpenSSH
# make develop        build the extension in place and point the venvs at python/, for the quick loop
# make demo           run the site playbook on the lab
# make bench          time the workloads beside stock Ansible, Mitogen and the last release
# make bench-ablation turn each speed-up off in turn, and measure the CPU time that it saves
# make bench-compare  run `hopstack compare --apply` on kolla-ansible and DebOps
# make bench-ironic   time openstacksdk calls to a real Ironic beside stock Ansible
# make bench-resolve  time the route resolver in a small and a large inventory
# make bench-stream   time the stream of a large file beside OpenSSH
# make fuzz           fuzz the decoders for a minute
# make scale          run the largest sizes that the docs state, and check their bounds
# make conformance    run ansible-core's integration tests under stock ssh and under hopstack
# make record CORE=X  test a new release of ansible-core, and record its functions as checked
#
# ARGS goes to pytest, the benchmark or the conformance run. HOPSTACK_WORK moves the venvs and downloads.
# CORES names the versions of ansible-core to install for them.

export HOPSTACK_WORK := $(abspath $(or $(HOPSTACK_WORK),.work))
WORK := $(HOPSTACK_WORK)
# A series means its newest release. tests/harness/paths.py has the same lists.
SERIES := 2.16 2.17 2.18 2.19 2.20 2.21 2.22
# The first of each series, and those that OpenStack-Ansible's releases pin.
PINNED_CORES := $(SERIES:%=%.0) 2.17.5 2.17.11 2.18.6 2.19.6
# Those that get a venv.
CORES := 2.16 2.19 2.22
BIN := $(WORK)/venv-2.19/bin
COLLECTIONS := ansible/posix ansible/utils community/general community/docker community/library_inventory_filtering_v1 \
	containers/podman kubernetes/core openstack/cloud
APT := build-essential debootstrap iproute2 lxc nftables openssh-client openssh-server patch python3-venv rsync sshpass strace sudo

# Mitogen is for the benchmark. ansible-core's integration tests want passlib, and that very pexpect.
PIP := mitogen passlib pexpect==4.8.0 python-memcached redis
PIP_2.19 := 'maturin>=1.9.4,<2' import-linter mypy pytest pytest-xdist ruff types-PyYAML
# The tests run these beside any release of 2.19.
PIP_BESIDE := ansible-runner 'ara[server]' argcomplete

# The benchmark installs these when it first needs them. RELEASE is the commit of hopstack's last release.
RELEASE := 689a081
KOLLA := 21.3.0
DEBOPS := 3.3.2
# What kolla-ansible's plugins import. All are pure Python, and so serve every venv.
KOLLA_PIP := jmespath==1.0.1 netaddr==1.3.0 oslo.config==10.0.0 pbr==7.0.1

# The oldest Python that a release of ansible-core runs on.
python = $$(tools/python $(or $(if $(filter 2.16% 2.17%,$1),3.10),$(if $(filter 2.18% 2.19%,$1),3.11), \
	$(if $(filter 2.20% 2.21%,$1),3.12),3.13))
requirement = 'ansible-core==$1$(if $(word 3,$(subst ., ,$1)),,.*)'

# All but `ssh`, which needs sshd.
QUICK_RUST := broker client compare hop profile route wire
# Cargo's profile. `dev` builds in half the time, and checks for overflow.
PROFILE := release
check test test-core develop record: PROFILE := dev
# As maturin sets them, so that the wheel, clippy and the tests share what is built.
CARGO := PYO3_BUILD_EXTENSION_MODULE=1 PYO3_PYTHON=$(BIN)/python cargo

.PHONY: check record extension test test-all test-core test-openssh lint develop demo bench fuzz scale conformance setup system lab-base wheel install
.SECONDARY:

check: extension $(CORES:%=link-%)
	$(MAKE) -j2 lint quick-tests

.PHONY: quick-tests
quick-tests:
	$(CARGO) test -q --locked --features bindings --lib $(QUICK_RUST:%=--test %)
	$(BIN)/pytest -q -n 2 -m 'not slow and not exhaustive' tests/unit tests/compat $(ARGS)

record: extension lab-base $(WORK)/collections/.ready link-2.19 link-$(or $(CORE),no-CORE-is-given)
	$(WORK)/venv-$(CORE)/bin/python -m tools.record $(BIN)/pytest -n 2 $(ARGS)

test-core: extension lab-base $(WORK)/collections/.ready link-2.19 link-$(or $(CORE),no-CORE-is-given)
	HOPSTACK_TEST_VENV=$(WORK)/venv-$(CORE) $(BIN)/pytest -n 2 --dist loadfile -m 'not slow' $(or $(ARGS),tests/compat tests/e2e)

# The oldest and the newest that conda-forge has.
test-openssh: $(WORK)/openssh-8.7p1 $(WORK)/openssh-10.5p1 | $(WORK)/venv-2.19/.ready
	for ssh in $^; do PATH=$$ssh/bin:$$PATH $(CARGO) test --locked --features bindings --test ssh -- differential runs_a_command || exit; done

$(WORK)/openssh-%:
	micromamba create -q -y -p $@ --override-channels -c conda-forge openssh=$*

test: MARKS := not slow
test-all: CORES := $(SERIES) $(PINNED_CORES)
test-all: test-openssh
test test-all:
	$(MAKE) -j3 install setup PROFILE=$(PROFILE) CORES='$(CORES)'
	$(MAKE) lint
	$(CARGO) test --locked --features bindings --tests
	$(BIN)/pytest -n 2 --dist loadfile -m '$(MARKS)' $(ARGS)

# stubtest needs the extension, from `make install` or `make develop`.
lint: $(WORK)/venv-2.19/.ready
	@cargo fmt --version >/dev/null && cargo clippy --version >/dev/null || rustup component add rustfmt clippy
	cargo fmt --check
	$(CARGO) clippy --locked --all-targets --all-features -- -D warnings
	$(BIN)/ruff check . tests/lab/delay
	$(BIN)/ruff format --check . tests/lab/delay
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml hopstack._core

demo: install-2.19
	$(BIN)/python -m benches.demo $(ARGS)

bench bench-ablation: install $(WORK)/collections/.ready
	$(BIN)/python -m benches.$(@:bench-%=%) $(ARGS)

bench-%: install-2.19 $(WORK)/collections/.ready
	$(BIN)/python -m benches.$* $(ARGS)

# The sanitizers need a nightly toolchain, and the code that is fuzzed has no `unsafe`.
fuzz:
	cargo install --locked --root $(WORK) cargo-fuzz
	PATH=$(WORK)/bin:$$PATH cargo fuzz run --sanitizer none input -- -max_total_time=60 $(ARGS)

scale: install-2.19
	$(BIN)/python -m benches.scale $(ARGS)

conformance: install
	PYTHONPATH=tests $(BIN)/python -m conformance $(ARGS)

setup: lab-base $(CORES:%=$(WORK)/venv-%/.ready) $(WORK)/collections/.ready

lab-base: system
	@if [ $$(id -u) = 0 ]; then tests/lab/base >/dev/null; fi

system:
	@missing=$$(for name in $(APT); do dpkg -s $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done); \
	if [ -z "$$missing" ]; then :; \
	elif [ $$(id -u) != 0 ]; then echo "Not root, so these packages stay missing:" $$missing; \
	else apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; fi

$(WORK)/venv-%/.ready: Makefile | system
	test -x $(@D)/bin/pip || $(call python,$*) -m venv $(@D)
	$(@D)/bin/pip install -q $(call requirement,$*) $(PIP) $(PIP_$*) $(if $(filter 2.19%,$*),$(PIP_BESIDE))
	touch $@

# Unpacking the few that are needed takes seconds; installing the whole package takes a minute.
$(WORK)/collections/.ready: Makefile | $(WORK)/venv-2.19/.ready
	rm -rf $(@D)
	$(BIN)/pip download -q --no-deps --only-binary :all: -d $(@D) 'ansible==12.*'
	cd $(@D) && $(BIN)/python -c 'import sys, zipfile; wheel = zipfile.ZipFile(sys.argv[1]); \
		wheel.extractall(members=[name for name in wheel.namelist() if name.startswith(tuple(sys.argv[2:]))])' \
		*.whl $(COLLECTIONS:%=ansible_collections/%/) && rm *.whl
	touch $@

wheel: $(WORK)/venv-2.19/.ready
	rm -rf $(WORK)/wheel
	$(BIN)/maturin build --profile $(PROFILE) --locked -i $(BIN)/python -o $(WORK)/wheel

print-%:
	@echo $($*)

# The benchmark puts these three directories on PYTHONPATH, so the venvs stay as they are.
INSTALL_HERE = $(BIN)/pip install -q --no-deps --target $(@D)

$(WORK)/kolla-%/.ready:
	rm -rf $(@D)
	$(INSTALL_HERE) kolla-ansible==$* $(KOLLA_PIP)
	touch $@

$(WORK)/debops-%/.ready:
	rm -rf $(@D)
	$(INSTALL_HERE) debops==$*
	touch $@

# Cargo goes by the times of files, and would take either source's build for the other's, so the crate is cleaned
# before and after. Its dependencies are shared.
$(WORK)/release-%/.ready: export CARGO_TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
$(WORK)/release-%/.ready:
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive -o $(@D)/source.tar $* && tar -xf $(@D)/source.tar -C $(@D)/source
	cd $(@D)/source && cargo clean -q --release -p hopstack && trap 'cargo clean -q --release -p hopstack' EXIT && \
		$(BIN)/maturin build --release --locked -i $(BIN)/python -o $(@D)
	$(INSTALL_HERE) $(@D)/*.whl
	rm -r $(@D)/source $(@D)/source.tar $(@D)/*.whl
	touch $@

install: $(CORES:%=install-%)

install-%: wheel $(WORK)/venv-%/.ready
	rm -f $(WORK)/venv-$*/lib/*/site-packages/hopstack-develop.pth
	$(WORK)/venv-$*/bin/pip install -q --no-deps --force-reinstall $(WORK)/wheel/*.whl

develop: setup extension $(CORES:%=link-%)

extension: export CARGO_INCREMENTAL := 1
extension: wheel
	$(BIN)/python -m zipfile -e $(WORK)/wheel/*.whl $(WORK)/wheel/unpacked
	install $(WORK)/wheel/unpacked/hopstack/_core*.so python/hopstack/

link-%: $(WORK)/venv-%/.ready
	cd $(<D) && if [ -e lib/*/site-packages/hopstack-*.dist-info ]; then bin/pip uninstall -q -y hopstack; fi
	echo $(CURDIR)/python >$$(echo $(<D)/lib/*/site-packages)/hopstack-develop.pth
	printf '#!%s\nfrom hopstack._cli.main import main\n\nraise SystemExit(main())\n' $(<D)/bin/python >$(<D)/bin/hopstack
	chmod +x $(<D)/bin/hopstack
