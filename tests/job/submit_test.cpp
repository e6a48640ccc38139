#include "job/submit.h"

#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <random>

#include "base/files.h"
#include "classad/codec.h"
#include "classad/match.h"
#include "classad/parse.h"
#include "job/arguments.h"
#include "job/commands.h"
#include "tests/support/testing.h"

namespace gleaner::job {
namespace {

using classad::ClassAd;
using test::must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Recorder : JobSink {
  Result<std::int32_t> new_cluster() override { return ++last_cluster; }
  Status add_cluster(std::int32_t, const ClassAd& ad) override {
    cluster = std::make_shared<const ClassAd>(ad);
    return {};
  }
  Status add_job(JobId, const ClassAd& differences) override {
    jobs.push_back(differences);
    jobs.back().chain_to(cluster);
    return {};
  }
  void warn(const Diagnostic& warning) override { warnings.push_back(one_line(warning)); }

  std::int32_t last_cluster = 6;
  std::shared_ptr<const ClassAd> cluster;
  std::vector<ClassAd> jobs;
  std::vector<std::string> warnings;
  std::string refusal;
};

class Submit : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(::chdir(dir_.path().c_str()), 0);
    dir_.write("prog", "#!/bin/sh\n", 0755);
    dir_.write("other", "#!/bin/sh\n", 0755);
    dir_.write("data/a.txt", "a");
    dir_.write("data/b.txt", std::string(5000, 'b'));
    dir_.write("data/more/c.txt", "c");
    dir_.write("rows.csv", "name,size\nfir, 1GB\n\nash\t2GB\n");
  }
  void TearDown() override { ASSERT_EQ(::chdir(before_.c_str()), 0); }

  Recorder run_saved(const std::string& bytes) {
    Submission submission = submission_;
    submission.text = bytes;
    Recorder recorder;
    const auto made = submit(submission, must(config::Config::from_text(config_)), recorder);
    if (!made) recorder.refusal = one_line(made.error());
    return recorder;
  }
  // `text` starts on line 2.
  Recorder run(const std::string& text) { return run_saved("executable = prog\n" + text); }

  // The value of `expression` in each job, with @ for the test's folder.
  std::string values(const std::string& text, std::string_view expression) {
    const Recorder made = run(text);
    if (!made.refusal.empty()) return made.refusal;
    std::vector<std::string> all;
    for (const ClassAd& job : made.jobs) {
      const classad::Value value = classad::evaluate(classad::must_parse(expression), job);
      all.push_back(value.as_string().value_or(to_string(value)));
    }
    std::string joined = join(all, "|");
    for (auto at = joined.find(dir_.path()); at != std::string::npos; at = joined.find(dir_.path())) {
      joined.replace(at, dir_.path().size(), "@");
    }
    return joined;
  }

