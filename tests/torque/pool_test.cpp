// Torque's commands on a real pool.
#include "tests/pool/harness/pool.h"

#include <fmt/core.h>

#include <ctime>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "tools/columns.h"

namespace gleaner::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// A script's line that lasts until the test makes the file "go".
constexpr const char* kUntilGo = "until [ -e \"$PBS_O_WORKDIR/go\" ]; do sleep 0.1; done\n";

class Torque : public testing::Test {
 protected:
  void start(const PoolOptions& options = {}) { pool_.emplace(options); }
  const Pool& pool() const { return *pool_; }

  // Gives the id.
  std::string qsub(Words options, std::string_view script = "true\n") const {
    options.insert(options.begin(), "qsub");
    const Captured said = pool().run(options, script);
    EXPECT_TRUE(said.exit.success()) << said.err;
    return std::string(trim(said.out));
  }
  std::string field(const std::string& id, const std::string& name) const {
    for (const std::string& line : split(pool().run({"qstat", "-f", id}).out, "\n")) {
      if (line.starts_with("    " + name + " = ")) return line.substr(name.size() + 7);
    }
    return "<none>";
  }
  testing::AssertionResult enters(const std::string& id, const std::string& state) const {
    if (eventually([&] { return field(id, "job_state") == state; })) return testing::AssertionSuccess();
    return testing::AssertionFailure() << pool().run({"qstat", "-f", id}).out;
  }
  std::string states(const std::string& array) const {
    std::string letters;
    const Words lines = split(pool().output({"qstat", "-t", array}), "\n");
    for (std::size_t i = 2; i < lines.size(); ++i) letters += split(lines[i]).at(4);
    return letters;
  }
  static std::string host_of(const std::string& id) { return id.substr(id.find('.') + 1); }

 private:
  std::optional<Pool> pool_;
};

TEST_F(Torque, AScriptRunsAsItWasWithTorquesVariablesAndFiles) {
  start();
  pool().write("my job.pbs",
               "\xEF\xBB\xBF#!/bin/sh\r\n#PBS -N beaten\r\n#PBS -l nodes=1:ppn=2,walltime=10:00\r\n#PBS -v A=1\r\n"
               "cd \"$PBS_O_WORKDIR\" && pwd\r\n"
               "echo \"$PBS_JOBID $PBS_JOBNAME $PBS_QUEUE $PBS_NP [$PBS_ARRAYID] $A $B $# $2\" $(cat $PBS_NODEFILE)\r\n"
               "echo oops >&2; exit 3\r\n");
  const std::string id = qsub({"-h", "-N", "a$(b)", "-v", "B='$$(x),y'", "-F", "one 't w o'", "my job.pbs"});
  ASSERT_THAT(id, StartsWith("1."));
  pool().write("my job.pbs", "echo edited\n");
  EXPECT_EQ(pool().output({"qstat"}),
            fmt::format("Job ID                    Name             User            Time Use S Queue\n"
                        "------------------------- ---------------- --------------- -------- - -----\n"
                        "{:<25.25} a$(b)            {:<15.15}        0 H batch",
                        id, pool().user().name));
  EXPECT_THAT(split(split(pool().run({"qstat", "-u", pool().user().name}).out, "\n").at(4)),
              testing::ElementsAre(id.substr(0, 23), testing::_, "batch", "a$(b)", "--", "1", "2", "--", "00:10:00",
                                   "H", "--"));
  pool().output({"qrls", id});
  ASSERT_TRUE(enters(id, "C"));
  EXPECT_THAT(
      pool().read("a$(b).o1"),
      testing::EndsWith(fmt::format("{}\n{} a$(b) batch 2 [] 1 $$(x),y 2 t w o ws1 ws1\n", pool().folder(), id)));
  EXPECT_THAT(pool().read("a$(b).e1"), testing::EndsWith("oops\n"));
  EXPECT_EQ(field(id, "exit_status") + " " + field(id, "exec_host"), "3 ws1/0-1");
  EXPECT_THAT(pool().output({"qstat", "-x", "1"}), HasSubstr("<nodes>1:ppn=2</nodes><walltime>00:10:00</walltime>"));
  EXPECT_THAT(
      pool().output({"tracejob", "1"}),
      ContainsRegex("Job Queued at request of .*  S    Job Run at .*exec_host=ws1/0-1.*Exit_status=3 resources"));

  pool().write("sub dir/keep", "");
  Command with_all =
      pool().command({"qsub", "-V", "-j", "oe", "-d", "sub dir", "-o", "$PBS_JOBID.log", "-W", "umask=077"});
  with_all.environment.value().emplace_back("LAB=two\nlines");
  ASSERT_TRUE(run_checked(with_all, "echo \"$LAB $PBS_JOBNAME\"; umask >&2; pwd\n").exit.success());
  ASSERT_TRUE(enters("2", "C"));
  EXPECT_THAT(pool().read(fmt::format("sub dir/2.{}.log", host_of(id))),
              testing::EndsWith("two\nlines STDIN\n0077\n" + pool() / "sub dir\n"));
  EXPECT_EQ(pool().output({"stat", "-c", "%a", fmt::format("sub dir/2.{}.log", host_of(id))}), "600");
}

