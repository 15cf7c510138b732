"""Code in which the plain rewrite would build, and then do something else."""

import pytest

from tests.helpers.rewriting import assert_diff, rewritten

THC = "a.cu:1:10: fatal error: THC/THC.h: No such file or directory"
NO_BASE = 'a.cu(1): error: namespace "thrust" has no member class "unary_function"'
NO_FIELD = 'a.cu(9): error: class "cudaDeviceProp" has no member "clockRate"'


def undefined(name):
    return f'a.cu(1): error: identifier "{name}" is undefined'


def test_a_macro_is_one_operand_and_is_evaluated_once():
    assert_diff(
        THC,
        """
        -#include <THC/THC.h>
        +#include <ATen/cuda/CUDAContext.h>
        -#define ROWS(n) THCCeilDiv(n, 8)
        +#define ROWS(n) (((n) + 8 - 1) / 8)
         #define BLOCKS(n, size) THCCeilDiv(n, size)
        -int a = THCCeilDiv(n, tile), b = THCCeilDiv(n, FROM_A_FLAG);
        +int a = (n + (tile) - 1) / (tile), b = (n + (FROM_A_FLAG) - 1) / (FROM_A_FLAG);
         int c = THCCeilDiv(n, NEXT);
        """,
        others={"sizes.h": "#define tile 16 * 16\n#define NEXT STEP\n#define STEP i++\n"},
    )


def test_a_check_that_another_file_defines_keeps_its_meaning():
    checks = "#define THCudaCheck(x) if (x) return 1\n#define AT_CHECK(x) if (!(x)) return 2\n"
    diff = "-#include <THC/THC.h>\n+#include <ATen/cuda/CUDAContext.h>\n THCudaCheck(a);\n AT_CHECK(b);\n"
    assert_diff(THC, diff, others={"checks.h": checks}, torch="2.11.0")


def test_the_project_s_own_functions_stay():
    others = {
        "own.h": "namespace gpu { void cudaThreadExit() { flush(); cudaDeviceReset(); } }\n",
        "b.cu": "void g() { gpu::cudaThreadExit(); }\n",
    }
    diff = "-cudaThreadSynchronize();\n+cudaDeviceSynchronize();\n"
    assert_diff(undefined("cudaThreadSynchronize"), diff, others=others)


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (undefined("cudaThreadExit"), "namespace gpu { void cudaDeviceReset() { cudaThreadExit(); } }"),
        (
            undefined("CUFFT_PARSE_ERROR"),
            "switch (r) {\ncase CUFFT_INVALID_PLAN:\n  if (a) return 2;\ncase CUFFT_PARSE_ERROR: return 1;\n}",
        ),
        (NO_BASE, "struct F : thrust::unary_function<int, int>, Counted<F> {};"),
        (NO_BASE, "struct F : thrust::unary_function<int, float> { result_type operator()(int x); };"),
        (
            'a.cu(1): error: function "atomicAdd(double *, double)" has already been defined',
            "__device__ double atomicAdd(double *sum, double x) { return *sum += x; }",
        ),
        (
            "a.cu:1:5: error: too few arguments to function 'CUresult cuCtxCreate_v4(CUctx_st**, CUctxCreateParams*)'",
            "CUresult cuCtxCreate(CUcontext *c, unsigned flags, CUdevice d);",
        ),
        (NO_FIELD, "int f(cudaDeviceProp p) {\n#ifdef SLOW\np.clockRate /= 2;\n#endif\nreturn p.clockRate;\n}"),
    ],
    ids=["recursion", "fall-through", "second-base", "type-name", "new-value", "declaration", "written-field"],
)
def test_what_has_no_safe_rewrite_is_left(log, code):
    assert rewritten(log, {"a.cu": f"{code}\n"}) == {"a.cu": f"{code}\n".encode()}


@pytest.mark.parametrize(
    "fill",
    [
        "cudaGetDeviceProperties(&p, 0);\nASK(1);",
        "cudaGetDeviceProperties(&p, NEXT);",
        "#ifdef A\nif (a)\n#else\ng();\n#endif\ncudaGetDeviceProperties(&p, 0);",
    ],
)
def test_the_preprocessor_cannot_lead_to_another_device(fill):
    files = {
        "a.cu": f"int f() {{\ncudaDeviceProp p;\n{fill}\nreturn p.clockRate;\n}}\n",
        "a.h": "#define ASK(d) cudaGetDeviceProperties(&p, d)\n#define NEXT next++\n",
    }
    assert b"return device_attribute(&p, cudaDevAttrClockRate);" in rewritten(NO_FIELD, files)["a.cu"]
