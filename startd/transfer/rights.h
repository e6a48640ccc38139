// startd/transfer/rights.h: lets one thread open files as a job's user would.
#pragma once

#include "base/account.h"

namespace gleaner::startd {

// Changes the calling thread's ids for good, so call it on a thread made for the purpose. Does nothing without root.
Status take_rights_of(const Account& user);

}  // namespace gleaner::startd
