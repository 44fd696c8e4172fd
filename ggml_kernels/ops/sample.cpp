#include "ops/sample.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <numeric>

namespace tide {
namespace {

void fill(ggml_tensor * tensor, std::mt19937 & random) {
    std::vector<float> values(ggml_nelements(tensor));
    std::normal_distribution<float> normal;
    for (float & value : values) value = normal(random);
    std::vector<char> stored(ggml_nbytes(tensor));
    ggml_quantize_chunk(tensor->type, values.data(), stored.data(), 0, ggml_nrows(tensor), tensor->ne[0], nullptr);
    upload(tensor, stored);
}

std::vector<float> hadamard_matrix(int size) {
    std::vector<float> matrix;
    for (int i = 0; i < size * size; ++i) {
        matrix.push_back((std::bitset<32>(i / size & i % size).count() % 2 ? -1.0f : 1.0f) / std::sqrt(float(size)));
    }
    return matrix;
}

}  // namespace

Sample::Sample(ggml_backend_t backend, const Geometry & geometry, ggml_type type, unsigned seed) {
    ggml_context * ctx = tensors_.context();
    const auto rows = [&] { return ggml_new_tensor_2d(ctx, type, geometry.heads * geometry.head_size, SLOTS); };
    const auto recurrent = [&] { return ggml_new_tensor_1d(ctx, GGML_TYPE_F32, 5003); };
    ggml_tensor * hadamard = ggml_is_quantized(type)
                                 ? ggml_new_tensor_2d(ctx, GGML_TYPE_F32, geometry.head_size, geometry.head_size)
                                 : nullptr;
    // As in a real cache, the tensors that we add lie at other strides than llama.cpp's own.
    for (int i = 0; i < LAYERS; ++i) {
        cache.push_back({rows(), rows(), nullptr, hadamard});
        state.push_back({recurrent(), nullptr});
    }
    for (CacheLayer & layer : cache) layer.origin = rows();
    for (StateLayer & layer : state) layer.before = recurrent();
    tensors_.allocate(ggml_backend_get_default_buffer_type(backend));

    std::mt19937 random(seed);
    for (int i = 0; i < LAYERS; ++i) {
        for (ggml_tensor * tensor : {cache[i].k, cache[i].v, cache[i].origin, state[i].now, state[i].before})
            fill(tensor, random);
    }
    if (hadamard) upload(hadamard, hadamard_matrix(geometry.head_size));
}

std::vector<CellEdit> Sample::edits(unsigned seed) {
    std::mt19937 random(seed);
    std::vector<int32_t> to(SLOTS), origin(SLOTS);
    std::iota(to.begin(), to.end(), 0);
    std::iota(origin.begin(), origin.end(), 0);
    std::shuffle(to.begin() + SLOTS / 4, to.end(), random);
    std::shuffle(origin.begin(), origin.end(), random);

    std::vector<CellEdit> edits;
    const auto shift = [&] { return -int32_t(random() % 300); };
    for (int32_t from = 0; from < SLOTS; ++from) {
        const bool rotates = random() % 3, evicted = random() % 5 == 0;
        if (evicted || (!rotates && from == to[from])) continue;
        edits.push_back({from, to[from], origin[from], rotates, rotates && random() % 2, {shift(), shift(), shift()}});
    }
    return edits;
}

std::vector<Geometry> sample_geometries() {
    return {{3, 64, 64, GGML_ROPE_TYPE_NORMAL, {}, 1e5f, 1.0f, false},
            {2, 64, 64, GGML_ROPE_TYPE_NEOX, {}, 1e4f, 0.5f, true},
            {2, 128, 128, GGML_ROPE_TYPE_MROPE, {16, 24, 24, 0}, 1e6f, 1.0f, false},
            {2, 256, 64, GGML_ROPE_TYPE_IMROPE, {11, 11, 10, 0}, 1e7f, 1.0f, false}};
}

std::vector<float> read_floats(const ggml_tensor * tensor) {
    std::vector<float> values(ggml_nelements(tensor));
    to_float(tensor->type, download<char>(tensor).data(), values.data(), values.size());
    return values;
}

double worst_row_error(const std::vector<float> & got, const std::vector<float> & wanted, size_t row) {
    double worst = 0;
    for (size_t first = 0; first < wanted.size(); first += row) {
        double error = 0, length = 1e-30;
        for (size_t i = first; i < first + row; ++i)
            error += std::pow(got[i] - wanted[i], 2), length += std::pow(wanted[i], 2);
        if (std::isnan(error)) return INFINITY;
        worst = std::max(worst, std::sqrt(error / length));
    }
    return worst;
}

void compare_with_graph(ggml_backend_t backend, Ops & candidate) {
    const std::unique_ptr<Ops> graph = graph_ops(backend);
    const std::vector<CellEdit> edits = Sample::edits(1);
    for (const Geometry & geometry : sample_geometries()) {
        for (ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q8_0}) {
            if (ggml_is_quantized(type) && geometry.values_transposed) continue;
            const Sample got(backend, geometry, type, 1), wanted(backend, geometry, type, 1);
            candidate.edit(geometry, got.cache, edits);
            graph->edit(geometry, wanted.cache, edits);
            const std::vector<Drift> drifts = candidate.drift(got.state), wanted_drifts = graph->drift(wanted.state);

            const auto agree = [&](const ggml_tensor * a, const ggml_tensor * b) {
                return worst_row_error(read_floats(a), read_floats(b), a->ne[0]) <
                       (type == GGML_TYPE_F16 ? 2e-3 : 1e-2);
            };
            for (int i = 0; i < Sample::LAYERS; ++i) {
                require(agree(got.cache[i].k, wanted.cache[i].k) && agree(got.cache[i].v, wanted.cache[i].v) &&
                            agree(got.cache[i].origin, wanted.cache[i].origin),
                        "its cell edit disagrees with the graph form");
                require(agree(got.state[i].before, wanted.state[i].before) &&
                            std::abs(drifts.at(i).change / wanted_drifts[i].change - 1) < 1e-3 &&
                            std::abs(drifts.at(i).size / wanted_drifts[i].size - 1) < 1e-3,
                        "its drift disagrees with the graph form");
            }
        }
    }
}

}  // namespace tide