  const std::string before_ = must(current_dir());
  test::TempDir dir_;
  std::string config_ = "ARCH = X86_64\nFILESYSTEM_DOMAIN = lab\n";
  Submission submission_{.file = "t.sub",
                         .owner = "ada",
                         .environment = {"HOME=" + dir_.path(), "LAB_A=1", "LAB_B=x y"},
                         .now = 1'800'000'000};
};

TEST_F(Submit, QueueStatementsMakeTheirJobs) {
  const std::pair<const char*, const char*> cases[] = {
      {"v = $(Cluster).$(Process).$(Step)\nqueue 2\nqueue", "7.0.0|7.1.1|7.2.0"},
      {"n = 1\nv = $(Step)\nqueue $(n) + 1", "0|1"},
      {"v = a\nqueue 0\nv = b\nqueue", "b"},
      {"v = $(Item)$(Row)$(Step)\nqueue 2 in (x, y)", "x00|x01|y10|y11"},
      {"queue v in(x y)", "x|y"},
      {"queue v in (x,\n y\n # no\n z)", "x|y|z"},
      {"queue v in [1] (a b c)", "b|c"},
      {"queue v from (\na \\\n b\n)", "a b"},
      {"v = $(n):$(s)\nqueue from table (\nn, s\nNew York, 1,2\nOld Town\n)", "New York:1,2|Old Town:"},
      {"v = $(n):$(s)\nqueue from table (\nn,s,\n,,\na,1,\n)", "a:1"},
      {"v = $(x)$(Row)\nqueue x in [-3::2] (a b c d)", "b1|d3"},
      {"v = $(n):$(s)\nqueue n, s from [1:] rows.csv", "fir:1GB|ash:2GB"},
      {"v = $(a):$(b):$(c)\nqueue a b c from (\n1,,3 4\n5 , 6\nf(x)\n)", "1::3 4|5:6:|f(x)::"},
      {"v = $(a):$(b)\nqueue a,b from (\nx, y\x1Fz\n)", "x, y:z"},
      {"queue v from seq 2 |", "1|2"},
      {"queue v matching data/*", "data/a.txt|data/b.txt|data/more/"},
      {"queue v matching files data/b* data/*", "data/b.txt|data/a.txt"},
      {"queue v matching dirs data/* .*", "data/more/"},
      {"queue v matching [op]*", "other|prog"},
      {"v = file\nqueue v in (item)\nqueue", "item|file"},
      {"v = $(Cluster).$(Process)\nqueue\nexecutable = prog\nqueue\nexecutable = other\nqueue", "7.0|7.1|8.0"},
      {"Step = mine\nv = $(Step)\nqueue", "mine"},
  };
  for (const auto& [text, want] : cases) EXPECT_EQ(values(std::string("+V = \"$(v)\"\n") + text, "V"), want) << text;
}

TEST_F(Submit, CommandsSetTheirAttributes) {
  const struct {
    const char *text, *expression, *want;
  } cases[] = {
      {"queue", "{JobUniverse, JobStatus, Owner, RequestCpus, RequestMemory, In}",
       R"({ 5,1,"ada",1,128,"/dev/null" })"},
      {"initialdir = data/\noutput = o\nlog = l\nqueue", "{Cmd, Iwd, Out, UserLog}",
       R"({ "@/prog","@/data","o","@/data/l" })"},
      {"queue arguments from (\na \\\"b\\\"\n\"'c d' \"\"e\"\"\"\n)", "Args ?: Arguments", R"(a "b"|'c d' "e")"},
      {"getenv = lab_*, !LAB_A\nenvironment = A=1;A=2\nqueue", "Environment", "'LAB_B=x y' A=2"},
      {"queue request_memory in (1.5G 1500K 7 512.0 1GiB 1b)", "RequestMemory", "1536|2|7|512|1024|1"},
      {"environment = |A=1;2|B=3\nqueue", "Environment", "A=1;2 B=3"},
      {"initialdir = $Ff(d)\narguments = $Ff(f)\nf = x\nqueue d in (data data/more)", "Args", "@/data/x|@/data/more/x"},
      {"deferral_time = 5\nqueue", "{DeferralWindow, DeferralPrepTime}", "{ 0,300 }"},
      {"queue request_disk in (3M 10)", "RequestDisk", "3072|10"},
      {"RequestCpus = MY.Cores\nMY.Cores = 3\nqueue", "RequestCpus", "3"},
      {"request_memory = undefined\nqueue", "RequestMemory", "undefined"},
      {"+RequestMemory = 9\nrequest_memory = $(Process)\nqueue 2", "RequestMemory", "9|9"},
      {"+Id = \"$(Cluster).$(Process)\"\noutput = $F(MY.Id).out\nqueue", "Out", "7.0.out"},
      {"+A = 1\nqueue\n+A =\nqueue\n+A = 2\n-A = x\nqueue", "A", "1|undefined|undefined"},
      {"transfer_input_files = data/$(f)\nqueue f in (a.txt b.txt .)", "RequestDisk", "2|6|8"},
      {"transfer_input_files = $$(Site).dat, http://h/f\nqueue", "TransferInput", "$$(Site).dat,http://h/f"},
      {"when_to_transfer_output = on_exit_or_evict\nqueue", "ShouldTransferFiles", "YES"},
      {"ShouldTransferFiles = False\nRemote_Initialdir = /srv\noutput = o\nqueue", "{Iwd, Out}", R"({ "/srv","@/o" })"},
      {"executable = far/away\ntransfer_executable = false\nqueue", "Cmd", "far/away"},
      {"universe = standard\nsubmit_host_paths = /usr, ~/data/:RW, data/more : ro\nqueue", "SubmitHostPaths",
       "/usr:ro,@/data:rw,@/data/more:ro"},
      {"universe = standard\ncheckpoint_interval = 10 * 60\nqueue",
       "{JobUniverse, CheckpointInterval, ShouldTransferFiles}", R"({ 1,600,"NO" })"},
      {"request_memory = 1G\nretry_request_memory = 2G, RequestMemory * 3\nqueue", "RetryRequestMemory",
       "{ 2048,6144 }"},
      {"request_memory = 100\nretry_request_memory_max = 450\nqueue retry_request_memory_increase in (150 "
       "RequestMemory*2)",
       "RetryRequestMemory", "{ 250,400,450 }|{ 200,400,450 }"},
      {"queue kill_sig in (15 usr1 SigHup)", "KillSig", "SIGTERM|SIGUSR1|SIGHUP"},
      {"accounting_group = g\nqueue", "AccountingGroup", "g.ada"},
      {"max_idle = 2\nmax_materialize = 5\nqueue", "{JobMaterializeMaxIdle, JobMaterializeLimit}", "{ 2,5 }"},
      {"cron_minute = 0,30\ncron_prep_time = 9\nqueue", "{CronMinute, DeferralPrepTime}", R"({ "0,30",9 })"},
  };
  for (const auto& c : cases) EXPECT_EQ(values(c.text, c.expression), c.want) << c.text;
}

TEST_F(Submit, ShellStandsForAnExecutableAndItsArguments) {
  const Recorder made = run_saved("shell = ls -l | wc\nqueue");
  ASSERT_EQ(made.refusal, "");
  EXPECT_EQ(made.jobs[0].get_string("Cmd"), "/bin/sh");
  EXPECT_THAT(must(arguments_of(made.jobs[0])), ElementsAre("-c", "ls -l | wc"));
}

TEST_F(Submit, RequirementsChooseMachines) {
  const struct {
    const char *text, *machine;
    bool want;
  } cases[] = {
      {"", "", true},
      {"", "Arch = \"aarch64\"", false},
      {"requirements = Arch == \"aarch64\" || Fast", "Arch = \"aarch64\"", true},
      {"requirements = Fast || Slow\nrequest_cpus = 5", "Fast = true", false},
      {"", "HasFileTransfer = false", false},
      {"", "HasFileTransfer = false; FileSystemDomain = \"lab\"", true},
      {"should_transfer_files = no", "", false},
      {"transfer_input_files = HTTPS://h/f", "HasFileTransferPluginMethods = \"http\"", false},
      {"transfer_input_files = HTTPS://h/f", "HasFileTransferPluginMethods = \"http,https\"", true},
      {"universe = standard", "", false},
      {"universe = standard", "HasCheckpointing = true; HasFileTransfer = false", true},
      {"universe = standard\nrequirements = Arch =!= 0", "HasCheckpointing = true; Arch = \"aarch64\"", false},
      {"universe = java\narguments = M", "HasJava = true; Arch = \"aarch64\"", true},
      {"universe = java\narguments = M", "", false},
      {"+RequestTapes = 2", "Tapes = 1", false},
      {"+Requested = true", "", true},
      {"request_gpus = 0\nrequest_tapes = 0", "", true},
      {"+RequestGPUs = 1", "", false},
      {"request_gpus = 1\ngpus_minimum_memory = 1G", "GPUs = 1; AvailableGPUs = {[GlobalMemoryMb = 1024]}", true},
      {"request_gpus = 1\ngpus_minimum_memory = 2G", "GPUs = 1; AvailableGPUs = {[GlobalMemoryMb = 1024]}", false},
      {"request_tapes = 2", "Tapes = 1", false},
      {"request_tapes = 2", "Tapes = 2", true},
  };
  for (const auto& c : cases) {
    ClassAd machine = *classad::parse_ad(R"([Arch = "X86_64"; OpSys = "LINUX"; Cpus = 4; Memory = 999; Disk = 999;
                                             HasFileTransfer = true; FileSystemDomain = "far"])");
    machine.update(*classad::parse_ad(fmt::format("[{}]", c.machine)));
    const Recorder made = run(std::string(c.text) + "\nqueue");
    ASSERT_EQ(made.refusal, "");
    EXPECT_EQ(classad::accepts(made.jobs[0], machine), c.want) << c.text << " on " << c.machine;
  }
}

