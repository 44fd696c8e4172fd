// The C interface of libtide_edge; tide_edge/engine/library.py mirrors it.
//
// No call throws. A call that fails returns null or a negative number, and tide_last_error() then
// gives the cause. That includes a failed assertion in llama.cpp or ggml, on the calling thread or,
// within the limit that cpu/failure.cpp states, on one of the CPU back end's worker threads. What can
// still end the process is a fault in memory, a bad pointer or size from the caller, and an assertion
// on a thread that a GPU back end started.
//
// A model may be shared among threads, and runs one computation at a time. A KV cache or an audio
// encoder may not be shared, and must be freed before its model.
//
// What is still open when the process exits is freed then. A forked child may use the library, unless
// there is a GPU; api/lifetime.h has the details.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tide_model tide_model;
typedef struct tide_audio tide_audio;
typedef struct tide_cache tide_cache;
typedef struct tide_detector tide_detector;
typedef struct tide_detr tide_detr;
typedef struct tide_grammar tide_grammar;
typedef struct tide_tower tide_tower;
typedef struct tide_whisper tide_whisper;

// The library. Strings stay valid until the thread's next call.

typedef struct {
    const char *name, *description;
    const char * kernels;  // how cells are edited on it, and why if not by the fused kernels
    uint64_t bytes;
    bool is_gpu;
} tide_device_info;

#define TIDE_FAILED_CHECK "a check in llama.cpp failed"  // is part of the error after an assertion
const char * tide_last_error(void);
const char * tide_build_info(void);
void tide_set_verbose(bool verbose);
// While the flag is true, this thread's encoding and appending on the CPU fail at their next
// operation. Any thread may set it. Null heeds nothing.
void tide_heed(const bool * interrupted);
// The variant of a portable build that suits this processor: "avx512", "avx2", "dotprod" or "".
const char * tide_best_variant(void);
// With false, everything runs on stock ggml operations. Precondition: nothing is computing.
void tide_set_own_kernels(bool enabled);
bool tide_has_cpu_kernels(void);
int32_t tide_device_count(void);
int32_t tide_device_describe(int32_t index, tide_device_info * info);
// `file_type` is a llama_ftype.
int32_t tide_quantize(const char * source, const char * target, int32_t file_type);

// Models.

typedef struct {
    const char * devices;  // names separated by commas, "none" for the CPU alone, null for all
    int32_t gpu_layers;    // negative for all
    int32_t threads;
    bool flash_attention;
} tide_model_options;

typedef struct {
    int32_t vocabulary, width, context;
    int32_t image_size;  // the encoder's own resolution
    int32_t token_side;  // pixels along the side of one image token
    int32_t queries;     // the tokens of any picture, if a resampler fixes them, or 0
    int32_t mel_bands;   // 0 without an audio encoder
    int32_t bos_token;   // negative if there is none
    bool recurrent, on_gpu;
    const char *architecture, *projector, *chat_template;
} tide_model_info;

typedef struct {
    const char *architecture, *projector;  // empty if the file names none
} tide_file_info;

// Reads only the header, and fails if a value in it is out of range.
int32_t tide_inspect(const char * path, tide_file_info * info);
// Reads the whole file, and fails if a weight or a scale is NaN or infinite.
int32_t tide_check_weights(const char * path);
// Takes one file, or every shard in order.
tide_model * tide_model_load(const char ** paths, int32_t count, const tide_model_options * options);
int32_t tide_model_load_projector(tide_model * model, const char * path);
// For an audio encoder that has a file of its own. Precondition: the projector is loaded.
int32_t tide_model_load_audio(tide_model * model, const char * path);
void tide_model_free(tide_model * model);
int32_t tide_model_describe(const tide_model * model, tide_model_info * info);
// Never yields a control token. Returns the count; `capacity` of size + 1 always suffices.
int32_t tide_tokenize(const tide_model * model, const char * text, int32_t size, int32_t * tokens, int32_t capacity);
// Returns the size of the token's bytes, written only if they fit.
int32_t tide_token_bytes(const tide_model * model, int32_t token, char * bytes, int32_t capacity);
enum { TIDE_TOKEN_SPECIAL = 1, TIDE_TOKEN_ENDS_TURN = 2 };
int32_t tide_token_flags(const tide_model * model, uint8_t * flags /* [vocabulary] */);
// Encodes `frames` RGB pictures, already at their final size, as one image. Returns the token count.
int32_t tide_encode(tide_model * model, const uint8_t * pixels, int32_t frames, int32_t height, int32_t width,
                    float * embeddings /* [capacity][model width] */, int32_t capacity);

