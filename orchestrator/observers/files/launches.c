/* Records each kernel that a process launches, once, as "launch STATUS NAME". The status is the driver's answer.
 * An allocation that fails is recorded as "unallocated BYTES".
 *
 * It stands between the program and the driver's entry points, however those are found: by linking, by dlsym or by
 * cuGetProcAddress. CUPTI would be simpler, but it takes one subscriber, and a profiler or a sanitizer needs that. */

void *calloc(size_t, size_t);
void *dlopen(const char *, int);
void *dlvsym(void *, const char *, const char *);
void free(void *);
char *strdup(const char *);

#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define PASSED a, b, c, d, e, f, g, h, i, j, k, l
#define LENGTH(array) (sizeof array / sizeof *array)
typedef int (*entry_point)(WORDS);

enum { PER_THREAD_FLAG = 2, PER_THREAD_STREAM = 2, KERNEL_NODE = 0, GRAPH_NODE = 4, NO_CODE_FOR_GPU = 209 };

/* ---- The driver ---- */

static void *real_dlsym(void) {
  static const char *versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
  static void *found;
  size_t at;
  for (at = 0; !found && at < LENGTH(versions); at++) found = dlvsym(RTLD_NEXT, "dlsym", versions[at]);
  return found;
}
#define LOOK_UP ((void *(*)(void *, const char *))real_dlsym())

static void *in_driver(const char *name) {
  static void *driver;
  if (!driver) driver = dlopen("libcuda.so.1", 1);
  return driver ? LOOK_UP(driver, name) : 0;
}

/* Whether the driver has this function, and the call succeeds. */
static int ask(const char *name, void *a, void *b, void *c) {
  int (*call)(void *, void *, void *) = in_driver(name);
  return call && !call(a, b, c);
}

/* ---- What each handle stands for: a kernel, or an executable graph with its kernels ---- */

typedef struct Handle {
  struct Handle *next;
  word value;
  const char *name;
  struct Handle *kernels;
  char accepted, refused;
} Handle;

static Handle *handles[1 << 14];
#define BUCKET(value) (&handles[(unsigned long)(value) * 0x9E3779B97F4A7C15ul >> 50])

static Handle *find(word value) {
  Handle *handle = __atomic_load_n(BUCKET(value), __ATOMIC_ACQUIRE);
  while (handle && handle->value != value) handle = handle->next;
  return handle;
}

static Handle *new_handle(word value, const char *name, Handle *next) {
  Handle *handle = calloc(1, sizeof *handle);
  handle->value = value;
  handle->name = name;
  handle->next = next;
  return handle;
}

/* The driver uses a freed handle again, so the newest entry comes first. A lock would not survive a fork. */
static Handle *remember(Handle *handle) {
  do handle->next = *BUCKET(handle->value);
  while (!__sync_bool_compare_and_swap(BUCKET(handle->value), handle->next, handle));
  return handle;
}

static void name_kernel(word value, const char *name) {
  Handle *known = find(value);
  if (name && !(known && known->name && !strcmp(known->name, name))) remember(new_handle(value, strdup(name), 0));
}

/* Drivers before CUDA 12.3 cannot be asked for a name, so names are noted as the program looks its kernels up. */
static Handle *kernel(word value, int may_ask) {
  const char *name = "?";
  if (find(value) && find(value)->name) return find(value);
  if (may_ask && !ask("cuFuncGetName", &name, (void *)value, 0)) ask("cuKernelGetName", &name, (void *)value, 0);
  return remember(new_handle(value, strdup(name ? name : "?"), 0));
}

static void record_launch(int status, const char *name) {
  char kind[24];
  snprintf(kind, sizeof kind, "launch %d", status);
  record(kind, name);
}

static void record_refused_size(word bytes) {
  char size[24];
  snprintf(size, sizeof size, "%lu", bytes);
  record("unallocated", size);
}

/* A launch into a stream that is being captured only adds a node to a graph, which may never run. */
static int is_captured(word stream, int per_thread) {
  int state = 0;
  if (!stream && per_thread) stream = PER_THREAD_STREAM;
  return stream && ask("cuStreamIsCapturing", (void *)stream, &state, 0) && state;
}

