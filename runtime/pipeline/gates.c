// A row that fails in one branch must vanish from all. Branches that meet learn of it from the
// hole. Writers and the sink may never meet the branch, so they get gates from it.
#include "fail.h"
#include "running.h"

typedef struct facts {
    int32_t parent;       // nodes whose rows correspond one to one form a set
    bool is_after_writer; // or is one
} facts;

static int32_t set_of(facts *all, int32_t index) {
    while (all[index].parent != index)
        index = all[index].parent = all[all[index].parent].parent;
    return index;
}

static bool maps_rows(const node *n) { return n->ops.count > 0 && !node_emits_any(n); }

// Gating a writer on what follows a writer could make a cycle.
static bool may_gate(const facts *all, const node *from, const node *to) {
    return maps_rows(from) && (to == to->pipeline->sink || !all[from->index].is_after_writer);
}

static bool needs_gate(facts *all, const node *from, const node *to) {
    if (!may_gate(all, from, to))
        return false;
    for (int32_t i = 0; i < from->outs.count; i++) {
        const edge *e = from->outs.at[i];
        if (e->to == to || (e->port != GATE && may_gate(all, e->to, to)))
            return false; // the hole gets there anyway
    }
    for (int32_t i = 0; i < to->ins.count; i++)
        if (set_of(all, to->ins.at[i]->from->index) == set_of(all, from->index))
            return true;
    return false;
}

vp_status plan_gates(vp_pipeline *p, vp_error *err) {
    facts *all = calloc((size_t)p->node_count, sizeof *all);
    if (!all)
        return no_memory(err);
    for (int32_t i = 0; i < p->node_count; i++) {
        const node *n = &p->nodes[i];
        all[i] = (facts){i, node_commits(n)};
        for (int32_t j = 0; j < n->ins.count; j++) {
            int32_t from = n->ins.at[j]->from->index;
            all[i].is_after_writer |= all[from].is_after_writer;
            if (maps_rows(n))
                all[set_of(all, from)].parent = set_of(all, i);
        }
    }
    vp_status status = VP_OK;
    for (node *to = p->nodes; to <= p->sink; to++) {
        if (to != p->sink && !node_commits(to))
            continue;
        for (node *from = p->nodes; from < p->sink && status == VP_OK; from++)
            if (needs_gate(all, from, to))
                status = node_connect(from, GATE, to, err);
    }
    free(all);
    return status;
}
