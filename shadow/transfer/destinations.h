// shadow/transfer/destinations.h: where a job's ad says that its outputs go. No I/O here.
// The list's order is a stored format, since a run's staged files are named by their place in it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "classad/classad.h"
#include "wire/transfer.pb.h"

namespace gleaner::shadow {

struct Destination {
  enum class Kind : std::uint8_t {
    unused,
    standard_stream,
    streamed,   // Written in place as it comes, and never staged.
    top_level,  // Iwd, for the new files of a job that lists no outputs.
    listed,
    remapped,
  };
  Kind kind = Kind::unused;
  std::string path;
  std::string file_name;     // If set, a file that finds a folder at `path` goes inside it, under this name.
  bool make_folder = false;  // `path` itself is a folder to make.
  bool make_parents = false;
};

// A home folder's dot-files decide what runs at its user's next login, so only the job's ad may name one. Whether
// `path`, which the workstation chose, leads from the destination `target` to or into one. The others are real paths.
bool reaches_dot_file(const std::string& target, const std::string& path, const std::string& home);

class Destinations {
 public:
  explicit Destinations(const classad::ClassAd& job);

  const std::vector<Destination>& all() const { return all_; }

  struct Target {
    std::uint32_t destination = 0;
    std::string path;  // Beneath it, or empty.
  };
  // Refuses a piece that is none of the job's outputs.
  Result<Target> locate(const pb::Piece& piece) const;

 private:
  struct Listed {
    std::string in_scratch;
    std::string in_iwd;  // Empty for a folder whose contents go at the top.
  };
  std::optional<Target> remap(const std::string& name) const;

  std::vector<Destination> all_;
  std::vector<Listed> listed_;
  std::map<std::string, std::uint32_t> remaps_;
};

}  // namespace gleaner::shadow
