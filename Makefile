# Shortcuts that install what they lack and then call CMake, which also works without them.
#
#   make           builds build/hawser and the library
#   make demo      measures each transport that this machine has
#   make test      runs every test; ONLY=REGEX picks some. Parts: test-plain, test-address, test-thread, fuzz
#   make soak      runs the long forms of the tests of faults and load; ONLY=REGEX picks some
#   make fuzz      fuzzes every parser, each for SECONDS
#   make lint      runs every linter
#   make bench     compares with other libraries; ROWS=... picks rows, and HOST=... runs them against that host
#   make erlang    builds the Erlang application into build/rdma_dist
#   make install   installs under PREFIX
#   make package   builds the .deb files and a tarball into build/packages

BUILD ?= build
JOBS ?= $(shell nproc)
SECONDS ?= 2
PREFIX ?= /usr/local
# Only from make's command line: some shells export their own host's name as HOST.
HOST =
export CMAKE_GENERATOR ?= Ninja
export PYTHONDONTWRITEBYTECODE = 1

configure = cmake -S . --log-level=WARNING -B
compile = cmake --build $(1) -j $(JOBS) --target
with_tests = -DHAWSER_TESTS=ON -DHAWSER_ERLANG=ON -DHAWSER_GO=ON -DHAWSER_WERROR=ON
run_tests = ctest -j $(JOBS) --output-on-failure $(if $(ONLY),-R '$(ONLY)',--no-tests=error) --test-dir
debug_build = -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='-g1 -D_GLIBCXX_ASSERTIONS'
sanitizers_address = address,undefined
sanitizers_thread = thread
# GCC 12's sanitizers fail at random on kernels that spread addresses widely.
fixed_addresses = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: all erlang demo test test-plain test-address test-thread test-programs soak fuzz lint bench install package clean
.NOTPARALLEL:

all:
	@tools/install-packages build
	@$(configure) $(BUILD) >/dev/null
	@$(call compile,$(BUILD)) installable

erlang:
	@tools/install-packages build erlang
	@$(configure) $(BUILD) -DHAWSER_ERLANG=ON >/dev/null
	@$(call compile,$(BUILD)) erlang

demo: all
	$(BUILD)/hawser perf --self

test: test-plain test-address test-thread fuzz

test-programs:
	@tools/install-packages build test guests
	@$(configure) $(BUILD) $(with_tests) >/dev/null
	@tools/rdma-guests prepare & $(call compile,$(BUILD)) all; status=$$?; wait; exit $$status

test-plain: test-programs
	$(run_tests) $(BUILD)

soak: SECONDS = 60
soak: test-programs fuzz
	HAWSER_TEST_LONG=1 $(run_tests) $(BUILD) -C soak -L soak

test-address test-thread: test-%:
	@tools/install-packages build test
	@$(configure) $(BUILD)-$* $(with_tests) -DHAWSER_SANITIZE=$(sanitizers_$*) $(debug_build) >/dev/null
	@$(call compile,$(BUILD)-$*) native-tests
	$(fixed_addresses) $(run_tests) $(BUILD)-$*

fuzz:
	@tools/install-packages build fuzz
	@$(configure) $(BUILD)-fuzz -DCMAKE_CXX_COMPILER=clang++-16 -DHAWSER_FUZZ=ON -DHAWSER_FUZZ_SECONDS=$(SECONDS) \
	  -DHAWSER_WERROR=ON -DHAWSER_SANITIZE=$(sanitizers_address) $(debug_build) >/dev/null
	@$(call compile,$(BUILD)-fuzz) fuzz
	$(fixed_addresses) $(run_tests) $(BUILD)-fuzz

lint:
	@tools/install-packages build lint
	@$(configure) $(BUILD) $(with_tests) >/dev/null
	@tools/lint $(BUILD)

bench: all erlang
	@tools/install-packages bench guests
	@$(configure) $(BUILD) -DHAWSER_GO=ON >/dev/null
	@$(call compile,$(BUILD)) bench-programs
	set -f; python3 bench/run.py --build $(BUILD) $(if $(HOST),--host '$(HOST)') \
	  $(if $(PEER_SHELL),--peer-shell '$(PEER_SHELL)') $(if $(RDMA_ADDRESS),--rdma-address $(RDMA_ADDRESS)) $(ROWS)

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

package: all
	@tools/install-packages package
	cpack --config $(BUILD)/CPackConfig.cmake

clean:
	rm -rf $(BUILD) $(BUILD)-address $(BUILD)-thread $(BUILD)-fuzz
