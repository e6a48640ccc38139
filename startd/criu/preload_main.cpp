// gleaner-criu.so, which CRIU loads for a dump. CRIU 4.1 asks every socket for two options that only Unix and netlink
// sockets can use, and since Linux 6.16 the others refuse to say. They are off, and this says so as older kernels did.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

extern "C" int getsockopt(int fd, int level, int optname, void* optval, socklen_t* optlen) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_getsockopt, fd, level, optname, optval, optlen));
  const bool for_unix = level == SOL_SOCKET && (optname == SO_PASSCRED || optname == SO_PASSSEC);
  if (result == 0 || errno != EOPNOTSUPP || !for_unix) return result;
  std::memset(optval, 0, *optlen);
  return 0;
}