TEST_F(Submit, RetriesEndOnSuccessOrExhaustion) {
  const Recorder made = run("max_retries = 2\nsuccess_exit_code = 4\nretry_until = ExitCode > 99\nqueue");
  const std::pair<const char*, bool> cases[] = {{"[NumJobCompletions = 1; ExitCode = 4]", true},
                                                {"[NumJobCompletions = 2; ExitCode = 0]", false},
                                                {"[NumJobCompletions = 3; ExitCode = 0]", true},
                                                {"[NumJobCompletions = 1; ExitCode = 100]", true},
                                                {"[NumJobCompletions = 1; ExitSignal = 9]", false}};
  for (const auto& [ending, want] : cases) {
    ClassAd job = made.jobs.at(0);
    job.update(*classad::parse_ad(ending));
    EXPECT_EQ(job.get_bool("OnExitRemove"), want) << ending;
  }
}

TEST_F(Submit, RefusalsNamePlaceCauseAndRemedy) {
  dir_.write("dos", "#!/bin/sh\r\n", 0755);
  const std::pair<const char*, const char*> cases[] = {
      {"request_memory = 4 GG\nqueue", "t.sub:2: request_memory = 4 GG has an unknown unit, \"GG\"; use KB, MB"},
      {"request_memory = 1,5 GB\nqueue", "t.sub:2: request_memory = 1,5 GB has a comma"},
      {"request_cpus = -1\nqueue", "t.sub:2: request_cpus = -1 is not a number of zero or more"},
      {"priority = 1 # high\nqueue", "t.sub:2: priority = 1 # high is not a whole number"},
      {"\nrank = Mips # fast\nqueue", "; a comment needs a line of its own"},
      {"universe = standrad\nqueue", "t.sub:2: universe = standrad is not a universe; did you mean standard?"},
      {"universe = docker\nqueue", "t.sub:2: universe = docker is not supported"},
      {"container_image = x.sif\nqueue", "t.sub:2: Gleaner does not run jobs in container images"},
      {"executable = sh\nqueue", "t.sub:2: Executable file sh does not exist; PATH is not searched"},
      {"executable = data\nqueue", "Executable file data is not a file"},
      {"executable = dos\nqueue", "CRLF (Windows) line ends; convert it with dos2unix dos"},
      {"executable = rows.csv\nuniverse = local\nqueue", "run chmod +x rows.csv"},
      {"input = data/$(f).txt\nqueue f in (a z)",
       "data/z.txt: No such file or directory (in the job with $(Process) = 1)"},
      {"output = logs/o\nqueue", "/logs first"},
      {"error = data\nqueue", "data: Is a directory"},
      {"log = logs/l\nqueue", "t.sub:2: cannot write"},
      {"transfer_output_remaps = \"a=b; c\"\nqueue", "has no = in \"c\""},
      {"should_transfer_files = NO\nwhen_to_transfer_output = ON_EXIT\nqueue", "t.sub:3: when_to_transfer_output"},
      {"universe = standard\nsubmit_host_paths = /usr:wr\nqueue",
       "t.sub:3: submit_host_paths = /usr:wr has an unknown"},
      {"cron_hour = 24\nqueue", "t.sub:2: \"24\" is not a valid CronHour; use numbers from 0 to 23"},
      {"cron_month = 2\ncron_day_of_month = 30\nqueue", "a date that never comes"},
      {"universe = standard\nrequest_gpus = 1\nqueue", "t.sub:3: a standard job can't use a GPU"},
      {"request_memory = 2G\nretry_request_memory = 1G\nqueue", "t.sub:3: retry_request_memory does not ask for more"},
      {"arguments = \"a\" \"b\"\nqueue", "\"b\" follows the closing double quote"},
      {"+2x = 1\nqueue", "t.sub:2: +2x is not a valid name"},
      {"output out\nqueue", "t.sub:2: \"output out\" is not a statement; write output = VALUE"},
      {"qeueu 3", "t.sub:2: \"qeueu 3\" is not a statement"},
      {"", "t.sub: there is no queue statement"},
      {"universe = java\nqueue", "t.sub:2: a java job's first argument must be its main class"},
      {"queue from table (\na;b\n1;2\n)", "t.sub:2: the table's heading \"a;b\" can't name a macro"},
      {"queue -1", "t.sub:2: \"-1\" is not a number of jobs"},
      {"queue x in [::0] (a)", "t.sub:2: [::0] is not a valid slice"},
      {"queue x from (\na", "t.sub:2: the list of items is never closed"},
      {"queue 9000000 in (a b)", "t.sub:2: this would make more than 10000000 jobs"},
  };
  for (const auto& [text, want] : cases) EXPECT_THAT(run(text).refusal, HasSubstr(want)) << text;
}

