// A JSON schema as a grammar, which says what tokens may come next.
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "api/guard.h"
#include "api/model.h"
#include "api/tide.h"
#include "json-schema-to-grammar.h"
#include "llama-grammar.h"
#include "require.h"

using namespace tide;

// llama.cpp's converter takes these three from common.cpp, which would bring all of its tools along.

std::string string_join(const std::vector<std::string> & values, const std::string & separator) {
    std::string joined;
    for (const std::string & value : values) joined += &value == values.data() ? value : separator + value;
    return joined;
}

std::vector<std::string> string_split(const std::string & text, const std::string & separator) {
    std::vector<std::string> parts;
    for (size_t from = 0, to = 0; to != std::string::npos; from = to + separator.size()) {
        to = text.find(separator, from);
        parts.push_back(text.substr(from, to - from));
    }
    return parts;
}

std::string string_repeat(const std::string & text, size_t count) {
    return string_join(std::vector<std::string>(count, text), "");
}

// Alternatives that overlap can double the readings of a text at each character, and the time with them.
// llama.cpp's public sampler does not tell how many there are.
constexpr size_t MOST_READINGS = 2048;

struct tide_grammar {
    std::unique_ptr<llama_grammar, decltype(&llama_grammar_free_impl)> state{nullptr, llama_grammar_free_impl};

    void check(int32_t token) const {
        require(token >= 0 && token < llama_vocab_n_tokens(state->vocab), "no such token");
    }

    void check_readings() const { require(state->stacks.size() <= MOST_READINGS, "it has too many alternatives"); }
};

tide_grammar * tide_grammar_new(const tide_model * model, const char * schema) {
    return guard<tide_grammar *>(nullptr, [&] {
        const std::string rules = json_schema_to_grammar(common_json::parse(schema), true);
        const llama_vocab * vocab = llama_model_get_vocab(model->text.get());
        auto grammar = std::make_unique<tide_grammar>();
        grammar->state.reset(llama_grammar_init_impl(vocab, rules.c_str(), "root", false, nullptr, 0, nullptr, 0));
        require(grammar->state != nullptr, "llama.cpp cannot make a grammar of it");
        grammar->check_readings();
        return adopt(std::move(grammar));
    });
}

void tide_grammar_free(tide_grammar * grammar) { dispose(grammar); }

int32_t tide_grammar_allows(const tide_grammar * grammar, const int32_t * tokens, int32_t count, uint8_t * allowed) {
    return guard(-1, [&] {
        std::vector<llama_token_data> candidates;
        for (int32_t i = 0; i < count; ++i) {
            grammar->check(tokens[i]);
            candidates.push_back({tokens[i], 0.0f, 0.0f});
        }
        llama_token_data_array array = {candidates.data(), candidates.size(), -1, false};
        llama_grammar_apply_impl(*grammar->state, &array);
        for (int32_t i = 0; i < count; ++i) allowed[i] = !std::isinf(candidates[i].logit);
        return 0;
    });
}

int32_t tide_grammar_accept(tide_grammar * grammar, int32_t token) {
    return guard(-1, [&] {
        grammar->check(token);
        llama_grammar_accept_impl(*grammar->state, token);
        grammar->check_readings();
        return 0;
    });
}
