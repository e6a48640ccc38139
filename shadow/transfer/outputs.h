// shadow/transfer/outputs.h: stages a run's outputs beside their destinations, and renames them into place.
// Each destination has one staged file or folder, whose name follows from the run. A link that the job's ad names is
// followed; none beneath it is. Event logs, devices, FIFOs and Gleaner's own files are never replaced.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "shadow/places.h"
#include "shadow/transfer/destinations.h"

namespace gleaner::shadow {

class OutputStager {
 public:
  OutputStager(const classad::ClassAd& job, const job::RunId& run, const Places& places)
      : job_(job), run_(run), places_(places) {}

  Status put(const pb::Piece& piece);
  // Makes all that is staged or streamed durable, and lists what is staged.
  Status sync(pb::StagedOutputs& staged);
  // An output that can't be put in place is left under its staged name, which the failure gives.
  Status settle(const pb::StagedOutputs& staged, bool clean);

 private:
  struct Site {
    std::string target;  // The destination's real path.
    std::string staged;
    bool device = false;         // Such as /dev/null: written directly.
    std::optional<mode_t> mode;  // Of the file that is there now.
  };

  const Destinations& destinations();
  Result<const Site*> site_of(std::uint32_t index);
  Status store(std::uint32_t index, const std::string& path, const pb::Piece& piece);
  Status install(std::uint32_t index, std::set<std::string>& changed_dirs);
  Status merge(const std::string& staged, const std::string& target, std::set<std::string>& changed_dirs) const;
  bool is_event_log(const std::string& path) const;

  const classad::ClassAd& job_;
  job::RunId run_;
  const Places& places_;
  std::unique_ptr<Destinations> destinations_;
  std::map<std::uint32_t, Site> sites_;
  std::set<std::uint32_t> synced_;  // By this object, and not yet settled.
};

}  // namespace gleaner::shadow
