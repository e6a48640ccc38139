// job/file_checks.h: what submission asks of the file system, with recent answers kept, as jobs mostly share files.
// Paths are absolute.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "base/result.h"

namespace gleaner::job {

class FileChecks {
 public:
  // Refuses what no machine could run. `shown` is its name in messages.
  Status check_program(const std::string& path, const std::string& shown, bool needs_execute_bit);
  Status check_folder(const std::string& path);
  Status check_readable(const std::string& path);
  // Neither creates nor empties the file.
  Status check_writable(const std::string& path);
  Status create_log(const std::string& path);
  // Of a file, or of all the files under a folder. 0 if it can't be read.
  std::int64_t size_in_kib(const std::string& path);

 private:
  template <class Check>
  Status once(char kind, const std::string& path, Check check);

  std::unordered_set<std::string> passed_;
  std::unordered_map<std::string, std::int64_t> sizes_;
};

}  // namespace gleaner::job
