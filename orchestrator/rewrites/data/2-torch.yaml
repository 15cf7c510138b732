# Rules for torch's C++ interface.

dispatch-on-type:
  summary: Give torch's dispatch macros `scalar_type()` in place of `type()`.
  breakages: [dispatch-on-type]
  is_certain: true
  error: 'error.*passing at::DeprecatedTypeProperties to an AT_DISPATCH'
  edits:
    - find: '\bAT_DISPATCH_\w+\s*\(\s*(?:<<argument>>\s*,\s*){0,6}?<<argument>>(?:\.|->)\s*(?P<it>type)\s*\(\s*\)\s*,'
      put: scalar_type
    - find: '\bdetail::scalar_type\s*\(\s*<<argument>>(?:\.|->)\s*(?P<it>type)\s*\(\s*\)\s*\)'
      put: scalar_type
    # The project's own macro may want either, so the compiler must have refused it.
    - find: '\b(?!AT_)\w*DISPATCH\w*\s*\(\s*(?:<<argument>>\s*,\s*){0,6}?<<argument>>(?:\.|->)\s*(?P<it>type)\s*\(\s*\)\s*(?:,\s*<<argument>>\s*)*\)'
      put: scalar_type
      only_at_errors: true
    - find: '\b(?:auto|DeprecatedTypeProperties)[\s&]+(?P<name>\w+)\s*=[^;]*\.type\(\);[^}]*?\bAT_DISPATCH_\w+\s*\(\s*(?P<it>(?P=name))\s*,'
      put: $name.scalarType()
  example:
    error: "a.cpp:4:3: error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'"
    file: a.cpp
    diff: |2
       #include <ATen/ATen.h>
       void clear(at::Tensor x) {
         TORCH_CHECK(x.type().is_cuda());
      -  AT_DISPATCH_FLOATING_TYPES(x.type(), "clear", [&] { x.fill_(scalar_t(0)); });
      +  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "clear", [&] { x.fill_(scalar_t(0)); });
       }

thc:
  summary: Replace the THC helpers with those of ATen and c10.
  breakages: [thc]
  unless: '\bTHCuda(?:Tensor|\w+Tensor|Storage|Blas)'
  edits:
    - find: '#\s*include\s*[<"]THC/THC(?:General|Stream)?\.h[>"]'
      put: '#include <ATen/cuda/CUDAContext.h>'
    - {call: THCState_getCurrentStream($state), put: 'at::cuda::getCurrentCUDAStream()', include: &context ATen/cuda/CUDAContext.h}
    - {call: THCState_getCurrentDeviceProperties($state), put: 'at::cuda::getCurrentDeviceProperties()', include: *context}
    - call: THCudaMalloc($state, $size)
      put: c10::cuda::CUDACachingAllocator::raw_alloc($size)
      include: c10/cuda/CUDACachingAllocator.h
    - call: THCudaFree($state, $pointer)
      put: c10::cuda::CUDACachingAllocator::raw_delete($pointer)
      include: c10/cuda/CUDACachingAllocator.h
    - {find: '\bextern\s+THCState\s*\*\s*\w+\s*;', put: ''}
    - {find: '\b(?P<it>THCState\s*\*\s*\w+\s*=\s*)at::globalContext\(\)\.lazyInitCUDA\(\)\s*;', put: ''}
    - find: '\bTHCState\s*\*\s*\w+\s*=\s*at::globalContext\(\)\.getTHCState\(\)\s*;'
      put: ''
    - {find: '\bTHCudaCheck(?=\s*\()', put: AT_CUDA_CHECK, include: *context}
    - {find: '\bTHAssert(?=\s*\()', put: TORCH_INTERNAL_ASSERT}
    # The old ones took printf's formats, so a message with arguments is left.
    - find: '\bTHArgCheck\s*\(\s*(?P<test><<argument>>)\s*,\s*\d+\s*,\s*(?P<message>"@*")\s*\)'
      put: TORCH_CHECK($test, $message)
    - {find: '\bTHError\s*\(\s*(?P<message>"@*")\s*\)', put: 'TORCH_CHECK(false, $message)'}
    # No torch has both THC and `at::ceil_div`.
    - find: '(?:(?<![/%*])=|\bdim3\s+\w+\(|\bstd::m(?:in|ax)\()\s*(?P<it>THCCeilDiv\s*\(\s*(?P<count><<argument>>)\s*,\s*(?P<size><<value>>)\s*\))\s*[;,)]'
      put: ($_count + $_size - 1) / $_size
    - {call: 'THCCeilDiv($count, $size)', put: '(($_count + $_size - 1) / $_size)'}
  example:
    error: 'a.cpp:2:10: fatal error: THC/THC.h: No such file or directory'
    file: a.cpp
    diff: |2
       #include <ATen/ATen.h>
      -#include <THC/THC.h>
      +#include <ATen/cuda/CUDAContext.h>
      +#include <c10/cuda/CUDACachingAllocator.h>
      -extern THCState *state;
       void clear(int n) {
      -  THArgCheck(n > 0, 1, "no elements");
      +  TORCH_CHECK(n > 0, "no elements");
      -  void *mask = THCudaMalloc(state, n * sizeof(int));
      +  void *mask = c10::cuda::CUDACachingAllocator::raw_alloc(n * sizeof(int));
      -  THCudaCheck(cudaMemsetAsync(mask, 0, n, THCState_getCurrentStream(state)));
      +  AT_CUDA_CHECK(cudaMemsetAsync(mask, 0, n, at::cuda::getCurrentCUDAStream()));
      -  THCudaFree(state, mask);
      +  c10::cuda::CUDACachingAllocator::raw_delete(mask);
       }