TEST_F(Submit, NothingIsIgnoredInSilence) {
  const std::pair<const char*, const char*> cases[] = {
      {"reqest_cpus = 2\nqueue",
       "t.sub:2: reqest_cpus is not a command, and nothing uses it as a macro; did you mean "
       "request_cpus?"},
      {"request_gpu = 1\nqueue", "did you mean request_gpus?"},
      {"request_memroy = 1\nqueue", "did you mean request_memory?"},
      {"x509userproxy = p\nqueue", "does not support the command x509userproxy"},
      {"log_xml = true\nqueue 3", "log_xml is not supported"},
      {"universe = standard\ntransfer_input_files = prog\nqueue", "t.sub:3: transfer_input_files has no effect"},
      {"checkpoint_interval = 5\nqueue", "checkpoint_interval has no effect"},
      {"queue\noutput = o", "t.sub:3: output is set after the last queue statement"},
      {"+Owner = \"root\"\nqueue", "+Owner is ignored"},
      {"queue f matching *.none", "has no items"},
      {"queue a,b from (\n1;2,5\n)", "t.sub:2: the item \"1;2,5\" is not split at semicolons"},
      {"queue a,b from (\nReport\n1,2\nTotal\n)", "\"Report\" has only one field"},
      {"queue a,b from (\nOslo, a b\nNew York,2\n)", "\"New York,2\" is split at the space"},
      {"queue a from echo #heading |", "\"#heading\" is no comment"},
      {"stream_input = true\nqueue", "t.sub:2: stream_input is put in the job's ad, but Gleaner does not act on it"},
  };
  for (const auto& [text, want] : cases) EXPECT_THAT(run(text).warnings, ElementsAre(HasSubstr(want))) << text;
  EXPECT_THAT(run("machine_count = 1\nrequirements =\n+project =\nn = 2\nm_a = 1\nm_b = 2\nbig = true\nif $(big)\n"
                  "request_memory = $(m_$(x))\nendif\nqueue $(n) x in (a b)")
                  .warnings,
              IsEmpty());
}

