#include "shadow/mail.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace gleaner::shadow {
namespace {

constexpr Duration kMailerLimit = 60s;
constexpr std::size_t kMaxRecipients = 32;
constexpr std::size_t kMaxSubjectBytes = 900;

// Mailers take some other forms for options, files or commands.
bool is_plain_address(const std::string& address) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("@._-+='").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return address.size() <= 254 && std::ranges::all_of(address, plain) &&
         (std::isalnum(static_cast<unsigned char>(address.front())) != 0 || address.front() == '_');
}

// mail(1) may obey a line that starts with ~, and stop at a lone dot.
std::string inert_body(std::string_view body) {
  std::string text;
  for (const char letter : body) {
    if ((letter == '~' || letter == '.') && (text.empty() || text.back() == '\n')) text += ' ';
    if (letter != '\0' && letter != '\r') text += letter;
  }
  return text;
}

}  // namespace

Status send_mail(const std::string& mailer, const pb::Mail& mail) {
  const std::vector<std::string> recipients = split(mail.to(), ", \t");
  if (recipients.empty() || recipients.size() > kMaxRecipients || !std::ranges::all_of(recipients, is_plain_address)) {
    return Diagnostic{fmt::format("no mail is sent to \"{}\"", printable(mail.to())),
                      fmt::format("set notify_user to at most {} addresses like name@example.org", kMaxRecipients)};
  }
  if (mailer.empty()) return Diagnostic{"no mail is sent, for want of a mailer", "install one, and name it in MAIL"};

  const std::string subject = printable(mail.subject()).substr(0, kMaxSubjectBytes);
  std::string message = inert_body(mail.body());
  Command command{.argv = {mailer, "-s", subject}};
  if (name_of(mailer) == "sendmail") {
    command.argv = {mailer, "-oi"};
    message = fmt::format("To: {}\nSubject: {}\nAuto-Submitted: auto-generated\n\n{}", join(recipients, ", "), subject,
                          message);
  }
  command.argv.insert(command.argv.end(), recipients.begin(), recipients.end());
  TRY_ASSIGN(const Captured result, capture(std::move(command), kMailerLimit, message));
  if (result.exit.success()) return {};
  return Diagnostic{fmt::format("the mailer {} {}: {}", mailer, result.exit.describe(), printable(trim(result.err)))};
}

}  // namespace gleaner::shadow
