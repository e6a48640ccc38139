#include "tools/web_server/command.h"

#include <algorithm>

#include "base/amounts.h"
#include "base/text.h"
#include "tools/columns.h"
#include "tools/pool_access.h"
#include "web/control.h"

namespace gleaner::tools::web_server {
namespace {

Status check_options_apply(const Arguments& arguments, const std::string& action) {
  for (const Given& given : arguments.given) {
    const bool applies = given.name == "metrics"    ? action == "token"
                         : given.name == "lifetime" ? action != "tokens" && action != "revoke"
                                                    : given.name.empty() || given.name == "user" || action.empty();
    if (applies) continue;
    return Diagnostic{fmt::format("-{} means nothing to `{}`", given.name, trim("gleaner web " + action))};
  }
  return {};
}

Result<pb::ToWeb> control_request(const Arguments& arguments, const std::string& action) {
  const std::vector<std::string> operands = arguments.operands();
  const bool issues = action.empty() || action == "link" || action == "token";
  if (action == "revoke" ? operands.size() != 2 : operands.size() > 1 || (!issues && action != "tokens")) {
    return Diagnostic{"cannot make out \"" + printable(join(operands, " ")) + '"',
                      "write link, token, tokens, revoke ID or revoke all"};
  }
  TRY(check_options_apply(arguments, action));
  pb::ToWeb request;
  request.set_user(arguments.value("user").value_or(""));
  if (action == "tokens") request.set_list(true);
  if (action == "revoke") request.set_revoke(operands[1]);
  if (!issues) return request;
  request.mutable_issue()->set_kind(action != "token"          ? pb::WebToken::LINK
                                    : arguments.has("metrics") ? pb::WebToken::METRICS
                                                               : pb::WebToken::SCRIPT);
  if (const auto lifetime = arguments.value("lifetime")) {
    TRY_ASSIGN(const std::int64_t seconds, parse_seconds(*lifetime));
    if (seconds < 1) return Diagnostic{"-lifetime must be at least a second"};
    request.mutable_issue()->set_lifetime(seconds);
  }
  return request;
}

void print_tokens(const pb::FromWeb& listed) {
  Table table({{"ID", -10}, {"USER", -8}, {"KIND", -7}, {"MADE", -16}, {"EXPIRES"}}, write_out);
  for (const pb::WebToken& token : listed.tokens()) {
    table.add({web::id_of(token), token.user(), lower(pb::WebToken::Kind_Name(token.kind())),
               local_time(token.made(), "%Y-%m-%d %H:%M"), local_time(token.expires(), "%Y-%m-%d %H:%M")});
  }
  table.finish();
}

}  // namespace

std::string sign_in_link(const pb::FromWeb& issued) { return issued.url() + "/#code=" + issued.secret(); }

Status run_command(const Arguments& arguments) {
  const std::string action = arguments.operands().empty() ? "" : arguments.operands().front();
  TRY_ASSIGN(const pb::ToWeb request, control_request(arguments, action));
  TRY_ASSIGN(const config::Config config, load_config(arguments));
  const bool describes_a_server = std::ranges::any_of(
      arguments.given, [](const Given& given) { return given.name != "user" && given.name != "lifetime"; });
  if (action.empty() && describes_a_server) return serve(config, arguments, request);

  TRY_ASSIGN(const std::optional<pb::FromWeb> reply, web::ask_server(config, request));
  if (!reply && action.empty()) return serve(config, arguments, request);
  if (!reply) return Diagnostic{"no web server is running for this pool", "start one with `gleaner web`"};
  if (action == "tokens") {
    print_tokens(*reply);
  } else if (action == "revoke") {
    print("Revoked {}.\n", counted(reply->tokens_size(), "token"));
  } else {
    print("{}\n", action == "token" ? reply->secret() : sign_in_link(*reply));
  }
  return {};
}

}  // namespace gleaner::tools::web_server
