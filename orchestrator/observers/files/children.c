/* Keeps the observers in every program that a process starts, even where a tool such as tox clears the variables.
 * A static program loads no library, and one in Go calls none, so each is recorded as unwatched. */

char *realpath(const char *, char *);
static char observers[PATH_MAX];

__attribute__((constructor)) static void remember_the_observers(void) {
  if (getenv("CUDAMATRIX_PRELOAD")) snprintf(observers, sizeof observers, "%s", getenv("CUDAMATRIX_PRELOAD"));
}

/* For the axes of libraries, as only the process knows which copy its own variables, or a dlopen, led to. */
static int note_library(Library *library, size_t size, void *unused) {
  char path[PATH_MAX];
  const char *wanted[] = {LIBRARIES, 0};
  for (const char **name = wanted; library->name && *name; name++)
    if (strstr(library->name, *name) && realpath(library->name, path)) record("library", path);
  return 0;
}
__attribute__((constructor, destructor)) static void note_libraries(void) { dl_iterate_phdr(note_library, 0); }

/* AddressSanitizer refuses to start after a preloaded library, in case that replaces malloc. None of these does. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* Whether there is such a file. */
static int note_if_unwatched(const char *path) {
  union { char bytes[8192]; unsigned short shorts[4096]; unsigned ints[2048]; unsigned long longs[1024]; } head = {{0}};
  const char *name = base_name(path);
  unsigned long at, left;
  int has_loader = 0, is_go = 0, before = errno;
  long file = syscall(SYS_openat, AT_FDCWD, path, O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return errno = before, 0;
  syscall(SYS_read, file, &head, sizeof head);
  syscall(SYS_close, file);
  /* Many tools ask the loader and ldconfig about libraries, and neither reaches anything else. */
  if (!starts_with(head.bytes, "\177ELF\2") || starts_with(name, "ldconfig") || starts_with(name, "ld-")) return 1;
  for (at = head.longs[4], left = head.shorts[28]; left && at < sizeof head - 4; at += head.shorts[27], left--)
    has_loader |= head.ints[at / 4] == 3; /* PT_INTERP */
  for (at = 1; at < sizeof head / 4; at++) is_go |= head.ints[at - 1] == 4 && head.ints[at] == 0x6f47; /* its note, "Go" */
  if (is_go || !has_loader) record("unwatched", name);
  return 1;
}

static void search_path(const char *name) {
  const char *folder = getenv("PATH"), *end;
  char path[PATH_MAX];
  if (base_name(name) != name) return (void)note_if_unwatched(name);
  for (; folder; folder = end ? end + 1 : 0) {
    end = strstr(folder, ":");
    snprintf(path, sizeof path, "%.*s/%s", (int)(end ? end - folder : strlen(folder)), folder, name);
    if (note_if_unwatched(path)) return;
  }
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
  int is_ldd = 0;
  for (at = 0; given && given[at]; at++) {
    is_ldd |= starts_with(given[at], "LD_TRACE_LOADED_OBJECTS=");
    if (starts_with(given[at], "LD_PRELOAD=")) theirs = given[at] + strlen("LD_PRELOAD=");
    else if (!starts_with(given[at], "CUDAMATRIX_PRELOAD=")) room[kept++] = given[at];
  }
  if (is_ldd) return room[kept] = 0, room; /* it would list the observers as the program's own libraries */
  if (strstr(theirs, observers) || strlen(theirs) >= PATH_MAX - 16) return given;
  snprintf(room[kept++] = preload, 2 * PATH_MAX, "LD_PRELOAD=%s %s", theirs, observers);
  snprintf(room[kept++] = ours, PATH_MAX + 32, "CUDAMATRIX_PRELOAD=%s", observers);
  room[kept] = 0;
  return room;
}

#define START(note, path, given) \
  char *room[count((char **)(given)) + 3], preload[2 * PATH_MAX], ours[PATH_MAX + 32]; \
  word variables = (word)with_observers((char **)(given), room, preload, ours); \
  if (path) note((char *)(path))

word execve(ARGUMENTS) { START(note_if_unwatched, a, c); return NEXT(execve, a, b, variables, 0, 0, 0); }
word execv(ARGUMENTS) { START(note_if_unwatched, a, environ); return NEXT(execve, a, b, variables, 0, 0, 0); }
word execvpe(ARGUMENTS) { START(search_path, a, c); return NEXT(execvpe, a, b, variables, 0, 0, 0); }
word execvp(ARGUMENTS) { START(search_path, a, environ); return NEXT(execvpe, a, b, variables, 0, 0, 0); }
word posix_spawn(ARGUMENTS) { START(note_if_unwatched, b, f); return NEXT(posix_spawn, a, b, c, d, e, variables); }
word posix_spawnp(ARGUMENTS) { START(search_path, b, f); return NEXT(posix_spawnp, a, b, c, d, e, variables); }
