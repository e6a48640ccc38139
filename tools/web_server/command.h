// tools/web_server/command.h: what `gleaner web` does. tools/web.cpp describes its options.
#pragma once

#include "config/config.h"
#include "tools/tool.h"
#include "web/tokens.pb.h"

namespace gleaner::tools::web_server {

Status run_command(const Arguments& arguments);

// Prints the link that `link_request` asks for once the server is ready, and serves until a signal ends it.
Status serve(const config::Config& config, const Arguments& arguments, const pb::ToWeb& link_request);

std::string sign_in_link(const pb::FromWeb& issued);

}  // namespace gleaner::tools::web_server
