// simulator/link.h: the submit host's network link, of which each checkpoint image on its way gets an equal part.
#pragma once

#include "simulator/agenda.h"

namespace gleaner::simulator {

class Link {
 public:
  Link(Agenda& agenda, std::int64_t mbits);

 private:
  friend class Transfer;
  // By the value of `carried_` at which each has passed.
  using Images = std::multimap<double, Callback>;

  Images::iterator add(double gib, Callback passed);
  void remove(Images::iterator image);
  void catch_up();
  void plan();

  Agenda& agenda_;
  double gib_per_second_;
  double carried_ = 0;  // The GiB that an image would have moved, had it been on its way from the start.
  Duration carried_until_{};
  Images images_;
  Alarm next_passes_;
};

// One image at a time, which is on its way or not at all.
class Transfer {
 public:
  Transfer(Link& link, Callback arrived) : link_(link), arrival_(link.agenda_, std::move(arrived)) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { cancel(); }

  // `at_least` is what the hosts' processors need, however free the link is.
  void start(double gib, Duration at_least);
  void cancel();
  bool pending() const { return image_ || arrival_.pending(); }

 private:
  Link& link_;
  std::optional<Link::Images::iterator> image_;
  Alarm arrival_;
};

}  // namespace gleaner::simulator
