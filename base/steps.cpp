#include "base/steps.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fd.h"

namespace gleaner {

void reach_step(std::string_view name) {
  static const char* const path = std::getenv(kStepSocketVariable);
  if (path == nullptr) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(path).copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return;
  ::send(socket.get(), name.data(), name.size(), MSG_NOSIGNAL);
  char nothing = 0;
  TEMP_FAILURE_RETRY(::recv(socket.get(), &nothing, 1, 0));
}

}  // namespace gleaner
