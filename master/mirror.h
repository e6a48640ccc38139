// master/mirror.h: copies a folder that others may be changing, with its owners, modes and times.
// Safe on a tree that a user controls: it follows no link, and a copy belongs to its owner only once it is whole.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"

namespace gleaner::master {

inline constexpr int kMaxMirrorDepth = 200;

// Whether an entry of the top folder is the caller's to deal with.
using Exempt = std::function<bool(const std::string& name)>;

// Makes `to` like `from`, copying only what differs. Returns whether any name had come or gone since the last time.
// Only folders, files and symbolic links are copied. Nobody else may be able to reach `to`.
Result<bool> mirror(const std::string& from, const std::string& to, const Exempt& exempt = nullptr);

}  // namespace gleaner::master
