#include "dagman/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "config/lines.h"
#include "dagman/node_settings.h"
#include "job/arguments.h"

namespace gleaner::dagman {
namespace {

// Joins are numbered from here until the number of nodes is known.
constexpr Vertex kFirstJoin = Vertex{1} << 31;
// More than this many edges are replaced by a join.
constexpr std::size_t kMostPlainEdges = 32;
constexpr std::size_t kMostNamesInCycle = 40;
constexpr std::size_t kMostParseWarnings = 20;

// The names of one DAG's file, with what it includes but not what it splices.
struct Scope {
  struct Splice {
    std::vector<Vertex> first, last;  // What stands for it as a child, and as a parent.
    std::vector<NodeId> roots, leaves;
  };
  struct Statement {
    std::string text;
    Origin origin;
  };

  std::string prefix, dir;
  bool is_splice = false;
  std::vector<NodeId> nodes;
  std::map<std::string, Splice, std::less<>> splices;
  std::map<std::string, std::shared_ptr<const Description>, std::less<>> descriptions;
  std::vector<Statement> statements;  // For when all is declared.
};

class Parser {
 public:
  explicit Parser(const FileReader& read) : read_(read) {}

  Result<Dag> parse(const Sources& sources) {
    for (std::size_t i = 0; i < sources.files.size(); ++i) {
      const std::string& file = sources.files[i];
      Scope scope{.prefix = sources.files.size() > 1 ? fmt::format("{}.", i) : "",
                  .dir = sources.use_dag_dir && parent_of(file) != "." ? std::string(parent_of(file)) : ""};
      TRY(read_scope(file, scope));
    }
    TRY(build_graph());
    return std::move(dag_);
  }

 private:
  // The line in hand.
  struct Line {
    Words words;
    Origin origin;
    Scope& scope;
    config::LineReader* reader = nullptr;  // Only for a declaration.
  };
  struct Rule {
    std::string_view keyword, usage;
    Status (Parser::*obey)(Line&);
    bool declares = false;
  };

  static std::span<const Rule> rules() {
    static constexpr Rule kRules[] = {
        {"JOB", "JOB NAME FILE [DIR FOLDER] [NOOP] [DONE]", &Parser::job, true},
        {"NODE", "NODE NAME FILE [DIR FOLDER] [NOOP] [DONE]", &Parser::job, true},
        {"FINAL", "FINAL NAME FILE [DIR FOLDER] [NOOP]", &Parser::final_job, true},
        {"SUBDAG", "SUBDAG EXTERNAL NAME FILE [DIR FOLDER] [NOOP] [DONE]", &Parser::subdag, true},
        {"SPLICE", "SPLICE NAME FILE [DIR FOLDER]", &Parser::splice, true},
        {"INCLUDE", "INCLUDE FILE", &Parser::include, true},
        {"SUBMIT-DESCRIPTION", "SUBMIT-DESCRIPTION NAME {, the description, and }", &Parser::named_description, true},
        {"PARENT", "PARENT NODE... CHILD NODE...", &Parser::parent},
        {"CATEGORY", "CATEGORY NODE NAME", &Parser::category},
        {"MAXJOBS", "MAXJOBS CATEGORY COUNT", &Parser::max_jobs},
        {"DOT", "DOT FILE [UPDATE] [DONT-OVERWRITE] [INCLUDE HEADER]", &Parser::dot},
        {"NODE_STATUS_FILE", "NODE_STATUS_FILE FILE [SECONDS] [ALWAYS-UPDATE]", &Parser::status_file},
        {"CONFIG", "CONFIG FILE", &Parser::config_file},
        {"SET_JOB_ATTR", "SET_JOB_ATTR NAME = VALUE", &Parser::job_attribute},
        {"ENV", "ENV GET NAME... or ENV SET NAME=VALUE;...", &Parser::environment},
    };
    return kRules;
  }

  static const Rule* find_rule(std::string_view keyword) {
    const auto found = std::ranges::find_if(rules(), [&](const Rule& rule) { return iequals(rule.keyword, keyword); });
    return found == rules().end() ? nullptr : &*found;
  }

