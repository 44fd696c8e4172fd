// Layouts: seeded histories of appends and evictions on real tensors, and the planner's rules.
#include <algorithm>
#include <cstring>

#include "cache/table.h"
#include "ggml-cpu.h"
#include "ops/sample.h"
#include "tests/testing.h"

using namespace tide;

namespace {

constexpr int SLOTS = 16 * PAGE, BUDGET = 11 * PAGE;
constexpr Layout LAYOUTS[] = {Layout::native, Layout::paged, Layout::suffix, Layout::eager};
const Geometry GEOMETRY = {1, 32, 32, GGML_ROPE_TYPE_IMROPE, {6, 5, 5, 0}, 1e4f, 1.0f, false};

// A table with one layer of tensors behind it.
struct Cache {
    Table table;
    Tensors tensors{3};
    CacheLayer layer{};
    int moved = 0;

    Cache(Layout layout, ggml_type type) : table(SLOTS, layout) {
        for (ggml_tensor ** tensor : {&layer.k, &layer.v, &layer.origin})
            *tensor = ggml_new_tensor_2d(tensors.context(), type, 32, SLOTS);
        tensors.allocate(ggml_backend_cpu_buffer_type());
        tensors.zero();
    }

    char * row(ggml_tensor * tensor, int32_t id) const {
        return static_cast<char *>(tensor->data) + table.at(id).slot * tensor->nb[1];
    }

    std::vector<int32_t> append(const std::vector<Position> & positions, Retention retention, unsigned seed) {
        std::mt19937 random(seed);
        const std::vector<int32_t> ids = table.add(positions, retention);
        for (int32_t id : ids) {
            for (ggml_tensor * tensor : {layer.k, layer.v}) {
                float values[32];
                for (float & value : values) value = float(random() % 2001) / 1000 - 1;
                ggml_quantize_chunk(tensor->type, values, row(tensor, id), 0, 1, 32, nullptr);
            }
        }
        return ids;
    }

    void keep(Ops & ops, const std::vector<Survivor> & survivors) {
        const std::vector<CellEdit> edits = table.keep(survivors);
        for (const CellEdit & edit : edits) moved += edit.from != edit.to;
        ops.edit(GEOMETRY, {layer}, edits);
    }
};

void expect_same_cells(const Cache & cache, const Cache & native, const std::vector<Survivor> & live) {
    EXPECT(cache.table.live_ids().size() == live.size() && footprint(cache.table.slots()).cells == int(live.size()));
    for (const Survivor & wanted : live) {
        const Cell & cell = cache.table.at(wanted.id);
        EXPECT(cell.position == wanted.position && cell.shift() == native.table.at(wanted.id).shift());
        EXPECT(cache.table.slots()[cell.slot] == wanted.retention);
        EXPECT(!std::memcmp(cache.row(cache.layer.k, wanted.id), native.row(native.layer.k, wanted.id),
                            cache.layer.k->nb[1]));
        EXPECT(!std::memcmp(cache.row(cache.layer.v, wanted.id), native.row(native.layer.v, wanted.id),
                            cache.layer.v->nb[1]));
    }
}

// Drops runs of cells, closes the gaps in position, and ages all but the newest into history.
std::vector<Survivor> evict(const std::vector<Survivor> & live, std::mt19937 & random) {
    std::vector<Survivor> kept;
    const unsigned run = 1 + random() % 80;
    bool dropping = false;
    for (size_t i = 0; i < live.size(); ++i) {
        if (random() % run == 0) dropping = random() % 5 < 2;
        Survivor cell = live[i];
        const bool pinned = cell.retention == Retention::must_keep;
        if (dropping && !pinned) continue;
        const int32_t gap = cell.position[0] - int32_t(kept.size());
        for (int32_t & axis : cell.position) axis -= gap;
        if (!pinned && i + 150 < live.size()) cell.retention = Retention::history;
        kept.push_back(cell);
    }
    return kept;
}

void run_history(Ops & ops, ggml_type type, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<Cache> caches;
    for (Layout layout : LAYOUTS) caches.emplace_back(layout, type);
    std::vector<Survivor> live;
    for (int step = 0; step < 60; ++step) {
        const int count = 1 + random() % 120;
        while (int(live.size()) + count > BUDGET) {
            live = evict(live, random);
            for (Cache & cache : caches) cache.keep(ops, live);
            EXPECT(footprint(caches[int(Layout::eager)].table.slots()).span == int(live.size()));
        }
        std::vector<Position> positions;
        for (int32_t t = int32_t(live.size()); int(positions.size()) < count; ++t)
            positions.push_back({t, t + t % 3, t + t % 5});
        const Retention retention = step ? Retention::recent : Retention::must_keep;
        std::vector<int32_t> ids;
        for (Cache & cache : caches) ids = cache.append(positions, retention, seed * 1000 + step);
        for (int i = 0; i < count; ++i) live.push_back({ids[i], positions[i], retention});
        for (const Cache & cache : caches) expect_same_cells(cache, caches.front(), live);
    }
    EXPECT(caches[int(Layout::native)].moved == 0);
    EXPECT(caches[int(Layout::paged)].moved > 0 && caches[int(Layout::paged)].moved < caches[int(Layout::eager)].moved);
}

// Runs of (count, class), padded with holes.
Slots drawn(std::initializer_list<std::pair<int, Retention>> runs) {
    Slots slots;
    for (const auto & [count, retention] : runs) slots.insert(slots.end(), count, retention);
    slots.resize(SLOTS);
    return slots;
}

constexpr Retention HOLE = Retention::none, KEEP = Retention::must_keep, OLD = Retention::history,
                    NEW = Retention::recent;

}  // namespace

