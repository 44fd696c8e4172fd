// What the host tells a fused kernel. Plain enough for C++, CUDA and Metal alike.
#ifndef TIDE_GPU_STEP_H
#define TIDE_GPU_STEP_H

struct TideStep {
    int from, to;      // slots
    int origin;        // row of the origin keys
    int rotation;      // row of the table of cosines and sines; -1 copies the key as it is
    int saves_origin;  // the source key is first stored as the origin
    int stage;         // row of the staging buffer that stands in for `from`, or -1
};

enum { TIDE_F32, TIDE_F16, TIDE_Q8_0 };
enum { TIDE_MAX_HEAD = 256, TIDE_DRIFT_LANES = 2048 };

struct TideEditArgs {
    int steps, heads, head_size, rotary;
    int split_pairs;  // RoPE pairs value i with i + rotary / 2, not with its neighbour
    int hadamard;     // size of the Walsh-Hadamard blocks of stored keys, or 0
    int key_type;
    int key_bytes, value_bytes;  // of one head of one cell
    int transposed_slots;        // length of a row of the transposed V, or 0
    int staging;                 // this launch only fills the staging buffer
};

#endif
