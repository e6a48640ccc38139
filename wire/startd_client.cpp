#include "wire/startd_client.h"

#include "wire/blocking_link.h"
#include "wire/client.h"

namespace gleaner::wire {

Result<std::string> ask_as_owner(const config::Config& config, const std::string& local_name,
                                 const pb::OwnerRequest& request) {
  TRY_ASSIGN(const auto link, BlockingLink::to_local(socket_path(config, "startd", local_name), "startd", 1min));
  pb::ToStartd message;
  *message.mutable_owner() = request;
  pb::FromStartd reply;
  TRY(link->call(message, reply));
  return reply.words();
}

Status command_workstation(const config::Config& config, const std::string& host, const pb::AdminRequest& request) {
  TRY_ASSIGN(const auto link, BlockingLink::to_local(socket_path(config, "collector"), "collector", 1min));
  pb::ToCollector message;
  message.mutable_command()->set_host(host);
  message.mutable_command()->set_request(request.SerializeAsString());
  pb::FromCollector reply;
  return link->call(message, reply);
}

}  // namespace gleaner::wire
