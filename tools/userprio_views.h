// tools/userprio_views.h: condor_userprio's tables, in HTCondor's layouts.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/listing.h"

namespace gleaner::tools {

// Of Accounting ads. They are those of the submitters that have been active `since` then.
void show_priorities(std::vector<classad::ClassAd> ads, const Arguments& arguments, UnixTime since, const Page& page);
// Of Claim ads.
void show_claims(const std::string& submitter, std::span<const classad::ClassAd> claims, const Page& page);

}  // namespace gleaner::tools
