#include "negotiator/tally.h"

namespace gleaner::negotiator {
namespace {

template <class Map>
typename Map::mapped_type counted_in(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

}  // namespace

void Tally::add(const job::Charge& charge, std::int64_t count) {
  const std::string login = login_of(charge.user);
  for (const auto& [uses, name] : {std::pair{&users_, &login}, {&submitters_, &charge.submitter}}) {
    const auto use = uses->try_emplace(*name).first;
    use->second.add(charge, count);
    if (use->second.jobs == 0) uses->erase(use);
  }
  for (const auto& [name, each] : charge.licences) {
    Licence& licence = licences_[name];
    licence.count += each * static_cast<double>(count);
    if ((licence.jobs += count) == 0) licences_.erase(name);
  }
}

Use Tally::of_user(const std::string& user) const { return counted_in(users_, login_of(user)); }
Use Tally::of_submitter(const std::string& submitter) const { return counted_in(submitters_, submitter); }
double Tally::of_licence(const std::string& name) const { return counted_in(licences_, name).count; }

}  // namespace gleaner::negotiator
