# Rules for the CUDA toolkit's interfaces, and for headers.

device-properties:
  summary: Ask `cudaDeviceGetAttribute` for the fields that CUDA 13 took out of `cudaDeviceProp`.
  breakages: [device-properties]
  unless: cooperativeMultiDeviceLaunch
  program: properties
  example:
    error: 'a.cu(5): error: class "cudaDeviceProp" has no member "clockRate"'
    diff: |2
       #define CHECK(call) if (call) return -1
       int megahertz(int device) {
         cudaDeviceProp prop;
      +  int clockRate = 0;
         CHECK(cudaGetDeviceProperties(&prop, device));
      +  CHECK(cudaDeviceGetAttribute(&clockRate, cudaDevAttrClockRate, device));
      -  return prop.clockRate / 1000;
      +  return clockRate / 1000;
       }

thread-functions:
  summary: Rename `cudaThreadSynchronize` and its kin to their `cudaDevice` twins.
  breakages: [thread-functions]
  is_certain: true
  edits:
    - {find: '\bcudaThread(?P<verb>Synchronize|[GS]etLimit|[GS]etCacheConfig)\b', put: cudaDevice$verb}
    - {find: '\bcudaThreadExit\b', put: cudaDeviceReset}
  example:
    error: 'a.cu(1): error: identifier "cudaThreadSynchronize" is undefined'
    diff: |2
      -void finish() { cudaThreadSynchronize(); cudaThreadExit(); }
      +void finish() { cudaDeviceSynchronize(); cudaDeviceReset(); }

context-create:
  summary: Give `cuCtxCreate` the further argument that it has from CUDA 13 on.
  breakages: [context-create]
  edits:
    - call: cuCtxCreate($context, $flags, $device)
      put: cuCtxCreate($context, NULL, $flags, $device)
      since: CUDA_VERSION >= 13000
  example:
    error: "a.cu(3): error: too few arguments in function call\n    return cuCtxCreate(context, 0, device);"
    diff: |2
       #include <cuda.h>
       CUresult open(CUcontext *context, CUdevice device) {
      +#if CUDA_VERSION >= 13000
      +  return cuCtxCreate(context, NULL, 0, device);
      +#else
         return cuCtxCreate(context, 0, device);
      +#endif
       }

memory-location:
  summary: Give `cudaMemAdvise` and `cudaMemPrefetchAsync` the location that they take from CUDA 13 on.
  breakages: [memory-location]
  edits:
    - find: '\bcudaMemPrefetchAsync\s*\((?:\s*<<argument>>\s*,){2}\s*(?P<it>cudaCpuDeviceId)\s*(?:,\s*<<argument>>\s*)?\)'
      put: 'cudaMemLocation{cudaMemLocationTypeHost, 0}, 0'
      since: CUDART_VERSION >= 13000
    - find: '\bcudaMemAdvise\s*\((?:\s*<<argument>>\s*,){3}\s*(?P<it>cudaCpuDeviceId)\s*\)'
      put: 'cudaMemLocation{cudaMemLocationTypeHost, 0}'
      since: CUDART_VERSION >= 13000
    # The new calls may have as many arguments as the old, so the compiler must have refused these.
    - find: '\bcudaMemPrefetchAsync\s*\((?:\s*<<argument>>\s*,){2}\s*(?!cudaCpu)(?P<it><<value>>)\s*(?:,\s*<<argument>>\s*)?\)'
      put: 'cudaMemLocation{$_it == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, $it}, 0'
      since: CUDART_VERSION >= 13000
      only_at_errors: true
    - find: '\bcudaMemAdvise\s*\((?:\s*<<argument>>\s*,){3}\s*(?!cudaCpu)(?P<it><<value>>)\s*\)'
      put: 'cudaMemLocation{$_it == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, $it}'
      since: CUDART_VERSION >= 13000
      only_at_errors: true
  example:
    error: "a.cu(2): error: no suitable constructor exists to convert from \"int\" to \"cudaMemLocation\"\n    cudaMemPrefetchAsync(x, 64, device, stream);"
    diff: |2
       void move(float *x, int device, cudaStream_t stream) {
      +#if CUDART_VERSION >= 13000
      +  cudaMemPrefetchAsync(x, 64, cudaMemLocation{device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device}, 0, stream);
      +#else
         cudaMemPrefetchAsync(x, 64, device, stream);
      +#endif
      +#if CUDART_VERSION >= 13000
      +  cudaMemAdvise(x, 64, cudaMemAdviseSetAccessedBy, cudaMemLocation{cudaMemLocationTypeHost, 0});
      +#else
         cudaMemAdvise(x, 64, cudaMemAdviseSetAccessedBy, cudaCpuDeviceId);
      +#endif
       }

