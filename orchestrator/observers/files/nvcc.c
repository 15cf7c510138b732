/* Hands each start of nvcc to the compiler wrapper, whichever toolkit it is from and however the build found it. */

unsigned long getauxval(unsigned long);
enum { AT_EXECFN = 31 };

__attribute__((constructor)) static void go_through_the_wrapper(int count, char **arguments) {
  char program[PATH_MAX] = "", wrapper[PATH_MAX], *command[count + 2];
  Dl_info self;
  int at;
  if (getenv("CUDAMATRIX_COMPILING") || count < 1 || !dladdr(log_path, &self)) return;
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, PATH_MAX - 1);
  if (strcmp(base_name(program), "nvcc")) return;
  snprintf(wrapper, PATH_MAX, "%.*s../compilers/compile", (int)(base_name(self.file) - self.file), self.file);
  command[0] = wrapper;
  /* nvcc finds its toolkit from the path that it was started by. */
  command[1] = strcmp(base_name((char *)getauxval(AT_EXECFN)), "nvcc") ? program : (char *)getauxval(AT_EXECFN);
  for (at = 1; at <= count; at++) command[at + 1] = arguments[at];
  syscall(SYS_execve, wrapper, command, environ);
}
