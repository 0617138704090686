#include "loopback.h"

#ifdef __linux__
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread bool confined;

// Unless this thread is confined, this is the C library's bind.
static int confining_bind(int fd, const struct sockaddr *address, socklen_t size) {
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  if (confined && address->sa_family == AF_INET && size == sizeof v4) {
    v4 = *(const struct sockaddr_in *)address;
    if (v4.sin_addr.s_addr == htonl(INADDR_ANY)) v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address = (struct sockaddr *)&v4;
  } else if (confined && address->sa_family == AF_INET6 && size == sizeof v6) {
    // gRPC's sockets take both families, and 127.0.0.1 exists where ::1 may not.
    static const struct in6_addr mapped_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    v6 = *(const struct sockaddr_in6 *)address;
    if (IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr)) v6.sin6_addr = mapped_loopback;
    address = (struct sockaddr *)&v6;
  }
  return syscall(SYS_bind, fd, address, size);
}

// Weak, so that a program's own bind wins.
int bind(int, const struct sockaddr *, socklen_t) __attribute__((weak, alias("confining_bind")));

bool tflow_can_confine(void) {
  void *program = dlopen(NULL, RTLD_NOW);
  return program && dlsym(program, "bind") == (void *)confining_bind;
}

void tflow_confine(bool on) { confined = on; }
#else
bool tflow_can_confine(void) { return false; }

void tflow_confine(bool on) {}
#endif
