// init, join and hosts on real daemons.
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "tests/enrol/machine.h"
#include "wire/authority.h"
#include "wire/master_client.h"

namespace gleaner::test {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kEcho = "executable = /bin/echo\narguments = hello\noutput = out\nlog = log\nqueue";
constexpr std::string_view kLongJob = "executable = /bin/sleep\narguments = 600\nlog = log\nqueue";

wire::Peer identity_of(const Machine& host) { return must(wire::Credentials::load(host.state("credentials"))).self(); }

pid_t pid_of(const Machine& host, std::string_view daemon) {
  pb::ToMaster request;
  request.set_status(true);
  const pb::FromMaster state = must(wire::ask_master(must(config::load_file(host.config_file())), request));
  for (const pb::DaemonState& each : state.daemons()) {
    if (each.name() == daemon) return each.pid();
  }
  return 0;
}

TEST(Setup, OneLineAddsAWorkstationAndAnotherASubmitHost) {
  const Machine manager("boss"), desk("desk"), login("login");
  desk.join(manager.init());
  EXPECT_EQ(manager.output({"condor_status", "-af", "Machine"}), "desk") << "join returns once the host is in the pool";
  login.join(manager.token({"--role", "submit"}));
  for (const Machine* submit_host : {&manager, &login}) {
    submit_host->submit(kEcho);
    ASSERT_TRUE(submit_host->finishes("log"));
    EXPECT_EQ(submit_host->read("out"), "hello\n");
  }
  EXPECT_EQ(manager.listed("boss"), "manager,submit 127.0.0.1 connected");
  EXPECT_EQ(manager.listed("desk"), "workstation,checkpoint 127.0.0.1 connected");
  EXPECT_EQ(manager.listed("login"), "submit 127.0.0.1 connected");
  desk.output({"gleaner", "stop"});
  EXPECT_TRUE(manager.lists("desk", "workstation,checkpoint 127.0.0.1 away"));
  EXPECT_THAT(login.run({"gleaner", "hosts"}).err, HasSubstr("on the pool's manager"));
}

TEST(Setup, RunningEitherTwiceLosesNothing) {
  const Machine manager("boss", "Colour = red"), desk("desk");
  const std::string first = manager.init({"--no-start"});
  EXPECT_FALSE(path_exists(manager.state("run/master.sock")));
  manager.init();
  desk.join(first);
  manager.submit(kLongJob);
  ASSERT_TRUE(manager.reaches("1.0", "JobStatus", "2"));
  const std::string key = identity_of(desk).key, settings = text_of(manager.config_file());
  const pid_t startd = pid_of(desk, "startd"), schedd = pid_of(manager, "schedd");

  desk.join(manager.init());
  EXPECT_EQ(text_of(manager.config_file()), settings);
  EXPECT_EQ(manager.output({"condor_config_val", "Colour"}), "red");
  EXPECT_EQ(identity_of(desk).key, key);
  EXPECT_EQ(pid_of(desk, "startd"), startd);
  EXPECT_EQ(pid_of(manager, "schedd"), schedd);
  EXPECT_THAT(desk.run({"gleaner", "init"}).err, HasSubstr("in a pool already, as desk"));
  EXPECT_THAT(manager.run({"gleaner", "init", "--port", "1"}).err, HasSubstr("the configuration says"));

  manager.output({"condor_rm", "1"});
  desk.join(manager.token({"--role", "submit"}));
  EXPECT_EQ(manager.listed("desk"), "submit,workstation,checkpoint 127.0.0.1 connected");
  EXPECT_NE(pid_of(desk, "schedd"), 0);
}

TEST(Setup, AManagerThatLostItsKeyMakesANewPoolOnlyWithoutTheOldOnesHostsAndTokens) {
  const Machine manager("boss"), desk("desk");
  manager.init({"--no-start"});
  must(remove_tree(manager.state("credentials")));
  EXPECT_THAT(manager.run({"gleaner", "init", "--name", "boss"}).err, HasSubstr("has managed a pool"));
  EXPECT_FALSE(path_exists(manager.state("credentials")));
  must(remove_tree(manager.state("spool/enrolment")));
  const std::string all_that_it_said = manager.run({"gleaner", "init", "--name", "boss"}).out;
  const Captured joined = desk.run({"gleaner", "join", "-", "--name", "desk", "--no-start"}, all_that_it_said);
  EXPECT_TRUE(joined.exit.success()) << joined.err;
}

TEST(Setup, ANameThatIsTakenIsRefusedUntilItsHolderIsRevoked) {
  const Machine manager("boss"), desk("desk"), twin("DESK");
  const std::string older = manager.init();
  desk.join(manager.token(), {"--no-start"});
  EXPECT_THAT(twin.try_join(older).err, HasSubstr("the name desk is taken"));
  EXPECT_THAT(manager.output({"gleaner", "hosts", "revoke", "desk"}), HasSubstr("Token 2, which it joined with"));
  EXPECT_THAT(twin.try_join(older).err, HasSubstr("revoked after this token was made"));
  twin.join(manager.token());
  EXPECT_TRUE(manager.has_workstations("desk"));
}

TEST(Setup, AWorkstationUsesTheAddressThatAnswersItForJobsToo) {
  const Machine manager("boss"), desk("desk");
  // Nothing can listen at a port of ours that is bound and no more.
  const Fd closed(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in any_port{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  ASSERT_EQ(::bind(closed.get(), reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port), 0);
  desk.join(manager.init({"--address", fmt::format("127.0.0.1:{},127.0.0.1", must(wire::port_of(closed.get())))}));
  manager.submit(kEcho);
  EXPECT_TRUE(manager.finishes("log"));
  EXPECT_THAT(desk.run({"gleaner", "doctor"}).out, HasSubstr("boss takes connections at " + manager.address().text()));
}

TEST(Setup, SaysWhyTheDaemonsDidNotStart) {
  const Machine manager("boss");
  {
    const Fd squatter = must(wire::listen_tcp(manager.address()));
    EXPECT_THAT(manager.run({"gleaner", "init", "--name", "boss"}).err, HasSubstr("Address already in use"));
  }
  const std::string newer = "gleaner roster 2\nwho knows";
  must(make_dirs(manager.state("spool/enrolment")));
  must(write_file(manager.state("spool/enrolment/roster"), newer));
  EXPECT_THAT(manager.run({"gleaner", "start"}).err, HasSubstr("is in format 2"));
  EXPECT_EQ(text_of(manager.state("spool/enrolment/roster")), newer);
}

TEST(Setup, GlideinsShareATokenAndLeaveNoRecord) {
  const Machine manager("boss"), one("node"), two("node");
  manager.init();
  const std::string token = manager.token({"--role", "glidein"});
  one.join(token);
  two.join(token);
  const std::string first = identity_of(one).host, second = identity_of(two).host;
  EXPECT_NE(first, second);
  EXPECT_FALSE(identity_of(one).has(wire::Role::checkpoint));
  EXPECT_EQ(manager.listed(first), "glidein 127.0.0.1 connected");
  one.output({"gleaner", "stop"});
  EXPECT_TRUE(manager.lists(first, ""));
  manager.output({"gleaner", "hosts", "revoke", "--token", "2"});
  EXPECT_TRUE(manager.has_workstations(""));
  EXPECT_TRUE(two.says("startd", "this host was revoked"));
}

TEST(Revoking, EndsAWorkstationsJobsAtEverySubmitHostEvenOneThatWasDown) {
  const Machine manager("boss"), desk("desk", "NUM_CPUS = 2"), login("login");
  desk.join(manager.init());
  login.join(manager.token({"--role", "submit"}));
  for (const Machine* submit_host : {&manager, &login}) {
    submit_host->submit(kLongJob);
    ASSERT_TRUE(submit_host->logs("log", job::EventCode::execute));
  }
  login.output({"gleaner", "stop", "--now"});
  // It must not help. Awake, it gives up its claims, and may say so before a submit host has heard from the manager.
  const pid_t startd = pid_of(desk, "startd");
  ASSERT_NE(startd, 0);
  ::kill(startd, SIGSTOP);
  manager.output({"gleaner", "hosts", "revoke", "desk"});
  login.output({"gleaner", "start"});
  for (const Machine* submit_host : {&manager, &login}) {
    EXPECT_TRUE(submit_host->reaches("1.0", "JobStatus", "1"));
    EXPECT_TRUE(submit_host->holds("log", "The workstation was revoked"));
  }
  EXPECT_TRUE(manager.has_workstations(""));
  ::kill(startd, SIGCONT);
  EXPECT_TRUE(desk.says("startd", "this host was revoked"));
  desk.output({"gleaner", "stop"});  // In no time, as it has given up its jobs.

  manager.output({"gleaner", "stop", "--now"});
  manager.output({"gleaner", "start"});
  EXPECT_EQ(manager.listed("desk"), "workstation,checkpoint 127.0.0.1 revoked");
  const std::string old_key = identity_of(desk).key;
  desk.join(manager.token());
  EXPECT_NE(identity_of(desk).key, old_key);
  EXPECT_TRUE(login.reaches("1.0", "JobStatus", "2"));
}

TEST(Revoking, EndsASubmitHostsJobsOnTheWorkstations) {
  const Machine manager("boss"), desk("desk"), login("login");
  desk.join(manager.init());
  login.join(manager.token({"--role", "submit"}));
  login.submit(kLongJob);
  ASSERT_TRUE(login.logs("log", job::EventCode::execute));
  manager.output({"gleaner", "hosts", "revoke", "login"});
  manager.submit(kEcho);
  EXPECT_TRUE(manager.finishes("log")) << "the one core is free again";
  EXPECT_THAT(manager.run({"gleaner", "hosts", "revoke", "boss"}).err, HasSubstr("is the manager"));
}

TEST(Revoking, TheCheckpointRoleSpoilsWhatTheHostSignedAndLeavesItInThePool) {
  const Machine manager("boss"), signer("signer"), restorer("restorer");
  const std::string token = manager.init();
  signer.join(token);
  restorer.join(token);
  const wire::Signature signature =
      must(must(wire::Credentials::load(signer.state("credentials"))).sign("use", "data"));
  const auto verdict = [&] {
    return must(wire::Credentials::load(restorer.state("credentials")))
        .verify("use", "data", signature, wire::Role::checkpoint);
  };
  EXPECT_OK(verdict());
  manager.output({"gleaner", "hosts", "revoke", "--checkpoint", "signer"});
  ASSERT_TRUE(eventually([&] { return !verdict(); }));
  EXPECT_THAT(verdict().error().cause, HasSubstr("signer, was revoked"));
  EXPECT_TRUE(signer.says("startd", "roles have changed"));
  EXPECT_FALSE(identity_of(signer).has(wire::Role::checkpoint));
  EXPECT_TRUE(manager.lists("signer", "workstation 127.0.0.1 connected"));
}

TEST(Renewal, RunningDaemonsUseTheirNewCertificates) {
  const Machine manager("boss", "HOST_CERTIFICATE_LIFETIME = 4"), desk("desk");
  desk.join(manager.init());
  const pid_t startd = pid_of(desk, "startd");
  const UnixTime first_end = identity_of(desk).expires;
  ASSERT_TRUE(eventually([&] { return identity_of(desk).expires > first_end + 5; }));
  manager.submit(kEcho);
  EXPECT_TRUE(manager.finishes("log")) << "the schedd takes no certificate that has ended";
  EXPECT_EQ(pid_of(desk, "startd"), startd);
}

TEST(Renewal, ADesktopThatWasOffForYearsComesBack) {
  const Machine manager("boss"), desk("desk");
  desk.join(manager.init(), {"--no-start"});
  const wire::Authority authority = must(wire::Authority::load(manager.state("credentials")));
  wire::Peer aged = identity_of(desk);
  aged.expires = Now::read().wall - UnixTime{1000} * 86400;
  must(must(wire::Newcomer::open(desk.state("credentials")))
           .settle(must(authority.certify(aged)), authority.certificate(), authority.fingerprint()));
  desk.output({"gleaner", "start"});
  EXPECT_GT(identity_of(desk).expires, Now::read().wall);
  manager.submit(kEcho);
  EXPECT_TRUE(manager.finishes("log"));
}

TEST(Privileges, TheManagersDaemonsGiveUpRootAndItsFiles) {
  SKIP_UNLESS(::geteuid() == 0, "only root has root to give up");
  const Machine manager("boss", "MANAGER_USER = nobody"), desk("desk");
  desk.join(manager.init());
  const Account nobody = must(find_account("nobody"));
  for (const char* daemon : {"collector", "negotiator"}) {
    const std::string status = text_of(fmt::format("/proc/{}/status", pid_of(manager, daemon)));
    EXPECT_THAT(status, HasSubstr(fmt::format("Uid:\t{0}\t{0}\t{0}\t{0}\n", nobody.uid)));
    EXPECT_THAT(status, HasSubstr("CapPrm:\t0000000000000000"));
  }
  const auto as_nobody = [&](Command command) {
    command.account = nobody;
    return run_checked(std::move(command)).err;
  };
  EXPECT_THAT(as_nobody({.argv = {"cat", manager.state("credentials/authority-v1.pem")}}), HasSubstr("denied"));
  EXPECT_THAT(as_nobody({.argv = {"cat", fmt::format("/proc/{}/maps", pid_of(manager, "collector"))}}),
              HasSubstr("denied"));
  const std::string program = manager.bring(bin_dir() + "/gleaner");
  for (const Words& words :
       {Words{program, "hosts"}, {program, "hosts", "token"}, {program, "hosts", "revoke", "desk"}}) {
    EXPECT_THAT(as_nobody(manager.command(words)), HasSubstr("only the pool's administrators"));
  }
  manager.submit(kEcho);
  EXPECT_TRUE(manager.finishes("log"));
}

}  // namespace
}  // namespace gleaner::test
