#include "shadow/transfer/saved_files.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "shadow/transfer/staging.h"

namespace gleaner::shadow {
namespace {

constexpr std::string_view kFolder = "saved.1";
constexpr std::string_view kPartial = "partial";

Diagnostic unsaved(const Diagnostic& why) {
  return {.cause = "cannot keep the job's checkpoint files on the submit host: " + why.cause,
          .remedy = "make room in Gleaner's spool folder, then release the job",
          .code = why.code};
}

void discard(const std::string& path) {
  if (const Status removed = remove_tree(path); !removed) log::warning("{}", one_line(removed.error()));
}

}  // namespace

std::string SavedFiles::dir() const { return join_path(job_spool_, kFolder); }

Result<std::string> SavedFiles::newest() const {
  if (!path_exists(job_spool_)) return std::string();
  TRY_ASSIGN(const auto stores, list_dir(job_spool_));
  for (const std::string& name : stores) {
    if (name.starts_with("saved.") && name != kFolder) {
      return Diagnostic{.cause = join_path(job_spool_, name) + " was written by a newer Gleaner",
                        .remedy = "upgrade Gleaner on the submit host",
                        .code = ENOTSUP};
    }
  }
  if (!path_exists(dir())) return std::string();
  TRY_ASSIGN(auto sets, list_dir(dir()));
  std::erase(sets, kPartial);
  return sets.empty() ? std::string() : join_path(dir(), sets.back());
}

Status SavedFiles::put(const pb::Put& request) {
  const std::string set = fmt::format("{:010}.{:010}", run_, request.save());
  if (path_exists(join_path(dir(), set))) return request.finish() ? sync_dir(dir()) : Status();

  const std::string partial = join_path(dir(), kPartial);
  const auto store = [&]() -> Status {
    if (request.begin()) {
      TRY(remove_tree(partial));
      TRY(make_dirs_durably(partial, 0700));
    } else if (!path_exists(partial)) {
      return system_error("find the first of them", ESTALE);
    }
    for (const pb::Piece& piece : request.pieces()) {
      if (!is_path_beneath(piece.path())) return system_error("keep " + printable(piece.path()), EINVAL);
      TRY(write_piece(partial, piece.path(), piece, true));
    }
    return request.finish() ? commit(set) : Status();
  };
  const Status stored = store();
  if (stored) return {};
  drop_partial();  // So that no later request can commit the rest.
  return unsaved(stored.error());
}

Status SavedFiles::commit(const std::string& set) {
  const std::string partial = join_path(dir(), kPartial);
  TRY(sync_tree(partial));
  if (std::rename(partial.c_str(), join_path(dir(), set).c_str()) != 0) return system_error("rename " + partial);
  TRY(sync_dir(dir()));
  TRY_ASSIGN(const auto sets, list_dir(dir()));
  for (const std::string& other : sets) {
    if (other < set) discard(join_path(dir(), other));
  }
  return {};
}

void SavedFiles::drop_partial() { discard(join_path(dir(), kPartial)); }

}  // namespace gleaner::shadow