at-check:
  summary: Rename `AT_CHECK` to `TORCH_CHECK`.
  breakages: [at-check]
  is_certain: true
  edits:
    - {find: '\bAT_CHECK(?=\s*\()', put: TORCH_CHECK}
  example:
    error: "a.cpp:2:27: error: 'AT_CHECK' was not declared in this scope"
    file: a.cpp
    diff: |2
       #include <c10/util/Exception.h>
      -#define CHECK_POSITIVE(x) AT_CHECK(x > 0, #x " must be positive")
      +#define CHECK_POSITIVE(x) TORCH_CHECK(x > 0, #x " must be positive")
       void check(int n) { CHECK_POSITIVE(n); }

comparison-checks:
  summary: Define `CHECK_EQ` and its kin by torch's new names, where torch no longer does.
  breakages: [glog-checks]
  edits:
    - find: '\b(?P<name>D?CHECK_(?:EQ|NE|GE|GT|LE|LT))(?=\s*\()'
      define: "#ifndef $name\n#define $name TORCH_$name\n#endif"
      uses: '\b(?:at|ATen|c10|torch)(?:::|/)'
      look_alike: '#\s*define\s+CHECK_EQ\b|<glog/'
  example:
    error: "a.cpp:2:21: error: 'CHECK_EQ' was not declared in this scope"
    file: a.cpp
    diff: |2
       #include <c10/util/Logging.h>
      +
      +#ifndef CHECK_EQ
      +#define CHECK_EQ TORCH_CHECK_EQ
      +#endif
       void check(int n) { CHECK_EQ(n, 3) << "not a point"; }

data-pointer:
  summary: Rename a tensor's `data<T>()` to `data_ptr<T>()`.
  error: 'error.*(?:Tensor\.data<T>\(\) is deprecated|Tensor::data(?:<\w+>)?\(\) const.*deprecated)'
  edits:
    - find: '(?:\.|->)\s*(?:template\s+)?(?P<it>data)\s*<[\w\s:<>]+>\s*\(\s*\)'
      put: data_ptr
      member_of: '\b(?:Tensor|Variable)$'
      uses: '\b(?:at|torch)::'
      look_alike: '\btemplate\s*<[^;{}]*\bdata\s*\('
  example:
    error: "a.cpp:2:54: error: 'T* at::Tensor::data() const [with T = float]' is deprecated: Tensor.data<T>() is deprecated. [-Werror=deprecated-declarations]"
    file: a.cpp
    flags: -Werror=deprecated-declarations
    diff: |2
       #include <ATen/core/Tensor.h>
      -float first(const at::Tensor &x) { return *x.data<float>(); }
      +float first(const at::Tensor &x) { return *x.data_ptr<float>(); }
