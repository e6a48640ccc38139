// schedd/courier.h: holds back what the state machines have said until what they changed is on disk.
// One commit is under way at a time, and all that happens meanwhile shares the next. No I/O here.
#pragma once

#include <functional>
#include <map>

#include "schedd/dispatcher.h"

namespace gleaner::schedd {

class Courier {
 public:
  struct Handlers {
    std::function<void(const std::string& host, const pb::ToWorkstation&)> to_workstation;  // If it has a link.
    std::function<void(uid_t user, const pb::ToShadow&)> to_shadow;
    std::function<void(Transaction)> commit;  // Call committed() later, when it is on disk.
  };

  Courier(Queue& queue, Dispatcher& dispatcher, Context& context, Handlers handlers)
      : queue_(queue), dispatcher_(dispatcher), context_(context), handlers_(std::move(handlers)) {}

  // What was meant for an earlier link or shadow never reaches the next, which is brought up to date in other ways.
  // Links are numbered from 1 as they are accepted. False if the host has opened a later one: this one's handshake was
  // held up on its way, and what it goes on to say is out of date.
  [[nodiscard]] bool link_opened(const std::string& host, std::uint64_t link);
  void shadow_lost(uid_t user);

  // Calls back once every change so far is on disk, and end_turn() has been called.
  void after_commit(std::function<void()> callback) { after_next_.push_back(std::move(callback)); }
  // Takes the context's changes, and its messages to workstations and shadows.
  // Without `may_commit`, they wait to share a later turn's commit.
  void end_turn(bool may_commit = true);
  // Another turn should follow.
  void committed();
  bool committing() const { return committing_; }
  // Both are about the next commit.
  bool has_changes() const { return queue_.has_unsaved() || !context_.changes.empty(); }
  bool holds_up_messages() const {
    return !after_next_.empty() || !context_.outbox.shadows.empty() || !context_.outbox.workstations.empty();
  }

 private:
  void hold_back_outbox();

  Queue& queue_;
  Dispatcher& dispatcher_;
  Context& context_;
  Handlers handlers_;
  std::map<std::string, std::uint64_t> links_;  // The latest that each host has opened.
  std::map<uid_t, std::uint64_t> shadows_;      // How many each user has lost.
  std::vector<std::function<void()>> after_next_, after_this_;
  bool committing_ = false;
};

}  // namespace gleaner::schedd
