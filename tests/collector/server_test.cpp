#include "collector/server.h"

#include <unistd.h>

#include <thread>

#include "tests/collector/changes.h"
#include "tests/support/testing.h"
#include "wire/blocking_link.h"
#include "wire/convert.h"
#include "wire/sockets.h"

namespace gleaner::collector {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using wire::Role;
using Caller = std::unique_ptr<wire::BlockingLink>;

// The collector on its own thread. Hosts call it over TLS, and tools in the clear.
class CollectorServer : public testing::Test {
 protected:
  CollectorServer() {
    must(wire::create_authority(dir_ / "authority"));
    manager_ = credentials("cm", {Role::manager});
    server_.configure({.administrators = {::geteuid()}});
    keep_running_.after(1h, [] {});
    thread_ = std::thread([this] { loop_.run(); });
  }
  ~CollectorServer() override {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
  }

  void configure(const Settings& settings) {
    loop_.post([this, settings] { server_.configure(settings); });
  }

  Caller tool() {
    auto [near, far] = must(wire::local_stream_pair());
    accept(wire::local_stream(std::move(far)));
    return std::make_unique<wire::BlockingLink>(wire::local_stream(std::move(near)), 60s);
  }

  Caller host(const std::string& name, const std::vector<Role>& roles) {
    auto [near, far] = must(wire::local_stream_pair());
    accept(wire::host_server_stream(std::move(far), *manager_));
    return std::make_unique<wire::BlockingLink>(
        wire::host_client_stream(std::move(near), credentials(name, roles), Role::manager), 60s);
  }

  static Result<pb::FromCollector> call(const Caller& caller, const pb::ToCollector& request) {
    pb::FromCollector reply;
    TRY(caller->call(request, reply));
    return reply;
  }

  static pb::FromCollector next(const Caller& caller) {
    pb::FromCollector message;
    must(caller->receive(message));
    return message;
  }

  static Status publish(const Caller& caller, const std::vector<pb::AdChange>& changes) {
    pb::ToCollector request;
    request.mutable_publish()->mutable_changes()->Add(changes.begin(), changes.end());
    request.mutable_publish()->set_synchronised(true);
    TRY(call(caller, request));
    return {};
  }

  static Result<pb::FromCollector> subscribe(const Caller& caller, const std::vector<pb::AdType>& types) {
    pb::ToCollector request;
    for (const pb::AdType type : types) request.mutable_subscribe()->add_types(type);
    return call(caller, request);
  }

  static void ask(const Caller& caller, const std::string& constraint) {
    pb::ToCollector request;
    request.mutable_query()->set_constraint(constraint);
    must(caller->send(wire::make_frame(request)));
  }

  static std::vector<std::string> names_in_answer(const Caller& caller) {
    std::vector<std::string> names;
    for (pb::FromCollector reply; !reply.ads().last();) {
      reply = next(caller);
      for (const std::string& ad : reply.ads().ads()) names.push_back(*must(wire::decode_ad(ad)).get_string("Name"));
    }
    return names;
  }

  std::vector<std::string> names(const std::string& constraint = "") {
    const Caller caller = tool();
    ask(caller, constraint);
    return names_in_answer(caller);
  }

 private:
  wire::Credentials credentials(const std::string& name, const std::vector<Role>& roles) {
    must(wire::issue_credentials(dir_ / "authority", name, roles, dir_ / name));
    return must(wire::Credentials::load(dir_ / name));
  }

  void accept(wire::StreamPtr stream) {
    loop_.post([this, held = std::make_shared<wire::StreamPtr>(std::move(stream))] {
      server_.accept(std::move(*held), wire::Link::Pings::no);
    });
  }

  test::TempDir dir_;
  std::optional<wire::Credentials> manager_;
  wire::Loop loop_;
  wire::Timer keep_running_{loop_};
  Server server_{loop_};
  std::thread thread_;
};

TEST_F(CollectorServer, AdsGoWithTheirLinkAndFollowersHearOfIt) {
  Caller startd = host("ws1", {Role::workstation});
  const Status refused = publish(startd, {machine("s@ws2"), machine("s@ws1")});
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().cause, HasSubstr("s@ws2"));
  EXPECT_THAT(names(), ElementsAre("s@ws1"));

  const Caller negotiator = host("cm", {Role::manager});
  const pb::AdChanges first = must(subscribe(negotiator, {pb::AD_TYPE_MACHINE})).changes();
  EXPECT_TRUE(first.synchronised());
  EXPECT_EQ(first.changes_size(), 1);
  startd.reset();
  const pb::AdChanges second = next(negotiator).changes();
  ASSERT_EQ(second.changes_size(), 1);
  EXPECT_EQ(second.changes(0).kind(), pb::AdChange::REMOVE);
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(CollectorServer, AHostThatComesBackClearsWhatItsOldLinkLeft) {
  const Caller before = host("ws1", {Role::workstation}), after = host("ws1", {Role::workstation});
  ASSERT_OK(publish(before, {machine("slot1@ws1"), machine("slot1_1@ws1")}));
  ASSERT_OK(publish(after, {machine("slot1@ws1")}));
  EXPECT_THAT(names(), ElementsAre("slot1@ws1"));
  EXPECT_FALSE(before->receive());
}

TEST_F(CollectorServer, OnlyAdministratorsAdvertiseAndTheirAdsExpire) {
  ASSERT_OK(publish(tool(), {machine("lasting")}));
  configure({.ad_lifetime = 1ms, .administrators = {::geteuid()}});
  ASSERT_OK(publish(tool(), {machine("fleeting")}));
  EXPECT_TRUE(test::eventually([&] { return names() == std::vector<std::string>{"lasting"}; }));
  configure({});
  const Status refused = publish(tool(), {machine("unwanted")});
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().remedy, HasSubstr("QUEUE_SUPER_USERS"));
  EXPECT_THAT(names(), ElementsAre("lasting"));
}