static void launched(Handle *handle, int status, word stream, int per_thread) {
  Handle *each;
  if (!handle || (status ? handle->refused : handle->accepted)) return;
  if (!status && is_captured(stream, per_thread)) return;
  *(status ? &handle->refused : &handle->accepted) = 1;
  if (handle->name) record_launch(status, handle->name);
  for (each = handle->kernels; each; each = each->next) record_launch(status, each->name);
}

static Handle *kernels_of(word graph, Handle *found) {
  size_t count = 0, at;
  word *nodes;
  if (!ask("cuGraphGetNodes", (void *)graph, 0, &count) || !count) return found;
  nodes = calloc(count, sizeof *nodes);
  ask("cuGraphGetNodes", (void *)graph, nodes, &count);
  for (at = 0; at < count; at++) {
    void *node = (void *)nodes[at];
    word fields[32] = {0}, child; /* of CUDA_KERNEL_NODE_PARAMS: `func` is the first, and `kern` the eighth */
    int type = -1;
    ask("cuGraphNodeGetType", node, &type, 0);
    if (type == GRAPH_NODE && ask("cuGraphChildGraphNodeGetGraph", node, &child, 0)) found = kernels_of(child, found);
    if (type != KERNEL_NODE) continue;
    if (!ask("cuGraphKernelNodeGetParams_v2", node, fields, 0)) ask("cuGraphKernelNodeGetParams", node, fields, 0);
    if (fields[7] && (find(fields[7]) || !fields[0])) fields[0] = fields[7];
    found = new_handle(0, kernel(fields[0], fields[0] != 0)->name, found);
  }
  free(nodes);
  return found;
}

static void name_graph(word executable, word graph) {
  Handle *handle = new_handle(executable, 0, 0);
  handle->kernels = kernels_of(graph, 0);
  remember(handle);
}

/* ---- The hooks ---- */

enum Kind { LAUNCH, LAUNCH_EX, LAUNCH_OLD, LAUNCH_GRAPH, INSTANTIATE, UPDATE, BY_NAME, BY_KERNEL, ALLOCATE, GET_ADDRESS };

#define HOOKED(X) \
  X(cuLaunchKernel, LAUNCH) X(cuLaunchKernel_ptsz, LAUNCH) \
  X(cuLaunchCooperativeKernel, LAUNCH) X(cuLaunchCooperativeKernel_ptsz, LAUNCH) \
  X(cuLaunchKernelEx, LAUNCH_EX) X(cuLaunchKernelEx_ptsz, LAUNCH_EX) \
  X(cuLaunch, LAUNCH_OLD) X(cuLaunchGrid, LAUNCH_OLD) X(cuLaunchGridAsync, LAUNCH_OLD) \
  X(cuGraphLaunch, LAUNCH_GRAPH) X(cuGraphLaunch_ptsz, LAUNCH_GRAPH) \
  X(cuGraphInstantiate, INSTANTIATE) X(cuGraphInstantiate_v2, INSTANTIATE) X(cuGraphInstantiateWithFlags, INSTANTIATE) \
  X(cuGraphInstantiateWithParams, INSTANTIATE) X(cuGraphInstantiateWithParams_ptsz, INSTANTIATE) \
  X(cuGraphExecUpdate, UPDATE) X(cuGraphExecUpdate_v2, UPDATE) \
  X(cuModuleGetFunction, BY_NAME) X(cuLibraryGetKernel, BY_NAME) X(cuKernelGetFunction, BY_KERNEL) \
  X(cuMemAlloc, ALLOCATE) X(cuMemAlloc_v2, ALLOCATE) X(cuMemAllocManaged, ALLOCATE) \
  X(cuMemAllocAsync, ALLOCATE) X(cuMemAllocAsync_ptsz, ALLOCATE) \
  X(cuGetProcAddress, GET_ADDRESS) X(cuGetProcAddress_v2, GET_ADDRESS)

typedef struct { entry_point real; enum Kind kind; int per_thread; } Hook;