// A JSON schema, followed token by token. It may not be shared, and must be freed before its model.

tide_grammar * tide_grammar_new(const tide_model * model, const char * schema);
void tide_grammar_free(tide_grammar * grammar);
int32_t tide_grammar_allows(const tide_grammar * grammar, const int32_t * tokens, int32_t count,
                            uint8_t * allowed /* [count] */);
int32_t tide_grammar_accept(tide_grammar * grammar, int32_t token);

// The audio encoder, with what it keeps of earlier chunks.

tide_audio * tide_audio_new(tide_model * model);
void tide_audio_free(tide_audio * audio);
// Encodes a chunk that follows the first `past` positions (of two frames) of earlier calls; only
// MiniCPM-o takes more than 0. Returns the token count.
int32_t tide_audio_encode(tide_audio * audio, const float * mel /* [bands][frames] */, int32_t frames, int32_t past,
                          float * embeddings /* [capacity][model width] */, int32_t capacity);

// A tower of the index model, the sentence model or the QA model. Threads may share it.

typedef struct {
    int32_t width;
    int32_t length;        // of the input, in patches or tokens
    int32_t patch_values;  // 0 if it takes tokens
} tide_tower_info;

tide_tower * tide_tower_load(const char * path, const tide_model_options * options, tide_tower_info * info);
void tide_tower_free(tide_tower * tower);
// Lets its weights leave the process's memory until they are next used.
void tide_tower_rest(const tide_tower * tower);
int32_t tide_tower_picture(tide_tower * tower, const float * patches /* [length][patch_values] */,
                           float * vector /* [width] */);
int32_t tide_tower_text(tide_tower * tower, const int32_t * tokens, int32_t count /* up to length */,
                        float * vector /* [width] */);
// For the QA model: the logits that an answer starts at each token, and that it ends there.
int32_t tide_tower_spans(tide_tower * tower, const int32_t * tokens, int32_t count, float * logits /* [count][2] */);

// The object detector, DETR. Threads may share it.

typedef struct {
    int32_t queries;
    int32_t classes;  // the last of which is "no object"
} tide_detr_info;

tide_detr * tide_detr_load(const char * path, const tide_model_options * options, tide_detr_info * info);
void tide_detr_free(tide_detr * detr);
// The sides are multiples of 32. A box is its centre and its size, as shares of the picture's.
int32_t tide_detr_detect(tide_detr * detr, const uint8_t * rgb /* [height][width][3] */, int32_t height, int32_t width,
                         float * logits /* [queries][classes] */, float * boxes /* [queries][4] */);

// Speech as text, by whisper.cpp on the CPU. Sound is mono, at 16 kHz. Threads may share either model.

tide_detector * tide_detector_load(const char * path);
void tide_detector_free(tide_detector * detector);
// Gives the probability of speech in each 512 samples that have begun, and returns their count.
int32_t tide_detect_speech(tide_detector * detector, const float * samples, int32_t count, float * probabilities,
                           int32_t capacity);

typedef struct {
    const char *text, *language;
    float sureness;  // the probability of that language
    bool is_cut;     // the text ran into its limit, which is far more than anyone can say in the time
} tide_transcript;

// Returns the code for a language's code or English name. It is empty if Whisper does not know the language.
const char * tide_language_code(const char * name);
tide_whisper * tide_whisper_load(const char * path, int32_t threads);
void tide_whisper_free(tide_whisper * whisper);
// Takes at most 30 s. With a null `language` it is found, and any `usual` one is taken in case of doubt.
int32_t tide_transcribe(tide_whisper * whisper, const float * samples, int32_t count, const char * language,
                        const char * usual, tide_transcript * transcript);

