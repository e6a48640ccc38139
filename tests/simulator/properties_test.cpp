// What holds of the whole negotiator, for random pools, jobs and policies. RC_PARAMS chooses other cases.
#include <fmt/core.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "classad/match.h"
#include "tests/simulator/studies.h"

namespace gleaner::simulator {
namespace {

using Amounts = std::map<std::string, double>;
using classad::ClassAd;

// Shrinking leads to the first.
template <class T>
T any_of_these(std::initializer_list<T> choices) {
  return choices.begin()[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, choices.size()))];
}

// Every job fits the machine `big` and is within every limit, so all must finish.
struct RandomPool {
  RandomPool() {
    add_machines();
    add_policy();
    for (int number = any_of_these({1, 3, 4, 6}); number > 0; --number) add_jobs(number);
  }

  void add_machines() {
    study = "[machines big]\ncpus = 4\nmemory = 8192\ngpus = 2\n";
    config = "STARTD_ATTRS = Fast\nBIG.Fast = True\n";
    for (const char* name : {"north", "south"}) {
      if (!any_of_these({false, true, true})) continue;
      study += fmt::format("[machines {}]\ncount = {}\n", name, any_of_these({1, 2}));
      study += fmt::format("cpus = {}\n", any_of_these({2, 3, 8}));
      study += any_of_these({"", "memory = 3000\n", "gpus = 1\n"});
      study += any_of_these({"", "owners = office\narrives = 0:00 to 0:20\nsits = 5m\npauses = 5m to 40m\n"});
      for (const char* line : {"NUM_SLOTS = 2", "START = $(START) && TARGET.Owner =!= \"ada\"", "Fast = True"}) {
        if (any_of_these({false, false, true})) config += fmt::format("{}.{}\n", name, line);
      }
    }
  }

  void add_policy() {
    config += any_of_these({"", "RANK = TARGET.Urgent\n"});
    config += any_of_these({"", "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio\n"});
    config += any_of_these({"", "MAXJOBRETIREMENTTIME = 400\n"});
    config += any_of_these({"", "CLAIM_WORKLIFE = 0\n", "CLAIM_WORKLIFE = -1\n"});
    config += any_of_these({"", "NEGOTIATOR_PRE_JOB_RANK = MY.Cpus\n"});
    config += any_of_these({"", "PRIORITY_HALFLIFE = 600\n"});
    config += "GROUP_NAMES = lab, lab.optics, shop\nGROUP_QUOTA_lab.optics = 4\nGROUP_QUOTA_shop = 2\n";
    config += "GROUP_ACCEPT_SURPLUS = True\nGROUP_QUOTA_lab = 4\n";
    maybe_limit("matlab_LIMIT", {2, 3});
    for (const std::string whom : {"USER", "GROUP"}) {
      maybe_limit("MAX_RUNNING_JOBS_PER_" + whom, {2, 3});
      maybe_limit("MAX_RUNNING_CORES_PER_" + whom, {4, 5});
      maybe_limit("MAX_RUNNING_GPUS_PER_" + whom, {2, 3});
    }
  }

  void maybe_limit(const std::string& knob, std::initializer_list<double> choices) {
    if (any_of_these({false, false, true}))
      config += fmt::format("{} = {}\n", knob, limits[knob] = any_of_these(choices));
  }

  void add_jobs(int number) {
    const int count = any_of_these({1, 3, 7});
    jobs += count;
    study += fmt::format("[jobs kind{}]\ncount = {}\nuser = {}\n", number, count, any_of_these({"ada", "bob", "eve"}));
    study += any_of_these({"runtime = 10m\n", "runtime = 1s to 30m\n"});
    study += any_of_these({"", "from = 5m\n", "every = about 3m\n"});
    study += any_of_these(
        {"", "request_cpus = 2\n", "", "request_cpus = 4\n", "universe = parallel\nmachine_count = 2\n+Gang = true\n"});
    const bool gang = study.ends_with("+Gang = true\n");
    study += any_of_these({"request_memory = 500\n", "request_memory = 2048\n", "request_memory = 4000\n"});
    if (!gang) study += any_of_these({"", "universe = standard\n", "request_gpus = 1\n", "request_gpus = 2\n"});
    study += any_of_these({"", "requirements = TARGET.Fast =?= true\n", "rank = TARGET.TotalCpus\n"});
    if (!gang) study += any_of_these({"", "concurrency_limits = matlab\n", "concurrency_limits = matlab:2\n"});
    study +=
        any_of_these({"", "accounting_group = lab\n", "accounting_group = lab.optics\n", "accounting_group = shop\n"});
    study += any_of_these({"", "+Urgent = 1\n", "priority = 5\n", "allowed_execute_duration = 1900\n"});
  }

  std::string study, config;
  Amounts limits;  // By knob.
  std::int64_t jobs = 0;
};

// It counts for itself, from the ads alone.
class Inspector {
 public:
  explicit Inspector(Amounts limits) : limits_(std::move(limits)) {}

  Witness witness() {
    return {.matched = [this](const pb::Match& match, auto& slot, auto& demand) { matched(match, slot, demand); },
            .answered =
                [this](const pb::Answer& answer) {
                  if (!answer.from_schedd()) unanswered_[answer.slot()].erase(answer.match());
                },
            .run_began = [this](auto& slot, auto& job) { count_run(slot, job, 1); },
            .run_ended = [this](auto& slot, auto& job) { count_run(slot, job, -1); }};
  }

  std::set<std::string> faults;

 private:
  static constexpr const char* kResources[] = {"Cpus", "Memory", "GPUs"};