TEST_F(CollectorServer, RolesBoundWhatAHostMayAsk) {
  const Caller startd = host("ws1", {Role::workstation}), schedd = host("sub", {Role::submit});
  EXPECT_FALSE(subscribe(startd, {pb::AD_TYPE_NEGOTIATOR}));
  EXPECT_FALSE(subscribe(schedd, {pb::AD_TYPE_DEMAND}));
  EXPECT_OK(subscribe(schedd, {pb::AD_TYPE_NEGOTIATOR}));
  pb::ToCollector request;
  EXPECT_FALSE(call(startd, request));
  request.mutable_match()->set_slot("s@ws1");
  EXPECT_FALSE(call(schedd, request));
  request.mutable_answer()->set_slot("s@ws2");
  EXPECT_FALSE(call(startd, request));
  request.set_reschedule(true);
  EXPECT_FALSE(call(startd, request));
  EXPECT_OK(call(schedd, request));
}

TEST_F(CollectorServer, RelaysAMatchAndThenItsAnswersInOrderWithTheChanges) {
  const std::vector<Role> every_role = {Role::manager, Role::submit, Role::workstation};
  const Caller startd = host("pc", every_role), schedd = host("pc", every_role), negotiator = host("pc", every_role);
  ASSERT_OK(publish(startd, {machine("s@pc")}));
  ASSERT_OK(publish(schedd, {change(pb::AdChange::REPLACE, pb::AD_TYPE_DEMAND, "d@pc", "IdleJobs = 2\n")}));
  ASSERT_OK(subscribe(negotiator, {pb::AD_TYPE_MACHINE, pb::AD_TYPE_DEMAND}));

  pb::ToCollector request;
  request.mutable_match()->set_id(7);
  request.mutable_match()->set_slot("gone@pc");
  request.mutable_match()->set_demand("d@pc");
  const pb::Answer nobody_there = must(call(negotiator, request)).answer();
  EXPECT_EQ(nobody_there.match(), 7);
  EXPECT_EQ(nobody_there.claims(), 0);

  request.mutable_match()->set_slot("s@pc");
  ASSERT_OK(negotiator->send(wire::make_frame(request)));
  EXPECT_EQ(must(wire::decode_ad(next(startd).match().demand_ad())).get_int("IdleJobs"), 2);

  ASSERT_OK(publish(startd, {machine("s_1@pc")}));
  request.mutable_answer()->set_slot("s@pc");
  request.mutable_answer()->set_demand("d@pc");
  request.mutable_answer()->set_from_schedd(true);
  ASSERT_OK(startd->send(wire::make_frame(request)));
  EXPECT_TRUE(next(negotiator).has_changes());
  const pb::FromCollector from_startd = next(negotiator);
  EXPECT_TRUE(from_startd.has_answer() && !from_startd.answer().from_schedd());
  ASSERT_OK(schedd->send(wire::make_frame(request)));
  EXPECT_TRUE(next(negotiator).answer().from_schedd());

  request.set_reschedule(true);
  ASSERT_OK(call(tool(), request));
  EXPECT_TRUE(next(negotiator).reschedule());
}

TEST_F(CollectorServer, OnlyTheWorkstationThatWasCommandedCanAnswerAndItsLossIsAnAnswer) {
  Caller startd = host("ws1", {Role::workstation});
  const Caller other = host("ws2", {Role::workstation}), administrator = tool();
  ASSERT_OK(publish(startd, {change(pb::AdChange::REPLACE, pb::AD_TYPE_MASTER, "ws1")}));
  pb::ToCollector request;
  request.mutable_command()->set_host("ws1");
  EXPECT_FALSE(call(other, request));
  ASSERT_OK(administrator->send(wire::make_frame(request)));

  request.mutable_outcome()->set_ticket(next(startd).command().ticket());
  ASSERT_OK(other->send(wire::make_frame(request)));
  ASSERT_OK(publish(other, {}));
  startd.reset();
  pb::FromCollector reply;
  const Status answered = administrator->receive(reply);
  ASSERT_FALSE(answered);
  EXPECT_THAT(answered.error().cause, HasSubstr("went away"));
}

TEST_F(CollectorServer, AReaderWhoStallsHoldsUpNobodyAndIsNotBufferedFor) {
  const Caller admin = tool(), slow = tool();
  for (int i = 100; i < 200; ++i) ASSERT_OK(publish(admin, {machine(std::to_string(i), padding(100'000))}));
  ask(slow, "");
  const int first_batch = next(slow).ads().ads_size();
  // Turns go round, so by the end of a whole answer to someone else the slow reader has had all it will get.
  EXPECT_EQ(names().size(), 100);
  ASSERT_OK(publish(admin, {machine("late")}));
  const std::vector<std::string> rest = names_in_answer(slow);
  EXPECT_EQ(first_batch + rest.size(), 101);
  EXPECT_EQ(rest.back(), "late");
}

}  // namespace
}  // namespace gleaner::collector
