// SPDX-License-Identifier: GPL-2.0

#include "nodes.h"

#include <errno.h>
#include <stdlib.h>

#include "driver.h"

struct node {
    struct node* next;
    uint64_t id;
    uint64_t lookups;
    bool orphan;
};

// The default cap on memory allows some 400,000 nodes.
enum { BUCKET_BITS = 15, BUCKETS = 1 << BUCKET_BITS };
static struct node* buckets[BUCKETS];
static struct node* spare;
static uint32_t orphans;

// Where the node is linked, or would be.
static struct node** find(uint64_t id) {
    struct node** link = &buckets[(uint32_t)id * 0x9e3779b1u >> (32 - BUCKET_BITS)];
    while (*link && (*link)->id != id) link = &(*link)->next;
    return link;
}

static int release(struct node** link) {
    const struct node node = **link;
    free(*link);
    *link = node.next;
    orphans -= node.orphan;
    return driver_release(node.id, node.orphan);
}

int nodes_reserve(void) {
    if (!spare) spare = malloc(sizeof(*spare));
    return spare ? 0 : -ENOMEM;
}

void nodes_remember(uint64_t id) {
    struct node** link = find(id);
    if (!*link) {
        *spare = (struct node){.id = id};
        *link = spare;
        spare = NULL;
    }
    (*link)->lookups++;
}

int nodes_forget(uint64_t id, uint64_t lookups) {
    struct node** link = find(id);
    if (!*link) return 0;
    if ((*link)->lookups <= lookups) return release(link);
    (*link)->lookups -= lookups;
    return 0;
}

bool nodes_known(uint64_t id) {
    return id == FUSE_ROOT_ID || *find(id);
}

int nodes_orphan(uint64_t id) {
    struct node* node = *find(id);
    if (!node) return driver_release(id, true);
    orphans += !node->orphan;
    node->orphan = true;
    return 0;
}

bool nodes_have_orphans(void) {
    return orphans;
}

int nodes_release_orphans(void) {
    for (uint32_t i = 0; orphans && i < BUCKETS; i++) {
        for (struct node** link = &buckets[i]; *link;) {
            if (!(*link)->orphan) {
                link = &(*link)->next;
                continue;
            }
            const int error = release(link);
            if (error) return error;
        }
    }
    return 0;
}
