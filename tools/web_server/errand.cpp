#include "tools/web_server/errand.h"

#include <unistd.h>

#include "web/errands.h"

namespace gleaner::tools::web_server {
namespace {

using web::Operation;

constexpr std::int64_t kFilePieceBytes = std::int64_t{256} << 10;

Result<Errand> take_errand(const std::string& method, const std::string& target) {
  TRY_ASSIGN(web::Call call, web::parse_call(method, target));
  if (call.route == nullptr || call.route->served != web::Served::by_errand) return Diagnostic{"that is no errand"};
  TRY_ASSIGN(std::string body, read_to_end(STDIN_FILENO, call.route->body_limit));
  TRY_ASSIGN(config::Config config, config::load());
  TRY_ASSIGN(wire::ScheddClient schedd, wire::ScheddClient::connect(config));
  return Errand{std::move(call), std::move(body), std::move(config), std::move(schedd)};
}

Result<Response> carry_out(Errand& errand) {
  switch (errand.call.route->operation) {
    case Operation::submit:
      return submit_jobs(errand);
    case Operation::list_history:
      return list_history(errand);
    case Operation::get_job:
      return get_job(errand);
    case Operation::hold:
      return act_on_jobs(errand, pb::Act::HOLD);
    case Operation::release:
      return act_on_jobs(errand, pb::Act::RELEASE);
    case Operation::remove:
      return act_on_jobs(errand, pb::Act::REMOVE);
    case Operation::get_output:
      return get_output(errand);
    case Operation::list_files:
      return list_files(errand);
    case Operation::get_dag:
      return get_dag(errand);
    case Operation::get_usage:
      return get_usage(errand);
    default:
      assert(errand.call.route->operation == Operation::list_shares);
      return list_shares(errand);
  }
}

Status write_response(const Result<Response>& outcome) {
  const Response response = outcome ? *outcome : web::problem_response(outcome.error());
  return write_all(STDOUT_FILENO, web::errand_head(response, response.body.size()) + response.body);
}

// As long as it was when it was opened. If it shrinks meanwhile, the client sees that the answer is cut short.
Status write_whole_file(const Result<PlainFile>& file) {
  if (!file) return write_response(file.error());
  TRY(write_all(STDOUT_FILENO, web::errand_head({.type = std::string(web::kBytesType)}, file->size)));
  for (std::int64_t at = 0; at < file->size; at += kFilePieceBytes) {
    const auto wanted = static_cast<std::size_t>(std::min(kFilePieceBytes, file->size - at));
    TRY_ASSIGN(const std::string piece, read_at(file->fd.get(), wanted, at));
    if (piece.size() < wanted) return Diagnostic{"the file has shrunk"};
    TRY(write_all(STDOUT_FILENO, piece));
  }
  return {};
}

Status answer_errand(Result<Errand> errand) {
  if (!errand) return write_response(errand.error());
  if (errand->call.route->operation == Operation::get_file) return write_whole_file(open_job_file(*errand));
  return write_response(carry_out(*errand));
}

}  // namespace

int run_errand(const std::string& method, const std::string& target) {
  return answer_errand(take_errand(method, target)) ? 0 : 1;
}

}  // namespace gleaner::tools::web_server