TEST_F(Torque, AJobsVariablesAndTheNameOfItsFolderReachItUnchanged) {
  start();
  pool().write("real/keep", "");
  pool().write("odd\nhold = true/keep", "");
  pool().write("job.pbs",
               "#PBS -N a_rather_long_name -t 7 -j oe -o $PBS_JOBNAME.${PBS_JOBID%%.*}\n"
               "#PBS -v node=1,setting=2,kept=3,PATH=/nowhere\n"
               "echo $node $setting $kept ${PATH%%:*} $PBS_O_WORKDIR\n");
  pool().output({"sh", "-c", "ln -s real link && cd link && qsub ../job.pbs"});
  ASSERT_TRUE(enters("1[7]", "C"));
  EXPECT_THAT(pool().read("real/a_rather_long_name-7.1[7]-7"),
              testing::EndsWith("1 2 3 /nowhere " + pool() / "link\n"));
  EXPECT_THAT(pool().output({"qstat", "-t"}), HasSubstr(" ...r_long_name-7 "));
  EXPECT_THAT(pool().run({"sh", "-c", "cd odd* && qsub ../job.pbs"}).err, HasSubstr("has a control character"));
  EXPECT_THAT(pool().run({"qsub", "-o", "${USER:-x}", "job.pbs"}).err, HasSubstr("can only put in a variable"));

  pool().output({"bash", "-c", "greet() { echo hello; }; export -f greet; echo greet | qsub -V -S /bin/bash"});
  ASSERT_TRUE(enters("2", "C"));
  EXPECT_THAT(pool().read("STDIN.o2"), testing::EndsWith("hello\n")) << pool().read("STDIN.e2");
}

TEST_F(Torque, TheExampleCountsInAnArrayAndThenAddsUp) {
  start();
  for (const char* name : {"count.pbs", "total.pbs"})
    pool().write(name, text_of(source_dir() + "/examples/torque/" + name));
  const std::string array = qsub({"count.pbs"});
  ASSERT_TRUE(enters(qsub({"-W", "depend=afterokarray:" + array, "total.pbs"}), "C"));
  EXPECT_THAT(pool().read("total.txt"), testing::EndsWith("33860 primes up to 400000\n"));
  EXPECT_THAT(pool().read("count.o1-3"), testing::EndsWith(fmt::format("1[3].{} ran on ws1\n", host_of(array))));
}

