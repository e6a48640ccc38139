// tools/mismatch.h: which clause keeps a job and a machine apart, put into words. For tools/analysis.cpp.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/analysis.h"

namespace gleaner::tools {

// A slot with all of its resources free. It refers to the collector's ad, which must outlive it.
struct WholeSlot {
  const classad::ClassAd* advertised = nullptr;
  classad::ClassAd ad;
  std::string machine;
};

std::vector<std::string> resources_of(const classad::ClassAd& slot);
// All but the dynamic slots.
std::vector<WholeSlot> whole_slots(Slots slots);

// The clauses of the job's Requirements, one for each resource that it requests and those do not mention, and those of
// its checkpoint.
std::vector<classad::Expr> clauses_of(const classad::ClassAd& job, const std::vector<WholeSlot>& slots);
bool meets_all(const std::vector<classad::Expr>& clauses, const classad::ClassAd& job, const classad::ClassAd& slot);

// Why no slot meets all the clauses. The cause can follow "because".
Diagnostic explain_rejection(const classad::ClassAd& job, const std::vector<classad::Expr>& clauses,
                             const std::vector<WholeSlot>& slots);

// For an attribute that `expr` reads, that neither the job nor any slot has, and that is close to one they do have.
std::optional<Diagnostic> likely_typo(const classad::Expr& expr, const classad::ClassAd& job,
                                      const std::vector<WholeSlot>& slots);

// The slot's START, or else its Requirements.
classad::Expr start_of(const classad::ClassAd& slot);
// Why START does not hold for the job. The cause can follow "START".
Diagnostic explain_refusal(const classad::ClassAd& job, const classad::ClassAd& slot);

std::string machines(int count);  // "1 machine", "3 machines".

}  // namespace gleaner::tools
