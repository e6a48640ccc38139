// startd/transfer/sender.h: sends files and folders of the scratch folder to the shadow, many to a request.
// A file that the job is to blame for, or that the submit host refuses, does not stop the others.
#pragma once

#include <sys/stat.h>

#include <deque>
#include <optional>
#include <string>

#include "startd/transfer/session.h"

namespace gleaner::startd {

// A file or folder in the scratch folder, found without opening it for reading.
struct ScratchEntry {
  Fd handle;
  struct stat info{};
};
// Follows links that stay in the scratch folder. Fails with EXDEV for one that leaves it.
Result<ScratchEntry> find_in_scratch(const TransferSetup& setup, const std::string& path);

class PieceSender {
 public:
  // `save` is as in pb::Put. `boot` is what the shadow has said of earlier pieces that these depend on.
  PieceSender(TransferSession& session, std::uint32_t save, std::string boot = {});
  PieceSender(const PieceSender&) = delete;
  PieceSender& operator=(const PieceSender&) = delete;
  ~PieceSender();

  // These fail only if the whole transfer must stop. `label` has the origin, item and path of the first piece.
  Status send_tree(const std::string& path, pb::Piece label);
  Status send_range(int file, std::uint64_t from, const struct stat& info, pb::Piece label);
  // Waits until the shadow has everything.
  Status flush();
  // Gives the staged outputs. Saved files are committed only if there was no problem.
  Result<std::string> finish();

  // From here on, files that would bring the total over this are left out.
  void limit_to(std::int64_t megabytes) { limit_mb_ = megabytes; }
  bool too_large() const { return too_large_; }
  bool is_untouched() const { return !begun_ && batch_bytes_ == 0; }
  const std::optional<Diagnostic>& problem() const { return problem_; }  // The first.
  const std::string& boot() const { return boot_; }

 private:
  Status send_entry(const std::string& path, const ScratchEntry& entry, pb::Piece label);
  Status add(pb::Piece piece);
  Status transmit();
  Status collect();
  void blame(const std::string& path, int code, std::string_view why = {});

  TransferSession& session_;
  const std::uint32_t save_;
  std::string boot_;
  pb::TransferRequest batch_;
  std::size_t batch_bytes_ = 0;
  bool begun_ = false;
  std::deque<wire::ShadowCalls::Ticket> tickets_;
  std::string staged_outputs_;
  std::optional<Diagnostic> problem_;
  std::int64_t limit_mb_ = -1;
  double limited_bytes_ = 0;
  bool too_large_ = false;
};

}  // namespace gleaner::startd
