// shadow/transfer/inputs.h: lists and reads a job's declared inputs, and nothing else.
// A link to a file is sent as that file. A link to a folder is followed only if the job's ad names it.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/fd.h"
#include "classad/classad.h"
#include "shadow/places.h"
#include "shadow/transfer/saved_files.h"

namespace gleaner::shadow {

inline constexpr std::size_t kMaxInputFiles = 1'000'000;

class InputSender {
 public:
  InputSender(const classad::ClassAd& job, const Places& places, const SavedFiles& saved)
      : job_(job), places_(places), saved_(saved) {}

  Result<pb::Inputs> list(const pb::ListInputs& request);
  Result<std::string> read(const pb::ReadInput& request);

 private:
  enum class Role : std::uint8_t { file, jar, standard_input, executable, saved };
  struct Item {
    Role role;
    std::string source;  // A path or a URL.
    std::string name;    // In the scratch folder. Empty: a folder's contents go at the top.
  };
  struct Entry {
    std::uint32_t item;
    pb::InputFile::Kind kind;
    std::string path;  // Beneath the item.
    std::string name;
    mode_t mode;
  };

  Status find_items();
  Status find_entries();
  Status walk(std::uint32_t item, const std::string& path);
  Result<Fd> open_source(std::uint32_t item, const std::string& path, struct stat& info) const;
  Status describe(const Entry& entry, std::uint64_t cache_bytes, pb::InputFile& file) const;
  Diagnostic unreadable(std::uint32_t item, const std::string& path, int code, std::string_view why = {}) const;

  const classad::ClassAd& job_;
  const Places& places_;
  const SavedFiles& saved_;
  std::vector<Item> items_;
  // Only between a listing's first page and its last.
  std::vector<Entry> entries_;
  std::string listing_;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace gleaner::shadow
