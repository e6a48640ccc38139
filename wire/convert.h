// wire/convert.h: between Protobuf messages and the types that the rest of Gleaner uses.
#pragma once

#include "base/result.h"
#include "classad/classad.h"
#include "job/ids.h"
#include "wire/common.pb.h"

namespace gleaner::wire {

inline job::JobId from_wire(const pb::JobId& id) { return {id.cluster(), id.proc()}; }
inline job::RunId from_wire(const pb::RunId& id) { return {{id.cluster(), id.proc()}, id.number()}; }

inline void to_wire(const job::JobId& id, pb::JobId* out) {
  out->set_cluster(id.cluster);
  out->set_proc(id.proc);
}

inline void to_wire(const job::RunId& id, pb::RunId* out) {
  out->set_cluster(id.job.cluster);
  out->set_proc(id.job.proc);
  out->set_number(id.number);
}

Result<classad::ClassAd> decode_ad(std::string_view bytes);
// An empty text is `true`.
Result<classad::Expr> decode_constraint(std::string_view text);

}  // namespace gleaner::wire
