#include "wire/registrar_client.h"

#include "wire/blocking_link.h"
#include "wire/client.h"

namespace gleaner::wire {

Result<pb::FromRegistrar> ask_registrar(const config::Config& config, const pb::ToRegistrar& request) {
  const auto link = BlockingLink::to_local(socket_path(config, "collector"), "collector", 1min);
  if (!link) {
    return Diagnostic{link.error().cause, "run this on the pool's manager, while its daemons run (`gleaner start`)"};
  }
  TRY((*link)->send(make_frame(request, Channel::enrolment)));
  pb::FromRegistrar reply;
  TRY((*link)->receive(reply));
  return reply;
}

}  // namespace gleaner::wire
