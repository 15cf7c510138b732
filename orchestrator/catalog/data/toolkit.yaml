# The parts of NVIDIA's toolkit that the `cuda` axis leaves out for their size. A build that lacks one gets it.
# The lists hold only what some release from 12.0 on has, and may use * and ?.

toolkit:
  cuBLAS:
    packages: libcublas-dev
    static: libcublas-static
    headers: [cublas_v2.h, cublas.h, cublas_api.h, cublasLt.h, cublasXt.h, nvblas.h]
    names: [cublas, cublasLt, nvblas]
  cuFFT:
    packages: libcufft-dev
    static: libcufft-static
    headers: [cufft.h, cufftXt.h, cufftw.h, cudalibxt.h]
    names: [cufft, cufftw]
    sonames: {12: 11, 13: 12}
  cuFile:
    packages: libcufile-dev
    static: libcufile-static
    headers: cufile.h
    names: [cufile, cufile_rdma]
    sonames: {12: 0, 13: 0}
    added: 11.4
  cuRAND:
    packages: libcurand-dev
    static: libcurand-static
    headers: [curand.h, curand_kernel.h, curand_globals.h, curand_poisson.h, curand_precalc.h, curand_uniform.h,
      curand_normal.h, curand_normal_static.h, curand_lognormal.h, curand_discrete.h, curand_discrete2.h,
      curand_philox4x32_x.h, curand_mrg32k3a.h, curand_mtgp32*.h]
    names: curand
    sonames: {12: 10, 13: 10}
  cuSOLVER:
    packages: [libcusolver-dev, libcublas-dev, libcusparse-dev]  # its headers include theirs
    static: libcusolver-static
    headers: [cusolverDn.h, cusolverSp.h, cusolverRf.h, cusolverMg.h, cusolver_common.h, cusolverSp_LOWLEVEL_PREVIEW.h]
    names: [cusolver, cusolverMg, cusolver_lapack, cusolver_metis]
    sonames: {12: 11, 13: 12}
  cuSPARSE:
    packages: libcusparse-dev
    static: libcusparse-static
    headers: [cusparse.h, cusparse_v2.h]
    names: cusparse
    sonames: {13: 12}
  NPP:
    packages: libnpp-dev
    static: libnpp-static
    headers: [npp.h, nppcore.h, nppdefs.h, nppi.h, npps.h, "npp?_*_functions.h", "npp?_*_operations.h",
      nppi_*_transforms.h, nppi_color_conversion.h, nppi_data_exchange_and_initialization.h, npps_initialization.h]
    names: [nppc, npps, nppial, nppicc, nppidei, nppif, nppig, nppim, nppist, nppisu, nppitc]
  nvJPEG:
    packages: libnvjpeg-dev
    static: libnvjpeg-static
    headers: nvjpeg.h
    names: nvjpeg
    added: 10.0
  nvJitLink:
    packages: libnvjitlink-dev
    static: libnvjitlink-static
    headers: nvJitLink.h
    names: nvJitLink
    added: 12.0
  nvFatbin:
    packages: libnvfatbin-dev
    static: libnvfatbin-static
    headers: nvFatbin.h
    names: nvfatbin
    added: 12.4
  NVRTC:
    packages: cuda-nvrtc-dev
    static: cuda-nvrtc-static
    headers: nvrtc.h
    names: [nvrtc, nvrtc-builtins, nvrtc_builtins]
  NVML:
    packages: cuda-nvml-dev
    headers: nvml.h
    names: [nvidia-ml, nvml]
    sonames: {12: driver, 13: driver}  # the toolkit has only a stub
  NVTX:
    packages: cuda-nvtx-dev
    headers: [nvtx3/nvToolsExt.h, nvtx3/nvToolsExt*.h, nvtx3/nvtx3.hpp]
    names: nvtx3
    added: 10.0
  NVTX 2:
    packages: cuda-nvtx-dev
    headers: [nvToolsExt.h, nvToolsExtCuda.h, nvToolsExtCudaRt.h, nvToolsExtOpenCL.h, nvToolsExtSync.h]
    names: nvToolsExt
    sonames: {12: 1}
    removed: 12.9
  CUPTI:
    packages: cuda-cupti-dev
    static: cuda-cupti-static
    headers: [cupti.h, cupti_activity.h, cupti_callbacks.h, cupti_checkpoint.h, cupti_events.h, cupti_metrics.h,
      cupti_pcsampling*.h, cupti_pmsampling.h, cupti_profiler_*.h, cupti_range_profiler.h, cupti_result.h,
      cupti_sass_metrics.h, cupti_target.h, cupti_version.h, cupti_*_cbid.h, nvperf_*host.h, nvperf_target.h]
    names: [cupti, nvperf_host, nvperf_target, pcsamplingutil]
  the profiler's API:
    packages: cuda-profiler-api
    headers: [cuda_profiler_api.h, cudaProfiler.h]
  cuLIBOS:
    packages: cuda-culibos-static
    names: culibos
    added: 13.0  # until then it comes with the runtime
  cu++filt:
    packages: cuda-cuxxfilt
    headers: nv_decode.h
    names: [cu++filt, cufilt]
    added: 11.2
  nvdisasm:
    packages: cuda-nvdisasm
    names: nvdisasm
  nvprune:
    packages: cuda-nvprune
    names: nvprune
