// tools/web_server/errand.h: the side of web/errands.h that runs as the user. An errand is a tool that answers in JSON:
// it has one request to serve, may block, and reaches the daemons and the disk just as condor_q or condor_submit does.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "web/response.h"
#include "web/routes.h"
#include "wire/client.h"

namespace gleaner::tools::web_server {

using web::Json;
using web::Refusal;
using web::refusal;
using web::Response;

int run_errand(const std::string& method, const std::string& target);

struct Errand {
  web::Call call;
  std::string body;
  config::Config config;
  wire::ScheddClient schedd;
};

struct FoundJob {
  classad::ClassAd ad;
  bool in_queue = false;
};
// The call's job, from the queue or else the history.
Result<FoundJob> find_job(Errand& errand);

struct PlainFile {
  Fd fd;
  std::int64_t size = 0;
};
// Refuses a folder, device or pipe, without opening it.
Result<PlainFile> open_plain_file(const std::string& path);
// A failure of the file system as the Refusal that fits it.
Diagnostic file_refusal(const Diagnostic& problem);

// job_errands.cpp
Result<Response> list_history(Errand& errand);
Result<Response> get_job(Errand& errand);
Result<Response> act_on_jobs(Errand& errand, pb::Act::Action action);
// dag_errand.cpp
Result<Response> get_dag(Errand& errand);
// file_errands.cpp
Result<Response> get_output(Errand& errand);
Result<Response> list_files(Errand& errand);
Result<PlainFile> open_job_file(Errand& errand);
// submit_errand.cpp
Result<Response> submit_jobs(Errand& errand);
// pool_errands.cpp
Result<Response> get_usage(Errand& errand);
Result<Response> list_shares(Errand& errand);

}  // namespace gleaner::tools::web_server
