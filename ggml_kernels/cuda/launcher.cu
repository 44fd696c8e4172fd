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

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void move_kernel(TideEditArgs args, const int * starts, const int * slots, TideWords k, TideWords v) {
    tide_move_body(args, thread_index(), blockIdx.y, starts, slots, k, v);
}

__global__ void turn_kernel(TideEditArgs args, const TideTurn * turns, const float * rotations, TideWords k,
                            TideWords origins) {
    tide_turn_body(args, thread_index(), blockIdx.y, turns, rotations, k, origins);
}

__global__ void drift_kernel(TideDriftArgs args, const float * now, float * before, float * sums) {
    tide_drift_body(args, thread_index(), blockIdx.y, now, before, sums);
}

void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

dim3 blocks_for(Grid grid) { return dim3((grid.threads + BLOCK_THREADS - 1) / BLOCK_THREADS, grid.layers); }

// Makes current the device that holds `tensor`; ggml selects its own again before each use.
void select_device(const ggml_tensor * tensor) {
    cudaPointerAttributes attributes;
    check(cudaPointerGetAttributes(&attributes, tensor->data));
    check(cudaSetDevice(attributes.device));
}

template <typename Pointer> Pointer data(const ggml_tensor * tensor) { return static_cast<Pointer>(tensor->data); }

class CudaLauncher : public Launcher {
  public:
    void move(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) override {
        select_device(buffers[0]);
        move_kernel<<<blocks_for(grid), BLOCK_THREADS, 0, cudaStreamPerThread>>>(
            args, data<int *>(buffers[0]), data<int *>(buffers[1]), data<TideWords>(buffers[2]),
            data<TideWords>(buffers[3]));
        check(cudaGetLastError());
    }

    void turn(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) override {
        select_device(buffers[0]);
        turn_kernel<<<blocks_for(grid), BLOCK_THREADS, 0, cudaStreamPerThread>>>(
            args, data<TideTurn *>(buffers[0]), data<float *>(buffers[1]), data<TideWords>(buffers[2]),
            data<TideWords>(buffers[3]));
        check(cudaGetLastError());
    }

    void drift(Grid grid, const TideDriftArgs & args, const std::array<ggml_tensor *, 3> & buffers) override {
        select_device(buffers[0]);
        drift_kernel<<<blocks_for(grid), BLOCK_THREADS, 0, cudaStreamPerThread>>>(
            args, data<float *>(buffers[0]), data<float *>(buffers[1]), data<float *>(buffers[2]));
        check(cudaGetLastError());
    }

    void wait() override { check(cudaStreamSynchronize(cudaStreamPerThread)); }
};

}  // namespace

std::unique_ptr<Launcher> cuda_launcher() { return std::make_unique<CudaLauncher>(); }

}  // namespace tide
