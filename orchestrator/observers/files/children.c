/* Keeps the observers in every program that a process starts, even where a tool such as tox clears the variables.
 * A static program loads no library, so it is recorded as unwatched. */

static char observers[PATH_MAX];

__attribute__((constructor)) static void remember_the_observers(void) {
  if (getenv("CUDAMATRIX_PRELOAD")) snprintf(observers, sizeof observers, "%s", getenv("CUDAMATRIX_PRELOAD"));
}

/* AddressSanitizer refuses to start after a preloaded library, in case that replaces malloc. None of these does. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static void note_if_static(const char *path) {
  union { unsigned char bytes[2048]; unsigned short shorts[1]; unsigned ints[1]; unsigned long longs[1]; } head = {{0}};
  const char *name = base_name(path);
  unsigned long at, left;
  long file = syscall(SYS_openat, AT_FDCWD, path, O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return;
  syscall(SYS_read, file, &head, sizeof head);
  syscall(SYS_close, file);
  /* Many tools ask the loader and ldconfig about libraries, and neither reaches anything else. */
  if (!starts_with((char *)head.bytes, "\177ELF\2") || starts_with(name, "ldconfig") || starts_with(name, "ld-")) return;
  for (at = head.longs[4], left = head.shorts[28]; left && at < sizeof head - 4; at += head.shorts[27], left--)
    if (head.ints[at / 4] == 3) return; /* PT_INTERP */
  record("unwatched", name);
}

static size_t count(char **variables) {
  size_t found = 0;
  while (variables && variables[found]) found++;
  return found;
}

/* It may run between vfork and exec, so all its memory is on the stack. */
static char **with_observers(char **given, char **room, char preload[2 * PATH_MAX], char ours[PATH_MAX + 32]) {
  const char *theirs = "";
  size_t kept = 0, at;
  for (at = 0; given && given[at]; at++) {
    if (starts_with(given[at], "LD_PRELOAD=")) theirs = given[at] + strlen("LD_PRELOAD=");
    else if (!starts_with(given[at], "CUDAMATRIX_PRELOAD=")) room[kept++] = given[at];
  }
  if (strstr(theirs, observers) || strlen(theirs) >= PATH_MAX - 16) return given;
  snprintf(room[kept++] = preload, 2 * PATH_MAX, "LD_PRELOAD=%s %s", theirs, observers);
  snprintf(room[kept++] = ours, PATH_MAX + 32, "CUDAMATRIX_PRELOAD=%s", observers);
  room[kept] = 0;
  return room;
}

#define START(path, given) \
  char *room[count((char **)(given)) + 3], preload[2 * PATH_MAX], ours[PATH_MAX + 32]; \
  word variables = (word)with_observers((char **)(given), room, preload, ours); \
  if (path) note_if_static((char *)(path))

word execve(ARGUMENTS) { START(a, c); return NEXT(execve, a, b, variables, 0, 0, 0); }
word execv(ARGUMENTS) { START(a, environ); return NEXT(execve, a, b, variables, 0, 0, 0); }
word execvpe(ARGUMENTS) { START(a, c); return NEXT(execvpe, a, b, variables, 0, 0, 0); }
word execvp(ARGUMENTS) { START(a, environ); return NEXT(execvpe, a, b, variables, 0, 0, 0); }
word posix_spawn(ARGUMENTS) { START(b, f); return NEXT(posix_spawn, a, b, c, d, e, variables); }
word posix_spawnp(ARGUMENTS) { START(b, f); return NEXT(posix_spawnp, a, b, c, d, e, variables); }