TEST_F(Submit, JobsCarryOnlyWhatDiffers) {
  const Recorder made = run("output = o.$(Process)\nhold = $(h)\nlog = l\nqueue h in (true false)");
  ASSERT_EQ(made.jobs.size(), 2U);
  EXPECT_EQ(made.cluster->get_int("JobStatus"), 1);
  EXPECT_FALSE(made.cluster->contains("HoldReasonCode"));
  EXPECT_EQ(made.jobs[0].size(), 4U);
  EXPECT_EQ(made.jobs[0].get_int("HoldReasonCode"), 15);
  EXPECT_EQ(classad::encode(made.jobs[1]), classad::encode(*classad::parse_ad("[ProcId = 1; Out = \"o.1\"]")));
  EXPECT_EQ(dir_.read("l"), "");
  EXPECT_EQ(dir_.read("o.0"), "<missing>");
}

TEST_F(Submit, RandomValuesAreDrawnForEachJob) {
  const Recorder made = run("+Seed = $RANDOM_INTEGER(1, 2000000000)\nqueue 4");
  std::set<std::int64_t> seeds;
  for (const ClassAd& job : made.jobs) seeds.insert(job.get_int("Seed").value());
  EXPECT_GE(seeds.size(), 3U);
}

TEST_F(Submit, CommandLineAndSiteHaveTheirPlaces) {
  config_ +=
      "SUBMIT_ATTRS = Site, JobPrio\nSite = \"n\"\nJobPrio = 3\nJOB_DEFAULT_REQUESTMEMORY = 2GB\nAPPEND_RANK = 5\n";
  submission_.before = {"a = before", "b = before"};
  submission_.appends = {"c = appended"};
  submission_.queue = "priority from (\n8\n)";
  EXPECT_EQ(values("b = file\nc = file\n+V = \"$(a) $(b) $(c)\"\nrank = 1", "{V, Site, JobPrio, RequestMemory, Rank}"),
            R"({ "before file appended","n",8,2048,6 })");
  EXPECT_THAT(run("queue").refusal, HasSubstr("both here and on the command line"));
}

