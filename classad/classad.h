// classad/classad.h: an ad, which maps names to expressions, and evaluation.
// An ad is a plain value: any number of threads may read one that nobody changes.
// Evaluation always ends. One that passes a bound of classad/bounds.h, or that is circular, gives `error`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "classad/expr.h"
#include "classad/name.h"
#include "classad/value.h"

namespace gleaner::classad {

struct Attribute {
  Name name;
  Expr expr;
  bool operator==(const Attribute&) const = default;
};

class ClassAd {
 public:
  using const_iterator = std::vector<Attribute>::const_iterator;

  ClassAd() = default;
  // The quick way to make a large ad. Of two attributes with one name, the later wins.
  explicit ClassAd(std::vector<Attribute> attributes);

  // An attribute that is already there keeps the spelling of its name.
  void set(Name name, Expr expr);
  template <std::integral T>
  void set(Name name, T value) {
    set(std::move(name), Expr::of(value));
  }
  void set(Name name, double value) { set(std::move(name), Expr::of(value)); }
  void set(Name name, const char* value) { set(std::move(name), Expr::of(value)); }
  void set(Name name, std::string_view value) { set(std::move(name), Expr::of(value)); }
  void set(Name name, const std::string& value) { set(std::move(name), Expr::of(value)); }
  void set(Name name, const Value& value) { set(std::move(name), Expr::of(value)); }

  // Removes an own attribute, which uncovers the parent's. False if there was none.
  bool erase(const Name& name);
  // Sets each of `other`'s own attributes.
  void update(const ClassAd& other);
  // Gives back the room that set() keeps spare.
  void shrink_to_fit() { attributes_.shrink_to_fit(); }

  // Looks in this ad, then along its chain. The pointer is valid until that ad changes.
  const Expr* find(const Name& name) const;
  const Expr* find_own(const Name& name) const;
  // Starts to fetch from memory where these own attributes would be, and does not wait. For a walk over many ads.
  void prefetch(std::span<const Name> names) const;
  bool contains(const Name& name) const { return find(name) != nullptr; }

  // Own attributes only, in the order of Name's <=>.
  const_iterator begin() const { return attributes_.begin(); }
  const_iterator end() const { return attributes_.end(); }
  std::size_t size() const { return attributes_.size(); }
  bool empty() const { return attributes_.empty(); }

  // The parent supplies the attributes that this ad lacks, as a cluster's ad does for its jobs.
  void chain_to(std::shared_ptr<const ClassAd> parent) { parent_ = std::move(parent); }
  const std::shared_ptr<const ClassAd>& parent() const { return parent_; }
  // An unchained ad with all that find() can see.
  ClassAd flattened() const;

  // Undefined if this ad has no such attribute.
  Value evaluate(const Name& name, const ClassAd* target = nullptr) const;
  std::optional<bool> get_bool(const Name& name, const ClassAd* target = nullptr) const;
  std::optional<std::int64_t> get_int(const Name& name, const ClassAd* target = nullptr) const;
  std::optional<double> get_real(const Name& name, const ClassAd* target = nullptr) const;
  std::optional<std::string> get_string(const Name& name, const ClassAd* target = nullptr) const;

  // Own attributes are equal, and so are the parents.
  bool operator==(const ClassAd& other) const;

 private:
  std::vector<Attribute> attributes_;  // Sorted by name.
  std::shared_ptr<const ClassAd> parent_;
};

// A list in the result has its items evaluated too. A nested ad comes back as it was written.
Value evaluate(const Expr& expr, const ClassAd& my, const ClassAd* target = nullptr);

// Whether it evaluates to true or to a number other than zero.
bool holds(const Expr& expr, const ClassAd& my, const ClassAd* target = nullptr);

// [ a = 1; b = 2 ], in alphabetical order, with the chain's attributes.
std::string to_string(const ClassAd& ad);

// While one lives, time() and CurrentTime give this Unix time on this thread. They nest.
class FixedTime {
 public:
  explicit FixedTime(std::int64_t unix_seconds);
  FixedTime(const FixedTime&) = delete;
  FixedTime& operator=(const FixedTime&) = delete;
  ~FixedTime();

 private:
  std::optional<std::int64_t> previous_;
};

// What time() gives now.
std::int64_t current_time();

}  // namespace gleaner::classad
