// convene-resolve NAME: prints the addresses of a host, one on each line, or else why it has none.
// The static programs cannot ask a name service themselves.
#include <netdb.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: convene-resolve NAME\n", stderr);
    return 2;
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(argv[1], nullptr, &hints, &found); error != 0) {
    fprintf(stderr, "%s\n", gai_strerror(error));
    return 1;
  }
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    char address[NI_MAXHOST];
    if (getnameinfo(each->ai_addr, each->ai_addrlen, address, sizeof address, nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      puts(address);
    }
  }
  freeaddrinfo(found);
  return 0;
}
