#include "perf/options/plan.hpp"

#include <algorithm>

#include <hawser/text.hpp>

#include "common/failure.hpp"
#include "perf/options/agenda.hpp"

namespace hawser::cli::perf {
namespace {

struct Verbosity {
  std::string_view name;
  char letter;
  unsigned Display::*level;
};

// qperf accepts a level for conf, which changes nothing.
constexpr Verbosity verbosities[] = {{"conf", 'c', nullptr},
                                     {"stat", 's', &Display::statistics},
                                     {"time", 't', &Display::time},
                                     {"used", 'u', &Display::used}};

class Parser {
 public:
  Parser(Arguments words, std::string_view program) : rest_(words.subspan(1)), program_(program) {
    plan_.command_line = program;
    for (const char* word : rest_) plan_.command_line += ' ' + printable(word);
    plan_.self = std::ranges::any_of(rest_, [](const char* word) { return canonical(word) == "--self"; });
  }

  Plan parse() && {
    while (!rest_.empty() && plan_.mode == Mode::serve) {
      const std::string_view word = next_word();
      if (word.starts_with('-')) {
        take_option(word);
      } else if (!plan_.self && job().server.host.empty()) {
        set_host(word);
      } else {
        take_test(word);
      }
    }
    if (plan_.mode == Mode::serve) (plan_.self || !job().server.host.empty()) ? plan_client() : plan_server();
    return std::move(plan_);
  }

 private:
  Job& job() { return agenda_.next; }

  std::string_view next_word() {
    const std::string_view word = rest_.front();
    rest_ = rest_.subspan(1);
    return word;
  }

  bool is(std::string_view long_form, std::string_view short_form = {}) const {
    return option_ == long_form || option_ == short_form;
  }

  std::string_view value() {
    if (attached_value_) return *std::exchange(attached_value_, std::nullopt);
    if (rest_.empty()) fail(Errc::invalid_argument, "missing argument to {}", option_);
    return next_word();
  }

  std::uint64_t number(Syntax syntax, std::uint64_t most) {
    const std::string_view text = value();
    const std::uint64_t parsed = parse_number(syntax, option_, text);
    if (parsed > most) fail(Errc::invalid_argument, "{}: {} is too large", option_, printable(text));
    return parsed;
  }

  void take_option(std::string_view word) {
    const bool is_long = word.starts_with("--");
    const std::string_view name = word.substr(0, is_long ? word.find('=') : short_name_length(word));
    option_ = is_long ? canonical(name) : name;
    if (name != word) attached_value_ = word.substr(name.size() + (word[name.size()] == '=' ? 1 : 0));
    if (const auto modern = modern_name(option_)) {
      job().notices.push_back(fmt::format("warning: obsolete option: {}; use {} instead", option_, *modern));
      option_ = *modern;
    }
    if (!take_command_option() && !take_test_option()) {
      fail(Errc::invalid_argument, "{}: bad option; try: {} --help options", printable(word), program_);
    }
    if (attached_value_) fail(Errc::invalid_argument, "{} takes no value", option_);
  }

  /// Those that concern the whole command, wherever they stand.
  bool take_command_option() {
    if (is("--help", "-h")) {
      plan_.mode = Mode::help;
      plan_.help_topic = rest_.empty() && !attached_value_ ? "main" : canonical(value());
    } else if (is("--version", "-V")) {
      plan_.mode = Mode::version;
    } else if (is("--bind")) {
      bind_ = parse_host(value());
      server_option_ = option_;
    } else if (is("--allow_quit")) {
      plan_.server.allow_quit = true;
      server_option_ = option_;
    } else if (is("--json", "--csv")) {
      const Format format = is("--json") ? Format::json : Format::csv;
      if (plan_.format != Format::text && plan_.format != format) {
        fail(Errc::invalid_argument, "choose one of --json and --csv");
      }
      plan_.format = format;
      client_option_ = option_;
    } else if (is("--report")) {
      plan_.report_file = value();
      const std::string name = canonical(plan_.report_file);
      if (name.empty() || name.starts_with('-') || std::ranges::count(all_tests(), name, &Test::name) != 0) {
        fail(Errc::invalid_argument, "--report needs the name of a file, such as report.html, not \"{}\"",
             printable(plan_.report_file));
      }
      client_option_ = option_;
    } else {
      return is("--self");
    }
    return true;
  }

  /// Those that concern the tests to their right.
  bool take_test_option() {
    if (const auto target = find_parameter(option_)) {
      agenda_.set(*target, option_, target->takes_value ? value() : "1");
    } else if (is("--host", "-H")) {
      set_host(value());
    } else if (is("--listen_port", "-lp")) {
      job().server.port = static_cast<std::uint16_t>(number(Syntax::count, UINT16_MAX));
    } else if (is("--wait_server", "-ws")) {
      job().wait_server = Duration(number(Syntax::time, info(Parameter::time).most));
    } else if (is("--loop", "-oo")) {
      agenda_.add_loop(option_, value());
    } else if (!take_display_option() && !take_verbosity()) {
      return false;
    }
    const bool server_takes_it =
        is("--listen_port", "-lp") || is("--loc_timeout", "-lto") || is("--debug", "-D") || is("--transport");
    if (!server_takes_it) client_option_ = option_;
    if (idle_option_.empty()) idle_option_ = option_;
    return true;
  }

