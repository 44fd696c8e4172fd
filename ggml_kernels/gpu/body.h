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

TIDE_FUNCTION void tide_copy(TideWords to, TideWords from, int words) {
    for (int i = 0; i < words; ++i) to[i] = from[i];
}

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

// Word `word` of one head's values in `slot`.
TIDE_FUNCTION TideWords tide_value_word(TideEditArgs args, TideWords v, int slot, int head, int word) {
    const int words = args.value_bytes / 2;
    if (args.transposed_slots == 0) return v + (size_t(slot) * args.heads + head) * words + word;
    const int per_value = words / args.head_size;
    return v + (size_t(head * args.head_size + word / per_value) * args.transposed_slots + slot) * per_value +
           word % per_value;
}

// Thread `index` does one head of one step.
TIDE_FUNCTION void tide_edit_body(TideEditArgs args, int index, TIDE_DEVICE const TideStep * steps,
                                  TIDE_DEVICE const float * rotations, TideWords k, TideWords v, TideWords origins,
                                  TideWords staging) {
    if (index >= args.steps * args.heads) return;
    const TideStep step = steps[index / args.heads];
    const int head = index % args.heads, key_words = args.key_bytes / 2, value_words = args.value_bytes / 2;
    const bool is_staged = step.stage >= 0;
    TideWords staged = staging + (size_t(is_staged ? step.stage : 0) * args.heads + head) * (key_words + value_words);
    TideWords source = k + (size_t(step.from) * args.heads + head) * key_words;

    if (args.staging) {
        if (!is_staged) return;
        tide_copy(staged, source, key_words);
        for (int i = 0; i < value_words; ++i) staged[key_words + i] = *tide_value_word(args, v, step.from, head, i);
        return;
    }

    for (int i = 0; step.from != step.to && i < value_words; ++i) {
        *tide_value_word(args, v, step.to, head, i) =
            is_staged ? staged[key_words + i] : *tide_value_word(args, v, step.from, head, i);
    }
    if (is_staged) source = staged;
    TideWords target = k + (size_t(step.to) * args.heads + head) * key_words;
    if (step.rotation < 0) {
        tide_copy(target, source, key_words);
        return;
    }

    TideWords origin = origins + (size_t(step.origin) * args.heads + head) * key_words;
    if (step.saves_origin) tide_copy(origin, source, key_words);
    float key[TIDE_MAX_HEAD];
    tide_load(key, origin, args.key_type, args.head_size);
    tide_hadamard(key, args.head_size, args.hadamard);
    for (int pair = 0; pair < args.rotary / 2; ++pair) {
        const int i = args.split_pairs ? pair : 2 * pair, j = args.split_pairs ? pair + args.rotary / 2 : i + 1;
        const float cosine = rotations[step.rotation * args.rotary + 2 * pair],
                    sine = rotations[step.rotation * args.rotary + 2 * pair + 1];
        const float a = key[i], b = key[j];
        key[i] = a * cosine - b * sine;
        key[j] = a * sine + b * cosine;
    }
    tide_hadamard(key, args.head_size, args.hadamard);
    tide_store(target, key, args.key_type, args.head_size);
}

// Thread `lane` of TIDE_DRIFT_LANES takes every such value, and leaves its two sums for the host to add.
TIDE_FUNCTION void tide_drift_body(int count, int lane, TIDE_DEVICE const float * now, TIDE_DEVICE float * before,
                                   TIDE_DEVICE float * sums) {
    if (lane >= TIDE_DRIFT_LANES) return;
    float change = 0.0f, size = 0.0f;
    for (int i = lane; i < count; i += TIDE_DRIFT_LANES) {
        const float value = now[i], old = before[i];
        change += (value - old) * (value - old);
        size += old * old;
        before[i] = value;
    }
    sums[2 * lane] = change;
    sums[2 * lane + 1] = size;
}
