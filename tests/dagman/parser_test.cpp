#include <fmt/core.h>

#include "base/text.h"
#include "tests/dagman/dags.h"

namespace gleaner::dagman {
namespace {

using test::must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

std::string edges_of(const Dag& dag) {
  const auto name = [&](Vertex vertex) { return dag.is_node(vertex) ? dag.nodes[vertex].name : "*"; };
  std::vector<std::string> edges;
  for (Vertex vertex = 0; vertex < dag.graph.size(); ++vertex) {
    for (const Vertex child : dag.graph.children(vertex)) edges.push_back(name(vertex) + ">" + name(child));
  }
  return join(edges, " ");
}

TEST(DagParser, ReadsEveryKeywordInAnyCaseAndOrder) {
  const Dag dag = must(parse_text(R"(
parent A Child B \
  C
Retry all_nodes 1
retry B 3 unless-exit 7
job A "my file.sub" dir sub noop
	Job	B	b.sub DONE
SubDag External C c.dag
final F f.sub
vars A append x="1 \"2\" \\ \n" +Y = ""
script defer 4 10 debug out stderr pre A go.sh $JOB "a
Pre_Skip A 9
abort-dag-on B 5 return 2
priority C -3
maxjobs big 2
category B big
dot g.dot update dont-overwrite
node_status_file s 30 always-update
)"));
  EXPECT_EQ(edges_of(dag), "A>B A>C");
  const Node& a = dag.nodes[0];
  EXPECT_EQ(std::tie(a.file, a.dir, a.noop, a.retries, a.pre_skip), std::tuple("my file.sub", "sub", true, 1, 9));
  EXPECT_THAT(a.variables.at(0)->values, ElementsAre(Pair("x", R"(1 "2" \ \n)"), Pair("+Y", "")));
  EXPECT_EQ(a.variables[0]->append, true);
  EXPECT_THAT(a.pre->words, ElementsAre("go.sh", "$JOB", "\"a"));
  EXPECT_EQ(std::tie(a.pre->defer_status, a.pre->debug_errors, a.pre->debug_output), std::tuple(4, true, false));
  const Node& b = dag.nodes[1];
  EXPECT_EQ(std::tie(b.done, b.retries, b.unless_exit, b.abort_on, b.abort_status), std::tuple(true, 3, 7, 5, 2));
  EXPECT_EQ(dag.category_limits.at(b.category), 2);
  EXPECT_EQ(std::tie(dag.nodes[2].is_subdag, dag.nodes[2].priority), std::tuple(true, -3));
  EXPECT_EQ(dag.nodes.at(dag.final_node.value()).retries, 0);
  EXPECT_TRUE(dag.dot_file->update && !dag.dot_file->overwrite);
  EXPECT_EQ(dag.status_file->pause, std::chrono::seconds(30));
}

TEST(DagParser, DescriptionsKeepTheirLines) {
  const Dag dag =
      must(parse_text("JOB A {\n x = 1\n\n # note\n y = 2\n} DIR d\nJOB B shared\nJOB C @=e\nz = 3\n@e\n"
                      "SUBMIT-DESCRIPTION shared {\nw = 4\n}\n"));
  EXPECT_EQ(dag.nodes[0].description->text, "x = 1\n\n\ny = 2");
  EXPECT_EQ(dag.nodes[0].dir, "d");
  EXPECT_EQ(dag.nodes[1].description->text, "w = 4");
  EXPECT_EQ(dag.nodes[2].description->text, "z = 3");
}

TEST(DagParser, SplicesHaveTheirOwnNamesFoldersAndCategories) {
  const Dag dag = must(parse_text(
      "INCLUDE more\nSPLICE s s.dag DIR d\nSPLICE e empty\nPARENT A CHILD s\nPARENT s CHILD e\nPARENT e CHILD B\n"
      "RETRY ALL_NODES 2\nMAXJOBS +all 3\nMAXJOBS own 4",
      {{"more", jobs("AB")},
       {"empty", ""},
       {"d/s.dag", jobs("xy") + "SPLICE t t.dag DIR e\nPARENT x CHILD t\nCATEGORY x +all\nCATEGORY y own"},
       {"d/e/t.dag", "JOB z z.sub DIR /abs"}}));
  EXPECT_EQ(edges_of(dag), "A>s+x A>s+y s+x>s+t+z s+y>* s+t+z>* *>B");
  const Node& x = dag.nodes[dag.by_name.at("s+x")];
  EXPECT_EQ(std::tie(x.dir, x.retries, dag.category_limits[x.category]), std::tuple("d", 0, 3));
  EXPECT_EQ(dag.category_limits[dag.nodes[dag.by_name.at("s+y")].category], 0);
  EXPECT_EQ(dag.nodes[dag.by_name.at("s+t+z")].dir, "/abs");
}

TEST(DagParser, MistakesNameTheirLine) {
  const struct {
    const char *text, *want;
  } cases[] = {
      {"PARENT A CHILD B\nPARENT C CHILD A\nPARENT B CHILD C\nPARENT A CHILD B",
       ":6: error: this line closes a cycle: A -> B -> C -> A"},
      {"PARENT B CHILD B", ":4: error: this line closes a cycle: B -> B"},
      {"JOB first x\nPARENT frist CHILD A", ":5: error: there is no node \"frist\"\n  fix: did you mean first?"},
      {"VARS a x=\"1\"", ":4: error: there is no node \"a\""},
      {"JOB A y.sub", ":4: error: \"A\" already names the node at a.dag:1"},
      {"JOB child y.sub", "can't be a name"},
      {"JOB D", "the file is missing\n  fix: write JOB NAME FILE"},
      {"JOB D x y", "\"y\" is not expected here"},
      {"JOB D {\nx = 1", ":4: error: this description is never closed"},
      {"PARENT A B", "CHILD is missing"},
      {"PARENT A CHILD", "no child is named"},
      {"VARS A x=1", "not in double quotes"},
      {"VARS A x=\"1\\\"", "never closed"},
      {"RETRY A many", "no whole number"},
      {"RETRY A 99999999999", "at most"},
      {"MAXJOBS c 0", "at least 1"},
      {"SCRIPT A x", "PRE or POST is missing"},
      {"PRIORTY A 1", "did you mean PRIORITY?"},
      {"service S s.sub", "does not support SERVICE"},
      {"FINAL F x\nPARENT A CHILD F", ":5: error: \"F\" is the FINAL node"},
      {"FINAL F x\nFINAL G x", "already the FINAL node"},
      {"INCLUDE gone", "a.dag:4: error: cannot read gone"},
      {"SPLICE s loop", "loop:1: error: files include or splice one another without end"},
      {"SPLICE s part\nRETRY s 1", "is a splice"},
      {"SPLICE s part\nPARENT s CHILD s", "cycle: s+P -> s+P"},
  };
  for (const auto& c : cases) {
    const Result<Dag> dag = parse_text(jobs("ABC") + c.text, {{"loop", "INCLUDE a.dag"}, {"part", jobs("P")}});
    ASSERT_FALSE(dag) << c.text;
    EXPECT_THAT(render(dag.error()), HasSubstr(c.want));
  }
}

TEST(DagParser, NamesWhatItIgnores) {
  const Dag dag = must(parse_text(jobs("A") + "JOBSTATE_LOG j\nSCRIPT HOLD A x\nSCRIPT DEFER 1 5 HOLD A x"));
  ASSERT_EQ(dag.warnings.size(), 3U);
  EXPECT_THAT(one_line(dag.warnings[1]), HasSubstr("a.dag:3: Gleaner does not support SCRIPT HOLD"));
}

TEST(DagParser, ManyParentsOfManyChildrenCostNoMoreThanTheirNames) {
  std::string text, parents, children;
  for (int i = 0; i < 500; ++i) {
    text += fmt::format("JOB p{0} x\nJOB c{0} x\n", i);
    parents += fmt::format(" p{}", i);
    children += fmt::format(" c{}", i);
  }
  text += "PARENT" + parents + " CHILD" + children + "\n";
  EXPECT_EQ(split(edges_of(must(parse_text(text)))).size(), 1000U);
  EXPECT_THAT(parse_text(text + "PARENT c7 CHILD p9").error().cause, HasSubstr("c7 -> p9 -> c7"));
}

TEST(DagParser, ALongCycleIsShortened) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += fmt::format("JOB n{0} x\nPARENT n{0} CHILD n{1}\n", i, (i + 1) % 1000);
  const Diagnostic problem = parse_text(text).error();
  EXPECT_EQ(problem.line, 2000);
  EXPECT_THAT(problem.cause, HasSubstr("n19 -> (962 more) -> n982"));
}

}  // namespace
}  // namespace gleaner::dagman