TEST_F(Torque, AnArraysJobsAreLimitedHeldAndDeletedByIndex) {
  start();
  const std::string array = qsub({"-t", "10-14%2", "-N", "part"}, kUntilGo);
  ASSERT_THAT(array, StartsWith("1[]."));
  ASSERT_TRUE(eventually([&] { return states(array) == "RRHHH"; })) << states(array);
  EXPECT_THAT(pool().output({"qstat"}), ContainsRegex("\n1\\[\\][^ ]* +part +[^ ]+ +0 R batch$"));
  EXPECT_THAT(pool().run({"qhold", "-t", "11-12", array}).err, HasSubstr("is running, which goes on"));
  pool().output({"qdel", "1[10]"});
  ASSERT_TRUE(eventually([&] { return states(array) == "CRHRH"; })) << states(array);
  EXPECT_EQ(field("1[10]", "exit_status"), "271");
  EXPECT_EQ(pool().run({"qdel", "1[10]"}).exit.code, 170);
  for (const char* tool : {"qdel", "qhold", "qrls", "qstat"})
    EXPECT_EQ(pool().run({tool, "1[3]"}).exit.code, 153) << tool;
  pool().write("go", "");
  ASSERT_TRUE(eventually([&] { return states(array) == "CCHCC"; })) << states(array);
  pool().output({"qdel", "all"});
  EXPECT_TRUE(enters(array, "C"));
}

TEST_F(Torque, DependenciesOutliveTheSchedd) {
  start();
  const std::string done = qsub({}, "exit 1\n");
  ASSERT_TRUE(enters(done, "C"));
  const std::string first = qsub({}, kUntilGo);
  const std::string next = qsub({"-W", "depend=afterok:" + first + ",afternotok:" + done});
  const std::string rescue = qsub({"-W", "depend=afternotok:" + first}, "echo ran\n");
  const std::string last = qsub({"-W", "depend=on:1"});
  qsub({"-W", "depend=beforeany:" + last + ",after:" + next});
  pool().output({"qrls", next});
  ASSERT_TRUE(enters(first, "R"));
  pool().crash("schedd");
  EXPECT_EQ(field(next, "job_state") + field(rescue, "job_state") + field(last, "job_state"), "HHH");
  EXPECT_THAT(pool().run({"condor_q", "-analyze", "3"}).out, HasSubstr("waits for job 2.0 to succeed"));
  pool().write("go", "");
  ASSERT_TRUE(enters(last, "C"));
  ASSERT_TRUE(enters(next, "C"));
  EXPECT_EQ(field(next, "exit_status") + " " + field(last, "exit_status"), "0 0");
  EXPECT_THAT(field(rescue, "comment"), HasSubstr("to fail, which can't happen now"));
  EXPECT_THAT(pool().read("STDIN.o4"), Not(HasSubstr("ran")));
  EXPECT_THAT(pool().run({"qsub", "-W", "depend=afterok:99"}, "true\n").err, HasSubstr("Unknown Job Id 99"));
  EXPECT_THAT(pool().run({"qsub", "-W", "depend=syncwith:1"}, "true\n").err, HasSubstr("\"syncwith\" has no meaning"));
}

