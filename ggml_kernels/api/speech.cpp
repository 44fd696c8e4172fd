// Finding speech and writing it down, through whisper.cpp's public interface.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <mutex>
#include <vector>

#include "api/guard.h"
#include "api/tide.h"
#include "require.h"
#include "whisper.h"

using namespace tide;

struct tide_detector {
    std::unique_ptr<whisper_vad_context, void (*)(whisper_vad_context *)> context{nullptr, whisper_vad_free};
    std::mutex busy;
};

struct tide_whisper {
    std::unique_ptr<whisper_context, void (*)(whisper_context *)> context{nullptr, whisper_free};
    int threads = 1;
    std::mutex busy;
};

namespace {

constexpr int SHORTEST = WHISPER_SAMPLE_RATE * 11 / 10;  // whisper.cpp ignores less than a second
constexpr int LONGEST = WHISPER_SAMPLE_RATE * WHISPER_CHUNK_SIZE;
constexpr int SPARE_TOKENS = 16, TOKENS_A_SECOND = 12;
constexpr float USUAL_ODDS = 10;  // how much likelier another language must be
// Whisper's own rule for sound with no words: it says so, and is unsure of what it then writes.
constexpr float NO_SPEECH = 0.6f, UNSURE_LOG_PROBABILITY = -1;

thread_local std::string t_text;

// whisper.cpp's own reader takes a file that is cut short for a test model, and runs it on garbage.
class ModelFile {
  public:
    explicit ModelFile(const char * path) : file_(path, std::ios::binary) {
        require(file_.is_open(), "it cannot be opened");
    }

    whisper_model_loader * loader() { return &loader_; }

  private:
    static size_t read(void * file, void * bytes, size_t size) {
        std::fill_n(static_cast<char *>(bytes), size, 0);
        // The loader finds the end of a whole file by trying to read the numbers that open a tensor.
        require(static_cast<std::ifstream *>(file)->read(static_cast<char *>(bytes), size) || size == sizeof(int32_t),
                "the file is cut short");
        return size;
    }

    static bool is_over(void * file) { return static_cast<std::ifstream *>(file)->eof(); }

    std::ifstream file_;
    whisper_model_loader loader_{&file_, read, is_over, [](void *) {}};
};

// whisper_full would run the encoder twice to find the language, and the encoder is nearly all of the cost.
class Decoder {
  public:
    Decoder(const tide_whisper & whisper, const std::vector<float> & samples) :
        context_(whisper.context.get()), threads_(whisper.threads) {
        require(whisper_pcm_to_mel(context_, samples.data(), int(samples.size()), threads_) == 0 &&
                    whisper_encode(context_, 0, threads_) == 0,
                "Whisper failed");
    }

    void feed(whisper_token token) {
        require(!is_interrupted(nullptr), "Whisper was interrupted");
        require(whisper_decode(context_, &token, 1, fed_++, threads_) == 0, "Whisper failed");
    }

    // Returns the likeliest next token from `first` to `last`, and its probability among those.
    std::pair<whisper_token, float> likeliest(whisper_token first, whisper_token last) const {
        const float * logits = whisper_get_logits(context_);
        const whisper_token best = whisper_token(std::max_element(logits + first, logits + last + 1) - logits);
        return {best, chance(best, first, last)};
    }

    float chance(whisper_token token, whisper_token first, whisper_token last) const {
        const float * logits = whisper_get_logits(context_);
        double sum = 0;
        for (whisper_token other = first; other <= last; ++other) sum += std::exp(logits[other] - logits[token]);
        require(!std::isnan(sum), "its weights are damaged");
        return float(1 / sum);
    }

  private:
    whisper_context * context_;
    int threads_, fed_ = 0;
};

// Precondition: only the start token has been fed. Returns the language's token and its probability.
std::pair<whisper_token, float> language_of(const Decoder & decoder, whisper_context * context, const char * given,
                                            const char * usual) {
    const auto token_of = [&](const char * code) { return whisper_token_lang(context, whisper_lang_id(code)); };
    const whisper_token first = whisper_token_lang(context, 0), last = whisper_token_translate(context) - 1;
    const auto found = decoder.likeliest(first, last);
    if (given) return {token_of(given), decoder.chance(token_of(given), first, last)};
    const float habit = usual ? decoder.chance(token_of(usual), first, last) : 0;
    return habit * USUAL_ODDS > found.second ? std::pair(token_of(usual), habit) : found;
}

}  // namespace

