#include "startd/rsh/server.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <list>
#include <vector>

#include "base/process.h"
#include "startd/rsh/relay.h"
#include "startd/rsh/rsh.pb.h"
#include "wire/sockets.h"

namespace gleaner::rsh {
namespace {

constexpr std::size_t kMaxUnprovenCallers = 256;  // Past this, the oldest is dropped.

struct Caller {
  wire::StreamPtr stream;
  std::size_t preamble_left = wire::kPreambleBytes;
  short awaits = POLLIN;
};

// Whether it has proved itself.
Result<bool> greet(Caller& caller) {
  if (caller.preamble_left > 0) {
    std::array<char, wire::kPreambleBytes> preamble{};
    const ssize_t count = ::recv(caller.stream->fd(), preamble.data(), caller.preamble_left, 0);
    if (count <= 0) return wire::link_closed();
    caller.preamble_left -= count;
    return false;
  }
  TRY_ASSIGN(const wire::Stream::Wait wait, caller.stream->handshake());
  caller.awaits = wait == wire::Stream::Wait::writable ? POLLOUT : POLLIN;
  return wait == wire::Stream::Wait::none;
}

Result<int> run_command(Relay& relay) {
  pb::rsh::Command command;
  TRY(relay.receive(command));
  TRY_ASSIGN(Pipe in, make_pipe());
  TRY_ASSIGN(Pipe out, make_pipe());
  TRY_ASSIGN(Pipe err, make_pipe());
  TRY_ASSIGN(Child child, spawn({.argv = {"/bin/sh", "-c", command.line()},
                                 .fds = {{0, in.read.get()}, {1, out.write.get()}, {2, err.write.get()}}}));
  for (Fd* childs : {&in.read, &out.write, &err.write}) childs->reset();
  TRY(relay.carry({Fd(), std::move(out.read), std::move(err.read)}, {std::move(in.write)}, child.pidfd()));
  return child.wait().shell_status();
}

[[noreturn]] void attend(wire::StreamPtr stream) {
  // Scripts tidy up with `kill 0`. That must end neither the node, nor us before we have told how the command ended.
  ::setpgid(0, 0);
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  Relay relay(std::move(stream));
  const Result<int> status = run_command(relay);
  if (!status) {
    pb::rsh::Chunk complaint;
    complaint.set_stream(STDERR_FILENO);
    complaint.set_data(fmt::format("gleaner-rsh: {}\n", one_line(status.error())));
    relay.send(complaint);
  }
  relay.finish(status ? *status : kOwnFailure);
  ::_exit(0);
}

}  // namespace

void serve(Fd listener, const std::string& key) {
  std::list<Caller> callers;
  while (true) {
    std::vector<pollfd> watched;
    watched.reserve(callers.size() + 1);
    for (const Caller& caller : callers) watched.push_back({caller.stream->fd(), caller.awaits, 0});
    watched.push_back({listener.get(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), -1);
    // Were SIGCHLD ignored instead, the commands' processor time would be added to nobody's.
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;

    auto polled = watched.begin();
    for (auto caller = callers.begin(); caller != callers.end(); ++polled) {
      const Result<bool> proven = polled->revents != 0 ? greet(*caller) : Result<bool>(false);
      if (proven && *proven && ::fork() == 0) {
        wire::StreamPtr stream = std::move(caller->stream);
        callers.clear();
        listener.reset();
        attend(std::move(stream));
      }
      caller = proven && !*proven ? std::next(caller) : callers.erase(caller);
    }
    if (auto socket = wire::accept_connection(listener.get())) {
      if (callers.size() == kMaxUnprovenCallers) callers.pop_front();
      callers.push_back({wire::claim_server_stream(std::move(*socket), [&key](job::ClaimId) { return key; })});
    }
  }
}

}  // namespace gleaner::rsh
