#include "perf/options/help.hpp"

#include <hawser/text.hpp>

#include "common/failure.hpp"
#include "common/quantity.hpp"
#include "perf/test.hpp"

namespace hawser::cli::perf {
namespace {

constexpr std::string_view synopsis = R"(Usage: {0} [SERVER OPTIONS]          run the server
       {0} HOST [OPTIONS] TEST...    run tests against it
       {0} --self [OPTIONS] TEST...  run tests against a server of its own, on another core
       {0} --self                    compare the transports of this machine

Measures latency, message rate and bandwidth.
)";

constexpr std::string_view most_used = R"(Most used (an option applies to the tests on its right):
  -m SIZE           message size, such as 64, 4K or 1M
  -t SECONDS        length of each test, such as 0.5 (default 2)
  --transport NAME  auto, shm, rdma or tcp, or each for all in turn
  -lp PORT          the server's port (default 19765)
  --json            one JSON object for each result

More: {0} --help tests | options | examples | TEST
)";

constexpr std::string_view examples = R"(Examples:
  {0} --self msg_lat msg_bw                         two tests on this machine
  {0} node7 --transport rdma -m 64 msg_bw           message rate over RDMA
  {0} node7 -t 10 --verify --parallel 4 stream_bw   four connections, every byte checked
  {0} node7 -oo msg_size:1:1M:*4 --csv msg_lat      latency for a range of sizes
  {0} node7 --percentiles tcp_lat rc_lat rc_bw      qperf's tests; node7 may run qperf itself
  {0} --self --report fabric.html                   charts for every transport and size
)";

constexpr std::string_view options =
    R"(An option applies to the tests on its right. Those marked * can be set for one side alone, as in
--loc_id and --rem_id, or -li and -ri. The switches -ar1, -cm1 and -cp1 stand for the value 1.
A value may be attached, as in -m64K and --msg_size=64K.

Running:
  -H,  --host HOST            the server, if it is not the first word
       --self                 start a server, and pin it and the client to different cores
  -lp, --listen_port PORT     the server's port (19765)
  -ws, --wait_server TIME     keep trying to connect for this long (5)
  -t,  --time TIME            length of a test (2); fractions and ms, m, h, d too
       --warmup TIME          run this long before measuring (a tenth of the time, at most 0.1)
  -to, --timeout TIME       * limit on each step, and on any one message (5)
  -m,  --msg_size SIZE        k, m, g are powers of 1000 and K, M, G powers of 1024
  -oo, --loop VAR:A:B:STEP    repeat for each value of an option; a STEP of *2 doubles
       --parallel N           N connections at once, with a thread each
       --batch N              get_bw and put_bw move N scattered blocks of that size at a time
       --verify               check every byte of every message
       --inject_error       * with --verify, spoil a message to show that the check works
  -ar, --access_recv 0|1      the receiver reads each message
  -ca, --cpu_affinity N     * run on CPU N-1; 0 is any
  -ip, --ip_port PORT         the server's port for data (any free one)
       --transport NAME       auto, shm, rdma, tcp or each; or several, joined by commas
  -i,  --id DEVICE[:PORT]   * the RDMA device
  -sb, --sock_buf_size SIZE * send and receive buffers of a socket test

RDMA tests (rc_, uc_, ud_, ver_):
  -cm, --use_cm 0|1           connect through the connection manager (RC only; iWARP always does)
  -cp, --cq_poll 0|1        * spin on the completion queue instead of sleeping
  -gi, --gid_index N        * the GID to use (the best that both ports have)
  -mt, --mtu_size SIZE        256 to 4K (the largest that both ports have)
  -n,  --no_msgs N            stop rc_bw, uc_bw or ud_bw after N messages
  -nr, --rd_atomic N        * outstanding reads and atomics (the device's most)
  -sl, --service_level N    * 0 to 15
  -sp, --src_path_bits N    * low bits of the LID
  -sr, --static_rate RATE   * in Gb/s, or as in 4xQDR (max)
  -ap, --alt_port PORT      * InfiniBand port to fail over to

Output:
       --json, --csv          one line for each result
       --report FILE.html     also write a page with charts
       --percentiles          show latency percentiles for qperf's tests too
       --loss                 show the loss of udp_, uc_ and ud_ tests
  -e,  --precision DIGITS     significant digits (3)
  -ub, --use_bits_per_sec     bandwidth in bits
  -uu, --unify_units          always the smallest unit
  -un, --unify_nodes          always loc_ and rem_, never send_ and recv_
  -v,  --verbose              more; -vs, -vt, -vu for statistics, CPU time or parameters alone
  -vv, --verbose_more         everything; likewise -vvs, -vvt, -vvu
  -D,  --debug                raw counters, and a trace on standard error

Server:
       --bind HOST            listen on this address alone
       --allow_quit           obey quit from other hosts too
  The server also takes -lp (0 picks a port and prints it), -lto, --transport and -D.

Help:
  -h,  --help [TOPIC]         tests, options, examples or the name of a test
  -V,  --version              show the version
)";

std::string list_tests() {
  std::string text = "Tests:\n";
  for (const Test& test : all_tests()) text += fmt::format("  {:<24}{}\n", test.name, test.summary);
  return text;
}

std::string describe(const Test& test) {
  std::string text = fmt::format("{}: {}\n", test.name, test.summary);
  if (!test.measures()) return text;
  const Parameters used = test.uses({});
  if (used.has(Parameter::msg_size)) {
    text +=
        fmt::format("Default size: {}\n", to_text(static_cast<double>(test.default_size), Quantity::size));
  }
  text += "Options:\n";
  for (const ParameterInfo& parameter : all_parameters()) {
    if (used.has(parameter.parameter)) text += fmt::format("  --{}\n", parameter.long_option);
  }
  return text;
}

}  // namespace

std::string help(std::string_view topic, std::string_view program) {
  if (topic == "main")
    return fmt::format(synopsis, program) + '\n' + fmt::format(most_used, program) + '\n' +
           fmt::format(examples, program);
  if (topic == "examples") return fmt::format(examples, program);
  if (topic == "options" || topic == "opts") return std::string(options);
  if (topic == "tests") return list_tests();
  if (topic == "categories") return "Topics: main, examples, options, tests, and the name of any test\n";
  if (topic == "author" || topic == "bugs") return "This is part of Hawser, and shares no code with qperf.\n";
  if (const Test* test = find_test(topic)) return describe(*test);
  fail(Errc::invalid_argument, "cannot find help category {}; try: {} --help categories", printable(topic),
       program);
}

std::string whole_help() {
  constexpr std::string_view program = "hawser perf";
  return fmt::format("{}\n{}\n{}\n{}", fmt::format(synopsis, program), options, list_tests(),
                     fmt::format(examples, program));
}

}  // namespace hawser::cli::perf
