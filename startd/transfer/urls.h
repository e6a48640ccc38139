// startd/transfer/urls.h: fetches an input from its URL, as the job's user. curl does all but file: URLs.
#pragma once

#include "startd/transfer/session.h"

namespace gleaner::startd {

Status fetch_url(TransferSession& session, const std::string& url, int target);

}  // namespace gleaner::startd
