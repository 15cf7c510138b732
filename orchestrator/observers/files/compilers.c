/* Hands each start of nvcc, GCC or clang to the compiler wrapper, wherever it is and however the build found it. */

unsigned long getauxval(unsigned long);
enum { AT_EXECFN = 31 };

/* With a target before its name or a version after it, as in x86_64-linux-gnu-g++-12. Not gcc-ar, nor clang-format. */
static int is_host_compiler(const char *path) {
  const char *names[] = {"cc", "c++", "gcc", "g++", "clang", "clang++", 0}, *file = base_name(path), *word, *rest;
  for (word = file; *word; word++)
    for (const char **name = names; *name && (word == file || word[-1] == '-'); name++) {
      if (!starts_with(word, *name)) continue;
      rest = word + strlen(*name);
      if (!*rest || (*rest == '-' && rest[1] >= '0' && rest[1] <= '9')) return 1;
    }
  return 0;
}

__attribute__((constructor)) static void go_through_the_wrapper(int count, char **arguments) {
  char program[PATH_MAX] = "", wrapper[PATH_MAX], *command[count + 2], *started_as = (char *)getauxval(AT_EXECFN);
  Dl_info self;
  int at;
  if (getenv("CUDAMATRIX_COMPILING") || count < 1 || !dladdr(log_path, &self)) return;
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, PATH_MAX - 1);
  if (base_name(started_as) == started_as) started_as = program; /* the wrapper would search the PATH for it */
  /* nvcc finds its toolkit from the path that it was started by, and clang its language. */
  if (!strcmp(base_name(program), "nvcc")) command[1] = strcmp(base_name(started_as), "nvcc") ? program : started_as;
  else if (is_host_compiler(program) && is_host_compiler(started_as)) command[1] = started_as;
  else return;
  snprintf(wrapper, PATH_MAX, "%.*s../compilers/compile", (int)(base_name(self.file) - self.file), self.file);
  command[0] = wrapper;
  for (at = 1; at <= count; at++) command[at + 1] = arguments[at];
  syscall(SYS_execve, wrapper, command, environ);
}
