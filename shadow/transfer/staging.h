// shadow/transfer/staging.h: writing a workstation's pieces into a tree of plain files and folders, and syncing it.
#pragma once

#include <string>

#include "base/result.h"
#include "wire/transfer.pb.h"

namespace gleaner::shadow {

// Names that begin so are staged outputs. They are never inputs, nor replaced by outputs.
inline constexpr std::string_view kStagedPrefix = ".gleaner-staged-";

// Writes to `path` beneath the folder `dir`, through no link, making the folders on the way. A file that fails is
// deleted. Fails with ESTALE if the file's earlier parts are not there.
Status write_piece(const std::string& dir, const std::string& path, const pb::Piece& piece, bool keep_time);

// Syncs a file, or a folder and all that is in it.
Status sync_tree(const std::string& path);
// Syncs all of the file system that holds a folder.
Status sync_file_system(const std::string& path);

// Like make_dirs, and the new folders survive a power cut.
Status make_dirs_durably(const std::string& path, mode_t mode);

}  // namespace gleaner::shadow
