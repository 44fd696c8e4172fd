// The only code that reaches into llama_kv_cache, as the friend that patch 0001 declares.
#pragma once

#include "cache/table.h"
#include "llama-kv-cache.h"

struct tide_kv_access {
    llama_kv_cache & cache;

    const auto & layers() const { return cache.layers; }
    bool values_transposed() const { return cache.v_trans; }
    llama_kv_cells & cells() const { return cache.v_cells.front(); }

    // Says where the next batch goes, through patch 0002.
    void place_at(std::vector<uint32_t> slots) const { cache.placement = std::move(slots); }

    void clear(int32_t slot) const {
        if (!cells().is_empty(slot)) cells().rm(slot);
    }

    // Precondition: the slot is empty.
    void put(int32_t slot, const tide::Position & position) const {
        llama_kv_cell_ext ext;
        ext.y = position[1];
        ext.x = position[2];
        cells().pos_set(slot, position[0]);
        cells().ext_set(slot, ext);
        cells().seq_add(slot, 0);
    }
};
