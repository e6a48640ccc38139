// web/site.h: which requests are meant for this server, and the dashboard's files.
// The server sets no cookie: a browser would send it to every port of this machine, and on any other site's behalf.
#pragma once

#include <string>

#include "web/response.h"

namespace gleaner::web {

struct Site {
  bool has_tls = false;
  std::string url;  // As users know it, such as https://pool.example.org, with no path.
  std::string pages;

  // Refuses what another site's page sends, even one whose name has been pointed at this machine.
  Status check_sender(const Request& request) const;
  Result<Response> page(const std::string& path) const;
};

// A name or an address, without a port.
bool is_loopback(std::string_view host);

}  // namespace gleaner::web
