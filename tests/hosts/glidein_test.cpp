// Glideins on a real Slurm, whose one node is behind NAT and has none of the pool's users.
#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/hosts/harness/site.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;

constexpr const char* kStartSlurm = R"sh(
mkdir -p /etc/slurm /etc/munge /run/munge /var/lib/munge /var/log/munge /var/spool/slurmctld /var/spool/slurmd
cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=cluster(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=cluster NodeAddr=127.0.0.1 CPUs=4 RealMemory=8192
PartitionName=short Nodes=ALL State=UP
END
case $(slurmd -V) in
  *" 22."*) echo CgroupPlugin=cgroup/v1 ;; # It can't be turned off, and this one asks nothing of systemd.
  *) echo CgroupPlugin=disabled ;;
esac >/etc/slurm/cgroup.conf
mungekey
munged --force
slurmctld
slurmd
)sh";

class Glideins : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_MACHINES();
    SKIP_UNLESS(path_exists("/usr/sbin/slurmctld") && path_exists("/usr/sbin/slurmd"), "Slurm is not installed");
    site_.emplace(SiteOptions{.submit_hosts = 0, .workstations = 0});
    cluster_ = &site_->network().add("cluster", Network::Place::behind_nat);
    cluster_->output({"sh", "-ec", std::string("exec >/var/log/start.log 2>&1") + kStartSlurm});
    alice_.emplace(site_->manager(), "alice", 1500);
    carol_.emplace(*cluster_, "carol", 1600);
    ASSERT_TRUE(carol_->prints({"sinfo", "--noheader", "--format=%T"}, "idle"))
        << cluster_->read("/var/log/slurmctld.log") << cluster_->read("/var/log/slurmd.log");
  }

  Captured glidein(Words options, const Words& token_options = {"--role", "glidein"}) const {
    Words asking{"gleaner", "hosts", "token"};
    asking.insert(asking.end(), token_options.begin(), token_options.end());
    options.insert(options.begin(), {"gleaner", "glidein", "-"});
    return carol_->run(std::move(options), site_->manager().output(asking));
  }

  // By themselves, and not because Slurm killed them.
  void expect_all_to_leave(int count) const {
    const std::string ended = join(Words(count, "COMPLETED"), "\n");
    EXPECT_TRUE(carol_->prints({"squeue", "--noheader", "--states=all", "--array", "--format=%T"}, ended))
        << carol_->read("glidein-1_1.out");
    EXPECT_TRUE(alice_->prints({"condor_status", "-af", "Name"}, ""));
    EXPECT_THAT(must(list_dir(cluster_->path("/tmp"))), ::testing::IsEmpty());
  }

  std::optional<Site> site_;
  Machine* cluster_ = nullptr;
  std::optional<LocalUser> alice_, carol_;
};

TEST_F(Glideins, RunVanillaJobsAndLeaveWhenIdle) {
  EXPECT_THAT(glidein({"--slurm", "2"}, {}).err, HasSubstr("for good"));
  EXPECT_THAT(glidein({"--slurm", "2", "--time", "30"}).err, HasSubstr("write it as"));
  EXPECT_THAT(glidein({"--slurm", "2", "--sbatch=--time=5"}).err, HasSubstr("must know its size and time"));
  EXPECT_THAT(glidein({"--slurm", "2"}).err, HasSubstr("sbatch queued nothing")) << "there is no default partition";

  alice_->script("work", "cat input; id -un; until [ -e /opt/go ]; do sleep 0.2; done");
  alice_->write("input", "hello\n");
  alice_->submit(
      "executable = work\ntransfer_input_files = input\noutput = out.$(Process)\nrequirements = Site == \"o'ak\"\n"
      "log = log\nqueue 6");
  carol_->write("more", "Site = \"o'ak\"\r\nSTARTD_ATTRS = $(STARTD_ATTRS) Site\r\n");
  const Captured queued =
      glidein({"--slurm", "2", "--cpus", "2", "--idle", "5s", "--config", "more", "--sbatch=--partition=short"});
  ASSERT_THAT(queued.out, HasSubstr("2 glidein(s) queued")) << queued.err;
  ASSERT_TRUE(alice_->logs("log", EventCode::execute, 4)) << carol_->read("glidein-1_1.out");
  EXPECT_TRUE(alice_->prints({"condor_status", "-constraint", "PartitionableSlot", "-af", "TotalCpus", "IsGlidein"},
                             "2.0 true\n2.0 true"));
  cluster_->write("/opt/go", "");
  ASSERT_TRUE(alice_->finishes("log"));
  EXPECT_EQ(alice_->read("out.5"), "hello\ncarol\n");
  expect_all_to_leave(2);
}

TEST_F(Glideins, GiveBackTheirJobsBeforeTheirTimeEnds) {
  alice_->submit("executable = /bin/sleep\narguments = 600\nallowed_execute_duration = 3600\nlog = long\nqueue");
  alice_->submit("executable = /bin/sleep\narguments = 600\nlog = log\nqueue");
  ASSERT_TRUE(glidein({"--slurm", "1", "--cpus", "2", "--time", "35s", "--sbatch=-pshort"}).exit.success());
  ASSERT_TRUE(alice_->logs("log", EventCode::evicted));
  expect_all_to_leave(1);
  EXPECT_EQ(alice_->event_codes("log", "2.0"), "000 001 004");
  EXPECT_EQ(alice_->event_codes("long", "1.0"), "000") << "it could not have finished there";
}

}  // namespace
}  // namespace gleaner::test
