// What Torque's commands make of options, directives, times and names.
#include <ctime>

#include "tests/support/testing.h"
#include "tools/columns.h"
#include "tools/torque/commands.h"
#include "tools/torque/jobs.h"
#include "tools/torque/launch.h"
#include "tools/torque/request.h"
#include "tools/torque/values.h"

namespace gleaner::tools::torque {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;

Result<Request> request_of(std::string_view script) {
  Request request(0);
  TRY(request.take_directives(script, "job.pbs", "#PBS"));
  return request;
}

TEST(TorqueOptions, LettersMayRunTogetherAndValuesMayFollowAtOnce) {
  const std::vector<std::string> words = {"-Vh", "-Nname", "-l", "-x", "script", "-zq", "gpu", "--", "-I"};
  EXPECT_THAT(must(parse_letters(kQsub, words)).given,
              ElementsAre(Given{"V"}, Given{"h"}, Given{"N", {"name"}}, Given{"l", {"-x"}}, Given{"", {"script"}},
                          Given{"z"}, Given{"q", {"gpu"}}, Given{"", {"-I"}}));
}

TEST(TorqueDirectives, AreReadUpToTheFirstCommandAndLaterOnesWin) {
  const Request request =
      must(request_of("#!/bin/sh\n"
                      "\n"
                      "##PBS -N off\n"
                      "# PBS -N off\n"
                      "#PBS -N 'two words' -j oe  # it's a comment\n"
                      "#PBS\t-l nodes=2:ppn=4:gpus=1:fast,\\\n"
                      "  mem=3gb,walltime=1:00\n"
                      "  #PBS -l walltime=1:00:00:01\n"
                      "#PBS -v A=\"1,2\",B\n"
                      "#PBS -v \"C=x y,D=it's\"\n"
                      "#PBS -W depend=afterok:1,afterany:2,umask=027\n"
                      "true\n"
                      "#PBS -N late\n"));
  EXPECT_EQ(request.plain.value("N"), "two words");
  EXPECT_EQ(request.plain.value("j"), "oe");
  const Resources& asked = request.resources;
  EXPECT_EQ(fmt::format("{} {} {}", asked.nodes, asked.cpus, asked.gpus), "2 4 1");
  EXPECT_THAT(asked.properties, ElementsAre("fast"));
  EXPECT_EQ(asked.node_mebibytes(), 1536);
  EXPECT_EQ(asked.walltime, 86'401);
  EXPECT_THAT(request.variables, ElementsAre("A=1,2", "B", "C=x y", "D=it's"));
  EXPECT_EQ(request.depend, "afterok:1,afterany:2");
  EXPECT_EQ(request.umask, "027");
  EXPECT_EQ(request.warnings.at(0).line, 13);
}

TEST(TorqueDirectives, WhatTorqueLetsPassIsReadOrNamedInAWarning) {
  const Request request =
      must(request_of("#PBS--------\n"
                      "#PBS-N tight\n"
                      "#PBS settings follow\n"
                      "#PBS -o my\\ logs/it\\'s.\\$PBS_JOBID -j oe\\\n"
                      "  -p +5\n"
                      "#PBS -l walltime=10, mem=1gb\n"));
  EXPECT_EQ(request.plain.value("N"), "tight");
  EXPECT_EQ(request.plain.value("o"), "my logs/it's.$PBS_JOBID");
  EXPECT_EQ(request.priority, 5);
  EXPECT_EQ(request.resources.walltime, 10);
  ASSERT_EQ(request.warnings.size(), 2);
  EXPECT_THAT(render(request.warnings[1]), testing::ContainsRegex("job.pbs:6: .*\"mem=1gb\" is not an option"));
}

TEST(TorqueDirectives, TheOrderOfNodesAndNcpusDoesNotMatter) {
  const std::pair<const char*, int> cases[] = {{"ncpus=8 -l nodes=1", 8},
                                               {"nodes=1,ncpus=8", 8},
                                               {"nodes=2:ppn=4,ncpus=8", 4},
                                               {"ncpus=8,nodes=2:ppn=4", 4},
                                               {"nodes=1:ppn=4 -l nodes=1", 1}};
  for (const auto& [list, cpus] : cases) {
    EXPECT_EQ(must(request_of(fmt::format("#PBS -l {}\n", list))).resources.cpus, cpus) << list;
  }
}

TEST(TorqueDirectives, WhatHasNoMeaningIsRefusedByNameAndLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"-I", "the option -I has no meaning here\n  fix: there are no interactive jobs"},
      {"-VX", "the option -X has no meaning here"},
      {"-l select=1:ncpus=2", "-l: the resource \"select\" has no meaning here"},
      {"-l nodes=1:ppn=2+1:ppn=8", "-l: nodes=1:ppn=2+1:ppn=8 has no meaning here"},
      {"-l nodes=0", "-l: nodes can't be \"0\""},
      {"-l nodes=", "-l: nodes can't be \"0\""},
      {"-l nodes=1:ppn=many", "-l: ppn can't be \"many\""},
      {"-l nodes=1:gpus=1:shared", "-l: the GPU mode \"shared\" has no meaning here"},
      {"-l mem=4gigs", "-l: \"4gigs\" is not a size"},
      {"-l walltime=1::00", "-l: \"1::00\" is not a length of time"},
      {"-W stagein=a@b:c", "-W: the attribute \"stagein\" has no meaning here"},
      {"-W umask=$(id)", "-W: \"$(id)\" is not a umask"},
      {"-c enabled", "-c: \"enabled\" has no meaning here"},
      {"-t 5-1", "-t: \"5-1\" is not a list"},
      {"-t 1-2000000000", "-t: an array may have at most 1000000 jobs"},
      {"-t 1-5%0", "-t: \"%0\" is not a limit"},
      {"-a 2500", "-a: \"2500\" is not a time"},
      {"-N", "-N needs NAME"},
      {"-l nodes=1:ppn=2:mem=4gb", "-l: \"mem=4gb\" has no meaning within nodes"},
      {"-N 'open", "a ' is not closed"},
  };
  for (const auto& [directive, said] : cases) {
    const Result<Request> request = request_of(fmt::format("#!/bin/sh\n#PBS {}\n", directive));
    ASSERT_FALSE(request) << directive;
    EXPECT_THAT(render(request.error()), HasSubstr(fmt::format("job.pbs:2: error: {}", said)));
  }
}

