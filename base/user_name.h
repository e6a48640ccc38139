// base/user_name.h: a user's name alone. An Account has their groups too, which a directory server can be slow to give.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace gleaner {

std::optional<std::string> name_of_user(uid_t uid);

}  // namespace gleaner