// KV caches, with a recurrent state on hybrid models.
//
// A cell is named by an id that lasts from its append to its removal, wherever it is moved.
// Positions are (t, y, x) triples; without M-RoPE the three are equal.

typedef struct {
    int32_t capacity;
    int32_t layout;      // a tide::Layout
    int32_t cache_type;  // a ggml_type: F32, F16 or Q8_0
    int32_t traced;      // a tide::Traced; it excludes time_attention
    bool gather_rows;    // upstream's kv_rows
    bool time_attention;
} tide_cache_options;

typedef struct {
    int32_t cells, span, pages, subblocks;
    int32_t layers, heads, head_size;  // of the attention cache
    int32_t state_layers, state_size;  // of the recurrent state; a convolution alone has size 0
    double attention_ms;               // in total, if timed
} tide_cache_info;

typedef struct {
    int32_t id, slot, retention, page_class, position[3];
    int32_t shift[3];    // how far the key has been re-rotated since it was written
    int32_t has_origin;  // whether it was ever re-rotated, so that its first key is stored
} tide_cell;

int64_t tide_cache_bytes(const tide_model * model, const tide_cache_options * options);
tide_cache * tide_cache_new(tide_model * model, const tide_cache_options * options);
void tide_cache_free(tide_cache * cache);
int32_t tide_cache_describe(const tide_cache * cache, tide_cache_info * info);
// Lists the live cells by slot. Positions come from llama.cpp's own table. Returns the count.
int32_t tide_cache_cells(const tide_cache * cache, tide_cell * cells, int32_t capacity);

// Runs the model over `count` new cells. A token of -1 takes the next row of `embeddings`.
// `logits`, if not null, gets the last cell's. On failure, all since the last commit is rolled back.
int32_t tide_cache_append(tide_cache * cache, int32_t count, const int32_t * tokens, const float * embeddings,
                          const int32_t * positions, int32_t retention, int32_t * ids, float * logits);
// Makes the appended cells permanent. `drift` gets the mean relative change of the recurrent state.
int32_t tide_cache_commit(tide_cache * cache, double * drift);
// Removes the cells appended since the last commit, and puts the recurrent state back.
int32_t tide_cache_rollback(tide_cache * cache);
// Removes all cells but `ids`, gives those new positions and classes, and packs them as the
// layout wants. Returns the number moved. Bad arguments change nothing.
int32_t tide_cache_keep(tide_cache * cache, int32_t count, const int32_t * ids, const int32_t * positions,
                        const int32_t * retention);

// Rows of one attention layer as the model made them: [count][heads][head_size].
int32_t tide_cache_read(tide_cache * cache, int32_t layer, bool values, int32_t count, const int32_t * ids,
                        float * rows);
int32_t tide_cache_read_state(const tide_cache * cache, int32_t layer, float * state /* [state_size] */);
// What the last append left of the layer, if the cache is traced. Returns the number of values, which
// are written only if they fit.
int64_t tide_cache_read_trace(const tide_cache * cache, int32_t layer, float * values, int64_t capacity);

// Saving and restoring. To restore, set the cells and then transfer every part inward.

// Replaces all cells with a list from tide_cache_cells. Bad arguments change nothing.
int32_t tide_cache_set_cells(tide_cache * cache, int32_t count, const tide_cell * cells);
// The first three are stored rows of an attention layer, by slot; origins only of cells that have one.
enum { TIDE_PART_KEYS, TIDE_PART_VALUES, TIDE_PART_ORIGINS, TIDE_PART_STATE };
// Copies a layer's part out to `bytes`, or in. Returns its size; with null `bytes`, only that.
int64_t tide_cache_transfer(tide_cache * cache, int32_t part, int32_t layer, bool inward, void * bytes, int64_t size);

#ifdef __cplusplus
}
#endif
