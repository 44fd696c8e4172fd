// The fused kernels' bodies, for one GPU thread, in the C++ that CUDA and Metal share.
//
// The including file provides step.h, a type `half`, sqrt, fabs, round, and these macros:
// TIDE_FUNCTION before a function, and TIDE_DEVICE and TIDE_THREAD before pointers into device
// and thread memory.

struct TideBlockQ8 {
    half scale;
    signed char quants[32];
};

typedef TIDE_DEVICE unsigned short * TideWords;  // every cache type is a whole number of these

TIDE_FUNCTION void tide_load(TIDE_THREAD float * values, TideWords stored, int type, int count) {
    TIDE_DEVICE TideBlockQ8 * blocks = (TIDE_DEVICE TideBlockQ8 *)stored;
    for (int i = 0; i < count; ++i) {
        values[i] = type == TIDE_F32   ? ((TIDE_DEVICE float *)stored)[i]
                    : type == TIDE_F16 ? float(((TIDE_DEVICE half *)stored)[i])
                                       : float(blocks[i / 32].scale) * blocks[i / 32].quants[i % 32];
    }
}

TIDE_FUNCTION void tide_store(TideWords stored, TIDE_THREAD const float * values, int type, int count) {
    if (type != TIDE_Q8_0) {
        for (int i = 0; i < count; ++i) {
            if (type == TIDE_F32) ((TIDE_DEVICE float *)stored)[i] = values[i];
            if (type == TIDE_F16) ((TIDE_DEVICE half *)stored)[i] = half(values[i]);
        }
        return;
    }
    TIDE_DEVICE TideBlockQ8 * block = (TIDE_DEVICE TideBlockQ8 *)stored;
    for (int first = 0; first < count; first += 32, ++block) {
        float most = 0.0f;
        for (int i = 0; i < 32; ++i) most = fabs(values[first + i]) > most ? fabs(values[first + i]) : most;
        const float gain = most > 0.0f ? 127.0f / most : 0.0f;
        block->scale = half(most / 127.0f);
        for (int i = 0; i < 32; ++i) block->quants[i] = (signed char)round(values[first + i] * gain);
    }
}

// The orthonormal Walsh-Hadamard transform of each block of `size`; it is its own inverse.
TIDE_FUNCTION void tide_hadamard(TIDE_THREAD float * values, int count, int size) {
    if (size == 0) return;
    for (int gap = 1; gap < size; gap *= 2) {
        for (int i = 0; i < count; ++i) {
            if (i & gap) continue;
            const float a = values[i], b = values[i + gap];
            values[i] = a + b;
            values[i + gap] = a - b;
        }
    }
    const float scale = 1.0f / sqrt(float(size));
    for (int i = 0; i < count; ++i) values[i] *= scale;
}

// Thread `index` takes one word of a cell along one chain, so neighbouring threads take neighbouring words.
TIDE_FUNCTION void tide_move_body(TideEditArgs args, int index, int layer, TIDE_DEVICE const int * starts,
                                  TIDE_DEVICE const int * slots, TideWords k, TideWords v) {
    const int key_words = args.heads * args.key_words, value_words = args.heads * args.value_words;
    const int chain = index / (key_words + value_words), word = index % (key_words + value_words);
    if (chain >= args.chains) return;
    TideWords column = k + size_t(layer) * args.key_stride + word;
    size_t pitch = key_words;
    if (word >= key_words) {
        const int at = word - key_words, per_value = args.value_words / args.head_size;
        column = v + size_t(layer) * args.value_stride;
        pitch = args.transposed_slots ? per_value : value_words;
        column += args.transposed_slots ? size_t(at / per_value) * args.transposed_slots * per_value + at % per_value
                                        : size_t(at);
    }
    const int head = slots[starts[chain]];
    const unsigned short saved = column[head * pitch];
    for (int i = starts[chain] + 1; i < starts[chain + 1]; ++i)
        column[slots[i - 1] * pitch] = slots[i] == head ? saved : column[slots[i] * pitch];
}

// Thread `index` rotates one head of one key.
TIDE_FUNCTION void tide_turn_body(TideEditArgs args, int index, int layer, TIDE_DEVICE const TideTurn * turns,
                                  TIDE_DEVICE const float * rotations, TideWords k, TideWords origins) {
    if (index >= args.turns * args.heads) return;
    const TideTurn turn = turns[index / args.heads];
    const int head = index % args.heads;
    TideWords target = k + size_t(layer) * args.key_stride + (size_t(turn.slot) * args.heads + head) * args.key_words;
    TideWords origin =
        origins + size_t(layer) * args.origin_stride + (size_t(turn.origin) * args.heads + head) * args.key_words;
    for (int i = 0; turn.saves_origin && i < args.key_words; ++i) origin[i] = target[i];
    float key[TIDE_MAX_HEAD];
    tide_load(key, origin, args.key_type, args.head_size);
    tide_hadamard(key, args.head_size, args.hadamard);
    for (int pair = 0; pair < args.rotary / 2; ++pair) {
        const int i = args.split_pairs ? pair : 2 * pair, j = args.split_pairs ? pair + args.rotary / 2 : i + 1;
        const float cosine = rotations[turn.rotation * args.rotary + 2 * pair],
                    sine = rotations[turn.rotation * args.rotary + 2 * pair + 1];
        const float a = key[i], b = key[j];
        key[i] = a * cosine - b * sine;
        key[j] = a * sine + b * cosine;
    }
    tide_hadamard(key, args.head_size, args.hadamard);
    tide_store(target, key, args.key_type, args.head_size);
}

// Thread `lane` of TIDE_DRIFT_LANES takes every such value, and leaves its two sums for the host to add.
TIDE_FUNCTION void tide_drift_body(TideDriftArgs args, int lane, int layer, TIDE_DEVICE const float * now,
                                   TIDE_DEVICE float * before, TIDE_DEVICE float * sums) {
    if (lane >= TIDE_DRIFT_LANES) return;
    now += size_t(layer) * (args.now_stride / 2);
    before += size_t(layer) * (args.before_stride / 2);
    sums += size_t(args.first_sum + layer) * 2 * TIDE_DRIFT_LANES;
    float change = 0.0f, size = 0.0f;
    for (int i = lane; i < args.count; i += TIDE_DRIFT_LANES) {
        const float value = now[i], old = before[i];
        change += (value - old) * (value - old);
        size += old * old;
        before[i] = value;
    }
    sums[2 * lane] = change;
    sums[2 * lane + 1] = size;
}
