// master/joining.h: a newcomer's side of wire/enrol.proto.
#pragma once

#include <string>

#include "wire/enrol.pb.h"
#include "wire/identity.h"
#include "wire/sockets.h"

namespace gleaner::master {

struct Admission {
  wire::Credentials credentials;
  wire::Address manager;          // The token's address that answered.
  std::string own_ip, seen_from;  // They differ behind NAT.
};

// Asks the manager to certify the key in `credentials_dir`, which is made if need be, and stores the answer there.
// A token that is no longer good fails with EKEYEXPIRED.
Result<Admission> ask_to_join(const pb::Token& token, const std::string& name, const std::string& credentials_dir);

}  // namespace gleaner::master
