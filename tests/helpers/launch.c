/* launch [NAME [HOW]]: launches a kernel on the stand-in driver, by one of the ways that programs reach a driver. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef int (*call)(void *, long, long, long, long, long, long, long, long);
int cuLaunchKernel(void *, long, long, long, long, long, long, long, long);

int main(int count, char **arguments) {
  const char *name = count > 1 ? arguments[1] : "kernel", *how = count > 2 ? arguments[2] : "";
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *function, *graph;
  call launch = dlsym(driver, "cuLaunchKernel");
#define DRIVER(name, a, b, c) ((call)dlsym(driver, name))(a, (long)(b), (long)(c), 0, 0, 0, 0, 0, 0)
  if (!strcmp(how, "bytes")) return DRIVER("cuMemAlloc_v2", &function, atol(name), 0);
  DRIVER("cuModuleGetFunction", &function, 0, name);
  if (!strcmp(how, "linked")) launch = cuLaunchKernel;
  if (!strcmp(how, "by-address")) DRIVER("cuGetProcAddress", "cuLaunchKernel", &launch, 12000);
  launch(function, 1, 1, 1, strcmp(how, "refused") ? 32 : 4096, 1, 1, 0, strstr(how, "captured") ? 7 : 0);
  if (strstr(how, "captured")) DRIVER("cuGraphInstantiateWithFlags", &graph, 0, 0);
  if (!strcmp(how, "captured-and-replayed")) DRIVER("cuGraphLaunch", graph, 0, 0);
  return 0;
}