  Status read_scope(const std::string& path, Scope& scope) {
    TRY(declare_from(path, scope));
    for (const NodeId id : scope.nodes) {
      Node& node = dag_.nodes[id];
      const auto named = scope.descriptions.find(node.file);
      if (named != scope.descriptions.end() && !node.is_subdag) node.description = named->second;
    }
    for (const Scope::Statement& statement : scope.statements) {
      if (const Status obeyed = obey(statement, scope); !obeyed)
        return dag_.place(statement.origin).locate(obeyed.error());
    }
    return {};
  }

  Result<std::string> open(const std::string& path) {
    if (open_files_.size() >= kMaxDagNesting || std::ranges::count(open_files_, normal_path(path)) != 0) {
      return Diagnostic{fmt::format("files include or splice one another without end, or over {} deep: {} -> {}",
                                    kMaxDagNesting, join(open_files_, " -> "), path),
                        "remove one of those lines"};
    }
    auto text = read_(path);
    if (!text) {
      Diagnostic problem = text.error();
      if (problem.remedy.empty()) problem.remedy = "check its name and its folder";
      return problem;
    }
    bytes_ += text->size();
    if (bytes_ > kMaxDagBytes || dag_.files.size() >= kMaxDagFiles) {
      return Diagnostic{fmt::format("a DAG may read at most {} files and {} MiB", kMaxDagFiles, kMaxDagBytes >> 20),
                        "run parts of it with SUBDAG EXTERNAL"};
    }
    return text;
  }

  Status declare_from(const std::string& path, Scope& scope) {
    TRY_ASSIGN(std::string text, open(path));
    const auto file = static_cast<std::uint32_t>(dag_.files.size());
    dag_.files.push_back(path);
    open_files_.push_back(normal_path(path));
    config::LineReader reader(std::move(text), "");
    while (std::optional<config::Line> next = reader.next()) {
      const Origin origin{file, next->place.line};
      Words words(next->text);
      const std::string_view keyword = words.next();
      const Rule* rule = find_rule(keyword);
      Status status;
      if (rule && rule->declares) {
        Line line{Words(words.rest(), rule->usage), origin, scope, &reader};
        status = (this->*rule->obey)(line);
      } else if (is_left_out(keyword, words)) {
        warn(origin, {fmt::format("Gleaner does not support {}{}, and ignores this line", upper(keyword),
                                  iequals(keyword, "SCRIPT") ? " HOLD" : ""),
                      "remove it if the DAG can do without"});
      } else if (rule || is_node_setting(keyword)) {
        scope.statements.push_back({std::move(next->text), origin});
      } else {
        status = unknown_keyword(keyword);
      }
      if (!status) return dag_.place(origin).locate(status.error());
    }
    open_files_.pop_back();
    return {};
  }

  // These do not change which jobs run.
  static bool is_left_out(std::string_view keyword, Words words) {
    if (!iequals(keyword, "SCRIPT")) return iequals(keyword, "JOBSTATE_LOG") || iequals(keyword, "SAVE_POINT_FILE");
    while (words.accept("DEFER") || words.accept("DEBUG")) {
      words.next();  // Each has two values.
      words.next();
    }
    return words.accept("HOLD");
  }

  static Diagnostic unknown_keyword(std::string_view keyword) {
    for (const char* other : {"SERVICE", "PROVISIONER", "CONNECT", "PIN_IN", "PIN_OUT", "REJECT", "DATA"}) {
      if (iequals(keyword, other)) {
        return {fmt::format("Gleaner does not support {}", other), "say it with JOB and PARENT lines, or remove it"};
      }
    }
    std::vector<std::string_view> known = node_setting_keywords();
    for (const Rule& rule : rules()) known.push_back(rule.keyword);
    const auto meant = config::likely_meant(keyword, known);
    return {in_quotes(keyword) + " is not a keyword of DAGs",
            meant ? fmt::format("did you mean {}?", *meant) : "start with one such as JOB or PARENT, or with #"};
  }

  void warn(Origin origin, Diagnostic warning) {
    if (dag_.warnings.size() < kMostParseWarnings)
      dag_.warnings.push_back(dag_.place(origin).locate(std::move(warning)));
  }

  // Declarations.