cufft-results:
  summary: Keep the cases for the results that cuFFT no longer has only for toolkits before CUDA 13.
  breakages: [cufft-results]
  edits:
    # Only a case that is reached by no other, and reaches no other, can go as a whole.
    - find: '(?<=[;{])\s*?^[ \t]*(?P<it>case\s+CUFFT_(?:INCOMPLETE_PARAMETER_LIST|PARSE_ERROR|LICENSE_ERROR)\s*:\s*(?:return\b[^;]*|[^;:{}]*;\s*break\s*);)(?=[ \t\r]*$)'
      after: '\bswitch\s*\([^;{}]*\)\s*\{|[;{}:]\s*(?:return\b[^;]*|break\s*);'
      only_if: CUFFT_VERSION < 12000
  example:
    error: 'a.cu(5): error: identifier "CUFFT_PARSE_ERROR" is undefined'
    diff: |2
       #include <cufft.h>
       const char *name(cufftResult result) {
         switch (result) {
           case CUFFT_SUCCESS: return "success";
      +#if CUFFT_VERSION < 12000
           case CUFFT_PARSE_ERROR: return "parse error";
      +#endif
           default: return "unknown";
         }
       }

own-atomic-add:
  summary: Keep the project's own `atomicAdd` for doubles only for the targets before sm 6.0, which lack CUDA's.
  breakages: [own-atomic-add]
  edits:
    # CUDA's is atomic, and returns the value from before the sum. So must this one.
    - find: '^[ \t]*(?P<it>(?:\w+\s+)*?__device__\s+(?:\w+\s+)*?double\s+atomicAdd\s*\(\s*double\s*\*[^()]*\)\s*(?=(?:(?!__device__|__global__)[\s\S])*?\batomic(?:CAS|Exch)\b(?:(?!\breturn\b)[\s\S])*\breturn\b[^;+]*;)<<brackets>>)'
      only_if: defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600
      only_at_errors: true
  example:
    error: 'a.cu(1): error: function "atomicAdd(double *, double)" has already been defined'
    old_flags: -arch=sm_52
    is_older: true
    diff: |2
      +#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600
       __device__ double atomicAdd(double *sum, double x) {
         unsigned long long *bits = (unsigned long long *)sum, seen = *bits, guess;
         while (guess = seen, guess != (seen = atomicCAS(bits, guess, __double_as_longlong(__longlong_as_double(guess) + x)))) {}
         return __longlong_as_double(seen);
       }
      +#endif
       __global__ void add(double *sum) { atomicAdd(sum, 1.0); }

cub-operators:
  summary: Use libcu++'s function objects in place of `cub::Sum`, `cub::Max` and the like, where CUB has dropped them.
  breakages: [cub-operators]
  edits:
    - {find: '(?<![\w:])cub::Sum\b', put: '::cuda::std::plus<>', since: CUB_VERSION >= 300000}
    - {find: '(?<![\w:])cub::Max\b', put: '::cuda::maximum<>', since: CUB_VERSION >= 300000}
    - {find: '(?<![\w:])cub::Min\b', put: '::cuda::minimum<>', since: CUB_VERSION >= 300000}
    - {find: '(?<![\w:])cub::Equality\b', put: '::cuda::std::equal_to<>', since: CUB_VERSION >= 300000}
  example:
    error: 'a.cu(4): error: namespace "cub" has no member "Max"'
    diff: |2
       #include <cub/warp/warp_reduce.cuh>
       __global__ void largest(float *x) {
         __shared__ cub::WarpReduce<float>::TempStorage room;
      +#if CUB_VERSION >= 300000
      +  *x = cub::WarpReduce<float>(room).Reduce(x[threadIdx.x], ::cuda::maximum<>());
      +#else
         *x = cub::WarpReduce<float>(room).Reduce(x[threadIdx.x], cub::Max());
      +#endif
       }

thrust-functor-base:
  summary: Drop the base classes `thrust::unary_function` and `binary_function`, which held only type names.
  error: 'error.*(?:"thrust" has no member (?:class )?"(?:un|bin)ary_function"|thrust::(?:un|bin)ary_function)'
  edits:
    # It must be the only base, and the body must not use its names, which could then mean other types.
    - find: '\b(?:struct|class)\s+\w+(?P<it>\s*:\s*(?:public\s+)?thrust::(?:un|bin)ary_function\s*<(?:[^<>;{}]|<(?:[^<>;{}]|<[^<>;{}]*>)*>)*>)\s*\{(?!(?:(?!\}\s*;)[\s\S])*?(?<!::)\b(?:result|\w*argument)_type\b)'
      put: ''
  example:
    error: 'a.cu(2): error: namespace "thrust" has no member class "unary_function"'
    diff: |2
       #include <thrust/functional.h>
      -struct Twice : public thrust::unary_function<int, int> {
      +struct Twice {
         __device__ int operator()(int x) const { return 2 * x; }
       };

missing-include:
  summary: Include the headers that other headers no longer bring in.
  breakages: ['include:*']
  program: includes
  example:
    error: 'a.cu(3): error: namespace "std" has no member "uintptr_t"'
    diff: |2
       #include <cassert>
      +#include <cstdint>
       #include <iostream>
       bool is_aligned(void *p) { return reinterpret_cast<std::uintptr_t>(p) % 16 == 0; }
