// The fused kernels on Metal. Our source is compiled at run time into a library of its own, and runs
// on a queue of its own, so a fault in it cannot take ggml's library down.
#import <Metal/Metal.h>

#include "ggml-backend-impl.h"
#include "ggml-metal-device.h"
#include "gpu/launcher.h"
#include "metal-source.h"
#include "require.h"

namespace tide {
namespace {

constexpr int GROUP_THREADS = 32;

void check(bool succeeded, NSError * error) {
    if (!succeeded)
        throw std::runtime_error(std::string("Metal: ") + (error ? error.localizedDescription.UTF8String : "failed"));
}

ggml_metal_buffer_id locate(const ggml_tensor * tensor) {
    return ggml_metal_buffer_get_id(static_cast<ggml_metal_buffer_t>(tensor->buffer->context), tensor);
}

class MetalLauncher : public Launcher {
  public:
    void move(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) override {
        launch(0, grid, args, buffers);
    }

    void turn(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) override {
        launch(1, grid, args, buffers);
    }

    void drift(Grid grid, const TideDriftArgs & args, const std::array<ggml_tensor *, 3> & buffers) override {
        launch(2, grid, args, buffers);
    }

    void wait() override {
        id<MTLCommandBuffer> commands = commands_;
        commands_ = nil;
        if (!commands) return;
        [commands commit];
        [commands waitUntilCompleted];
        check(commands.status == MTLCommandBufferStatusCompleted, commands.error);
    }

  private:
    void compile(id<MTLDevice> device) {
        NSError * error = nil;
        id<MTLLibrary> library = [device newLibraryWithSource:[NSString stringWithUTF8String:METAL_SOURCE]
                                                      options:nil
                                                        error:&error];
        check(library != nil, error);
        NSArray<NSString *> * names = @[ @"tide_move", @"tide_turn", @"tide_drift" ];
        for (int i = 0; i < 3; ++i) {
            id<MTLFunction> function = [library newFunctionWithName:names[i]];
            check(function != nil, nil);
            pipelines_[i] = [device newComputePipelineStateWithFunction:function error:&error];
            check(pipelines_[i] != nil, error);
        }
        queue_ = [device newCommandQueue];
    }

    template <typename Args, size_t COUNT>
    void launch(int kernel, Grid grid, const Args & args, const std::array<ggml_tensor *, COUNT> & buffers) {
        @autoreleasepool {
            if (!queue_) compile(((__bridge id<MTLBuffer>)locate(buffers[0]).metal).device);
            if (!commands_) commands_ = [queue_ commandBuffer];
            id<MTLComputeCommandEncoder> encoder = [commands_ computeCommandEncoder];
            [encoder setComputePipelineState:pipelines_[kernel]];
            [encoder setBytes:&args length:sizeof args atIndex:0];
            for (size_t i = 0; i < COUNT; ++i) {
                const ggml_metal_buffer_id place = locate(buffers[i]);
                [encoder setBuffer:(__bridge id<MTLBuffer>)place.metal offset:place.offs atIndex:i + 1];
            }
            [encoder
                 dispatchThreadgroups:MTLSizeMake((grid.threads + GROUP_THREADS - 1) / GROUP_THREADS, grid.layers, 1)
                threadsPerThreadgroup:MTLSizeMake(GROUP_THREADS, 1, 1)];
            [encoder endEncoding];
        }
    }

    id<MTLComputePipelineState> pipelines_[3];
    id<MTLCommandQueue> queue_;
    id<MTLCommandBuffer> commands_;
};

}  // namespace

std::unique_ptr<Launcher> metal_launcher() { return std::make_unique<MetalLauncher>(); }

}  // namespace tide
