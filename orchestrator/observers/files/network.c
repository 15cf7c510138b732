/* Records the TCP connections that a process makes, the names that it fails to look up, and the ports that it opens. */

typedef struct { unsigned short family; unsigned char port[2], rest[124]; } Address;
const char *inet_ntop(int, const void *, char *, unsigned);

enum { AF_INET = 2, AF_INET6 = 10, SOL_SOCKET = 1, SO_TYPE = 3, SO_ERROR = 4, SOCK_STREAM = 1, DESCRIPTORS = 256 };
enum { EINTR = 4, EISCONN = 106, EALREADY = 114, EINPROGRESS = 115, AI_NUMERICHOST = 4 };

/* A connection that does not block tells how it went later, by its descriptor. */
static char pending[DESCRIPTORS][64];

static int describe(word socket, const Address *address, char text[64]) {
  char host[48];
  int type = 0, size = sizeof type, before = errno;
  if (!address || (address->family != AF_INET && address->family != AF_INET6)) return 0;
  syscall(SYS_getsockopt, (int)socket, SOL_SOCKET, SO_TYPE, &type, &size);
  inet_ntop(address->family, address->rest + (address->family == AF_INET6 ? 4 : 0), host, sizeof host);
  snprintf(text, 64, "%s %d", host, address->port[0] << 8 | address->port[1]);
  errno = before;
  return type == SOCK_STREAM;
}

static void record_end(const char *peer, int error) {
  char kind[24];
  snprintf(kind, sizeof kind, "ended %d", error);
  record(kind, peer);
}

word connect(ARGUMENTS) {
  char *peer = pending[(unsigned)a % DESCRIPTORS];
  word result;
  if (!describe(a, (Address *)b, peer)) return peer[0] = 0, NEXT(connect, a, b, c, d, e, f);
  record("connect", peer);
  result = NEXT(connect, a, b, c, d, e, f);
  if ((int)result && (errno == EINPROGRESS || errno == EALREADY || errno == EINTR)) return result;
  record_end(peer, (int)result && errno != EISCONN ? errno : 0);
  peer[0] = 0;
  return result;
}

word getsockopt(ARGUMENTS) {
  char *peer = pending[(unsigned)a % DESCRIPTORS];
  word result = NEXT(getsockopt, a, b, c, d, e, f);
  if (!(int)result && (int)b == SOL_SOCKET && (int)c == SO_ERROR && peer[0]) {
    record_end(peer, *(int *)d);
    peer[0] = 0;
  }
  return result;
}

word listen(ARGUMENTS) {
  word result = NEXT(listen, a, b, c, d, e, f);
  Address address;
  int size = sizeof address;
  char own[64];
  if (!(int)result && !syscall(SYS_getsockname, (int)a, &address, &size) && describe(a, &address, own))
    record("listen", own);
  return result;
}

word getaddrinfo(ARGUMENTS) {
  word result = NEXT(getaddrinfo, a, b, c, d, e, f);
  int asks_a_server = a && !(c && *(int *)c & AI_NUMERICHOST);
  if (asks_a_server) record((int)result ? "unresolved" : "resolved", (char *)a);
  return result;
}
