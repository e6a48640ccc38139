#include "schedd/actions.h"

#include <fmt/core.h>

#include <algorithm>

#include "classad/codec.h"
#include "schedd/runs.h"
#include "wire/convert.h"

namespace gleaner::schedd {
namespace {

// Its program has ended and the end is accepted: holding it now would run it twice.
bool is_finishing(const Job& job) {
  return job.settling() && !job.run->abandoned() && job.run->end().kind() == pb::RunEnd::EXITED;
}

Result<classad::ClassAd> edits_of(const pb::Act& request) {
  TRY_ASSIGN(classad::ClassAd edits, wire::decode_ad(request.attributes()));
  if (classad::encode(edits).size() > kMaxJobAdBytes)
    return Diagnostic{"the new value is too large", "pass it in a file"};
  for (const classad::Attribute& edit : edits) {
    if (edit.name == attr::kJobStatus) {
      return Diagnostic{"JobStatus can't be edited", "use condor_hold, condor_release or condor_rm"};
    }
    if (edit.name == attr::kAccountingGroup && edit.expr.kind() != classad::Expr::Kind::literal) {
      return Diagnostic{"AccountingGroup must be a string", R"(write it in quotes, as in '"physics.ann"')"};
    }
    if (is_identity(edit.name) || edit.name == attr::kJobUniverse || edit.name == attr::kJobMaterializeLimit ||
        edit.name == attr::kJobMaterializeMaxIdle) {
      return Diagnostic{fmt::format("{} can't be changed once a job is queued", edit.name.text()), "submit a new job"};
    }
  }
  return edits;
}

}  // namespace

bool may_change(const Caller& caller, const Job& job, const Settings& settings) {
  return caller.uid == job.cluster->user || is_super_user(caller, settings);
}

Result<Action> Action::of(const Caller& caller, const pb::Act& request, Queue& queue, Context& context) {
  if (request.action() == pb::Act::UNKNOWN || !pb::Act::Action_IsValid(request.action())) {
    return Diagnostic{"this schedd does not know that action", "upgrade Gleaner on the submit host"};
  }
  TRY_ASSIGN(Selection selection, Selection::from(request.selection()));
  TRY_ASSIGN(classad::ClassAd edits, edits_of(request));
  if (edits.contains(attr::kAccountingGroup)) TRY(queue.check_move(caller, selection, account_of(edits)));
  return Action(caller, request, std::move(selection), std::move(edits), queue, context);
}

Action::Action(Caller caller, pb::Act request, Selection selection, classad::ClassAd edits, Queue& queue,
               Context& context)
    : caller_(std::move(caller)),
      request_(std::move(request)),
      selection_(std::move(selection)),
      edits_(std::move(edits)),
      queue_(queue),
      context_(context) {}

std::optional<pb::Acted> Action::proceed() {
  const classad::FixedTime fixed(context_.now.wall);
  const std::optional<JobId> rest = queue_.scan(selection_, next_job_, [this](Job& job) {
    visit(job);
    return true;
  });
  if (rest) {
    next_job_ = *rest;
    return std::nullopt;
  }
  // `condor_rm X; condor_rm -forcex X` is a common idiom, and here the job has usually left in between.
  const auto& ids = request_.selection().ids();
  const bool none_found = acted_.ByteSizeLong() == 0;
  if (request_.action() == pb::Act::FORCE_REMOVE && none_found && ids.size() == 1 &&
      queue_.was_issued(ids[0].cluster())) {
    acted_.set_done(1);
  }
  return acted_;
}

void Action::visit(Job& job) {
  const bool allowed = may_change(caller_, job, context_.settings);
  if (job.dormant) {
    // Users can't see it, but what they do to its whole cluster must reach it.
    if (allowed && request_.action() == pb::Act::REMOVE) queue_.drop(job);
    if (allowed && (request_.action() == pb::Act::EDIT || request_.action() == pb::Act::ADD_PRIORITY)) apply(job);
  } else if (!allowed) {
    acted_.set_denied(acted_.denied() + 1);
  } else if (const Outcome outcome = apply(job); outcome == Outcome::done) {
    acted_.set_done(acted_.done() + 1);
  } else if (outcome == Outcome::already) {
    acted_.set_already(acted_.already() + 1);
  } else {
    acted_.set_wrong_state(acted_.wrong_state() + 1);
  }
}

Action::Outcome Action::apply(Job& job) {
  switch (request_.action()) {
    case pb::Act::HOLD:
      return hold(job);
    case pb::Act::RELEASE:
      if (job.status != JobStatus::held) return Outcome::wrong_state;
      queue_.release(job, reason("condor_release"));
      return Outcome::done;
    case pb::Act::REMOVE:
      if (job.status == JobStatus::removed) return Outcome::already;
      queue_.remove(job, reason("condor_rm"));
      return Outcome::done;
    case pb::Act::FORCE_REMOVE:
      if (job.status != JobStatus::removed) return Outcome::wrong_state;
      if (job.run) Runs(queue_, context_).cut_off(job);
      queue_.drop(job);
      return Outcome::done;
    case pb::Act::EDIT:
      return edit(job, edits_);
    case pb::Act::ADD_PRIORITY: {
      const auto priority = std::clamp<std::int64_t>(job.ad.get_int(attr::kJobPrio).value_or(0), INT32_MIN, INT32_MAX);
      return edit(job, classad::ClassAd({{attr::kJobPrio, classad::Expr::of(priority + request_.number())}}));
    }
    default:
      return job.executing() && !job.settling() ? order(job) : Outcome::wrong_state;
  }
}

Action::Outcome Action::hold(Job& job) {
  if (job.status == JobStatus::held) return Outcome::already;
  if (job.status == JobStatus::removed || job.status == JobStatus::completed || is_finishing(job)) {
    return Outcome::wrong_state;
  }
  queue_.hold(job, {HoldCode::user_request, request_.number(), reason("condor_hold")});
  return Outcome::done;
}

Action::Outcome Action::edit(Job& job, const classad::ClassAd& edits) {
  classad::ClassAd edited = job.ad;
  edited.update(edits);
  if (classad::encode(edited).size() > kMaxJobAdBytes) return Outcome::wrong_state;
  if (job.run) Runs::keep_given_values(job, edits);
  job.not_before = 0;
  queue_.replace_ad(job, std::move(edited));
  return Outcome::done;
}

Action::Outcome Action::order(Job& job) {
  const bool suspended = job.run->order() == pb::ORDER_SUSPEND;
  switch (request_.action()) {
    case pb::Act::SUSPEND:
      if (suspended) return Outcome::already;
      if (job.run->order() >= pb::ORDER_VACATE) return Outcome::wrong_state;
      queue_.order(job, pb::ORDER_SUSPEND);
      break;
    case pb::Act::CONTINUE:
      if (!suspended) return job.status == JobStatus::running ? Outcome::already : Outcome::wrong_state;
      queue_.order(job, pb::ORDER_CONTINUE);
      break;
    case pb::Act::CHECKPOINT:
      if (job.universe() != Universe::standard) return Outcome::wrong_state;
      queue_.order(job, pb::ORDER_CHECKPOINT);
      break;
    default:
      job.ad.set(attr::kVacateReason, reason("condor_vacate_job"));
      queue_.order(job, request_.action() == pb::Act::VACATE ? pb::ORDER_VACATE : pb::ORDER_KILL);
  }
  return Outcome::done;
}

std::string Action::reason(std::string_view tool) const {
  if (request_.reason().empty()) return fmt::format("via {} (by user {})", tool, caller_.name);
  return fmt::format("{} (by user {})", bounded(request_.reason()), caller_.name);
}

}  // namespace gleaner::schedd