TEST_F(Torque, AJobWaitsForItsTimeAndEndsAtItsWalltime) {
  start();
  const std::string tomorrow = qsub({"-a", tools::local_time(std::time(nullptr) + 86'400, "%Y%m%d%H%M")});
  const std::string id = qsub({"-a", "200001010000", "-l", "walltime=1"}, std::string("echo began\n") + kUntilGo);
  ASSERT_TRUE(enters(qsub({"-W", "depend=afternotok:" + id}), "C"));
  EXPECT_EQ(field(id, "exit_status"), "-11");
  EXPECT_EQ(field(tomorrow, "job_state"), "W");
}

TEST_F(Torque, AJobEndsPastTheMemoryThatItAskedFor) {
  start();
  const std::string id = qsub({"-l", "mem=100mb"}, std::string("{ head -c 400M /dev/zero\n") + kUntilGo + "} | tail\n");
  ASSERT_TRUE(enters(id, "C"));
  EXPECT_EQ(field(id, "exit_status"), "-10");
  EXPECT_THAT(field(id, "comment"), HasSubstr("memory limit"));
}

TEST_F(Torque, TheScriptOfSeveralNodesRunsOnceAndListsThemAll) {
  start({.workstations = 2, .cpus = 2});
  const std::string id = qsub({"-l", "nodes=2:ppn=2", "-j", "oe"},
                              "echo $PBS_NUM_NODES $PBS_NP $(sort $PBS_NODEFILE)\n"
                              "gleaner-rsh -n $(tail -n 1 $PBS_NODEFILE) 'echo $_CONDOR_PROCNO $PBS_JOBID'\n");
  ASSERT_TRUE(enters(id, "C"));
  EXPECT_THAT(pool().read("STDIN.o1"), testing::EndsWith(fmt::format("2 4 ws1 ws1 ws2 ws2\n1 {}\n", id)));
  EXPECT_THAT(split(field(id, "exec_host"), "+"), testing::UnorderedElementsAre("ws1/0-1", "ws2/0-1"));
}

TEST_F(Torque, MpirunGetsTheCoresThatWereAskedFor) {
  SKIP_UNLESS(find_program("mpirun"), "Open MPI is not installed");
  start({.workstations = 2, .cpus = 3});
  constexpr const char* kScript =
      "mpirun printenv OMPI_COMM_WORLD_SIZE\nmpirun -machinefile $PBS_NODEFILE printenv OMPI_COMM_WORLD_SIZE\n";
  ASSERT_TRUE(enters(qsub({"-l", "nodes=1:ppn=3"}, kScript), "C"));
  EXPECT_EQ(split(pool().read("STDIN.o1")), Words(6, "3")) << pool().read("STDIN.e1");
  ASSERT_TRUE(enters(qsub({"-l", "nodes=2:ppn=2"}, kScript), "C"));
  EXPECT_EQ(split(pool().read("STDIN.o2")), Words(8, "4")) << pool().read("STDIN.e2");
}

TEST_F(Torque, QueuesAndPropertiesSplitAMixedPool) {
  start({.workstations = 3,
         .cpus = 2,
         .config = "WS3.MACHINE_RESOURCE_GPUs = 1\nTORQUE_QUEUE_gpu = TotalGPUs > 0\nTORQUE_QUEUE_cpu = ws1, ws2\n"
                   "TORQUE_DEFAULT_QUEUE = cpu\nTORQUE_PROPERTY_fast = ws2 ws3\n"});
  const std::string on_gpu = qsub({"-q", "gpu", "-l", "nodes=1:ppn=2:gpus=1"}, kUntilGo);
  const std::string on_fast = qsub({"-l", "nodes=1:fast"}, kUntilGo);
  ASSERT_TRUE(enters(on_gpu, "R") && enters(on_fast, "R"));
  EXPECT_EQ(field(on_gpu, "exec_host") + " " + field(on_fast, "exec_host"), "ws3/0-1 ws2/0");
  const std::string node = fmt::format(
      "ws3\n     state = job-exclusive\n     np = 2\n     properties = fast\n     queues = gpu\n     ntype = cluster\n"
      "     jobs = 0-1/{}\n",
      on_gpu);
  EXPECT_TRUE(eventually([&] { return pool().output({"qnodes", "ws3"}).starts_with(node); }))
      << pool().output({"qnodes"});
  EXPECT_EQ(pool().output({"pbsnodes", "-l", "free", ":fast"}), "ws2                  free");
  EXPECT_THAT(pool().output({"qstat", "-Q"}),
              HasSubstr("gpu                  0      1   yes   yes     0     1     0     0     0     0 E     0"));
  EXPECT_THAT(pool().output({"qstat", "gpu"}), Not(HasSubstr(" cpu")));
  EXPECT_THAT(pool().run({"qsub", "-q", "long"}, "true\n").err,
              HasSubstr("Unknown queue \"long\"\n  fix: there are: cpu, gpu"));
  EXPECT_THAT(pool().run({"qsub", "-l", "nodes=1:ib"}, "true\n").err, HasSubstr("no node property \"ib\""));
  pool().output({"condor_drain", "ws1"});
  EXPECT_TRUE(pool().prints({"pbsnodes", "-l"}, "ws1                  offline"));
}

}  // namespace
}  // namespace gleaner::test
