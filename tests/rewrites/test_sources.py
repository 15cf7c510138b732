"""What the rules change in C++, what they leave alone, and which file they take a log to mean."""

import pytest

from tests.helpers.rewriting import assert_diff, rewritten

DISPATCH = "x.cu:1:9: error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'"
THC = "a.cu:1:10: fatal error: THC/THC.h: No such file or directory"


def undefined(name, place="a.cu(1)"):
    return f'{place}: error: identifier "{name}" is undefined\n'


def no_field(*lines):
    return "".join(f'a.cu({line}): error: class "cudaDeviceProp" has no member "clockRate"\n' for line in lines)


def test_only_the_type_that_is_dispatched_on_changes():
    assert_diff(
        DISPATCH,
        r"""
         // AT_DISPATCH_ALL_TYPES(x.type(), "old", f);
         const char *help = R"(AT_DISPATCH_ALL_TYPES(x.type(), "it's", f))";
         int million = 1'000'000;
         #define RUN(x) AT_DISPATCH_ALL_TYPES( \
        -    x[0].contiguous().type(), "run", \
        +    x[0].contiguous().scalar_type(), "run", \
             [&] { k<scalar_t, 2><<<1, 2>>>(x.type(), at::zeros({1}, x.type())); })
         void f() {
        -  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBool, x->type(), name, g);
        +  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBool, x->scalar_type(), name, g);
           AT_DISPATCH_ALL_TYPES(x.type().scalarType(), "f", [&] { g(x.type(), 1); });
           MY_DISPATCH(x.type(), "not blamed", g);
           const auto &kind = x.type();
        -  AT_DISPATCH_ALL_TYPES(kind, "f", g);
        +  AT_DISPATCH_ALL_TYPES(kind.scalarType(), "f", g);
         }
        """,
    )


def test_a_macro_of_the_project_changes_where_the_compiler_refused_it():
    log = DISPATCH.replace("x.cu:1", "/e/site-packages/torch/include/ATen/Dispatch.h:9")
    log += "\n  9 | f(t)\n/work/a.cu:1:3: note: in expansion of macro 'MY_DISPATCH'\n"
    assert_diff(log, '-MY_DISPATCH(x.type(), "a", g);\n+MY_DISPATCH(x.scalar_type(), "a", g);\n')


def test_code_that_already_provides_for_old_releases_stays():
    compat = "#ifndef TORCH_CHECK\n#define TORCH_CHECK(...) AT_CHECK(__VA_ARGS__)\n#endif\n"
    others = {"compat.h": compat, "third_party/lib/b.cu": "AT_CHECK(b);\n", "notes.md": "AT_CHECK(c);\n"}
    assert_diff(undefined("AT_CHECK"), "-AT_CHECK(a);\n+TORCH_CHECK(a);\n MY_AT_CHECK(a);\n", others=others)


def test_thc_keeps_its_arithmetic_and_its_side_effects():
    assert_diff(
        THC,
        """
        -#include <THC/THC.h>
        +#include <ATen/cuda/CUDAContext.h>
         #include <THC/THCAtomics.cuh>
         void f() {
        -  THCState *state = at::globalContext().lazyInitCUDA(); // once
        +  at::globalContext().lazyInitCUDA(); // once
        -  int a = 2 * THCCeilDiv((long)x.numel(), 512L);
        +  int a = 2 * (((long)x.numel() + 512L - 1) / 512L);
        -  int b = THCCeilDiv(n << 1, w * h);
        +  int b = ((n << 1) + (w * h) - 1) / (w * h);
           int c = THCCeilDiv(n, next()) + THCCeilDiv(n, i++);
           THArgCheck(n > 0, 1, "%d is too few", n);
         }
        """,
    )


@pytest.mark.parametrize(("torch", "method"), [("2.5.1+cu124", "type"), ("2.11.0", "scalar_type")])
def test_what_a_missing_header_hides_is_mended_with_it(torch, method):
    body = 'AT_CHECK(a);\nAT_DISPATCH_ALL_TYPES(x.type(), "a", f);\n'
    files = rewritten(THC, {"a.cu": f"#include <THC/THC.h>\n{body}", "b.cu": body}, torch=torch)
    assert files["a.cu"].decode().endswith(f'TORCH_CHECK(a);\nAT_DISPATCH_ALL_TYPES(x.{method}(), "a", f);\n')
    assert files["b.cu"].decode() == body


def test_a_data_method_of_the_project_stays():
    assert_diff(
        "a.cu:5:9: error: 'T* at::Tensor::data() const [with T = int]' is deprecated [-Werror=deprecated-declarations]",
        """
         struct Blob { template <class T> T *data(); };
         void f(at::Tensor x, Blob blob) {
        -  g(x.data<int>(), blob.data<int>());
        +  g(x.data_ptr<int>(), blob.data<int>());
           g(make().data<int>());
        -  g(x.contiguous().data<int>(), blob.data<int>());
        +  g(x.contiguous().data_ptr<int>(), blob.data<int>());
         }
        """,
    )


def test_a_call_of_several_lines_is_doubled_whole():
    assert_diff(
        "a.cpp:3:5: error: too few arguments to function 'CUresult cuCtxCreate_v4(CUctx_st**, CUctxCreateParams*)'",
        """
         void f() {
        +#if CUDA_VERSION >= 13000
        +  CHECK(
        +    cuCtxCreate(&c, NULL, 0, pick(1, 2)));
        +#else
           CHECK(
             cuCtxCreate(&c, 0, pick(1, 2)));
        +#endif
           cuCtxCreate(&c, nullptr, 0, d);
         }
        """,
        file="a.cpp",
    )


