// tests/enrol/machine.h: one host of a pool on loopback, set up as its administrator would: by `gleaner init` or
// `gleaner join`. Its daemons are stopped, and their logs checked, when it is destroyed.
#pragma once

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>

#include "base/files.h"
#include "base/text.h"
#include "tests/pool/harness/submitter.h"
#include "wire/sockets.h"

namespace gleaner::test {

class Machine : public Submitter {
 public:
  explicit Machine(const std::string& name, std::string_view settings = "")
      : Submitter(must(find_account(::geteuid()))),
        port_(must(wire::port_of(must(wire::listen_tcp({"127.0.0.1", 0})).get()))) {
    ::chmod(dir_.path().c_str(), 0755);
    set_folder(dir_ / "work");
    must(make_dirs(folder()));
    dir_.write("condor_config",
               fmt::format("LOCAL_DIR = {}\nNETWORK_INTERFACE = 127.0.0.1\nSHARED_PORT_PORT = {}\nNUM_CPUS = 1\n"
                           "SIMULATED_OWNER = True\nJOB_IDLE_PRIORITY = False\nSTARTD_DETECT_GPUS = False\n{}\n",
                           state(""), port_, settings));
    name_ = name;
  }
  ~Machine() override {
    run({"gleaner", "stop", "--now"});
    if (path_exists(state("log"))) review_logs(state("log"), name_ + ": ");
  }

  Command command(Words words) const override {
    Command command{.argv = std::move(words), .environment = current_environment(), .dir = folder()};
    command.program = join_path(bin_dir(), command.argv[0]);
    std::erase_if(*command.environment, [](const std::string& entry) { return entry.starts_with("CONDOR_CONFIG="); });
    command.environment->push_back("CONDOR_CONFIG=" + config_file());
    return command;
  }

  // These two give a token.
  std::string init(const Words& options = {}) const {
    return token_in(output(with({"init", "--name", name_}, options)));
  }
  std::string token(const Words& options = {}) const { return token_in(output(with({"hosts", "token"}, options))); }
  Captured try_join(const std::string& token, const Words& options = {}) const {
    return run(with({"join", token, "--name", name_}, options));
  }
  void join(const std::string& token, const Words& options = {}) const {
    output(with({"join", token, "--name", name_}, options));
  }
  // A line of `gleaner hosts`, less its dates: "submit 127.0.0.1 connected".
  std::string listed(const std::string& host) const {
    for (const std::string& line : split(output({"gleaner", "hosts"}), "\n")) {
      if (const Words words = split(line, " "); words[0] == host) return gleaner::join({&words[1], &words[4]}, " ");
    }
    return "";
  }
  [[nodiscard]] bool lists(const std::string& host, std::string_view wanted) const {
    return eventually([&] { return listed(host) == wanted; });
  }
  [[nodiscard]] ::testing::AssertionResult has_workstations(std::string_view names) const {
    return prints({"condor_status", "-master", "-af", "Name"}, names);
  }
  [[nodiscard]] bool says(const std::string& daemon, std::string_view part) const {
    return eventually([&] { return text_of(state("log/" + daemon + ".log")).find(part) != std::string::npos; });
  }

  std::string config_file() const { return dir_ / "condor_config"; }
  std::string state(std::string_view name) const { return normal_path(dir_ / "state/" + std::string(name)); }
  wire::Address address() const { return {"127.0.0.1", port_}; }

 private:
  static Words with(Words words, const Words& options) {
    words.insert(words.begin(), "gleaner");
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }
  static std::string token_in(const std::string& text) { return split(text.substr(text.find("gleaner1_"))).at(0); }

  TempDir dir_;
  std::string name_;
  std::uint16_t port_;
};

}  // namespace gleaner::test
