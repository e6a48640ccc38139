#include "master/joining.h"

#include <fmt/core.h>

#include <thread>

#include "base/text.h"
#include "wire/authority.h"
#include "wire/blocking_link.h"
#include "wire/redial.h"

namespace gleaner::master {
namespace {

constexpr Duration kTimeToConnect = 5s;
constexpr Duration kTimeToAnswer = 20s;
constexpr Duration kPatienceWhenBusy = 1min;

struct Attempt {
  const pb::Token& token;
  const std::string& name;
  wire::Newcomer newcomer;
  bool refused = false;  // By the manager itself, so that no other address need be tried.
  bool busy = false;     // It hung up, as it does on those who call too often.

  Result<Admission> at(const wire::Address& address) {
    TRY_ASSIGN(Fd socket, wire::connect_tcp(address, {wire::Service::enrolment}, BootClock::now() + kTimeToConnect));
    std::string own_ip = wire::own_ip(socket.get());
    wire::BlockingLink link(newcomer.stream(std::move(socket), token.fingerprint()), kTimeToAnswer);
    pb::Join request;
    request.set_secret(token.secret());
    request.set_name(name);
    const Status sent = link.send(wire::make_frame(request, wire::Channel::enrolment));
    const Result<wire::Frame> frame = sent ? link.receive() : sent.error();
    if (!frame) {
      busy = busy || frame.error().code == ECONNRESET;
      return Diagnostic{fmt::format("at {}, {}", address.text(), frame.error().cause)};
    }
    refused = true;
    pb::Joined joined;
    TRY(frame->parse(joined));
    TRY_ASSIGN(wire::Credentials credentials,
               newcomer.settle(joined.certificate(), joined.authority(), token.fingerprint()));
    return Admission{std::move(credentials), address, std::move(own_ip), joined.seen_from()};
  }

  Result<Admission> at_any_address() {
    std::vector<std::string> failures;
    busy = refused = false;
    for (const std::string& text : token.addresses()) {
      TRY_ASSIGN(const wire::Address address, wire::parse_address(text));
      Result<Admission> admission = at(address);
      if (admission || refused) return admission;
      failures.push_back(admission.error().cause);
    }
    return Diagnostic{"the pool's manager was not reached: " + join(failures, "; "),
                      "check that its daemons run (`gleaner start` there), that no firewall is in the way, and that "
                      "the token is this pool's; if it has another address, set MANAGER_ADDRESSES there"};
  }

  Result<Admission> patiently() {
    const Time deadline = BootClock::now() + kPatienceWhenBusy;
    for (wire::Backoff backoff;; std::this_thread::sleep_for(backoff.next())) {
      Result<Admission> admission = at_any_address();
      if (admission || refused || !busy || BootClock::now() > deadline) return admission;
    }
  }
};

}  // namespace

Result<Admission> ask_to_join(const pb::Token& token, const std::string& name, const std::string& credentials_dir) {
  TRY_ASSIGN(wire::Newcomer known, wire::Newcomer::open(credentials_dir));
  Result<Admission> admission = Attempt{token, name, std::move(known)}.patiently();
  if (admission || admission.error().code != EKEYREVOKED) return admission;
  TRY_ASSIGN(wire::Newcomer fresh, wire::Newcomer::with_new_key(credentials_dir));
  return Attempt{token, name, std::move(fresh)}.patiently();
}

}  // namespace gleaner::master