TEST(every_layout_keeps_each_cells_bytes_position_shift_and_class) {
    const ggml_backend_ptr backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
    ggml_backend_cpu_set_n_threads(backend.get(), 1);
    const std::unique_ptr<Ops> forms[] = {cpu_ops(backend.get()), graph_ops(backend.get()),
                                          gpu_ops(backend.get(), metal_on_cpu())};
    for (unsigned seed = 0; seed < 18; ++seed)
        run_history(*forms[seed % 3], seed % 2 ? GGML_TYPE_F16 : GGML_TYPE_Q8_0, seed);
}

TEST(a_paged_plan_leaves_no_hole_keeps_classes_together_and_always_pays) {
    std::mt19937 random(0);
    int worst = 0, total = 0;
    for (int round = 0; round < 500; ++round) {
        Slots slots;
        for (int page = 0; page < SLOTS / PAGE; ++page) {
            const Retention retention = Retention(1 + random() % 3);
            const unsigned fill = random() % 6;
            for (int i = 0; i < PAGE; ++i) slots.push_back(random() % 4 < fill ? retention : HOLE);
        }
        const std::vector<Move> moves = plan(slots, Layout::paged);
        const Slots packed = after(slots, moves);
        const Footprint before = footprint(slots), then = footprint(packed);
        EXPECT(then.cells == before.cells);
        EXPECT(moves.empty() ? before.span < before.cells + PAGE : then.span == then.cells);
        EXPECT(moves.empty() || then.subblocks < before.subblocks || then.span + SUBBLOCK <= before.span);

        int strangers = 0;  // cells outside their page's majority
        for (auto page = packed.begin(); page != packed.end(); page += PAGE) {
            const auto count = [&](Retention retention) { return std::count(page, page + PAGE, retention); };
            strangers += PAGE - count(HOLE) - std::max({count(KEEP), count(OLD), count(NEW)});
        }
        worst = std::max(worst, strangers);
        total += strangers;
    }
    // Pages cannot be pure and leave no hole. The last pass mixes classes, to fill the holes that
    // whole pages could not: under a page for each class. These rounds give 96 at worst and 36 on
    // average, and packing with no regard for class gives 242 and 113.
    EXPECT(worst <= 3 * PAGE / 2 && total < 500 * 5 * PAGE / 8);
}

TEST(a_rejected_plan_copies_nothing) {
    for (Layout layout : {Layout::paged, Layout::suffix}) {
        Table table(SLOTS, layout);
        const std::vector<int32_t> ids = table.add(std::vector<Position>(2 * PAGE), OLD);
        std::vector<Survivor> survivors;
        for (size_t i = SUBBLOCK - 1; i < ids.size(); ++i) survivors.push_back({ids[i], {}, OLD});
        EXPECT(table.keep(survivors).empty());
        EXPECT(table.at(ids.back()).slot == 2 * PAGE - 1);
    }
}

TEST(a_full_page_moves_only_when_it_ends_the_span) {
    const std::vector<Move> moves = plan(drawn({{PAGE, HOLE}, {PAGE, OLD}, {PAGE, OLD}}), Layout::paged);
    EXPECT(moves.size() == PAGE && moves.front().from == 2 * PAGE);
}

TEST(the_span_shrinks_even_if_a_page_must_first_be_freed_for_the_last_one) {
    const int half = PAGE / 2;
    const Slots slots = drawn({{half, OLD}, {half, HOLE}, {half, OLD}, {half, HOLE}, {PAGE, NEW}});
    EXPECT(footprint(after(slots, plan(slots, Layout::paged))).span == 2 * PAGE);
}

TEST(new_cells_join_recent_pages_and_a_full_page_is_promoted) {
    const Slots slots =
        drawn({{10, KEEP}, {PAGE - 10, HOLE}, {10, OLD}, {PAGE - 10, HOLE}, {PAGE, NEW}, {PAGE - 1, NEW}});
    EXPECT(page_class(slots, 0) == KEEP && page_class(slots, 1) == OLD && page_class(slots, 2) == OLD &&
           page_class(slots, 3) == NEW);
    EXPECT((place(slots, Layout::paged, NEW, 2) == std::vector<uint32_t>{4 * PAGE - 1, 4 * PAGE}));
    EXPECT(place(drawn({{10, OLD}}), Layout::paged, NEW, 1).front() == 10);
    EXPECT((place(slots, Layout::native, NEW, 2) == std::vector<uint32_t>{10, 11}));
    EXPECT(int(place(slots, Layout::paged, NEW, SLOTS).size()) == SLOTS - footprint(slots).cells);
}

TEST(suffix_packs_only_the_tail_that_it_needs) {
    const std::vector<Move> moves =
        plan(drawn({{PAGE, HOLE}, {PAGE, OLD}, {4 * PAGE, HOLE}, {PAGE, NEW}}), Layout::suffix);
    EXPECT(moves.size() == PAGE && moves.front().from == 6 * PAGE && moves.front().to == 2 * PAGE);
}

TEST(a_bad_edit_changes_nothing) {
    Table table(PAGE, Layout::eager);
    const std::vector<int32_t> ids = table.add(std::vector<Position>(3), NEW);
    EXPECT(throws([&] { table.keep({{ids[2], {}, OLD}, {ids[2], {}, OLD}}); }));
    EXPECT(throws([&] { table.keep({{ids[2], {}, OLD}, {40, {}, OLD}}); }));
    EXPECT(throws([&] { table.keep({{ids[2], {0, -1, 0}, OLD}}); }));
    EXPECT(throws([&] { table.add(std::vector<Position>(PAGE), NEW); }));
    EXPECT(table.live_ids() == ids && table.at(ids[2]).slot == 2);
}
