// What the host tells a fused kernel. Plain enough for C++, CUDA and Metal alike.
#ifndef TIDE_GPU_STEP_H
#define TIDE_GPU_STEP_H

// A key to rotate, once the cells have moved.
struct TideTurn {
    int slot;
    int origin;        // row of the origin keys
    int rotation;      // row of the table of cosines and sines
    int saves_origin;  // the key is first stored as the origin
};

enum { TIDE_F32, TIDE_F16, TIDE_Q8_0 };
enum { TIDE_MAX_HEAD = 256, TIDE_DRIFT_LANES = 2048 };

// One launch does many layers. It gets the first one's tensors, and the strides in 16-bit words to the next's.
struct TideEditArgs {
    int chains, turns, heads, head_size, rotary;
    int split_pairs;  // RoPE pairs value i with i + rotary / 2, not with its neighbour
    int hadamard;     // size of the Walsh-Hadamard blocks of stored keys, or 0
    int key_type;
    int key_words, value_words;  // of one head of one cell
    int transposed_slots;        // length of a row of the transposed V, or 0
    unsigned int key_stride, value_stride, origin_stride;
};

struct TideDriftArgs {
    int count;      // values in a layer
    int first_sum;  // the first layer's row in the sums
    unsigned int now_stride, before_stride;
};

#endif
