// schedd/actions.h: condor_hold, condor_rm, condor_qedit and their kin, as changes to the queue.
#pragma once

#include "schedd/queue.h"

namespace gleaner::schedd {

// Root and QUEUE_SUPER_USERS may change any job; anyone else, their own.
bool may_change(const Caller& caller, const Job& job, const Settings& settings);

class Action {
 public:
  static Result<Action> of(const Caller& caller, const pb::Act& request, Queue& queue, Context& context);

  // Acts on as many jobs as this turn allows. Gives the outcome once it has been through them all.
  std::optional<pb::Acted> proceed();

 private:
  enum class Outcome { done, already, wrong_state };

  Action(Caller caller, pb::Act request, Selection selection, classad::ClassAd edits, Queue& queue, Context& context);
  void visit(Job& job);
  Outcome apply(Job& job);
  Outcome hold(Job& job);
  Outcome edit(Job& job, const classad::ClassAd& edits);
  Outcome order(Job& job);
  std::string reason(std::string_view tool) const;

  Caller caller_;
  pb::Act request_;
  Selection selection_;
  classad::ClassAd edits_;
  Queue& queue_;
  Context& context_;
  JobId next_job_;
  pb::Acted acted_;
};

}  // namespace gleaner::schedd
