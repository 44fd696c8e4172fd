// The fused kernels on CUDA. They work on ggml's buffers from the outside, so ggml-cuda is not patched.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "gpu/launcher.h"
#include "require.h"

#define TIDE_FUNCTION static __device__ __forceinline__
#define TIDE_DEVICE
#define TIDE_THREAD
#include "gpu/body.h"

namespace tide {
namespace {

constexpr int BLOCK_THREADS = 64;

__global__ void edit_kernel(TideEditArgs args, const TideStep * steps, const float * rotations, TideWords k,
                            TideWords v, TideWords origins, TideWords staging) {
    tide_edit_body(args, blockIdx.x * blockDim.x + threadIdx.x, steps, rotations, k, v, origins, staging);
}

__global__ void drift_kernel(int count, const float * now, float * before, float * sums) {
    tide_drift_body(count, blockIdx.x * blockDim.x + threadIdx.x, now, before, sums);
}

void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

int blocks_for(int threads) { return (threads + BLOCK_THREADS - 1) / BLOCK_THREADS; }

// Makes current the device that holds `tensor`; ggml selects its own again before each use.
void select_device(const ggml_tensor * tensor) {
    cudaPointerAttributes attributes;
    check(cudaPointerGetAttributes(&attributes, tensor->data));
    check(cudaSetDevice(attributes.device));
}

template <typename Pointer> Pointer data(const ggml_tensor * tensor) { return static_cast<Pointer>(tensor->data); }

class CudaLauncher : public Launcher {
  public:
    void edit(const TideEditArgs & args, const std::array<ggml_tensor *, 6> & buffers) override {
        select_device(buffers[0]);
        edit_kernel<<<blocks_for(args.steps * args.heads), BLOCK_THREADS, 0, cudaStreamPerThread>>>(
            args, data<TideStep *>(buffers[0]), data<float *>(buffers[1]), data<TideWords>(buffers[2]),
            data<TideWords>(buffers[3]), data<TideWords>(buffers[4]), data<TideWords>(buffers[5]));
        check(cudaGetLastError());
    }

    void drift(int count, const std::array<ggml_tensor *, 3> & buffers) override {
        select_device(buffers[0]);
        drift_kernel<<<blocks_for(TIDE_DRIFT_LANES), BLOCK_THREADS, 0, cudaStreamPerThread>>>(
            count, data<float *>(buffers[0]), data<float *>(buffers[1]), data<float *>(buffers[2]));
        check(cudaGetLastError());
    }

    void wait() override { check(cudaStreamSynchronize(cudaStreamPerThread)); }
};

}  // namespace

std::unique_ptr<Launcher> cuda_launcher() { return std::make_unique<CudaLauncher>(); }

}  // namespace tide
