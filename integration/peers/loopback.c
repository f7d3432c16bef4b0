// This library is preloaded into YARN's processes, and turns a bind to 0.0.0.0 into a bind to 127.0.0.1. The shuffle
// service and MapReduce's application master listen on every interface, and Hadoop has no setting to prevent that.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr *address, socklen_t length) {
  struct sockaddr_in loopback;
  if (address->sa_family == AF_INET && length == sizeof loopback) {
    loopback = *(const struct sockaddr_in *)address;
    if (loopback.sin_addr.s_addr == htonl(INADDR_ANY)) {
      loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
      address = (const struct sockaddr *)&loopback;
    }
  }
  return syscall(SYS_bind, fd, address, length);
}