  static double request(const ClassAd& job, const std::string& resource) {
    return job.get_real("Request" + resource).value_or(0);
  }

  // The startd would refuse a bad match, so the negotiator's own word is checked too.
  void matched(const pb::Match& match, const ClassAd& slot, const ClassAd& demand) {
    if (!classad::accepts(slot, demand)) faults.insert(match.slot() + " does not accept its match");
    if (!match.displaced().empty()) return;
    if (!classad::accepts(demand, slot)) faults.insert(match.demand() + " does not accept its match");
    auto& promises = unanswered_[match.slot()];
    for (const char* resource : kResources) {
      promises[match.id()][resource] = match.count() * request(demand, resource);
      double promised = 0;
      for (auto& [id, amounts] : promises) promised += amounts[resource];
      if (promised > slot.get_real(resource).value_or(0))
        faults.insert(fmt::format("the matches for {} need more {} than it has", match.slot(), resource));
    }
    if (slot.get_bool("PartitionableSlot") != true && (promises.size() > 1 || match.count() > 1))
      faults.insert(match.slot() + " is matched twice");
  }

  void count_run(const ClassAd& slot, const ClassAd& job, int sign) {
    const std::string machine = slot.get_string("Machine").value();
    if (sign > 0 && !classad::matches(job, slot)) faults.insert("a job and " + machine + " do not accept each other");
    for (const std::string resource : kResources) {
      const double given = slot.get_real(resource).value_or(0);
      if (given < request(job, resource)) faults.insert(fmt::format("{} gives too little {}", machine, resource));
      use(fmt::format("{} of {}", resource, machine), sign * given, slot.get_real("Total" + resource).value_or(0));
    }
    const std::string licences = job.get_string("ConcurrencyLimits").value_or("");
    use("matlab", sign * (licences.empty() ? 0 : licences.ends_with(":2") ? 2 : 1), limit("matlab_LIMIT"));
    count_for("USER", job.get_string("Owner").value(), job, sign);
    const std::string group = job.get_string("AcctGroup").value_or("");
    if (!group.empty()) count_for("GROUP", group, job, sign);
    if (group == "lab.optics") count_for("GROUP", "lab", job, sign);
  }

  void count_for(const std::string& whom, const std::string& name, const ClassAd& job, int sign) {
    use("jobs of " + name, sign, limit("MAX_RUNNING_JOBS_PER_" + whom));
    use("cores of " + name, sign * request(job, "Cpus"), limit("MAX_RUNNING_CORES_PER_" + whom));
    use("GPUs of " + name, sign * request(job, "GPUs"), limit("MAX_RUNNING_GPUS_PER_" + whom));
  }

  double limit(const std::string& knob) const { return limits_.contains(knob) ? limits_.at(knob) : 1e9; }

  void use(const std::string& what, double amount, double most) {
    if ((used_[what] += amount) > most) faults.insert(fmt::format("{} in use: {}, of {}", what, used_[what], most));
  }

  Amounts limits_, used_;
  std::map<std::string, std::map<std::uint64_t, Amounts>> unanswered_;  // By slot and match.
};

TEST(Properties, NothingIsOvercommittedNoLimitIsPassedAndBothSidesAccept) {
  ::setenv("RC_PARAMS", "seed=1 max_success=30", 0);
  const test::TempDir dir;
  EXPECT_TRUE(rc::check([&dir] {
    const RandomPool pool;
    RC_LOG() << pool.config << '\n' << pool.study;
    Inspector inspector(pool.limits);
    const Books books = books_of(pool.study, {.config_file = dir.write("pool.conf", pool.config)}, inspector.witness());
    RC_ASSERT(inspector.faults == std::set<std::string>());
    std::int64_t finished = 0;
    for (const auto& [name, account] : books.accounts) finished += account.finished;
    RC_ASSERT(finished == pool.jobs);
  }));
}

// Each property can fail. A negotiator with a fault is played by changing its word on the way to the inspector.
using Fault = std::function<void(pb::Match&, ClassAd& slot, ClassAd& demand)>;

std::set<std::string> faults_seen(const Amounts& limits, const Fault& fault) {
  Inspector inspector(limits);
  Witness witness = inspector.witness();
  witness.matched = [&fault, matched = witness.matched](pb::Match match, ClassAd slot, ClassAd demand) {
    fault(match, slot, demand);
    matched(match, slot, demand);
  };
  books_of("[machines node]\n[jobs ada]\nruntime = 1m\ncount = 4\nrequest_memory = 1\n", {}, witness);
  return inspector.faults;
}

TEST(Properties, TheInspectorSeesEachKindOfFault) {
  using testing::ElementsAre;
  const Fault none = [](auto&, auto&, auto&) {};
  EXPECT_THAT(faults_seen({}, none), ElementsAre());
  EXPECT_THAT(faults_seen({{"MAX_RUNNING_CORES_PER_USER", 3}}, none), ElementsAre("cores of ada in use: 4, of 3"));
  EXPECT_THAT(faults_seen({}, [](pb::Match& match, auto&, auto&) { match.set_count(match.count() + 1); }),
              ElementsAre("the matches for slot1@node1 need more Cpus than it has"));
  EXPECT_THAT(faults_seen({}, [](auto&, ClassAd& slot, auto&) { slot.set("Requirements", false); }),
              ElementsAre("slot1@node1 does not accept its match"));
  EXPECT_THAT(faults_seen({}, [](auto&, auto&, ClassAd& demand) { demand.set("Requirements", false); }),
              ElementsAre(testing::EndsWith("@submit does not accept its match")));
}

}  // namespace
}  // namespace gleaner::simulator
