// The real negotiator and collector, with this test as their master, one startd and one schedd.
#include "wire/daemon.h"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "base/process.h"
#include "tests/support/testing.h"
#include "wire/blocking_link.h"
#include "wire/client.h"
#include "wire/convert.h"

namespace gleaner::negotiator {
namespace {

using test::must;
using wire::BlockingLink;
using wire::Role;

struct Running {
  Fd handover, ready;
  Child process;
};

class NegotiatorDaemon : public testing::Test {
 protected:
  NegotiatorDaemon() {
    must(wire::create_authority(dir_ / "authority"));
    must(wire::issue_credentials(dir_ / "authority", "pc", {Role::manager, Role::submit, Role::workstation},
                                 dir_ / "credentials"));
    config_ = must(config::load_file(dir_.write("config", fmt::format("LOCAL_DIR = $(CONFIG_ROOT)\n"
                                                                      "RUN = $(LOCAL_DIR)\n"
                                                                      "COLLECTOR_HOST = 127.0.0.1:{}\n"
                                                                      "NEGOTIATOR_POST_JOB_RANK = MY.Favoured\n",
                                                                      must(wire::port_of(port_.get()))))));
    negotiator_.emplace(start("negotiator"));
    restart_collector();
  }

  void restart_collector() {
    collector_.reset();
    collector_.emplace(start("collector"));
    must(wire::wait_for(port_.get(), POLLIN, BootClock::now() + 60s));
    const Fd socket = wire::accept_connection(port_.get()).value();
    must(wire::wait_for(socket.get(), POLLIN, BootClock::now() + 60s));
    std::string preamble(wire::kPreambleBytes, '\0');
    ASSERT_EQ(::read(socket.get(), preamble.data(), preamble.size()), preamble.size());
    must(wire::hand_over(collector_->handover.get(), must(wire::decode_preamble(preamble)), socket.get()));
  }

  std::unique_ptr<BlockingLink> dial() {
    auto [near, far] = must(wire::local_stream_pair());
    must(wire::hand_over(collector_->handover.get(), {}, far.get()));
    return std::make_unique<BlockingLink>(
        wire::host_client_stream(std::move(near), must(wire::Credentials::load(dir_ / "credentials")), Role::manager),
        60s);
  }

  static void publish(BlockingLink& link, pb::AdType type, const std::string& name, const std::string& attributes) {
    pb::ToCollector request;
    pb::AdChange& change = *request.mutable_publish()->add_changes();
    change.set_type(type);
    change.set_name(name);
    change.set_attributes(attributes);
    must(link.send(wire::make_frame(request)));
  }

  static pb::Match next_match(BlockingLink& startd) {
    wire::Frame frame = must(startd.receive());
    while (frame.channel == wire::Channel::enrolment) frame = must(startd.receive());
    pb::FromCollector message;
    must(frame.parse(message));
    return message.match();
  }

  bool negotiator_ad_comes_to_hold(const std::string& constraint) {
    wire::CollectorClient collector = must(wire::CollectorClient::connect(config_));
    pb::AdQuery query;
    query.set_type(pb::AD_TYPE_NEGOTIATOR);
    query.set_constraint(constraint);
    return test::eventually([&] {
      bool found = false;
      must(collector.query(query, [&](const classad::ClassAd&) { found = true; }));
      return found;
    });
  }

  Running start(const std::string& daemon) {
    const Fd listener = must(wire::listen_local(wire::socket_path(config_, daemon)));
    auto [ours, theirs] = must(wire::handover_pair());
    Pipe ready = must(make_pipe());
    Child process = must(spawn({.argv = {test::bin_dir() + "/gleanerd", daemon},
                                .environment = {{"CONDOR_CONFIG=" + dir_ / "config"}},
                                .fds = {{STDERR_FILENO, STDERR_FILENO},
                                        {wire::kListenerFd, listener.get()},
                                        {wire::kHandoverFd, theirs.get()},
                                        {wire::kReadyFd, ready.write.get()}}}));
    return {std::move(ours), std::move(ready.read), std::move(process)};
  }

  test::TempDir dir_;
  Fd port_ = must(wire::listen_tcp({"127.0.0.1", 0}));
  config::Config config_;
  std::optional<Running> collector_, negotiator_;
};

TEST_F(NegotiatorDaemon, MatchesReportsAndStartsOverWithANewCollector) {
  const std::string slot = "PartitionableSlot = true\nCpus = 2\nRequirements = TARGET.Approved\n";
  const std::string demand = "IdleJobs = 2\nApproved = true\nRequirements = true\n";
  auto startd = dial(), schedd = dial();
  publish(*startd, pb::AD_TYPE_MACHINE, "b@pc", slot + "Favoured = true\n");
  publish(*startd, pb::AD_TYPE_MACHINE, "a@pc", slot + "Rank = TARGET.Team\n");
  ASSERT_TRUE(negotiator_ad_comes_to_hold("SignificantAttributes == \"Approved,Team\""));
  publish(*schedd, pb::AD_TYPE_DEMAND, "d@pc", demand);
  const pb::Match first = next_match(*startd);
  EXPECT_EQ(first.slot(), "b@pc");
  EXPECT_EQ(first.count(), 2);

  pb::ToCollector refusal;
  refusal.mutable_answer()->set_match(first.id());
  refusal.mutable_answer()->set_slot(first.slot());
  ASSERT_OK(startd->send(wire::make_frame(refusal)));
  EXPECT_EQ(next_match(*startd).count(), 2);

  ASSERT_OK(must(wire::CollectorClient::connect(config_)).reschedule());
  EXPECT_TRUE(
      negotiator_ad_comes_to_hold("LastNegotiationCycleTotalSlots0 == 2 && LastNegotiationCycleNumIdleJobs0 == 2 && "
                                  "isReal(LastNegotiationCycleDuration0)"));

  restart_collector();
  startd = dial();
  schedd = dial();
  publish(*startd, pb::AD_TYPE_MACHINE, "c@pc", slot);
  publish(*schedd, pb::AD_TYPE_DEMAND, "d@pc", demand);
  EXPECT_EQ(next_match(*startd).slot(), "c@pc");

  for (Running* daemon : {&*negotiator_, &*collector_}) {
    daemon->handover.reset();
    EXPECT_EQ(daemon->process.wait_for(60s), Exit());
  }
}

}  // namespace
}  // namespace gleaner::negotiator