  bool take_display_option() {
    Display& display = job().display;
    if (is("--precision", "-e")) {
      display.numbers.precision = static_cast<unsigned>(number(Syntax::count, 100));
      return true;
    }
    const std::tuple<std::string_view, std::string_view, bool*> switches[] = {
        {"--unify_nodes", "-un", &display.unify_nodes},
        {"--unify_units", "-uu", &display.numbers.one_unit},
        {"--use_bits_per_sec", "-ub", &display.numbers.bits},
        {"--debug", "-D", &display.debug},
        {"--percentiles", "", &display.percentiles},
        {"--loss", "", &display.loss}};
    return std::ranges::any_of(switches, [this](const auto& entry) {
      const auto& [long_form, short_form, on] = entry;
      return is(long_form, short_form) && (*on = true);
    });
  }

  bool take_verbosity() {
    bool known = false;
    for (const auto& [name, letter, member] : verbosities) {
      unsigned unused = 0;
      unsigned& level = member == nullptr ? unused : job().display.*member;
      if (is("--verbose", "-v")) {
        level = std::max(level, 1U);
      } else if (is(fmt::format("--verbose_{}", name), fmt::format("-v{}", letter))) {
        level = 1;
      } else if (is("--verbose_more", "-vv") ||
                 is(fmt::format("--verbose_more_{}", name), fmt::format("-vv{}", letter))) {
        level = 2;
      } else {
        continue;
      }
      known = true;
    }
    return known;
  }

  /// Takes a name, an address with or without brackets, or either with ":PORT".
  std::string parse_host(std::string_view word) {
    const bool has_port = word.starts_with('[') ? !word.ends_with(']') : std::ranges::count(word, ':') == 1;
    const bool bare_ipv6 = !word.starts_with('[') && std::ranges::count(word, ':') > 1;
    const std::string host = bare_ipv6 ? fmt::format("[{}]", word) : std::string(word);
    const Endpoint endpoint = Endpoint::parse(has_port ? host : host + ":0").value();
    if (has_port) job().server.port = endpoint.port;
    return endpoint.host;
  }

  void set_host(std::string_view word) {
    if (plan_.self) fail(Errc::invalid_argument, "--self starts its own server, so it takes no host");
    job().server.host = parse_host(word);
    if (job().server.host.empty()) fail(Errc::invalid_argument, "\"{}\" names no host", printable(word));
  }

  void take_test(std::string_view word) {
    const Test* test = find_test(canonical(word));
    if (test == nullptr)
      fail(Errc::invalid_argument, "{}: bad test; try: {} --help tests", printable(word), program_);
    agenda_.add_test(*test);
    idle_option_.clear();
    // The server is gone after this one.
    if (test->kind == Kind::quit) rest_ = {};
  }

  void plan_client() {
    if (!server_option_.empty())
      fail(Errc::invalid_argument, "{} is an option of the server", server_option_);
    plan_.mode = Mode::run;
    if (agenda_.jobs().empty() && plan_.self) {
      plan_.mode = Mode::survey;
      agenda_.add_survey(!plan_.report_file.empty());
    } else if (agenda_.jobs().empty()) {
      if (find_test(canonical(job().server.host)) != nullptr) {
        fail(Errc::invalid_argument, "must specify host name first, or --self; try: {} --help", program_);
      }
      fail(Errc::invalid_argument, "must specify a test type; try: {} --help", program_);
    } else if (!idle_option_.empty()) {
      plan_.remarks.push_back(
          fmt::format("warning: {} has no effect after the last test; put it before the test", idle_option_));
    }
    plan_.jobs = std::move(agenda_.jobs());
  }

  void plan_server() {
    if (!client_option_.empty()) {
      fail(Errc::invalid_argument, "{} is an option of the client: name the server's host, or use --self",
           client_option_);
    }
    plan_.listen_at = {bind_, job().server.port};
    plan_.server.timeout = Duration(job().local.timeout);
    plan_.server.transport = job().local.transport;
    plan_.server.debug = job().display.debug;
    if (plan_.server.timeout == Duration(0)) fail(Errc::invalid_argument, "timeout must be more than 0");
    if (!plan_.server.transport.empty()) Transports::parse(plan_.server.transport).value();
  }

  Arguments rest_;
  std::string_view program_;
  std::string option_;
  std::optional<std::string_view> attached_value_;

  Plan plan_;
  Agenda agenda_;
  std::string bind_;
  // One of each sort that has been seen, for errors.
  std::string client_option_;
  std::string server_option_;
  std::string idle_option_;
};

}  // namespace

Plan parse_plan(Arguments words, std::string_view program) { return Parser(words, program).parse(); }

}  // namespace hawser::cli::perf
