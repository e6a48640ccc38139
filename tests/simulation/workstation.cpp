#include "tests/simulation/workstation.h"

#include <algorithm>

#include "base/text.h"
#include "startd/gpus/assignment.h"
#include "tests/simulation/words.h"
#include "tests/support/testing.h"
#include "wire/stream.h"

namespace gleaner::simulation {
namespace {

// No policy here can tell longer idle times apart.
constexpr std::int64_t kLongIdle = 5;

const Workstation::Setup& choose_setup(World& world, const std::string& name, bool suits_all) {
  const std::string slots =
      world.one_of({"NUM_CPUS = 2", "NUM_CPUS = 3", suits_all ? "NUM_CPUS = 2" : "NUM_CPUS = 2\nNUM_SLOTS = 2"});
  const std::string owner =
      world.one_of({"", "START = KeyboardIdle > 3\nPREEMPT = KeyboardIdle < 2",
                    "START = KeyboardIdle > 3\nWANT_SUSPEND = True\nSUSPEND = KeyboardIdle < 2\n"
                    "CONTINUE = KeyboardIdle > 3\nPREEMPT = time() - EnteredCurrentActivity > 4"});
  const std::string rank = world.one_of({"", "RANK = TARGET.Urgent", "RANK = TARGET.Urgent\nMAXJOBRETIREMENTTIME = 3"});
  const bool has_gpus = suits_all || world.one_in(2);
  const std::string text = fmt::format("{}\n{}\n{}", slots, owner, rank);
  world.note(name, "has {} GPUs; {}", has_gpus ? 2 : 0, join(split(text, "\n"), "; "));

  static std::map<std::tuple<std::string, std::string, bool>, Workstation::Setup> known;  // Reading one is slow.
  const auto [entry, is_new] = known.try_emplace({name, text, has_gpus});
  if (is_new) {
    const auto config = test::must(
        config::Config::from_text("ACCEPT_PARALLEL_JOBS = True\nMEMORY = 4096\nUID_DOMAIN = pool\nFILESYSTEM_DOMAIN = "
                                  "none\nKILLING_TIMEOUT = 2\nMachineMaxVacateTime = 2\n" +
                                      text,
                                  {"STARTD", name}));
    const auto gpus = has_gpus ? std::vector<std::string>{"GPU-a", "GPU-b"} : std::vector<std::string>();
    entry->second = {test::must(startd::Settings::from(config, name)),
                     test::must(startd::read_layout(config, 1 << 20, gpus))};
  }
  return entry->second;
}

}  // namespace

Workstation::Workstation(Network& pool_network, Host& pool_manager, SubmitHosts& pool_homes, const std::string& name,
                         bool suits_all)
    : network(pool_network),
      manager(pool_manager),
      homes(pool_homes),
      host{manager.world, name},
      setup(choose_setup(host.world, name, suits_all)) {
  host.set_clocks();
  start();
}

void Workstation::crash(bool loses_power) {
  if (!startd) return;
  host.world.note("fault", "{} {}", host.name, loses_power ? "loses power" : "loses its startd");
  if (loses_power || host.world.one_in(3)) network.break_links_of(host);
  if (host.world.has(Defect::jobs_outlive_startd))
    std::ranges::move(startd->slots_in_use(), std::back_inserter(survivors));
  startd.reset();
  if (!loses_power) return;
  host.set_clocks();
  if (host.world.one_in(2)) remembered.clear();
}

void Workstation::check_nothing_is_lent_twice() const {
  std::vector<classad::ClassAd> used = startd->slots_in_use();
  used.insert(used.end(), survivors.begin(), survivors.end());
  std::set<std::string> names;
  for (const classad::ClassAd& slot : used) {
    std::vector<std::string> own = startd::assigned_gpus(slot);
    own.push_back(slot.get_string(job::attr::kName).value());
    for (const std::string& name : own) {
      if (!names.insert(name).second) throw Violation(fmt::format("{} gives out {} twice", host.name, name));
    }
  }
  for (const startd::Resource& kind : setup.layout.total.kinds()) {
    std::int64_t amount = 0;
    for (const classad::ClassAd& slot : used) amount += slot.get_int(kind.name).value_or(0);
    if (amount > kind.amount) throw Violation(fmt::format("{} gives out {} twice", host.name, kind.name.text()));
  }
}

Startd::Startd(Workstation& machine)
    : machine_(machine),
      host_(machine.host),
      settings_(machine.setup.settings),
      slots_(settings_, machine.setup.layout, {}, host_.now().wall),
      claims_(settings_, slots_,
              [this] {
                const std::uint64_t id = 1 + host_.world.below(999'999'999'999);
                return startd::Claims::Secret{ClaimId{id}, fmt::format("{:{}}", id, wire::kClaimKeyBytes)};
              }),
      publish_(host_, [this] { publish(); }),
      tick_(host_),
      reports_(host_),
      publisher_(
          machine.network, host_, machine.manager, [] {},
          [this](const pb::FromCollector& message) {
            if (host_.world.traced()) host_.world.note(host_.name, "gets {}", words_for(message.match()));
            if (claims_.empty()) tick();
            claims_.match(message.match(), host_.now());
            flush();
          }) {
  host_.world.note(host_.name, "starts its startd");
  intervene([&machine](startd::Claims& claims, Now now) {
    for (const std::string& name : machine.remembered) claims.recall(name, name, now);
  });
}

void Startd::intervene(const std::function<void(startd::Claims&, Now)>& action) {
  const classad::FixedTime fixed(host_.now().wall);
  action(claims_, host_.now());
  tick();
}

void Startd::keep_cores(std::int64_t count) {
  intervene([&](startd::Claims&, Now) {
    settings_.kept_cpus = count;
    slots_.configure(settings_);
  });
}

void Startd::tick() {
  const Now now = host_.now();
  last_tick_ = now.boot;
  const auto idle = std::clamp<std::int64_t>(whole_seconds(host_.world.now() - machine_.owner_leaves), 0, kLongIdle);
  if (std::exchange(keyboard_idle_, idle) != idle) slots_.set_conditions({.keyboard_idle = idle}, now.wall);
  claims_.advance(now);
  flush();
}

void Startd::flush() {
  for (const startd::Action& action : claims_.take_actions()) {
    std::visit([this](const auto& each) { perform(each); }, action);
  }
  publish_.request();
}

void Startd::publish() {
  const Time due = last_tick_ + (claims_.empty() && keyboard_idle_ == kLongIdle ? 10s : 1s);
  if (std::exchange(next_tick_, due) != due) tick_.only_at(due, [this] { tick(); });
  for (auto& [name, uplink] : schedds_) {
    if (const auto lease = claims_.shortest_lease(name)) uplink.set_patience(wire::Patience::within(*lease));
  }
  for (const startd::Slots::Change& change : slots_.take_changes(host_.now().wall)) {
    if (change.slot != nullptr) {
      publisher_.ads().publish(pb::AD_TYPE_MACHINE, change.name, change.slot->ad);
    } else {
      publisher_.ads().withdraw(pb::AD_TYPE_MACHINE, change.name);
    }
  }
  for (pb::Answer& answer : std::exchange(answers_, {})) publisher_.send(std::move(answer));
}

void Startd::perform(const startd::Dial& dial) {
  const std::string name = dial.schedd;
  const auto hear = [this, name](const std::string& bytes) {
    const auto message = parse<pb::ToWorkstation>(bytes);
    if (host_.world.traced()) host_.world.note(host_.name, "from {}: {}", name, words_for(message));
    claims_.handle(name, message, host_.now());
    flush();
  };
  const auto opened = [this, name] {
    claims_.link_opened(name, host_.now());
    flush();
  };
  schedds_.erase(name);
  schedds_.try_emplace(name, machine_.network, host_, machine_.homes.at(dial.address).host,
                       Socket::Handlers{opened, hear, [this, name] { claims_.link_lost(name); }});
  machine_.remembered.insert(name);
}

void Startd::perform(const startd::HangUp& hang_up) {
  schedds_.erase(hang_up.schedd);
  machine_.remembered.erase(hang_up.schedd);
}

void Startd::perform(const startd::StartRun& start) {
  host_.world.note(host_.name, "starts run {} of {} in {}", start.run.text(), start.address,
                   start.slot.get_string(job::attr::kName).value());
  for (const startd::Resource& kind : machine_.setup.layout.total.kinds()) {
    if (start.job.get_int("Request" + kind.name.str()) > start.slot.get_int(kind.name).value_or(0))
      throw Violation(fmt::format("run {} gets too little of {}", start.run.text(), kind.name.text()));
  }
  perform(startd::EndClaim{start.claim});
  const bool fails = host_.world.now() < machine_.spoilt_until || host_.world.unlucky(20);
  starters_.try_emplace(start.claim, host_, machine_.homes.at(start.address), start, fails,
                        [this, claim = start.claim, run = start.run](const pb::Report& report) {
                          reports_.after(0s, [this, claim, run, report] {
                            claims_.report(claim, run, report, host_.now());
                            flush();
                          });
                        });
  machine_.check_nothing_is_lent_twice();
}

void Startd::perform(const startd::EndClaim& end) {
  const auto starter = starters_.extract(end.claim);
  if (starter && !starter.mapped().ended()) throw Violation(host_.name + " takes back a slot that is in use");
}

std::vector<classad::ClassAd> Startd::slots_in_use() const {
  std::vector<classad::ClassAd> used;
  for (const auto& [claim, starter] : starters_) {
    if (!starter.ended()) used.push_back(starter.slot());
  }
  return used;
}

std::optional<std::string> Startd::leftover() const {
  if (!claims_.empty() || !starters_.empty()) return "it has a claim";
  const std::vector<startd::SlotLayout>& layout = machine_.setup.layout.slots;
  if (slots_.all().size() != layout.size()) return "it has a dynamic slot";
  for (auto whole = layout.begin(); const auto& [name, slot] : slots_.all()) {
    const auto amounts = [](const startd::Resource& kind) { return std::pair(kind.amount, kind.devices.size()); };
    if (slot.lent || !std::ranges::equal(slot.free.kinds(), (whole++)->resources.kinds(), {}, amounts, amounts))
      return name + " is not whole";
  }
  return std::nullopt;
}

}  // namespace gleaner::simulation
