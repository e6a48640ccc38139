// dagman/reporter.h: writes the files that are for people: FILE.dagman.out, the node status file and the DOT file.
// A failure to write one is told on standard error, and does not stop the DAG.
#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "dagman/options.h"

namespace gleaner::dagman {

class Logbook {
 public:
  explicit Logbook(const std::string& path);
  Logbook(const Logbook&) = delete;
  Logbook& operator=(const Logbook&) = delete;
  ~Logbook() { flush(); }

  void write(std::string_view line);
  void warn(const Diagnostic& problem) { complain("Warning", problem); }
  void error(const Diagnostic& problem) { complain("ERROR", problem); }
  void flush();

 private:
  void complain(std::string_view severity, const Diagnostic& problem);

  Fd file_;
  std::string pending_, stamp_;
  UnixTime stamped_ = 0;
};

class StateFiles {
 public:
  // All must outlive this.
  StateFiles(const Options& options, const Dag& dag, const Engine& engine, Logbook& logbook)
      : options_(options), dag_(dag), engine_(engine), logbook_(logbook) {}

  void changed() { stale_ = true; }
  // When they should next be written. A large DAG's are written less often.
  std::optional<Time> due() const;
  void write();

 private:
  Status write_dot_file();

  const Options& options_;
  const Dag& dag_;
  const Engine& engine_;
  Logbook& logbook_;
  bool stale_ = true, warned_ = false;
  int dot_files_ = 0;
  Time not_before_;
};

}  // namespace gleaner::dagman
