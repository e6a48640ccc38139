// negotiator/tally.h: how much is running, or on its way to a slot, counted in each way that a policy asks for.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "job/charge.h"

namespace gleaner::negotiator {

struct Use {
  std::int64_t jobs = 0, cores = 0, gpus = 0;

  void add(const job::Charge& charge, std::int64_t count) {
    jobs += count;
    cores += count * charge.cores;
    gpus += count * charge.gpus;
  }
};

// Submit hosts have a UID_DOMAIN each unless they are given one, and a second host must not double a user's caps.
inline std::string login_of(const std::string& user) { return user.substr(0, user.rfind('@')); }

class Tally {
 public:
  void add(const job::Charge& charge, std::int64_t count);

  Use of_user(const std::string& user) const;
  Use of_submitter(const std::string& submitter) const;
  double of_licence(const std::string& name) const;
  const std::unordered_map<std::string, Use>& submitters() const { return submitters_; }

 private:
  struct Licence {
    std::int64_t jobs = 0;
    double count = 0;
  };

  std::unordered_map<std::string, Use> users_, submitters_;
  std::unordered_map<std::string, Licence> licences_;
};

}  // namespace gleaner::negotiator
