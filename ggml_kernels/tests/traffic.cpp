// What the cache asks of a device: counted by standing in for functions of ggml's CPU buffers.
#include "ggml-backend-impl.h"
#include "ops/rows.h"
#include "ops/sample.h"
#include "tests/testing.h"

using namespace tide;

namespace {

int allocations_of(const std::function<void()> & body) {
    static int count;
    static const auto allocate = ggml_backend_cpu_buffer_type()->iface.alloc_buffer;
    count = 0;
    ggml_backend_cpu_buffer_type()->iface.alloc_buffer = [](ggml_backend_buffer_type_t type, size_t size) {
        return ++count, allocate(type, size);
    };
    body();
    ggml_backend_cpu_buffer_type()->iface.alloc_buffer = allocate;
    return count;
}

size_t bytes_read_from(ggml_backend_buffer_t buffer, const std::function<void()> & body) {
    static size_t count;
    static const auto get = buffer->iface.get_tensor;
    count = 0;
    buffer->iface.get_tensor = [](ggml_backend_buffer_t from, const ggml_tensor * tensor, void * data, size_t offset,
                                  size_t size) { count += size, get(from, tensor, data, offset, size); };
    body();
    buffer->iface.get_tensor = get;
    return count;
}

// Every cell moves, and has a rotation of its own.
std::vector<CellEdit> largest_edit() {
    std::vector<CellEdit> edits;
    for (int32_t slot = 0; slot < Sample::SLOTS; ++slot) edits.push_back({slot, slot ^ 1, slot, true, true, {-slot}});
    return edits;
}

}  // namespace

TEST(an_edit_allocates_nothing_on_the_device) {
    const ggml_backend_ptr backend = cpu_backend();
    for (const Geometry & geometry : sample_geometries()) {
        const Sample sample(backend.get(), geometry, geometry.values_transposed ? GGML_TYPE_F16 : GGML_TYPE_Q8_0, 1);
        const std::unique_ptr<Ops> forms[] = {graph_ops(backend.get()), cpu_ops(backend.get()),
                                              gpu_ops(backend.get(), metal_on_cpu())};
        const auto reserve = [&] {
            for (const auto & ops : forms) ops->reserve(geometry, sample.cache);
        };
        const auto edit = [&] {
            for (const auto & ops : forms) {
                for (unsigned seed = 0; seed < 4; ++seed) ops->edit(geometry, sample.cache, Sample::edits(seed));
                ops->edit(geometry, sample.cache, largest_edit());
            }
        };
        EXPECT(allocations_of(reserve) > 0);
        EXPECT(allocations_of(edit) == 0);
    }
}

TEST(only_the_rows_that_are_wanted_are_read) {
    const ggml_backend_ptr backend = cpu_backend();
    const std::vector<int32_t> slots = {9, 127, 7, 8, 0, 40, 8, 126};
    for (const Geometry & geometry : sample_geometries()) {
        const bool transposed = geometry.values_transposed;
        const Sample sample(backend.get(), geometry, transposed ? GGML_TYPE_F16 : GGML_TYPE_Q8_0, 1);
        const ggml_tensor * tensor = sample.cache[1].v;
        const size_t width = tensor->ne[0];
        std::vector<float> got(slots.size() * width);
        const size_t bytes = bytes_read_from(tensor->buffer, [&] { read_rows(tensor, slots, transposed, got.data()); });
        EXPECT(bytes == slots.size() * tensor->nb[1]);
        const std::vector<float> all = read_floats(tensor);
        for (size_t i = 0; i < got.size(); ++i) {
            const size_t slot = slots[i / width], at = i % width;
            EXPECT(got[i] == all[transposed ? at * Sample::SLOTS + slot : slot * width + at]);
        }
    }
}