tide_detector * tide_detector_load(const char * path) {
    return guard<tide_detector *>(nullptr, [&] {
        whisper_vad_context_params params = whisper_vad_default_context_params();
        params.n_threads = 1;
        params.use_gpu = false;
        auto detector = std::make_unique<tide_detector>();
        detector->context.reset(whisper_vad_init_with_params(ModelFile(path).loader(), params));
        require(detector->context != nullptr, "whisper.cpp cannot load it");
        return adopt(std::move(detector));
    });
}

void tide_detector_free(tide_detector * detector) { dispose(detector); }

int32_t tide_detect_speech(tide_detector * detector, const float * samples, int32_t count, float * probabilities,
                           int32_t capacity) {
    return guard(-1, [&] {
        require(count >= 0, "the number of samples is out of range");
        const std::lock_guard<std::mutex> lock(detector->busy);
        whisper_vad_context * context = detector->context.get();
        require(whisper_vad_detect_speech(context, samples, count), "the speech detector failed");
        const int windows = whisper_vad_n_probs(context);
        require(windows <= capacity, "the sound has more windows than expected");
        std::copy_n(whisper_vad_probs(context), windows, probabilities);
        return windows;
    });
}

const char * tide_language_code(const char * name) {
    return guard<const char *>(nullptr, [&] {
        const int id = whisper_lang_id(name);
        return id < 0 ? "" : whisper_lang_str(id);
    });
}

tide_whisper * tide_whisper_load(const char * path, int32_t threads) {
    return guard<tide_whisper *>(nullptr, [&] {
        require(threads > 0 && threads <= GGML_MAX_N_THREADS, "the thread count is out of range");
        whisper_context_params params = whisper_context_default_params();
        params.use_gpu = false;
        auto whisper = std::make_unique<tide_whisper>();
        whisper->threads = threads;
        whisper->context.reset(whisper_init_with_params(ModelFile(path).loader(), params));
        require(whisper->context != nullptr, "whisper.cpp cannot load it");
        return adopt(std::move(whisper));
    });
}

void tide_whisper_free(tide_whisper * whisper) { dispose(whisper); }

int32_t tide_transcribe(tide_whisper * whisper, const float * samples, int32_t count, const char * language,
                        const char * usual, tide_transcript * transcript) {
    return guard(-1, [&] {
        require(count >= 0 && count <= LONGEST, "Whisper takes at most 30 s at once");
        for (const char * code : {language, usual}) require(!code || whisper_lang_id(code) >= 0, "no such language");
        std::vector<float> padded(samples, samples + count);
        padded.resize(std::max(count, SHORTEST));

        const std::lock_guard<std::mutex> lock(whisper->busy);
        whisper_context * context = whisper->context.get();
        Decoder decoder(*whisper, padded);
        decoder.feed(whisper_token_sot(context));
        const float silence = decoder.chance(whisper_token_nosp(context), 0, whisper_n_vocab(context) - 1);
        const auto [spoken, sureness] = language_of(decoder, context, language, usual);
        for (const whisper_token token : {spoken, whisper_token_transcribe(context), whisper_token_not(context)})
            decoder.feed(token);

        const whisper_token end = whisper_token_eot(context);  // which follows the tokens of text
        const int most = SPARE_TOKENS + TOKENS_A_SECOND * count / WHISPER_SAMPLE_RATE;
        int written = 0;
        double log_probability = 0;
        for (t_text.clear(); written < most; ++written) {
            const auto [token, chance] = decoder.likeliest(0, written ? end : end - 1);
            if (token == end) break;
            t_text += whisper_token_to_str(context, token);
            log_probability += std::log(chance);
            decoder.feed(token);
        }
        if (silence > NO_SPEECH && log_probability < UNSURE_LOG_PROBABILITY * written) t_text.clear();
        const char * code = whisper_lang_str(spoken - whisper_token_lang(context, 0));
        *transcript = {t_text.c_str(), code, sureness, written == most};
        return 0;
    });
}
