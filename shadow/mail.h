// shadow/mail.h: sends a notification through the system's mailer, with no shell.
// The mailer takes mail(1)'s arguments, or sendmail's if that is its name. A user's text can add no option or header.
#pragma once

#include <string>

#include "base/result.h"
#include "wire/shadow.pb.h"

namespace gleaner::shadow {

// Waits for the mailer.
Status send_mail(const std::string& mailer, const pb::Mail& mail);

}  // namespace gleaner::shadow
