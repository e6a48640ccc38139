// master/control.h: the master's own Unix socket. Only an administrator's requests get past it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>

#include "wire/link.h"
#include "wire/master.pb.h"

namespace gleaner::master {

class Control {
 public:
  struct Handlers {
    std::function<Status(uid_t)> authorise;
    std::function<Result<pb::FromMaster>(const pb::ToMaster&)> carry_out;
  };

  Control(wire::Loop& loop, Fd listener, Handlers handlers);

 private:
  using Links = std::map<std::uint64_t, std::unique_ptr<wire::Link>>;  // In order of arrival.

  void accept();
  Result<pb::FromMaster> answer(uid_t caller, const wire::Frame& frame) const;

  wire::Loop& loop_;
  Fd listener_;
  Handlers handlers_;
  wire::Watch watch_;
  // Apart, so that strangers can crowd out only one another.
  Links administrators_, strangers_;
  std::uint64_t next_number_ = 0;
};

}  // namespace gleaner::master