  Result<std::string> new_name(Line& line) {
    TRY_ASSIGN(const std::string_view name, line.words.word("the name"));
    if (iequals(name, "PARENT") || iequals(name, "CHILD") || iequals(name, "ALL_NODES") || printable(name) != name) {
      return Diagnostic{in_quotes(name) + " can't be a name", "choose another"};
    }
    if (line.scope.splices.contains(name)) return Diagnostic{in_quotes(name) + " already names a splice", "rename one"};
    if (const auto other = dag_.by_name.find(line.scope.prefix + std::string(name)); other != dag_.by_name.end()) {
      const config::Place place = dag_.place(dag_.nodes[other->second].origin);
      return Diagnostic{fmt::format("{} already names the node at {}:{}", in_quotes(name), place.file, place.line),
                        "rename one"};
    }
    return std::string(name);
  }

  // The line that closes the description which `opening` begins, if it does.
  static std::optional<std::string> closer_of(std::string_view opening) {
    if (opening == "{") return "}";
    if (opening.starts_with("@=")) return "@" + std::string(opening.substr(2));
    return std::nullopt;
  }

  // Leaves in `after` what follows the closer on its line.
  static Result<std::shared_ptr<const Description>> read_description(Line& line, const std::string& closer,
                                                                     std::string& after) {
    Description description{line.origin};
    int number = line.origin.line + 1;
    while (const std::optional<config::Line> next = line.reader->next(false)) {
      if (Words words(next->text); words.next() == closer) {
        after = words.rest();
        return std::make_shared<const Description>(std::move(description));
      }
      description.text.append(next->place.line - std::exchange(number, next->place.line), '\n').append(next->text);
    }
    return Diagnostic{"this description is never closed", "end it with a line that holds only " + closer};
  }

  Status declare_node(Line& line, bool is_subdag) {
    if (dag_.nodes.size() >= kMaxNodes) {
      return Diagnostic{fmt::format("a DAG may have at most {} nodes", kMaxNodes),
                        "run parts of it with SUBDAG EXTERNAL"};
    }
    TRY_ASSIGN(const std::string name, new_name(line));
    Node node{.name = line.scope.prefix + name, .origin = line.origin, .dir = line.scope.dir, .is_subdag = is_subdag};
    TRY_ASSIGN(node.file, line.words.path("the file"));
    TRY(read_node_options(line.words, line.scope, node));
    if (const auto closer = closer_of(node.file); closer && !is_subdag) {
      std::string after;
      TRY_ASSIGN(node.description, read_description(line, *closer, after));
      Words options(after, "DIR FOLDER, NOOP or DONE after the description, or nothing");
      TRY(read_node_options(options, line.scope, node));
    }
    const auto id = static_cast<NodeId>(dag_.nodes.size());
    dag_.by_name.emplace(node.name, id);
    dag_.nodes.push_back(std::move(node));
    has_parent_.push_back(false);
    has_child_.push_back(false);
    line.scope.nodes.push_back(id);
    return {};
  }

  static Status read_node_options(Words& words, const Scope& scope, Node& node) {
    while (true) {
      if (words.accept("DIR")) {
        TRY_ASSIGN(const std::string dir, words.path("the folder"));
        node.dir = under(scope.dir, dir);
      } else if (words.accept("NOOP")) {
        node.noop = true;
      } else if (words.accept("DONE")) {
        node.done = true;
      } else {
        return words.end();
      }
    }
  }

  Status job(Line& line) { return declare_node(line, false); }

  Status subdag(Line& line) {
    if (!line.words.accept("EXTERNAL")) return line.words.problem("EXTERNAL is missing");
    return declare_node(line, true);
  }

  Status final_job(Line& line) {
    if (line.scope.is_splice) return Diagnostic{"a splice can't have a FINAL node", "run it with SUBDAG EXTERNAL"};
    if (dag_.final_node) {
      return Diagnostic{in_quotes(dag_.nodes[*dag_.final_node].name) + " is already the FINAL node", "keep one"};
    }
    TRY(declare_node(line, false));
    dag_.final_node = line.scope.nodes.back();
    return dag_.nodes.back().done ? line.words.problem("a FINAL node can't be DONE") : Status();
  }

