// The fused kernels on Metal. The build puts gpu/step.h and gpu/body.h in place of their includes.
#include <metal_stdlib>
using namespace metal;

#define TIDE_FUNCTION static inline
#define TIDE_DEVICE device
#define TIDE_THREAD thread
#include "gpu/step.h"
#include "gpu/body.h"

kernel void tide_edit(constant TideEditArgs & args [[buffer(0)]],
                      device const TideStep * steps [[buffer(1)]],
                      device const float * rotations [[buffer(2)]],
                      device unsigned short * k [[buffer(3)]],
                      device unsigned short * v [[buffer(4)]],
                      device unsigned short * origins [[buffer(5)]],
                      device unsigned short * staging [[buffer(6)]],
                      uint index [[thread_position_in_grid]]) {
    tide_edit_body(args, int(index), steps, rotations, k, v, origins, staging);
}

kernel void tide_drift(constant int & count [[buffer(0)]],
                       device const float * now [[buffer(1)]],
                       device float * before [[buffer(2)]],
                       device float * sums [[buffer(3)]],
                       uint lane [[thread_position_in_grid]]) {
    tide_drift_body(count, int(lane), now, before, sums);
}