TEST(TorqueValues, SizesAndIndices) {
  const std::pair<const char*, std::int64_t> sizes[] = {{"1", 1},     {"2048b", 2}, {"3kb", 3}, {"1.5GB", 1'572'864},
                                                        {"2m", 2048}, {"1kw", 8}};
  for (const auto& [text, kib] : sizes) EXPECT_EQ(must(parse_size(text)), kib) << text;
  EXPECT_THAT(must(parse_indices("7,1-3,2,10-20:5")), ElementsAre(1, 2, 3, 7, 10, 15, 20));
}

TEST(TorqueValues, AStartWithoutItsDateIsTheNextSuchTime) {
  tm date{};
  ::strptime("2026-01-31 11:15", "%F %R", &date);
  date.tm_isdst = -1;
  const UnixTime now = std::mktime(&date);
  const std::pair<const char*, const char*> cases[] = {
      {"1120", "2026-01-31 11:20:00"},       {"1110.30", "2026-02-01 11:10:30"},
      {"300900", "2026-03-30 09:00:00"},     {"01010000", "2027-01-01 00:00:00"},
      {"2501020304", "2025-01-02 03:04:00"}, {"203012312359", "2030-12-31 23:59:00"}};
  for (const auto& [text, when] : cases) EXPECT_EQ(local_time(must(parse_start_time(text, now)), "%F %T"), when);
  EXPECT_FALSE(parse_start_time("202602300000", now));
}

TEST(TorqueNames, AJobIsNamedAsAnyTorquePrintedIt) {
  const std::pair<const char*, const char*> cases[] = {{"12", "12||"},
                                                       {"12.head.lab", "12||head.lab"},
                                                       {"12[].head", "12||head"},
                                                       {"12[3].head-1", "12|3|head-1"},
                                                       {"12-3.head@other", "12|3|other"}};
  for (const auto& [text, parts] : cases) {
    const JobName name = must(parse_job_name(text));
    const std::string index = name.indices.empty() ? "" : std::to_string(*name.indices.begin());
    EXPECT_EQ(fmt::format("{}|{}|{}", name.cluster, index, name.server), parts);
  }
  for (const char* text : {"", "job", "12[", "12[x]", "12-", "12-3]", "[3]", "99999999999"}) {
    EXPECT_FALSE(parse_job_name(text)) << text;
  }
}

TEST(TorqueNames, AnotherHostsJobIsNotTakenForOurs) {
  const auto is_ours = [](const char* id) { return must(parse_job_name(id)).may_be_of("head10.physics.example.org"); };
  for (const char* id : {"12", "12.HEAD10", "12.head10.physics", "12.head10.physics.examp"}) {
    EXPECT_TRUE(is_ours(id)) << id;
  }
  for (const char* id : {"12.head1", "12.head100", "12.head1.physics.example.org", "12.3"}) {
    EXPECT_FALSE(is_ours(id)) << id;
  }
}

TEST(TorqueGroups, AreListsOfMachinesOrExpressions) {
  const Groups queues = must(queues_of(
      must(config::Config::from_text("TORQUE_QUEUE_some = node1, gpu*\nTORQUE_QUEUE_big = TotalMemory > 100\n"))));
  const auto queues_with = [&](const char* machine, int memory) {
    classad::ClassAd slot;
    slot.set("Machine", machine);
    slot.set("TotalMemory", memory);
    std::string names;
    for (const auto& [name, condition] : queues) names += classad::holds(condition, {}, &slot) ? name + " " : "";
    return names;
  };
  EXPECT_EQ(queues_with("Node1.lab", 1), "batch some ");
  EXPECT_EQ(queues_with("node10", 200), "batch big ");
  EXPECT_EQ(queues_with("gpu7", 1), "batch some ");
  EXPECT_TRUE(must(queues_of(must(config::Config::from_text("TORQUE_QUEUE_long_cpu = a\n")))).contains("Long-CPU"));
}

TEST(TorqueScripts, ArePackedAsBase64) {
  const std::pair<const char*, const char*> cases[] = {{"f", "Zg=="}, {"fo", "Zm8="}, {"foo\xff", "Zm9v/w=="}};
  for (const auto& [script, packed] : cases) EXPECT_EQ(packed_script(script), packed);
}

}  // namespace
}  // namespace gleaner::tools::torque