  Status named_description(Line& line) {
    TRY_ASSIGN(const std::string_view name, line.words.word("the name"));
    const auto closer = closer_of(line.words.next());
    if (!closer) return line.words.problem("{ is missing");
    TRY(line.words.end());
    std::string after;
    TRY_ASSIGN(auto description, read_description(line, *closer, after));
    if (line.scope.descriptions.emplace(name, std::move(description)).second) return {};
    return Diagnostic{in_quotes(name) + " already names a description", "rename one"};
  }

  Status include(Line& line) {
    TRY_ASSIGN(const std::string file, line.words.path("the file"));
    TRY(line.words.end());
    return declare_from(under(line.scope.dir, file), line.scope);
  }

  Status splice(Line& line) {
    TRY_ASSIGN(const std::string name, new_name(line));
    TRY_ASSIGN(const std::string file, line.words.path("the file"));
    Scope inner{.prefix = line.scope.prefix + name + "+", .dir = line.scope.dir, .is_splice = true};
    if (line.words.accept("DIR")) {
      TRY_ASSIGN(const std::string dir, line.words.path("the folder"));
      inner.dir = under(inner.dir, dir);
    }
    TRY(line.words.end());
    const auto first = static_cast<NodeId>(dag_.nodes.size());
    TRY(read_scope(under(inner.dir, file), inner));
    Scope::Splice& made = line.scope.splices[name];
    for (NodeId id = first; id < dag_.nodes.size(); ++id) {
      if (!has_parent_[id]) made.roots.push_back(id);
      if (!has_child_[id]) made.leaves.push_back(id);
    }
    if (made.roots.empty()) made.first = made.last = {new_join()};  // What comes after it still waits.
    return {};
  }

  // Statements.

  Status obey(const Scope::Statement& statement, Scope& scope) {
    Words words(statement.text);
    const std::string_view keyword = words.next();
    if (const Rule* rule = find_rule(keyword)) {
      Line line{Words(words.rest(), rule->usage), statement.origin, scope};
      return (this->*rule->obey)(line);
    }
    TRY_ASSIGN(const NodeSetting setting, parse_node_setting(keyword, words.rest(), statement.origin));
    return apply(setting, scope);
  }

  Status apply(const NodeSetting& setting, const Scope& scope) {
    const bool to_all = iequals(setting.node, "ALL_NODES");
    settings_ += to_all ? scope.nodes.size() : 1;
    if (settings_ > kMaxNodeSettings) {
      return Diagnostic{fmt::format("a DAG may give its nodes at most {} settings", kMaxNodeSettings),
                        "put what they share in a submit description"};
    }
    if (to_all) {
      for (const NodeId id : scope.nodes) {
        if (id != dag_.final_node) setting.apply(dag_.nodes[id]);
      }
      return {};
    }
    TRY_ASSIGN(const NodeId id, find_node(setting.node, scope));
    if (id == dag_.final_node && !setting.fits_final_node) return not_for_final_node(id);
    setting.apply(dag_.nodes[id]);
    return {};
  }

  Diagnostic not_for_final_node(NodeId id) const {
    return {in_quotes(dag_.nodes[id].name) + " is the FINAL node, which runs once, after all others",
            "leave it out of this line"};
  }

  Result<NodeId> find_node(std::string_view name, const Scope& scope) const {
    if (const auto found = dag_.by_name.find(scope.prefix + std::string(name)); found != dag_.by_name.end()) {
      return found->second;
    }
    if (scope.splices.contains(name)) {
      return Diagnostic{in_quotes(name) + " is a splice, not a node",
                        "put this line in the splice's file, or run it with SUBDAG EXTERNAL"};
    }
    std::vector<std::string_view> names;
    for (const NodeId id : scope.nodes)
      names.push_back(std::string_view(dag_.nodes[id].name).substr(scope.prefix.size()));
    const auto meant = config::likely_meant(name.substr(0, 200), names);
    return Diagnostic{"there is no node " + in_quotes(name),
                      meant ? fmt::format("did you mean {}?", *meant) : "declare it with a JOB line"};
  }

  Vertex new_join() { return kFirstJoin + joins_++; }

