// gleaner-rsh: runs a command on another node of the same parallel job, in that node's sandbox. Each node has a copy.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "startd/rsh/names.h"
#include "startd/rsh/relay.h"
#include "startd/rsh/rsh.pb.h"
#include "startd/rsh/server.h"
#include "startd/sandbox/init_protocol.h"
#include "wire/sockets.h"

namespace gleaner::rsh {
namespace {

constexpr const char* kUsage = R"(Usage: gleaner-rsh [-n] NODE COMMAND...
Runs a shell command on a node of this parallel job. NODE is its number, or its name in $GLEANER_HOSTFILE.
  -n  Give the command no input
)";
constexpr Duration kConnectLimit = 60s;

Result<pb::Crew> read_crew() {
  const auto bytes = read_file(join_path(program_dir(), kCrewFile));
  pb::Crew crew;
  if (bytes && crew.ParseFromString(*bytes) && crew.key().size() == wire::kClaimKeyBytes) return crew;
  return Diagnostic{"this works only inside a job of the parallel universe"};
}

Result<wire::Address> address_of(const pb::Crew& crew, const std::string& node) {
  const std::vector<std::string> names = node_names(crew);
  const auto named = std::ranges::find_if(names, [&](const std::string& name) { return iequals(name, node); });
  const std::int64_t number = named != names.end() ? named - names.begin() : parse_int(node).value_or(-1);
  if (number >= 0 && number < crew.nodes_size()) {
    return wire::parse_address(crew.nodes(static_cast<int>(number)).address());
  }
  return Diagnostic{fmt::format("this job has no node \"{}\"", printable(node)),
                    fmt::format("give a name in $GLEANER_HOSTFILE, or a number up to {}", crew.nodes_size() - 1)};
}

Result<Fd> connect_to_only_node() {
  TRY_ASSIGN(Fd socket, wire::connect_local(join_path(program_dir(), kSocketFile)));
  TRY(write_all(socket.get(), wire::encode_preamble({})));
  return socket;
}

Result<int> call(const pb::Crew& crew, const std::string& node, const std::string& line, Fd input) {
  TRY_ASSIGN(const wire::Address address, address_of(crew, node));
  Result<Fd> socket = crew.nodes_size() == 1 ? connect_to_only_node()
                                             : wire::connect_tcp(address, {}, BootClock::now() + kConnectLimit);
  if (!socket) {
    return Diagnostic{fmt::format("node {}: {}", node, socket.error().cause),
                      "unless that node has ended, check its workstation's firewall and NODE_ADDRESS"};
  }
  Relay relay(wire::claim_client_stream(std::move(*socket), job::ClaimId{1}, crew.key()));
  pb::rsh::Command command;
  command.set_line(line);
  relay.send(command);
  const auto status = relay.carry({std::move(input)}, {Fd(), Fd(::dup(STDOUT_FILENO)), Fd(::dup(STDERR_FILENO))});
  if (!status) return Diagnostic{fmt::format("node {}: {}", node, status.error().cause)};
  return status->value_or(kOwnFailure);
}

Result<int> run(std::vector<std::string> words) {
  if (!words.empty() && words[0] == "--serve") {
    TRY_ASSIGN(const pb::Crew crew, read_crew());
    if (words.size() > 1) ::setenv("HOME", words[1].c_str(), 1);
    serve(Fd(startd::kListenerFd), crew.key());
  }
  const bool no_input = !words.empty() && words[0] == "-n";
  if (no_input) words.erase(words.begin());
  if (words.size() < 2) {
    const bool asked = words.size() == 1 && words[0] == "--help";
    std::fputs(kUsage, asked ? stdout : stderr);
    return asked ? 0 : kOwnFailure;
  }
  TRY_ASSIGN(const pb::Crew crew, read_crew());
  TRY_ASSIGN(Fd input, no_input ? open_file("/dev/null", O_RDONLY) : Result<Fd>(Fd(::dup(STDIN_FILENO))));
  return call(crew, words[0], join({words.begin() + 1, words.end()}, " "), std::move(input));
}

}  // namespace
}  // namespace gleaner::rsh

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const gleaner::Result<int> status = gleaner::rsh::run({argv + 1, argv + argc});
  if (!status) fmt::print(stderr, "gleaner-rsh: {}\n", gleaner::render(status.error()));
  std::fflush(stdout);
  std::_Exit(status ? *status : gleaner::rsh::kOwnFailure);  // A leak check at exit can't work in a sandbox.
}
