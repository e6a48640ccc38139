// `gleaner web`. The program gleaner-web carries it out, so that no other command loads a web server.
#include "base/files.h"
#include "tools/tool.h"

namespace gleaner::tools {
namespace {

Result<int> hand_to_web_server(const Arguments& arguments) {
  std::vector<std::string> command{program_dir() + "/gleaner-web"};
  for (const Given& given : arguments.given) {
    if (!given.name.empty()) command.push_back("-" + given.name);
    command.insert(command.end(), given.values.begin(), given.values.end());
  }
  return execute(command);
}

constexpr Option kWebOptions[] = {
    {"port", "PORT", "The TCP port, or 0 for any. The default is 8618, or any if that is taken."},
    {"listen", "ADDRESS", "The address to listen on. The default is 127.0.0.1, or with TLS all of this host's."},
    {"certificate", "FILE", "Speak TLS, with this PEM certificate and those that lead to its authority."},
    {"key", "FILE", "The certificate's private key."},
    {"url", "URL", "The server's address as users know it, if a proxy or another name leads to it."},
    {"pages", "FOLDER", "Serve these files in place of the installed dashboard."},
    {"patience", "SECONDS", "How long to wait for a slow client. The default is 30."},
    {"user", "NAME", "For root: the user whose link or tokens are meant."},
    {"lifetime", "DURATION", "How long a new token or link is good for, as in 90d or 2h."},
    {"metrics", "", "Make the new token good for /metrics alone."},
};

}  // namespace

extern const Tool kWebTool{
    .name = "web",
    .summary = "serve the dashboard and the REST API, and print a sign-in link",
    .operands = "[link | token | tokens | revoke ID | revoke all]",
    .description =
        "Alone, it prints a sign-in link. Unless a server is running already, it then serves until it is interrupted. "
        "Root's server is for all the users of this host, and anyone else's for that user alone.\n\n"
        "  link        print a link that signs one browser in, within 10 minutes\n"
        "  token       print a token for scripts, good for 30 days\n"
        "  tokens      list your tokens, links and signed-in browsers\n"
        "  revoke ID   end one of them, or all\n\n"
        "A token is as good as your password on this host: jobs that it submits can read and write your files.",
    .options = kWebOptions,
    .run = hand_to_web_server,
};

}  // namespace gleaner::tools
