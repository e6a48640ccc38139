// simulator/run.h: a model of a starter and its job, which computes, is frozen, checkpoints, and ends or leaves.
#pragma once

#include "simulator/submit_host.h"
#include "startd/claims.h"

namespace gleaner::simulator {

inline const std::string kPlatform = "simulated";

class Run {
 public:
  // `report` must only take note.
  Run(Site& site, SubmitHost& home, startd::StartRun start, std::function<void(pb::Report)> report);

  void order(pb::Order order);
  void cue(const pb::Cue& cue);
  void close_books();

  const std::string& slot_name() const { return slot_name_; }
  // All of its slot's, unless it is frozen or has ended.
  double busy_cores() const { return doing() == Doing::nothing ? 0 : cores_; }

 private:
  enum class Stage { gathering, resuming, executing, dumping, ended };
  enum class Doing { nothing, computing, checkpointing };

  Doing doing() const;
  void account();
  void proceed();
  void next_stage();
  void dump();
  void stored();
  void finish();
  void end(pb::RunEnd::Kind kind, bool checkpointed = false);
  void book(std::vector<Stretch>& stretches, Series& pool, Series* own);

  Site& site_;
  startd::StartRun start_;
  std::function<void(pb::Report)> report_;
  std::shared_ptr<Work> work_;
  std::string slot_name_;
  double cores_, gib_;
  bool standard_;

  Stage stage_ = Stage::resuming;
  bool suspended_ = false, said_suspended_ = false, leaving_ = false;
  bool dumped_to_leave_ = false;
  Duration began_, accounted_until_;
  Duration done_{}, dumped_{};                  // Of the job's runtime.
  std::vector<Stretch> unsaved_, being_saved_;  // When it computed.
  Alarm next_stage_;
  Transfer download_, upload_;
};

}  // namespace gleaner::simulator