  void add_edge(Vertex parent, Vertex child, Origin origin) {
    edges_.push_back({parent, child});
    edge_origins_.push_back(origin);
    if (parent < kFirstJoin) has_child_[parent] = true;
    if (child < kFirstJoin) has_parent_[child] = true;
  }

  void connect(const std::vector<Vertex>& parents, const std::vector<Vertex>& children, Origin origin) {
    if (parents.size() > 1 && children.size() > 1 && parents.size() * children.size() > kMostPlainEdges) {
      const std::vector<Vertex> meeting{new_join()};
      connect(parents, meeting, origin);
      return connect(meeting, children, origin);
    }
    for (const Vertex from : parents) {
      for (const Vertex to : children) add_edge(from, to, origin);
    }
  }

  // A wide splice is stood for by a join, so that naming it many times is cheap.
  const std::vector<Vertex>& ends_of(Scope::Splice& splice, bool as_parent, Origin origin) {
    std::vector<Vertex>& ends = as_parent ? splice.last : splice.first;
    if (!ends.empty()) return ends;
    const std::vector<NodeId>& nodes = as_parent ? splice.leaves : splice.roots;
    if (nodes.size() <= kMostPlainEdges) return nodes;
    ends = {new_join()};
    connect(as_parent ? nodes : ends, as_parent ? ends : nodes, origin);
    return ends;
  }

  Result<std::vector<Vertex>> read_side(Line& line, bool parents) {
    std::vector<Vertex> side;
    while (!(parents ? line.words.accept("CHILD") : line.words.empty())) {
      TRY_ASSIGN(const std::string_view name, line.words.word("CHILD"));
      if (edges_.size() + side.size() >= kMaxEdges) {
        return Diagnostic{fmt::format("a DAG may have at most {} dependencies", kMaxEdges),
                          "run parts of it with SUBDAG EXTERNAL"};
      }
      if (const auto found = line.scope.splices.find(name); found != line.scope.splices.end()) {
        const std::vector<Vertex>& ends = ends_of(found->second, parents, line.origin);
        side.insert(side.end(), ends.begin(), ends.end());
        continue;
      }
      TRY_ASSIGN(const NodeId id, find_node(name, line.scope));
      if (id == dag_.final_node) return not_for_final_node(id);
      side.push_back(id);
    }
    if (side.empty()) return line.words.problem(parents ? "no parent is named" : "no child is named");
    return side;
  }

  Status parent(Line& line) {
    TRY_ASSIGN(const std::vector<Vertex> parents, read_side(line, true));
    TRY_ASSIGN(const std::vector<Vertex> children, read_side(line, false));
    connect(parents, children, line.origin);
    return {};
  }

  // One whose name starts with + is the same in every splice.
  Result<std::uint32_t> read_category(Line& line) {
    TRY_ASSIGN(const std::string_view name, line.words.word("the category"));
    const std::string prefix = name.starts_with('+') ? "" : line.scope.prefix;
    const auto [found, is_new] = categories_.try_emplace(prefix + std::string(name), dag_.category_limits.size());
    if (is_new) dag_.category_limits.push_back(0);
    return found->second;
  }

  Status category(Line& line) {
    TRY_ASSIGN(const std::string_view name, line.words.word("the node"));
    TRY_ASSIGN(const std::uint32_t number, read_category(line));
    TRY(line.words.end());
    return apply({name, [number](Node& node) { node.category = number; }}, line.scope);
  }

  Status max_jobs(Line& line) {
    TRY_ASSIGN(const std::uint32_t number, read_category(line));
    TRY_ASSIGN(dag_.category_limits[number], line.words.number("the count", 1));
    return line.words.end();
  }

  template <class Output>
  Status set_output(Line& line, std::optional<Output>& chosen, Output output) {
    if (chosen || line.scope.is_splice) {
      warn(line.origin, {"only the first such line outside a splice counts", "remove this one"});
    } else {
      chosen = std::move(output);
    }
    return line.words.end();
  }

  Status dot(Line& line) {
    TRY_ASSIGN(const std::string path, line.words.path("the file"));
    DotFile file{path};
    while (true) {
      if (const bool update = line.words.accept("UPDATE"); update || line.words.accept("DONT-UPDATE")) {
        file.update = update;
      } else if (const bool over = line.words.accept("OVERWRITE"); over || line.words.accept("DONT-OVERWRITE")) {
        file.overwrite = over;
      } else if (line.words.accept("INCLUDE")) {
        TRY_ASSIGN(file.header_file, line.words.path("the header's file"));
      } else {
        return set_output(line, dag_.dot_file, std::move(file));
      }
    }
  }

