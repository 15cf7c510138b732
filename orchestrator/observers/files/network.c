/* Records the TCP connections that a process makes, the names that it fails to look up, and the ports that it opens.
 * Of a process that has connected, it also records the status of each plain HTTP answer, and an exit that is a failure. */

typedef struct { unsigned short family; unsigned char port[2], rest[124]; } Address;
const char *inet_ntop(int, const void *, char *, unsigned);
int on_exit(void (*)(int, void *), void *) __attribute__((weak)); /* only glibc has it */
extern char *program_invocation_short_name __attribute__((weak));

enum { AF_INET = 2, AF_INET6 = 10, SOL_SOCKET = 1, SO_TYPE = 3, SO_ERROR = 4, SOCK_STREAM = 1, DESCRIPTORS = 256 };
enum { EINTR = 4, EISCONN = 106, EALREADY = 114, EINPROGRESS = 115, AI_NUMERICHOST = 4 };

/* A connection that does not block tells how it went later, by its descriptor. */
static char pending[DESCRIPTORS][64];
static int has_connected;

static int process(void) { return syscall(SYS_getpid); }

static const char *command(void) { return getenv("CUDAMATRIX_COMMAND") ? getenv("CUDAMATRIX_COMMAND") : ""; }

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
  char text[96];
  snprintf(text, sizeof text, "%d %s %d", error, peer, process());
  record("ended", text);
}

static void record_exit(int code, void *unused) {
  char text[96];
  if (!code || !&program_invocation_short_name) return;
  snprintf(text, sizeof text, "%d %.40s %d", code, program_invocation_short_name, process());
  record("failed", text);
}

static void record_start(const char *peer, int socket) {
  char text[128];
  int before = errno;
  snprintf(text, sizeof text, "%s %d %d %.16s", peer, process(), socket, command());
  record("connect", text);
  if (!has_connected && on_exit) on_exit(record_exit, 0);
  has_connected = 1;
  errno = before;
}

word connect(ARGUMENTS) {
  char *peer = pending[(unsigned)a % DESCRIPTORS];
  word result;
  if (!describe(a, (Address *)b, peer)) return peer[0] = 0, NEXT(connect, a, b, c, d, e, f);
  record_start(peer, a);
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

/* A missing file is an answer like any other: an installer asks each of its indexes for every package. */
static int is_trouble(const char *status) {
  return status[0] == '5' || starts_with(status, "401") || starts_with(status, "403") || starts_with(status, "407") ||
         starts_with(status, "429");
}

word recv(ARGUMENTS) {
  static int had_trouble;
  word result = NEXT(recv, a, b, c, d, e, f);
  const char *answer = (char *)b, *status = answer + strlen("HTTP/1.1 ");
  Address address;
  int size = sizeof address, before = errno;
  char peer[64], text[96];
  if (!has_connected || result < 12 || (size_t)c < 12 || !answer || !starts_with(answer, "HTTP/1.")) return result;
  if ((had_trouble || is_trouble(status)) && !syscall(SYS_getpeername, (int)a, &address, &size) && describe(a, &address, peer)) {
    had_trouble = is_trouble(status);
    snprintf(text, sizeof text, "%.3s %s %d", had_trouble ? status : "ok", peer, process());
    record("answered", text);
  }
  errno = before;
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
  char text[288];
  if (!asks_a_server) return result;
  snprintf(text, sizeof text, "%.255s %.16s", (char *)a, command());
  record((int)result ? "unresolved" : "resolved", text);
  return result;
}
