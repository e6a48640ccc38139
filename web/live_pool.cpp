#include "web/live_pool.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "web/metrics.h"

namespace gleaner::web {
namespace {

constexpr std::int64_t kUsualActivitySeconds = 3600;
constexpr std::int64_t kUsualActivityPoints = 120;
constexpr std::int64_t kMaxActivityPoints = 1000;

double precise_wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Table>
Status standing_of(const Result<Table>& table) {
  return table ? Status() : table.error();
}

}  // namespace

class LivePool::Watching final : public Answerer {
 public:
  Watching(std::list<Watcher>& all, Watcher watcher) : all_(all), place_(all.insert(all.end(), std::move(watcher))) {}
  ~Watching() override { all_.erase(place_); }

 private:
  std::list<Watcher>& all_;
  std::list<Watcher>::iterator place_;
};

void LivePool::Watcher::tell(std::string_view event, const std::string& data) const {
  if (!is_allowed() || connection.unsent_bytes() > kMaxUnsentEventBytes) return connection.close();
  connection.send(fmt::format("event: {}\ndata: {}\n\n", event, data));
}

LivePool::LivePool(wire::Loop& loop, const config::Config& config, wire::Callback started)
    : started_(std::move(started)),
      ping_(loop),
      queue_(loop, config,
             {.replaced = [this] { replaced(schedd_in_reach_, standing_of(queue_.jobs())); },
              .changed = [this](const JobNews& news) { jobs_changed(news); },
              .wants_leavers = [this] { return !watchers_.empty(); }}),
      pool_(loop, config,
            {.replaced = [this] { replaced(collector_in_reach_, standing_of(pool_.machines())); },
             .changed = [this](const std::vector<std::string>& names) { machines_changed(names); }}) {}

Result<Response> LivePool::jobs(const Call& call) const {
  TRY_ASSIGN(const JobFilter filter, JobFilter::of(call));
  TRY(queue_.jobs());
  return json_response(queue_.jobs()->page(filter));
}

Result<Response> LivePool::machines() const {
  TRY(pool_.machines());
  Json rows = Json::array();
  for (const auto& [name, machine] : pool_.machines()->rows()) rows.push_back(machine.json(submit_host()));
  return json_response({{"machines", std::move(rows)}, {"cores", cores_json(pool_.machines()->cores())}});
}

Result<Response> LivePool::activity(const Call& call) {
  TRY_ASSIGN(const auto seconds, call.number("seconds", 1, kActivityKeptSeconds));
  TRY_ASSIGN(const auto points, call.number("points", 1, kMaxActivityPoints));
  return json_response(activity_.json(precise_wall_time(), seconds.value_or(kUsualActivitySeconds),
                                      points.value_or(kUsualActivityPoints)));
}

Response LivePool::metrics() const {
  return {
      .type = std::string(kMetricsType),
      .body = metrics_text(queue_.jobs() ? &*queue_.jobs() : nullptr, pool_.machines() ? &*pool_.machines() : nullptr)};
}

Status LivePool::watch(const Call& call, Connection& connection, std::function<bool()> is_allowed) {
  TRY_ASSIGN(JobFilter filter, JobFilter::of(call));
  connection.begin({.type = "text/event-stream"}, std::nullopt);
  connection.keep(std::make_unique<Watching>(watchers_, Watcher{connection, std::move(filter), std::move(is_allowed)}));
  watchers_.back().tell("ready", standing_text());
  if (!ping_.pending()) ping_.after(kPingInterval, [this] { ping(); });
  return {};
}

void LivePool::end_disallowed_watches() {
  for (const Watcher& watcher : watchers_) {
    if (!watcher.is_allowed()) watcher.connection.close();
  }
}

void LivePool::ping() {
  for (const Watcher& watcher : watchers_) watcher.tell("ping", "{}");
  if (!watchers_.empty()) ping_.after(kPingInterval, [this] { ping(); });
}

std::string LivePool::standing_text() const {
  return json_text({{"schedd", schedd_in_reach_ == true}, {"collector", collector_in_reach_ == true}});
}

void LivePool::replaced(std::optional<bool>& was_in_reach, const Status& standing) {
  if (std::exchange(was_in_reach, static_cast<bool>(standing)) == false && !standing) return;
  if (!standing) log::warning("{}", standing.error().cause);
  record_activity();
  for (const Watcher& watcher : watchers_) watcher.tell("ready", standing_text());
  if (started_ && schedd_in_reach_ && collector_in_reach_) std::exchange(started_, nullptr)();
}

void LivePool::jobs_changed(const JobNews& news) {
  record_activity();
  const JobTable& table = *queue_.jobs();
  // Most watchers have the same filter, so each event is made once.
  std::map<std::pair<std::string, std::optional<std::int64_t>>, std::string> events;
  const auto event_for = [&](const JobFilter& filter) {
    Json changed = Json::array(), left = Json::array();
    bool more = news.more_left;
    for (const job::JobId id : news.changed) {
      const JobRow& job = *table.find(id);
      if (!filter.passes(job)) continue;
      if (changed.size() == kMaxJobsInNews) {
        more = true;
        break;
      }
      changed.push_back(job.json());
    }
    for (const JobRow& job : news.left) {
      if (filter.passes(job)) left.push_back(job.json());
    }
    if (changed.empty() && left.empty() && !more) return std::string();
    return json_text({{"changed", std::move(changed)},
                      {"left", std::move(left)},
                      {"more", more},
                      {"totals", table.totals().json()}});
  };
  for (const Watcher& watcher : watchers_) {
    const auto [event, is_new] = events.try_emplace({watcher.filter.range.owner, watcher.filter.range.cluster});
    if (is_new) event->second = event_for(watcher.filter);
    if (!event->second.empty()) watcher.tell("jobs", event->second);
  }
}

void LivePool::machines_changed(const std::vector<std::string>& names) {
  record_activity();
  if (watchers_.empty()) return;
  const MachineTable& table = *pool_.machines();
  Json changed = Json::array(), left = Json::array();
  for (const std::string& name : names) {
    const auto found = table.rows().find(name);
    found == table.rows().end() ? left.push_back(name) : changed.push_back(found->second.json(submit_host()));
  }
  const std::string event =
      json_text({{"changed", std::move(changed)}, {"left", std::move(left)}, {"cores", cores_json(table.cores())}});
  for (const Watcher& watcher : watchers_) watcher.tell("machines", event);
}

void LivePool::record_activity() {
  std::optional<Activity::Levels> levels;
  if (queue_.jobs() && pool_.machines()) {
    const JobTotals& totals = queue_.jobs()->totals();
    levels = {pool_.machines()->cores(), static_cast<double>(totals[job::JobStatus::idle]),
              static_cast<double>(totals[job::JobStatus::running])};
  }
  activity_.set(precise_wall_time(), levels);
}

}  // namespace gleaner::web
