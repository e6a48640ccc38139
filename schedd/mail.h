// schedd/mail.h: the submit command `notification`.
#pragma once

#include "schedd/context.h"
#include "schedd/job.h"

namespace gleaner::schedd {

// Has the owner's shadow send mail about a job that has just completed or been held, if the job asked for it.
void notify(const Job& job, Context& context);

}  // namespace gleaner::schedd