TEST_F(Submit, CommandsRunOnlyWhenAllowed) {
  submission_.may_run_commands = false;
  EXPECT_THAT(run("queue from touch ran |").refusal, HasSubstr("command"));
  EXPECT_THAT(run("include command : touch ran\nqueue").refusal, HasSubstr("command"));
  EXPECT_EQ(dir_.read("ran"), "<missing>");
}

TEST_F(Submit, FilesSavedInOtherWaysGiveTheSameJobs) {
  // Latin-1 here, so that each character is also one UTF-16 unit.
  const std::string description =
      "executable = prog\narguments = \"'$(a)' \\\n $(b)\"\n+Who = \"Zo\xEB\"\n"
      "queue a, b from items\nqueue a from (\nx y\n)\n";
  const std::string items = "caf\xE9, 1\nth\xE9 2\n";
  const auto utf8 = [](unsigned char c) {
    return c < 0x80 ? std::string(1, static_cast<char>(c)) : std::string{'\xC3', static_cast<char>(c - 0x40)};
  };
  const struct {
    const char *name, *mark;
    std::function<std::string(char)> write;
  } ways[] = {
      {"clean", "", utf8},
      {"byte order mark", "\xEF\xBB\xBF", utf8},
      {"CRLF", "", [&](char c) { return c == '\n' ? "\r\n" : utf8(c); }},
      {"padded", "\n", [&](char c) { return c == '\n'  ? " \t\n\t"
                                            : c == '=' ? "\t=\t"
                                                       : utf8(c); }},
      {"UTF-16LE", "\xFF\xFE", [](char c) { return std::string{c, '\0'}; }},
      {"UTF-16BE", "\xFE\xFF", [](char c) { return std::string{'\0', c}; }},
  };
  for (const auto& way : ways) {
    const auto saved = [&](const std::string& text) {
      std::string bytes = way.mark;
      for (const char c : text) bytes += way.write(c);
      return bytes;
    };
    dir_.write("items", saved(items));
    const Recorder made = run_saved(saved(description));
    std::vector<std::string> got;
    for (const ClassAd& job : made.jobs) got.push_back(*job.get_string("Who") + ":" + *job.get_string("Arguments"));
    EXPECT_THAT(got, ElementsAre("Zoë:café 1", "Zoë:thé 2", "Zoë:'x y'")) << way.name << made.refusal;
  }
}

