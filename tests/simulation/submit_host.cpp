#include "tests/simulation/submit_host.h"

#include "base/text.h"
#include "schedd/actions.h"
#include "tests/simulation/words.h"
#include "tests/support/testing.h"
#include "wire/convert.h"

namespace gleaner::simulation {

using test::must;

SubmitHost::SubmitHost(Network& pool_network, Host& pool_manager, const std::string& name)
    : network(pool_network), manager(pool_manager), host{manager.world, name, wire::Role::submit} {
  static const schedd::Settings kDefaults =
      must(schedd::Settings::from(must(config::Config::from_text("UID_DOMAIN = pool\nFAILING_MACHINE_PAUSE = 5")), ""));
  host.set_clocks();
  settings = kDefaults;
  settings.host = settings.address = name;
  settings.claim_life_seconds = host.world.one_of({2, 1200});
  commit_time = host.world.one_of<Duration>({2ms, 40ms, 400ms});
  start();
}

void SubmitHost::crash(bool loses_power) {
  if (!schedd) return;
  host.world.note("fault", "{} {}", host.name, loses_power ? "loses power" : "loses its schedd");
  if (loses_power || host.world.one_in(3)) network.break_links_of(host);
  schedd->crash();
  schedd.reset();
  if (!loses_power) return;
  disk.lose_power();
  host.set_clocks();
  ++boots;
}

std::optional<std::string> SubmitHost::leftover() {
  if (!schedd) return "its schedd is down";
  if (auto problem = schedd->leftover()) return problem;
  if (!disk.is_empty()) return "its disk has a job or a claim";
  ledger.check_none_lost([this](JobId id) { return disk.has(id); });
  for (const Part& part : files.staged) {
    if (!forced_out.contains(part.run.job)) return "it has staged files of run " + part.text();
  }
  return std::nullopt;
}

Schedd::Schedd(SubmitHost& home)
    : home_(home),
      host_(home.host),
      context_{home.settings},
      courier_(queue_, dispatcher_, context_,
               {.to_workstation =
                    [this](const std::string& host, const pb::ToWorkstation& message) {
                      if (workstations_.contains(host)) links_.at(workstations_.at(host)).send(message);
                    },
                .to_shadow = [this](uid_t user, const pb::ToShadow& message) { tell_shadow(user, message); },
                .commit = [this](schedd::Transaction changes) { commit(std::move(changes)); }}),
      turn_(host_, [this] { turn(); }),
      deadline_(host_),
      disk_(host_),
      publisher_(
          home.network, host_, home.manager, [this] { publisher_.send(dispatcher_.subscribe()); },
          [this](const pb::FromCollector& message) { collector_said(message); }) {
  host_.world.note(host_.name, "starts its schedd");
  home.ledger.check_none_lost([&home](JobId id) { return home.disk.has(id); });
  const classad::FixedTime fixed(enter().now.wall);
  context_.turn_is_over = [this] { return host_.world.unlucky(4); };
  schedd::Snapshot snapshot = home.disk.load();
  const std::string boot_id = std::to_string(home.boots);
  if (!queue_.restore(snapshot).empty()) throw Violation("a stored job is damaged");
  for (const auto& [id, job] : queue_.jobs()) {
    if (snapshot.boot_id != boot_id && job.run && job.universe() == job::Universe::standard)
      home.ledger.written_off(job.run_id());
  }
  must(dispatcher_.restore(snapshot, boot_id));
  publisher_.ads().publish(pb::AD_TYPE_SCHEDULER, host_.name, {});
  home.network.listen(host_, [this](Socket& socket) { accept(socket); });
}

Schedd::~Schedd() { home_.network.listen(host_, nullptr); }

void Schedd::crash() {
  if (committing_ && host_.world.one_in(2)) home_.disk.commit(*committing_);
}

schedd::Context& Schedd::enter() {
  context_.now = host_.now();
  turn_.request();
  return context_;
}

void Schedd::submit(const schedd::Caller& caller, const std::string& cluster_ad, std::size_t count) {
  const classad::FixedTime fixed(enter().now.wall);
  schedd::Submission submission(caller, context_.settings);
  const std::int32_t cluster = must(queue_.reserve_cluster());
  host_.world.note(host_.name, "{} submits {} jobs as cluster {}: {}", caller.name, count, cluster,
                   join(split(cluster_ad, "\n"), "; "));
  pb::AddJobs added;
  added.set_cluster(cluster);
  added.set_cluster_ad(cluster_ad);
  for (std::size_t proc = 0; proc < count; ++proc) added.add_job_ads();
  must(submission.reserve(cluster));
  submission.add(added);
  must(queue_.add(caller, submission));
  courier_.after_commit([this, cluster, count] {
    host_.world.note(host_.name, "acknowledges cluster {}", cluster);
    for (std::int32_t proc = 0; std::cmp_less(proc, count); ++proc)
      home_.ledger.submission_acknowledged({cluster, proc});
  });
}

void Schedd::act(pb::Act::Action action, JobId id) {
  host_.world.note(host_.name, "is asked to {} job {}", pb::Act::Action_Name(action), id.text());
  pb::Act request;
  request.set_action(action);
  wire::to_wire(id, request.mutable_selection()->add_ids());
  schedd::Action acting = must(schedd::Action::of({0, "root"}, request, queue_, enter()));
  std::optional<pb::Acted> acted;
  while (!acted) acted = acting.proceed();
  if (action == pb::Act::FORCE_REMOVE && acted->done() != 0) home_.forced_out.insert(id);
  if (action != pb::Act::REMOVE || acted->done() == 0) return;
  home_.ledger.removal_asked(id);
  courier_.after_commit([this, id] { home_.ledger.removal_acknowledged(id); });
}

void Schedd::accept(Socket& socket) {
  const std::string& host = socket.remote.name;
  const std::uint64_t link = socket.number;
  const auto hear = [this, &host, link](const std::string& bytes) {
    const auto message = parse<pb::FromWorkstation>(bytes);
    if (host_.world.traced()) host_.world.note(host_.name, "from {} on link {}: {}", host, link, words_for(message));
    enter();
    dispatcher_.handle(host, message);
  };
  links_.try_emplace(link, socket,
                     Socket::Handlers{.opened = [this, &host, link] { opened(host, link); },
                                      .message = hear,
                                      .closed = [this, &host, link] { closed(host, link); }});
}

void Schedd::opened(const std::string& host, std::uint64_t link) {
  if (!courier_.link_opened(host, link)) return closed(host, link);
  if (workstations_.contains(host)) closed(host, workstations_.at(host));
  workstations_[host] = link;
}

void Schedd::closed(const std::string& host, std::uint64_t link) {
  links_.erase(link);
  if (!workstations_.contains(host) || workstations_.at(host) != link) return;
  workstations_.erase(host);
  enter();
  dispatcher_.link_lost(host, "The link was lost");
}

void Schedd::tell_shadow(uid_t user, const pb::ToShadow& message) {
  ShadowProcess& process = shadows_[user];
  if (!process.link) {
    const auto ends = home_.network.connect(host_, host_);
    process.shadow.emplace(ends.second, home_.ledger, home_.files);
    const auto hear = [this, user](const std::string& bytes) {
      enter();
      dispatcher_.handle(user, parse<pb::FromShadow>(bytes));
    };
    process.link.emplace(ends.first, Socket::Handlers{.message = hear, .closed = [this, user] {
                                                        shadows_.erase(user);
                                                        enter();
                                                        courier_.shadow_lost(user);
                                                      }});
  }
  process.link->send(message);
}

bool Schedd::serve(const Request& request) {
  const auto found = shadows_.find(request.user);
  return found != shadows_.end() && found->second.shadow && found->second.shadow->serve(request);
}

void Schedd::kill_a_shadow() {
  if (shadows_.empty()) return;
  auto& [user, process] = host_.world.one_of(shadows_);
  host_.world.note("fault", "{} loses the shadow of uid {}", host_.name, user);
  process.shadow.reset();
}

void Schedd::collector_said(const pb::FromCollector& message) {
  enter();
  dispatcher_.hear(message.changes());
}

void Schedd::turn() {
  context_.now = host_.now();
  dispatcher_.advance();
  if (auto ads = dispatcher_.take_ads(); !ads.empty()) publisher_.ads().update(std::move(ads));
  for (pb::Answer& answer : std::exchange(context_.outbox.answers, {})) publisher_.send(std::move(answer));
  courier_.end_turn();
  if (const auto deadline = dispatcher_.next_deadline()) deadline_.only_at(*deadline, [this] { enter(); });
}

// A long wait is a disk that was full for a time.
void Schedd::commit(schedd::Transaction changes) {
  World& world = host_.world;
  committing_ = std::move(changes);
  disk_.after(world.between(0ms, world.unlucky(40) ? 15s : home_.commit_time), [this] {
    host_.world.note(host_.name, "has committed");
    home_.disk.commit(*std::exchange(committing_, std::nullopt));
    courier_.committed();
    turn_.request();
  });
}

std::optional<std::string> Schedd::leftover() {
  if (!jobs().empty()) {
    const schedd::Job& job = jobs().begin()->second;
    return fmt::format("job {} has status {}{}", job.id.text(), static_cast<int>(job.status),
                       job.run ? " and a run" : "");
  }
  if (queue_.totals() != schedd::Totals()) return "its totals are not 0";
  if (!queue_.demand().shapes().empty()) return "it has a shape";
  for (const auto& [user, process] : shadows_) {
    if (dispatcher_.needs_shadow(user)) return "it has a claim";
    if (process.shadow && process.shadow->holds_any()) return "a shadow has a key or a grant";
  }
  return std::nullopt;
}

}  // namespace gleaner::simulation
