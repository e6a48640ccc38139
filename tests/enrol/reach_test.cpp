// Tools that read from other hosts' daemons.
#include "master/gateway.h"
#include "tests/enrol/machine.h"
#include "wire/blocking_link.h"
#include "wire/client.h"

namespace gleaner::test {
namespace {

using ::testing::HasSubstr;

class Reach : public ::testing::Test {
 protected:
  Reach() {
    desk_.join(manager_.init());
    login_.join(manager_.token({"--role", "submit"}));
    manager_.submit("executable = /bin/true\nhold = true\n+Home = \"boss\"\nqueue 2");
    login_.submit("executable = /bin/true\nrequirements = false\n+Home = \"login\"\nqueue");
  }

  const Machine manager_{"boss"}, desk_{"desk"}, login_{"login"};
};

TEST_F(Reach, EveryHostSeesThePoolAndSubmitHostsSeeEachOthersQueues) {
  for (const Machine* host : {&manager_, &desk_, &login_}) {
    EXPECT_EQ(host->output({"condor_status", "-af", "Machine"}), "desk");
  }
  for (const Machine* host : {&manager_, &login_}) {
    EXPECT_EQ(host->output({"condor_q", "-global", "-af:j", "Home"}), "1.0 boss\n1.1 boss\n1.0 login");
    EXPECT_EQ(host->output({"condor_q", "-name", "LOGIN", "-af", "Home"}), "login");
    EXPECT_THAT(host->output({"condor_q", "-global"}),
                ::testing::ContainsRegex("Schedd: boss .*2 held.*Schedd: login .*1 idle"));
    EXPECT_THAT(host->output({"condor_q", "-name", "login", "-analyze", "1.0"}), HasSubstr("equirements"));
  }
  const std::string json = login_.output({"condor_q", "-global", "-json", "-attributes", "Home"});
  EXPECT_EQ(std::ranges::count(json, '['), 1) << "one array for all hosts";
  manager_.output({"condor_rm", "1.1"});
  EXPECT_TRUE(login_.prints({"condor_history", "-name", "boss", "-af", "ProcId"}, "1"));
  EXPECT_THAT(login_.run({"condor_q", "-name", "nowhere"}).err, HasSubstr("no submit host named nowhere"));

  manager_.submit("executable = /bin/true\nhold = true\n+Padding = \"" + std::string(2000, 'x') + "\"\nqueue 2000");
  EXPECT_EQ(split(login_.output({"condor_q", "-name", "boss", "2", "-af", "Padding"})).size(), 2000);

  manager_.output({"gleaner", "stop"});
  EXPECT_THAT(login_.run({"condor_status"}).err, HasSubstr("no link to the pool's manager"));
}

TEST_F(Reach, NothingIsChangedFromAnotherHostAndAWorkstationSeesNoQueue) {
  EXPECT_THAT(login_.run({"condor_rm", "-name", "boss", "1"}).err, HasSubstr("can only be read"));
  EXPECT_THAT(login_.run({"condor_submit", "-name", "boss", "-"}, "executable = /bin/true\nqueue").err,
              HasSubstr("can only be read"));
  EXPECT_THAT(desk_.run({"condor_advertise", "UPDATE_STARTD_AD"}, "Name = \"slot9@desk\"\n").err,
              HasSubstr("can only be read"));
  EXPECT_THAT(desk_.run({"condor_q", "-name", "boss"}).err, HasSubstr("a workstation may not"));
  EXPECT_EQ(manager_.output({"condor_q", "-af", "JobStatus"}), "5\n5");

  // Its root has the key, and can do without the gateway.
  const auto ask = [&](const Machine& caller) {
    Fd socket = must(wire::connect_tcp(manager_.address(), {wire::Service::queue}, BootClock::now() + 60s));
    const wire::Credentials credentials = must(wire::Credentials::load(caller.state("credentials")));
    pb::ToSchedd request;
    request.mutable_query();
    pb::FromSchedd reply;
    return wire::BlockingLink(wire::host_client_stream(std::move(socket), credentials, wire::Role::submit), 60s)
        .call(request, reply);
  };
  EXPECT_OK(ask(login_));
  EXPECT_EQ(ask(desk_).error().code, EPERM);

  const config::Config config = must(config::load_file(desk_.config_file()));
  std::vector<wire::CollectorClient> crowd;
  ASSERT_TRUE(eventually([&] {
    if (auto client = wire::CollectorClient::connect(config)) crowd.push_back(std::move(*client));
    return crowd.size() == master::kMaxGatewaysPerUser;
  }));
  EXPECT_FALSE(wire::CollectorClient::connect(config));
  crowd.clear();
  EXPECT_TRUE(desk_.prints({"condor_status", "-af", "Machine"}, "desk"));
}

}  // namespace
}  // namespace gleaner::test
