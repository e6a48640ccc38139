// Options, help, and the program `gleaner` where it needs no pool.
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "tests/support/testing.h"
#include "tools/manual.h"
#include "tools/pool_access.h"

namespace gleaner::tools {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// "name:flags(value,value)" for each, or the error.
std::string parsed(std::string_view tool, std::string_view line) {
  const auto arguments = parse_arguments(*find_tool(tool), split(line, " "));
  if (!arguments) return one_line(arguments.error());
  std::vector<std::string> parts;
  for (const Given& given : arguments->given) {
    parts.push_back(given.name + (given.flags.empty() ? "" : ":" + given.flags) + "(" + join(given.values, ",") + ")");
  }
  return join(parts, " ");
}

Captured shell(const std::string& code) {
  const test::TempDir home;
  return test::must(capture({.argv = {"/bin/bash", "-c", code},
                             .environment = std::vector<std::string>{"PATH=" + test::bin_dir() + ":/usr/bin:/bin",
                                                                     "CONDOR_CONFIG=" + home.write("config", ""),
                                                                     "_CONDOR_RUN=" + home.path()},
                             .dir = home.path()},
                            120s));
}

TEST(Options, AreReadInHTCondorsManner) {
  const struct {
    const char *tool, *line, *want;
  } cases[] = {
      {"q", "-l 1.2 --long -lim 3", "long() (1.2) long() limit(3)"},
      {"q", "-const A -c B --constraint=C==1", "constraint(A) constraint(B) constraint(C==1)"},
      {"q", "7 -af:jh A -1 B -limit 2 8", "(7) af:jh(A,-1,B) limit(2) (8)"},
      {"q", "-autoformat:, A", "af:,(A)"},
      {"q", "-format -%d A -format x B", "format(-%d,A) format(x,B)"},
      {"q", "-NoBatch -all -held -h", "nobatch() allusers() hold() help()"},
      {"q", "-json -jsonl -better -ana", "json() jsonl() better-analyze() analyze()"},
      {"q", "-- -odd", "(-odd)"},
      {"history", "-match 1 -forwards -f %d A", "limit(1) forwards() format(%d,A)"},
      {"status", "-avail -submitter -t", "available() submitters() total()"},
      {"prio", "-5 1.0", "(-5) (1.0)"},
      {"prio", "-p -5 1.0", "p(-5) (1.0)"},
      {"compile", "gcc -o x -help", "(gcc) (-o) (x) (-help)"},
      {"q", "-nobacth", "unknown option -nobacth; did you mean -nobatch? `condor_q -help` lists the options"},
      {"q", "-i", "unknown option -i; did you mean -idle or -io? `condor_q -help` lists the options"},
      {"rm", "--zzz", "unknown option --zzz; `condor_rm -help` lists the options"},
      {"q", "-format %d", "-format needs EXPR; write -format FORMAT EXPR"},
      {"q", "-af -long", "-af needs EXPR...; write -af EXPR..."},
      {"q", "-limit:3", "-limit takes nothing after \":\"; write -limit COUNT"},
      {"reschedule", "now", "unexpected argument \"now\"; see `condor_reschedule -help`"},
  };
  for (const auto& c : cases) EXPECT_EQ(parsed(c.tool, c.line), c.want) << c.tool << " " << c.line;
}

TEST(Options, EveryShortestSpellingMeansItsOwnOption) {
  for (const Tool* tool : all_tools()) {
    for (const Option& option : tool->options) {
      for (const std::string& spelling : split(option.spellings, " ")) {
        const std::string word = "-" + spelling.substr(0, spelling.find('|'));
        std::string line = word;
        for (std::size_t values = split(option.arguments, " ").size(); values > 0; --values) line += " 1";
        EXPECT_THAT(parsed(tool->name, line), StartsWith(option.name() + "(")) << tool->name << " " << line;
      }
    }
  }
}

TEST(Options, OperandsNameJobsClustersAndUsers) {
  pb::Selection selection;
  for (const char* operand : {"12.3", "12", "12.", "ann@example.org"}) ASSERT_OK(select_operand(operand, selection));
  ASSERT_EQ(selection.ids_size(), 3);
  EXPECT_EQ(selection.ids(0).proc(), 3);
  EXPECT_EQ(selection.ids(1).proc(), -1);
  EXPECT_EQ(selection.ids(2).proc(), -1);
  EXPECT_THAT(selection.owners(), ::testing::ElementsAre("ann"));
  // None of these may come to mean every job.
  for (const char* bad : {"", "1.2.3", "1.-1", "4294967297", "1,2", "ProcId == 1"}) {
    EXPECT_FALSE(select_operand(bad, selection)) << bad;
  }
}

TEST(Manual, ListsEveryTool) {
  const std::string manual = test::must(read_file(test::source_dir() + "/docs/commands.md"));
  for (const Tool* tool : all_tools()) {
    EXPECT_THAT(manual, HasSubstr("`" + tool->command())) << tool->name;
    EXPECT_THAT(man_page(*tool), HasSubstr(".SH SYNOPSIS"));
    for (const std::string& line : split(help_text(*tool), "\n")) EXPECT_LE(line.size(), 120U) << line;
  }
}

TEST(Program, RunsUnderEachName) {
  const struct {
    const char* code;
    int status;
    const char *out, *err;
  } cases[] = {
      {"condor_version", 0, "$CondorVersion: ", ""},
      {"gleaner --version", 0, "$CondorPlatform: ", ""},
      {"gleaner q --help", 0, "Usage: condor_q [OPTION]...", ""},
      {"condor_compile sh -c 'echo built; exit 3'", 3, "built", ""},
      {"gleaner statsu", 1, "", "did you mean `gleaner status`?"},
      {"condor_q -constraint 'A =='", 1, "", "condor_q: error: cannot read the constraint \"A ==\""},
      {"condor_q", 1, "", "gleaner pool start"},
      {"condor_status -pool elsewhere.example", 1, "", "is not this host's pool"},
      {"condor_rm", 1, "", "you did not specify any jobs"},
      {"condor_rm -all 7", 1, "", "-all can't go with \"7\""},
      {"condor_qedit 7 A", 1, "", "A has no value"},
      {"condor_prio 7", 1, "", "give one new priority"},
      {"gleaner help >/dev/full", 1, "", "cannot write the output: No space left"},
      {"mkfifo p; exec 3<>p 4>p 3<&-; gleaner help >&4", 0, "", ""},
      {"eval \"$(gleaner help -completion)\"; COMP_WORDS=(gleaner q -nob) COMP_CWORD=2; _gleaner; echo ${COMPREPLY[*]};"
       "COMP_WORDS=(gleaner hi) COMP_CWORD=1; _gleaner; echo ${COMPREPLY[*]}",
       0, "-nobatch\nhistory\n", ""},
  };
  for (const auto& c : cases) {
    const Captured got = shell(c.code);
    EXPECT_EQ(got.exit.shell_status(), c.status) << c.code << "\n" << got.err;
    EXPECT_THAT(got.out, HasSubstr(c.out)) << c.code;
    EXPECT_THAT(got.err, HasSubstr(c.err)) << c.code;
  }
}

}  // namespace
}  // namespace gleaner::tools
