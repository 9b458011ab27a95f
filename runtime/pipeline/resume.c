// Whether a graph can be resumed, what tells it from any other, and how far its host has got.
#include "fail.h"
#include "running.h"

#include <string.h>

// ---- The fingerprint. It is part of the progress file's format, so it depends only on what the
// user asked for: not on the order of a schema's attributes, those that it gains later, or the
// runtime's own numbering.

#define FNV_START UINT64_C(0xcbf29ce484222325)

static void mix_byte(uint64_t *hash, unsigned char byte) {
    *hash = (*hash ^ byte) * UINT64_C(0x100000001b3);
}

static void mix_number(uint64_t *hash, uint64_t number) {
    for (int shift = 0; shift < 64; shift += 8)
        mix_byte(hash, (unsigned char)(number >> shift));
}

static void mix_text(uint64_t *hash, const char *chars) {
    do
        mix_byte(hash, (unsigned char)*chars);
    while (*chars++);
}

static uint64_t hash_value(const vp_value *value) {
    uint64_t hash = FNV_START;
    mix_text(&hash, value->name);
    for (int64_t i = 0; i < value_length(value); i++) {
        value_element each = value_at(value, i);
        if ((value->type & ~VP_LIST) == VP_STRING)
            mix_text(&hash, each.s);
        else
            mix_number(&hash, (uint64_t)each.i); // a float's bits
    }
    return hash;
}

static vp_status mix_vertex(uint64_t *hash, const vp_graph *graph, const vertex *v, vp_error *err) {
    mix_text(hash, v->type->name);
    for (int32_t port = 0; port < v->type->inputs; port++) {
        const link_info *from = &graph->links.at[v->inputs[port]];
        mix_number(hash, (uint64_t)from->vertex);
        mix_number(hash, (uint64_t)from->port);
    }
    uint64_t sum = 0;
    for (int32_t i = 0; i < v->type->attrs; i++) {
        const vp_attr *attr = v->type->schema.attrs[i];
        bool is_default;
        VP_TRY(attr_is_default(attr, v->attrs->at[i], &is_default, err));
        if (!is_default && !(attr->flags & VP_ATTR_SECRET))
            sum += hash_value(v->attrs->at[i]);
    }
    mix_number(hash, sum);
    return VP_OK;
}

// ---- Opening

// Writers count the segments that they see, so those must be the sources' own.
static vp_status check_vertex(const vertex *v, vp_error *err) {
    if (!v->type)
        return fail(err, VP_ERR_USAGE,
                    "a pipeline with the input '%s' cannot be resumed; read from a source instead",
                    v->name);
    uint32_t flags = v->type->schema.flags;
    if (v->type->inputs == 0 ? !(flags & VP_OP_RESUMES) : flags & VP_OP_SEGMENTS)
        return fail(err, VP_ERR_USAGE,
                    "a pipeline with %s cannot be resumed; name no progress file", v->type->name);
    return VP_OK;
}

vp_status resume_open(vp_pipeline *p, const vp_graph *graph, vp_error *err) {
    const char *path = p->config.progress_file;
    p->config.progress_file = NULL; // it is the host's
    if (!path)
        return VP_OK;
    int32_t count = graph->vertices.count;
    uint64_t hash = FNV_START;
    bool has_writer = false;
    for (const vertex *v = graph->vertices.at; v < graph->vertices.at + count; v++) {
        VP_TRY(check_vertex(v, err));
        VP_TRY(mix_vertex(&hash, graph, v, err));
        has_writer |= v->type->schema.commit != NULL;
    }
    p->counts_host = graph->outputs.count > 0 && !(p->config.flags & VP_PIPELINE_ONLY_WRITES);
    if (!has_writer && !p->counts_host)
        return fail(err, VP_ERR_USAGE,
                    "nothing in this pipeline writes a file, so there is no progress to record");

    const vp_operator **schemas = calloc((size_t)count, sizeof *schemas);
    if (!schemas)
        return no_memory(err);
    for (int32_t i = 0; i < count; i++)
        schemas[i] = &graph->vertices.at[i].type->schema;
    vp_status status = journal_open(path, hash, schemas, count, p->counts_host, &p->journal, err);
    free((void *)schemas);
    return status;
}

// ---- The host's share

void resume_note_segment(vp_pipeline *p) {
    segment_end end = {p->rows_pulled + node_rows(p->sink), ++p->sink_segments};
    int32_t count = p->segment_ends.count;
    if (count > 0 && p->segment_ends.at[count - 1].rows == end.rows)
        p->segment_ends.count--;           // an empty segment
    (void)vec_push(&p->segment_ends, end); // without memory, a later end stands for this one
}

void resume_record_pulls(vp_pipeline *p) {
    segment_end *ends = p->segment_ends.at;
    int32_t done = 0;
    while (done < p->segment_ends.count && ends[done].rows <= p->rows_pulled)
        done++;
    vp_error why;
    if (done > 0 && journal_save_host(p->journal, ends[done - 1].segments, &why) != VP_OK)
        pipeline_fail(p, p->sink, &why);
    p->segment_ends.count -= done;
    memmove(ends, ends + done, (size_t)p->segment_ends.count * sizeof *ends);
}
