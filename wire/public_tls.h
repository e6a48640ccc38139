// wire/public_tls.h: TLS for callers from outside the pool, such as browsers. They show no certificate.
#pragma once

#include <functional>
#include <string>

#include "wire/stream.h"

namespace gleaner::wire {

using StreamMaker = std::function<StreamPtr(Fd socket)>;

// Both files are PEM. The first holds the server's certificate and then those that lead to its authority.
Result<StreamMaker> public_server_streams(const std::string& certificate_file, const std::string& key_file);

}  // namespace gleaner::wire