static void *hooked(const char *name, void *real, int per_thread);

__attribute__((noinline)) static int call(const Hook *hook, WORDS) {
  int status = hook->real(PASSED), before = errno;
  switch (hook->kind) {
    case LAUNCH: launched(kernel(a, a && !status), status, i, hook->per_thread); break;
    case LAUNCH_EX: launched(kernel(b, b && !status), status, a ? ((word *)a)[4] : 0, hook->per_thread); break;
    case LAUNCH_OLD: launched(kernel(a, a && !status), status, 0, 0); break;
    case LAUNCH_GRAPH: launched(find(a), status, b, hook->per_thread); break;
    case INSTANTIATE: if (!status) name_graph(*(word *)a, b); break;
    case UPDATE: if (!status) name_graph(a, b); break;
    /* The runtime gives up on a launch, before it asks for one, where the kernel has no code for this GPU. */
    case BY_NAME:
      if (!status) name_kernel(*(word *)a, (char *)c);
      if (status == NO_CODE_FOR_GPU) record_launch(status, (char *)c);
      break;
    case BY_KERNEL:
      if (!status && find(b)) name_kernel(*(word *)a, find(b)->name);
      if (status == NO_CODE_FOR_GPU) launched(find(b), status, 0, 0);
      break;
    case ALLOCATE: if (status) record_refused_size(b); break;
    case GET_ADDRESS: if (!status && b) *(void **)b = hooked((char *)a, *(void **)b, d & PER_THREAD_FLAG); break;
  }
  errno = before;
  return status;
}

/* One name has several entry points, by version and by default stream. Each gets a stand-in of its own. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SLOTS(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define DEFINE_SLOT(n) static int slot_##n(WORDS) { return call(&hooks[n], PASSED); }
#define LIST_SLOT(n) slot_##n,
#define LIST_NAME(name, kind) {#name, kind},

static Hook hooks[64];
SLOTS(DEFINE_SLOT)
static const entry_point slots[] = {SLOTS(LIST_SLOT)};
static const struct { const char *name; enum Kind kind; } names[] = {HOOKED(LIST_NAME)};

static int index_of(const char *name) {
  size_t at;
  if (!name || !starts_with(name, "cu")) return -1;
  for (at = 0; at < LENGTH(names); at++)
    if (!strcmp(name, names[at].name)) return at;
  return -1;
}

static int is_ours(void *address) {
  Dl_info theirs, ours;
  return dladdr(address, &theirs) && dladdr(hooks, &ours) && theirs.base == ours.base;
}

static void *hooked(const char *name, void *real, int per_thread) {
  static size_t taken;
  int index = index_of(name);
  size_t at;
  if (index < 0 || !real || is_ours(real)) return real;
  for (at = 0; at < LENGTH(hooks); at++)
    if (hooks[at].real == real) return slots[at];
  if ((at = __sync_fetch_and_add(&taken, 1)) >= LENGTH(hooks)) return real;
  hooks[at].kind = names[index].kind;
  hooks[at].per_thread = per_thread || strstr(name, "_ptsz");
  __atomic_store_n(&hooks[at].real, real, __ATOMIC_RELEASE);
  return slots[at];
}

/* For a program that is linked to the driver. */
#define EXPORT(name, kind) \
  int name(WORDS) { \
    static entry_point slot; \
    if (!slot) slot = hooked(#name, LOOK_UP(RTLD_NEXT, #name) ?: in_driver(#name), 0); \
    return slot ? slot(PASSED) : 500; /* CUDA_ERROR_NOT_FOUND */ \
  }
HOOKED(EXPORT)

__attribute__((noinline)) static void *look_up_hooked(void *library, const char *name) {
  return hooked(name, LOOK_UP(library, name), 0);
}

/* The loader reads its caller from the stack, for RTLD_NEXT. So the last call here must compile to a jump. */
void *dlsym(void *library, const char *name) {
  if (library && library != RTLD_NEXT && index_of(name) >= 0) return look_up_hooked(library, name);
  return LOOK_UP(library, name);
}