def test_a_field_is_asked_of_the_device_that_filled_the_struct():
    assert_diff(
        no_field(9),
        """
         void f(Info info) {
           cudaDeviceProp prop;
        +  int clockRate = 0;
           for (int i = 0; i < n; i++) {
        +    cudaDeviceGetAttribute(&clockRate, cudaDevAttrClockRate, ids[i]);
             if (cudaGetDeviceProperties(&prop, ids[i]) != cudaSuccess) return;
           }
           cudaGetDeviceProperties(&prop, best);
        +  cudaDeviceGetAttribute(&clockRate, cudaDevAttrClockRate, best);
           best = 0;
           puts("prop.clockRate");
        -  info.clockRate = max(info.clockRate, prop.clockRate);
        +  info.clockRate = max(info.clockRate, clockRate);
         }
         int g(Info prop) { return prop.clockRate; }
        """,
    )


@pytest.mark.parametrize(
    ("body", "read"),
    [
        ("return given.clockRate;", "(&given, "),
        ("return at::cuda::getCurrentDeviceProperties()->clockRate;", "(at::cuda::getCurrentDeviceProperties(), "),
        ("cudaDeviceProp p;\nif (n)\n  cudaGetDeviceProperties(&p, 1);\nreturn p.clockRate;", "(&p, "),
        ("cudaDeviceProp p;\ncudaGetDeviceProperties(&p, n++);\nreturn p.clockRate;", "(&p, "),
        ("cudaDeviceProp p;\ncudaGetDeviceProperties(&p, 0);\np = given;\nreturn p.clockRate;", "(&p, "),
    ],
)
def test_where_the_device_is_in_doubt_it_is_found_from_the_struct(body, read):
    text = f"#include <cstring>\n\n// Its speed.\nint f(const cudaDeviceProp &given) {{\n{body}\n}}\n"
    after = rewritten(no_field(text.count("\n") - 1), {"a.cu": text})["a.cu"].decode()
    assert f"return device_attribute{read}cudaDevAttrClockRate);" in after
    assert after.startswith("#include <cstring>\n\n/* CUDA 13")
    assert "}\n\n// Its speed.\nint f(" in after


@pytest.mark.parametrize(
    ("file", "diff"),
    [
        ("a.h", " /* Licence */\n \n #pragma once\n+\n+#include <cstdint>\n \n uint32_t n;\n"),
        ("a.h", " #ifndef A_H\n #define A_H\n+\n+#include <cstdint>\n uint32_t n;\n #endif\n"),
        ("a.cu", " // Licence\n \n+#include <cstdint>\n+\n // How many.\n uint32_t n;\n"),
        ("a.cu", " #include <array>\n+#include <cstdint>\n #include <map>\n #include <cub/cub.cuh>\n uint32_t n;\n"),
        ("a.cu", ' #include "a.h"\n+#include <cstdint>\n #ifdef WIN\n #include <atomic>\n #endif\n uint32_t n;\n'),
        ("a.cu", ' #include "a.h"\n+#include <cstdint>\n namespace a {\n #include "b.h"\n uint32_t n; }\n'),
        ("a.c", " #include <math.h>\n+#include <stdint.h>\n uint32_t n;\n"),
    ],
)
def test_where_an_include_goes(file, diff):
    line = next(n for n, text in enumerate((each for each in diff.splitlines() if each[0] == " "), 1) if "32" in text)
    assert_diff(undefined("uint32_t", f"{file}({line})"), diff, file=file)


def test_one_round_mends_several_breakages_of_a_file():
    log = THC + "\n" + 'a.cu(5): error: namespace "thrust" has no member "sort"\n' + undefined("FLT_MAX", "a.cu(5)")
    assert_diff(
        log,
        """
        -#include <THC/THC.h>
        +#include <ATen/cuda/CUDAContext.h>
         #include <thrust/copy.h>
        +#include <thrust/sort.h>
        +#include <cfloat>
        -extern THCState *state;
         void f() {
           thrust::sort(a, b); g(FLT_MAX);
         }
         #include <cassert>
        """,
    )


@pytest.mark.parametrize(
    ("named", "quoted", "changed"),
    [
        ("/work/ops/src/k.cu", "", ["ops/src/k.cu"]),
        ("/tmp/pip-req-build-1/src/k.cu", "", ["ops/src/k.cu"]),
        ("../src/k.cu", "", ["ops/src/k.cu"]),
        ("/work/ops/build/../../demo/k.cu", "", ["demo/k.cu"]),
        ("k.cu", "float demo = FLT_MAX;", ["demo/k.cu"]),
        ("k.cu", "", []),
        ("/usr/include/demo/k.cu", "", []),
        ("/e/site-packages/lib/ops/src/k.cu", "", []),
        ("/work/build/generated.cu", "", []),
    ],
)
def test_which_file_a_path_means(named, quoted, changed):
    files = {"ops/src/k.cu": b"float ops = FLT_MAX;\n", "demo/k.cu": b"float demo = FLT_MAX;\n"}
    after = rewritten(undefined("FLT_MAX", f"{named}(1)") + f"  {quoted}\n", files)
    assert [path for path in after if after[path] != files[path]] == changed
