// `gleaner hosts`: the pool's members, and the tokens that let others in.
#include <algorithm>

#include "base/text.h"
#include "tools/columns.h"
#include "tools/tool.h"
#include "wire/registrar_client.h"

namespace gleaner::tools {
namespace {

std::string minute_text(UnixTime when) { return local_time(when, "%Y-%m-%dT%H:%M"); }

template <class Record>
std::string roles_text(const Record& record) {
  const std::vector<std::string> roles(record.roles().begin(), record.roles().end());
  return std::ranges::count(roles, "temporary") > 0 ? "glidein" : join(roles, ",");
}

Result<pb::FromRegistrar> ask_about_hosts(const pb::ToRegistrar& request) {
  TRY_ASSIGN(const config::Config config, config::load());
  return wire::ask_registrar(config, request);
}

Result<pb::FromRegistrar> fetch_roster() {
  pb::ToRegistrar request;
  request.set_list(true);
  return ask_about_hosts(request);
}

Status list_hosts(const Arguments&) {
  TRY_ASSIGN(const pb::FromRegistrar roster, fetch_roster());
  Table table({{"NAME", -1}, {"ROLES", -1}, {"ADDRESS", -1}, {"STATE", -1}, {"LAST_SEEN", -1}, {"EXPIRES", -1}},
              write_out, {.separator = "  "});
  for (const pb::HostRecord& host : roster.hosts()) {
    const bool revoked = host.revoked_after() != 0;
    const char* state = host.connected() ? "connected" : "away";
    table.add({host.name(), roles_text(host), host.address().empty() ? "-" : host.address(),
               revoked ? "revoked" : state, minute_text(host.last_seen()),
               revoked ? "-" : minute_text(host.expires())});
  }
  table.finish();
  return {};
}

Status list_tokens(const Arguments&) {
  TRY_ASSIGN(const pb::FromRegistrar roster, fetch_roster());
  Table table({{"TOKEN", 1}, {"ROLES", -1}, {"USES", 1}, {"EXPIRES", -1}}, write_out, {.separator = "  "});
  for (const pb::TokenRecord& token : roster.tokens()) {
    table.add({std::to_string(token.number()), roles_text(token), std::to_string(token.uses()),
               minute_text(token.expires())});
  }
  table.finish();
  return {};
}

Result<std::int64_t> token_seconds(const std::optional<std::string>& text) {
  if (!text) return wire::kUsualTokenSeconds;
  const auto config = config::Config::from_text("VALID = " + printable(*text));
  if (const auto seconds = config ? config->seconds("VALID") : config.error()) return seconds->count();
  return Diagnostic{fmt::format("--valid can't be \"{}\"", printable(*text)), "write it as 90s, 30m, 12h or 7d"};
}

Status issue_token(const Arguments& arguments) {
  pb::ToRegistrar request;
  pb::ToRegistrar::NewToken& wanted = *request.mutable_new_token();
  const std::string roles = arguments.has("role") ? lower(join(arguments.values("role"), ",")) : "workstation";
  for (const std::string& role : split(roles)) {
    if (role != "workstation" && role != "submit" && role != "glidein") {
      return Diagnostic{fmt::format("a token can't grant the role \"{}\"", printable(role)),
                        "use workstation, submit or glidein"};
    }
    wanted.add_roles(role == "submit" ? role : "workstation");
    if (role == "glidein") wanted.add_roles("temporary");
    if (role == "workstation" && !arguments.has("no-checkpoint")) wanted.add_roles("checkpoint");
  }
  TRY_ASSIGN(const std::int64_t seconds, token_seconds(arguments.value("valid")));
  wanted.set_seconds(seconds);
  TRY_ASSIGN(const pb::FromRegistrar made, ask_about_hosts(request));
  for (const pb::TokenRecord& token : made.tokens()) {
    print_error("Token {} lets any number of hosts join as {} until {}. Keep it secret.\n", token.number(),
                roles_text(token), minute_text(token.expires()));
  }
  print("gleaner join {}\n", made.token());
  return {};
}

Status revoke_hosts(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.operands();
  TRY_ASSIGN(const std::optional<std::int64_t> number, arguments.number("token", 1));
  if (words.size() == 1 && !number)
    return Diagnostic{"what is to be revoked?", "give a host's name, or --token NUMBER"};
  pb::ToRegistrar request;
  if (number) {
    request.set_revoke_token(*number);
    TRY(ask_about_hosts(request));
    print("Token {} is withdrawn, and any glideins that joined with it are revoked.\n", *number);
  }
  for (auto name = words.begin() + 1; name != words.end(); ++name) {
    request.mutable_revoke()->set_name(lower(*name));
    request.mutable_revoke()->set_checkpoint_only(arguments.has("checkpoint"));
    TRY_ASSIGN(const pb::FromRegistrar done, ask_about_hosts(request));
    print("{}{} is revoked.\n", arguments.has("checkpoint") ? "The checkpoint role of " : "", lower(*name));
    for (const pb::TokenRecord& token : done.tokens()) {
      print("Token {}, which it joined with, is withdrawn.\n", token.number());
    }
  }
  return {};
}

struct HostsAction {
  std::string_view name, options;
  Status (*carry_out)(const Arguments&);
};

constexpr HostsAction kHostsActions[] = {
    {"list", "", list_hosts},
    {"tokens", "", list_tokens},
    {"token", "role valid no-checkpoint", issue_token},
    {"revoke", "checkpoint token", revoke_hosts},
};

Result<int> run_hosts(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.operands();
  const std::string name = words.empty() ? "list" : words[0];
  const HostsAction* action = std::ranges::find(kHostsActions, name, &HostsAction::name);
  if (action == std::end(kHostsActions)) {
    return Diagnostic{fmt::format("there is no action \"{}\"", printable(name)), "use list, token, tokens or revoke"};
  }
  if (words.size() > 1 && name != "revoke")
    return Diagnostic{fmt::format("\"{}\" was not expected", printable(words[1]))};
  for (const Given& given : arguments.given) {
    if (given.name.empty() || std::ranges::count(split(action->options), given.name) > 0) continue;
    return Diagnostic{fmt::format("--{} does not go with `{}`", given.name, name), "see `gleaner hosts --help`"};
  }
  TRY(action->carry_out(arguments));
  return 0;
}

constexpr Option kHostsOptions[] = {
    {"role", "ROLE", "What a token grants: workstation (the default), submit, both with a comma between, or glidein."},
    {"valid", "TIME", "How long a token is good for, as in 30m, 12h or 7d. The default is 24h."},
    {"no-checkpoint", "", "Do not let a token's workstations make checkpoints, which others would restore as root."},
    {"checkpoint", "", "Revoke only the checkpoint role."},
    {"token", "NUMBER", "Withdraw that token, and revoke the glideins that joined with it."},
};

}  // namespace

extern const Tool kHostsTool{
    .name = "hosts",
    .summary = "list the pool's hosts, invite more, or revoke one",
    .operands = "[list | token | tokens | revoke NAME...]",
    .description =
        "For the pool's administrators, on the manager.\n\n"
        "  list     Each host's roles and address, whether it is connected, and its certificate's end\n"
        "  token    Print a `gleaner join` line\n"
        "  tokens   The tokens that are still good\n"
        "  revoke   Put a host out at once, and withdraw the token that it joined with\n\n"
        "A glidein is a workstation that joins under a name of its own, makes no checkpoints, and is listed only "
        "while it is connected.",
    .options = kHostsOptions,
    .run = run_hosts,
};

}  // namespace gleaner::tools