std::string random_text(std::mt19937& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (auto count = random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

TEST_F(Submit, GeneratedValuesSurvivePrintingAndParsing) {
  const std::vector<std::string> pieces{"a", "é", " ", "\t", "'",    "\"", "\\", "#",
                                        ";", ",", "=", "$",  "$(x)", ")",  "''"};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
    for (auto count = random() % 5; count > 0; --count) {
      arguments.push_back(random_text(random, pieces));
      environment.push_back(fmt::format("V{}={}", count, random_text(random, pieces)));
    }
    const auto number = static_cast<std::int64_t>(random() % 100'000);
    std::string text = fmt::format("arguments = {}\nenvironment = {}\n+N = -{}\nqueue", quote_for_submit(arguments),
                                   quote_for_submit(environment), number);
    for (auto at = text.find('$'); at != std::string::npos; at = text.find('$', at + 1))
      text.insert(at + 1, "(DOLLAR)");
    const Recorder made = run(text);
    ASSERT_EQ(made.refusal, "") << "seed " << seed;
    const ClassAd job = *classad::decode(classad::encode(made.jobs[0].flattened()));
    EXPECT_EQ(job, made.jobs[0].flattened()) << "seed " << seed;
    EXPECT_EQ(must(arguments_of(job)), arguments) << "seed " << seed;
    EXPECT_EQ(must(environment_of(job)), environment) << "seed " << seed;
    EXPECT_EQ(job.get_int("N"), -number) << "seed " << seed;
  }
}

// Steps are skipped for a job when nothing that they read has changed. That must never show.
TEST_F(Submit, ASweepGivesTheJobsThatSeparateStatementsWould) {
  std::map<std::string, std::vector<std::string>> choices{{"universe", {"vanilla", "standard", "java", "local"}},
                                                          {"should_transfer_files", {"", "YES"}},
                                                          {"initialdir", {"", "data/more/../.."}},
                                                          {"transfer_input_files", {"", "data", "ftp://h/f"}},
                                                          {"input", {"", "data/b.txt"}},
                                                          {"request_gpus", {"", "0", "1"}},
                                                          {"request_tapes", {"", "2"}},
                                                          {"request_memory", {"", "undefined", "1G", "MY.Need"}},
                                                          {"retry_request_memory_max", {"", "4G"}},
                                                          {"MY.Need", {"10", "20"}},
                                                          {"requirements", {"", "Arch==1"}},
                                                          {"priority", {"", "4"}},
                                                          {"arguments", {"a", "\"b\""}},
                                                          {"max_retries", {"", "1"}},
                                                          {"hold", {"", "true"}}};
  const auto whole = [](const Recorder& made) {
    std::vector<std::string> texts;
    for (const ClassAd& job : made.jobs) texts.push_back(to_string(job));
    return texts;
  };
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    // A standard job that asks for a GPU is refused.
    choices["universe"][1] = seed % 2 == 0 ? "standard" : "scheduler";
    choices["request_gpus"][2] = seed % 2 == 0 ? "0" : "1";
    std::string fixed;
    std::vector<std::string> varying;
    for (const auto& [command, options] : choices) {
      if (random() % 3 == 0) varying.push_back(command);
      fixed += fmt::format("{} = {}\n", command, options[random() % options.size()]);
    }
    std::string sweep = fixed + fmt::format("queue unused {} from (\n", join(varying, " "));
    std::string separate = fixed;
    for (int row = 0; row < 8; ++row) {
      sweep += "row";
      for (const std::string& command : varying) {
        const std::string& value = choices.at(command)[random() % choices.at(command).size()];
        sweep += "," + value;
        separate += fmt::format("{} = {}\n", command, value);
      }
      sweep += "\n";
      separate += "queue\n";
    }
    const Recorder made = run(sweep + ")");
    ASSERT_EQ(made.jobs.size(), 8U) << "seed " << seed << made.refusal;
    EXPECT_EQ(whole(made), whole(run(separate))) << "seed " << seed;
  }
}

TEST(SubmitReference, NamesEveryCommand) {
  const std::string page = must(read_file(test::source_dir() + "/docs/submit.md")) +
                           must(read_file(test::source_dir() + "/docs/compatibility.md"));
  for (const SubmitCommand& command : submit_commands()) {
    EXPECT_NE(page.find(fmt::format("`{}`", command.name)), std::string::npos) << command.name;
  }
}

}  // namespace
}  // namespace gleaner::job
