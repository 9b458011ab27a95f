#include "replay.h"

#include "fail.h"
#include "kernel.h"
#include "vec.h"

#include <string.h>

enum {
    FEWEST_NODES = 4, // below this a graph saves nothing
    MOST_NODES = 4096,
    GRAPHS = 4,
    SIGHTINGS_TO_BUILD = 3, // building costs as much as a hundred launches
};

typedef struct sequence {
    VEC(ready_launch, 1) launches;
    VEC(char, 1) params; // one launch's after another's
} sequence;

// A sequence of kernels that has been seen, with the arguments that its graph now has.
typedef struct known {
    sequence last;
    int64_t sightings, seen_at;
    cu_graph graph;
    cu_graph_exec exec;
    VEC(cu_graph_node, 1) nodes;
} known;

struct replay {
    device *dev;
    sequence held;
    known known[GRAPHS];
    int64_t runs;
};

static void sequence_init(sequence *s) {
    vec_init(&s->launches);
    vec_init(&s->params);
}

static void sequence_free(sequence *s) {
    vec_free(&s->launches);
    vec_free(&s->params);
}

static bool sequence_copy(sequence *to, const sequence *from) {
    to->launches.count = 0;
    if (!vec_reserve(&to->launches, from->launches.count) ||
        !vec_reserve(&to->params, from->params.count))
        return false;
    to->launches.count = from->launches.count;
    to->params.count = from->params.count;
    memcpy(to->launches.at, from->launches.at, (size_t)from->launches.count * sizeof(ready_launch));
    memcpy(to->params.at, from->params.at, (size_t)from->params.count);
    return true;
}

replay *replay_create(device *dev) {
    replay *r = calloc(1, sizeof *r);
    if (!r)
        return NULL;
    r->dev = dev;
    sequence_init(&r->held);
    for (known *k = r->known; k < r->known + GRAPHS; k++) {
        sequence_init(&k->last);
        vec_init(&k->nodes);
    }
    return r;
}

// The driver frees a graph that is still running once it has finished.
static void drop_graph(known *k) {
    if (k->exec)
        cu.GraphExecDestroy(k->exec);
    if (k->graph)
        cu.GraphDestroy(k->graph);
    k->exec = NULL;
    k->graph = NULL;
    k->sightings = 0;
}

void replay_destroy(replay *r) {
    binding bound;
    device_bind(r->dev, &bound, NULL);
    for (known *k = r->known; k < r->known + GRAPHS; k++) {
        drop_graph(k);
        sequence_free(&k->last);
        vec_free(&k->nodes);
    }
    device_unbind(&bound);
    sequence_free(&r->held);
    free(r);
}

vp_status replay_add(replay *r, const vp_launch *launch, vp_error *err) {
    ready_launch ready;
    VP_TRY(kernel_prepare(r->dev, launch, &ready, err));
    if (!ready.function)
        return VP_OK;
    sequence *s = &r->held;
    if (!vec_reserve(&s->params, (int64_t)s->params.count + ready.params_bytes) ||
        !vec_push(&s->launches, ready))
        return no_memory(err);
    if (ready.params_bytes)
        memcpy(s->params.at + s->params.count, launch->params, ready.params_bytes);
    s->params.count += (int32_t)ready.params_bytes;
    return VP_OK;
}

static bool has_same_kernels(const sequence *a, const sequence *b) {
    if (a->launches.count != b->launches.count)
        return false;
    for (int32_t i = 0; i < a->launches.count; i++)
        if (a->launches.at[i].function != b->launches.at[i].function ||
            a->launches.at[i].params_bytes != b->launches.at[i].params_bytes)
            return false;
    return true;
}

// Takes the place of the one that has gone unseen for longest, if need be.
static known *recall(replay *r) {
    known *oldest = r->known;
    for (known *k = r->known; k < r->known + GRAPHS; k++) {
        if (has_same_kernels(&k->last, &r->held))
            return k;
        oldest = k->seen_at < oldest->seen_at ? k : oldest;
    }
    drop_graph(oldest);
    return oldest;
}

// Adds the node for launch `i`, or gives it new arguments.
static bool set_node(const replay *r, known *k, int32_t i, const char *params) {
    const ready_launch *l = &r->held.launches.at[i];
    size_t bytes = l->params_bytes;
    void *extra[] = {CU_PARAMS_POINTER, (void *)params, CU_PARAMS_SIZE, &bytes, NULL};
    cu_kernel_node node = {.shared_bytes = l->shared_bytes,
                           .extra = bytes ? extra : NULL,
                           .kernel = l->function,
                           .context = r->dev->context};
    memcpy(node.grid, l->grid, sizeof node.grid);
    memcpy(node.block, l->block, sizeof node.block);
    cu_graph_node *nodes = k->nodes.at;
    if (k->exec)
        return cu.GraphExecKernelNodeSetParams(k->exec, nodes[i], &node) == CU_OK;
    return cu.GraphAddKernelNode(&nodes[i], k->graph, i ? &nodes[i - 1] : NULL, i > 0, &node) ==
           CU_OK;
}

// Builds the graph, or updates the nodes that differ from last time.
static bool make_current(const replay *r, known *k) {
    const sequence *now = &r->held;
    if (!k->exec && (!vec_reserve(&k->nodes, now->launches.count) || cu.GraphCreate(&k->graph, 0)))
        return false;
    size_t offset = 0;
    for (int32_t i = 0; i < now->launches.count; offset += now->launches.at[i++].params_bytes) {
        const ready_launch *l = &now->launches.at[i];
        bool is_current =
            k->exec && memcmp(l, &k->last.launches.at[i], sizeof *l) == 0 &&
            memcmp(now->params.at + offset, k->last.params.at + offset, l->params_bytes) == 0;
        if (!is_current && !set_node(r, k, i, now->params.at + offset))
            return false;
    }
    return k->exec || cu.GraphInstantiateWithFlags(&k->exec, k->graph, 0) == CU_OK;
}

// NULL where plain launches must do; they also give the better message if one of them is wrong.
static cu_graph_exec graph_for(replay *r) {
    if (r->held.launches.count < FEWEST_NODES || r->held.launches.count > MOST_NODES)
        return NULL;
    known *k = recall(r);
    k->seen_at = ++r->runs;
    if ((++k->sightings >= SIGHTINGS_TO_BUILD && !make_current(r, k)) ||
        !sequence_copy(&k->last, &r->held))
        drop_graph(k);
    return k->exec;
}

vp_status replay_run(replay *r, vp_stream stream, vp_error *err) {
    sequence *s = &r->held;
    cu_graph_exec exec = graph_for(r);
    vp_status status = VP_OK;
    if (exec)
        status = device_check(r->dev, cu.GraphLaunch(exec, stream), "launch a graph", err);
    const char *params = s->params.at;
    for (int32_t i = 0; !exec && i < s->launches.count && status == VP_OK; i++) {
        status = kernel_launch(r->dev, stream, &s->launches.at[i], params, err);
        params += s->launches.at[i].params_bytes;
    }
    replay_discard(r);
    return status;
}

void replay_discard(replay *r) { r->held.launches.count = r->held.params.count = 0; }
