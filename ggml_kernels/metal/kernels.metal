// The fused kernels on Metal. The build puts gpu/step.h and gpu/body.h in place of their includes.
#include <metal_stdlib>
using namespace metal;

#define TIDE_FUNCTION static inline
#define TIDE_DEVICE device
#define TIDE_THREAD thread
#include "gpu/step.h"
#include "gpu/body.h"

kernel void tide_move(constant TideEditArgs & args [[buffer(0)]],
                      device const int * starts [[buffer(1)]],
                      device const int * slots [[buffer(2)]],
                      device unsigned short * k [[buffer(3)]],
                      device unsigned short * v [[buffer(4)]],
                      uint2 at [[thread_position_in_grid]]) {
    tide_move_body(args, int(at.x), int(at.y), starts, slots, k, v);
}

kernel void tide_turn(constant TideEditArgs & args [[buffer(0)]],
                      device const TideTurn * turns [[buffer(1)]],
                      device const float * rotations [[buffer(2)]],
                      device unsigned short * k [[buffer(3)]],
                      device unsigned short * origins [[buffer(4)]],
                      uint2 at [[thread_position_in_grid]]) {
    tide_turn_body(args, int(at.x), int(at.y), turns, rotations, k, origins);
}

kernel void tide_drift(constant TideDriftArgs & args [[buffer(0)]],
                       device const float * now [[buffer(1)]],
                       device float * before [[buffer(2)]],
                       device float * sums [[buffer(3)]],
                       uint2 at [[thread_position_in_grid]]) {
    tide_drift_body(args, int(at.x), int(at.y), now, before, sums);
}
