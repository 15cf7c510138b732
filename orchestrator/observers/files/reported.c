/* Tells `reported.sh` when a compiler opens a file that a bug report's error is in. CUDAMATRIX_REPORTED lists those
 * as NAME:LINE, among other words. */

#include "programs.h"

int fork(void);
int unsetenv(const char *);
enum { EINTR = 4 };
static char program[PATH_MAX], **words;
static const char *places;
static int count;

__attribute__((constructor)) static void watch_compilers(int given, char **arguments) {
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, PATH_MAX - 1);
  if (IS_NAMED(program, "cc1", "cc1plus", "clang", "clang++")) places = getenv("CUDAMATRIX_REPORTED");
  count = given, words = arguments;
}

static void tell(const char *path, const char *line) {
  char script[PATH_MAX], *command[count + 6];
  Dl_info self;
  int before = errno, child;
  if (!dladdr(program, &self) || (child = fork()) < 0) return;
  if (!child) {
    snprintf(script, PATH_MAX, "%s.sh", self.file);
    command[0] = "/bin/sh", command[1] = script, command[2] = (char *)path, command[3] = (char *)line, command[4] = program;
    for (int at = 1; at <= count; at++) command[at + 4] = words[at];
    unsetenv("CUDAMATRIX_REPORTED");
    syscall(SYS_execve, command[0], command, environ);
    syscall(SYS_exit_group, 1);
  }
  while (syscall(SYS_wait4, child, 0L, 0L, 0L) < 0 && errno == EINTR) {}
  errno = before;
}

static void note(const char *path) {
  const char *name = base_name(path), *at;
  size_t length = strlen(name);
  for (at = places; length && (at = strstr(at, name)); at++)
    if ((at == places || at[-1] == ' ') && at[length] == ':') tell(path, at + length + 1);
}

#define OPEN(name) \
  word name(ARGUMENTS) { \
    word file = NEXT(name, a, b, c, d, e, f); \
    if (places && (int)file >= 0 && !(b & O_WRONLY)) note((const char *)a); \
    return file; \
  }

OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2)