  Status status_file(Line& line) {
    TRY_ASSIGN(const std::string path, line.words.path("the file"));
    StatusFile file{path};
    if (parse_int(Words(line.words).next())) {
      TRY_ASSIGN(const int seconds, line.words.number("the time", 0));
      file.pause = std::chrono::seconds(seconds);
    }
    file.always_update = line.words.accept("ALWAYS-UPDATE");
    return set_output(line, dag_.status_file, std::move(file));
  }

  Status config_file(Line& line) {
    TRY_ASSIGN(const std::string path, line.words.path("the file"));
    const std::string file = under(line.scope.dir, path);
    if (!dag_.config_file.empty() && dag_.config_file != file) {
      return Diagnostic{"the DAG's CONFIG is already " + in_quotes(dag_.config_file), "keep one"};
    }
    TRY(open(file));
    dag_.config_file = file;
    return line.words.end();
  }

  Status job_attribute(Line& line) {
    if (line.words.rest().find('=') == std::string_view::npos) return line.words.problem("= is missing");
    dag_.job_attributes.emplace_back(line.words.rest());
    return {};
  }

  Status environment(Line& line) {
    if (line.words.accept("GET")) {
      for (std::string& name : split(line.words.rest())) dag_.env_names.push_back(std::move(name));
      return {};
    }
    if (!line.words.accept("SET")) return line.words.problem("GET or SET is missing");
    TRY_ASSIGN(const std::vector<std::string> values, job::parse_submit_environment(line.words.rest()));
    dag_.env_values.insert(dag_.env_values.end(), values.begin(), values.end());
    return {};
  }

  // The graph.

  Status build_graph() {
    const auto nodes = static_cast<Vertex>(dag_.nodes.size());
    for (Edge& edge : edges_) {
      for (Vertex* end : {&edge.parent, &edge.child}) *end = *end < kFirstJoin ? *end : *end - kFirstJoin + nodes;
    }
    dag_.graph = Graph(std::size_t{nodes} + joins_, edges_);
    const std::vector<Vertex> cycle = dag_.graph.find_cycle();
    return cycle.empty() ? Status() : explain_cycle(cycle);
  }

  // It is placed at the line that closed it.
  Diagnostic explain_cycle(const std::vector<Vertex>& cycle) const {
    std::unordered_map<Vertex, Vertex> next;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < cycle.size(); ++i) {
      next[cycle[i]] = cycle[(i + 1) % cycle.size()];
      if (dag_.is_node(cycle[i])) names.push_back(dag_.nodes[cycle[i]].name);
    }
    Origin closing;
    for (std::size_t i = 0; i < edges_.size(); ++i) {
      const auto found = next.find(edges_[i].parent);
      if (found == next.end() || found->second != edges_[i].child) continue;
      closing = edge_origins_[i];
      next.erase(found);
    }
    names.push_back(names.empty() ? "an empty splice" : names.front());
    if (names.size() > kMostNamesInCycle) {
      const auto from = names.begin() + kMostNamesInCycle / 2;
      *from = fmt::format("({} more)", names.size() - kMostNamesInCycle + 1);
      names.erase(from + 1, names.end() - (kMostNamesInCycle / 2 - 1));
    }
    return dag_.place(closing).problem("this line closes a cycle: " + join(names, " -> "),
                                       "remove one of those dependencies: no node can wait for itself");
  }

  const FileReader& read_;
  Dag dag_;
  std::vector<std::string> open_files_;
  std::size_t bytes_ = 0, settings_ = 0;
  std::vector<Edge> edges_;
  std::vector<Origin> edge_origins_;
  Vertex joins_ = 0;
  std::vector<bool> has_parent_, has_child_;
  std::map<std::string, std::uint32_t> categories_;
};

}  // namespace

Result<Dag> parse_dag(const Sources& sources, const FileReader& read) { return Parser(read).parse(sources); }

}  // namespace gleaner::dagman
