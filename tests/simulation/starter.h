// tests/simulation/starter.h: a model of one run: it fetches its input, computes, stages its output and reports.
#pragma once

#include "startd/claims.h"
#include "tests/simulation/submit_host.h"

namespace gleaner::simulation {

// How long a job computes.
inline const classad::Name kMilliseconds{"Milliseconds"};

class Starter {
 public:
  Starter(Host& host, SubmitHost& home, const startd::StartRun& start, bool fails,
          std::function<void(pb::Report)> report);
  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;
  ~Starter() { home_.ledger.stopped(request_.part); }

  void order(pb::Order order);
  void cue(const pb::Cue& cue);
  // Whether it still uses its slot.
  bool ended() const { return stage_ == Stage::ended; }
  const classad::ClassAd& slot() const { return slot_; }

 private:
  enum class Stage { fetching, ready, computing, frozen, leaving, dying, ended };

  void ask_shadow(bool stages, const Callback& then, Duration pause = 100ms);
  void fetched();
  void execute();
  void compute();
  void exit();
  void vacate(bool keeps_work);
  void send_home(pb::RunEnd::Kind kind, const std::string& output);
  void end(pb::RunEnd::Kind kind, const std::string& staged = {});

  Host& host_;
  SubmitHost& home_;
  Request request_;
  classad::ClassAd slot_;
  Duration work_;
  bool is_node_;
  std::function<void(pb::Report)> report_;
  Stage stage_ = Stage::fetching;
  Timers next_step_;
};

}  // namespace gleaner::simulation
