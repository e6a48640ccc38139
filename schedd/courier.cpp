#include "schedd/courier.h"

namespace gleaner::schedd {
namespace {

// Whether a new shadow would not be told this again.
bool said_once(const pb::ToShadow& message) { return message.has_mail() || message.has_discard(); }

}  // namespace

bool Courier::link_opened(const std::string& host, std::uint64_t link) {
  if (link < links_[host]) return false;
  hold_back_outbox();
  links_[host] = link;
  return true;
}

void Courier::shadow_lost(uid_t user) {
  hold_back_outbox();
  ++shadows_[user];
  dispatcher_.shadow_lost(user);
}

void Courier::hold_back_outbox() {
  for (auto& entry : std::exchange(context_.outbox.shadows, {})) {
    after_commit([this, user = entry.first, shadow = shadows_[entry.first], message = std::move(entry.second)] {
      if (shadow == shadows_[user] || said_once(message)) handlers_.to_shadow(user, message);
    });
  }
  for (auto& entry : std::exchange(context_.outbox.workstations, {})) {
    after_commit([this, host = entry.first, link = links_[entry.first], message = std::move(entry.second)] {
      if (link == links_[host]) handlers_.to_workstation(host, message);
    });
  }
}

void Courier::end_turn(bool may_commit) {
  for (const auto& [host, message] : std::exchange(context_.outbox.echoes, {})) handlers_.to_workstation(host, message);
  hold_back_outbox();
  if (committing_ || !may_commit) return;
  queue_.save();
  after_this_ = std::exchange(after_next_, {});
  if (context_.changes.empty()) return committed();
  committing_ = true;
  handlers_.commit(std::exchange(context_.changes, {}));
}

void Courier::committed() {
  committing_ = false;
  for (const auto& callback : std::exchange(after_this_, {})) callback();
}

}  // namespace gleaner::schedd
