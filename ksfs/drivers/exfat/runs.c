// SPDX-License-Identifier: GPL-2.0

#include "runs.h"

#include <errno.h>
#include <string.h>

#include "extents.h"
#include "log.h"
#include "volume.h"

struct run {
    uint32_t index;  // Of its first cluster, in the file.
    cluster_t first;
    uint32_t count;
};

// The start of a file's chain.
struct chain {
    const struct exfat_node* node;
    struct run* runs;
    uint32_t count;
    uint32_t capacity;
    uint32_t clusters;
};

enum { CHAINS = 16, CLUSTERS_AHEAD = 4096 };
static struct chain chains[CHAINS];  // The most recently used first.

static void clear(struct chain* chain) {
    free(chain->runs);
    *chain = (struct chain){};
}

void runs_drop(const struct exfat_node* node) {
    for (struct chain* chain = chains; chain < chains + CHAINS; chain++) {
        if (chain->node == node) clear(chain);
    }
}

static struct chain* chain_of(const struct exfat_node* node) {
    uint32_t at = 0;
    while (at < CHAINS - 1 && chains[at].node != node) at++;
    struct chain found = chains[at];
    if (found.node != node) clear(&found);
    found.node = node;
    memmove(chains + 1, chains, at * sizeof(*chains));
    chains[0] = found;
    return chains;
}

static int invalid(cluster_t cluster) {
    log_line("a file has the invalid cluster %#x", cluster);
    return -EIO;
}

static int follow_one(struct chain* chain) {
    cluster_t next = chain->node->start_cluster;
    struct run* last = chain->count ? &chain->runs[chain->count - 1] : NULL;
    if (last) next = exfat_next_cluster(&volume, chain->node, last->first + last->count - 1);
    if (CLUSTER_INVALID(*volume.sb, next)) return invalid(next);

    if (last && next == last->first + last->count) {
        last->count++;
    } else {
        if (chain->count == chain->capacity) {
            const uint32_t capacity = chain->capacity * 2 + 8;
            struct run* runs = reallocarray(chain->runs, capacity, sizeof(*runs));
            if (!runs) return -ENOMEM;
            chain->runs = runs;
            chain->capacity = capacity;
        }
        chain->runs[chain->count++] = (struct run){chain->clusters, next, 1};
    }
    chain->clusters++;
    return 0;
}

static const struct run* run_with(const struct chain* chain, uint32_t index) {
    uint32_t low = 0;
    for (uint32_t high = chain->count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(chain->runs[middle].index <= index ? &low : &high) = middle;
    }
    return &chain->runs[low];
}

// Adds what the run has from the file's cluster `index` on.
static bool add(struct ksfs_map_out* out, const struct run* run, uint32_t index) {
    const uint32_t skipped = index > run->index ? index - run->index : 0;
    const struct ksfs_extent extent = {
            .offset = (uint64_t)(run->index + skipped) << cluster_bits(),
            .length = (uint64_t)(run->count - skipped) << cluster_bits(),
            .device_offset = exfat_c2o(&volume, run->first + skipped),
            .type = KSFS_EXTENT_DATA,
    };
    return extents_add(out, extent);
}

int runs_map(struct exfat_node* node, uint32_t index, struct ksfs_map_out* out) {
    const uint32_t clusters = clusters_for(node->size);
    if (node->is_contiguous) {
        const cluster_t last = node->start_cluster + clusters - 1;
        if (CLUSTER_INVALID(*volume.sb, last)) return invalid(last);
        add(out, &(struct run){0, node->start_cluster, clusters}, index);
        return 0;
    }

    struct chain* chain = chain_of(node);
    while (chain->clusters < MIN(clusters, index + CLUSTERS_AHEAD)) {
        const int error = follow_one(chain);
        // What comes before a break in the chain can still be read.
        if (error && chain->clusters <= index) return error;
        if (error) break;
    }
    const struct run* run = run_with(chain, index);
    while (run < chain->runs + chain->count && add(out, run, index)) run++;
    return 0;
}
