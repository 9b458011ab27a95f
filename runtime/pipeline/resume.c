// Whether a graph can be resumed, and what tells it from any other.
#include "fail.h"
#include "running.h"

#include <string.h>

// FNV-1a. It is part of the progress file's format.
static void mix(uint64_t *hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        *hash = (*hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
}

static void mix_text(uint64_t *hash, const char *chars) { mix(hash, chars, strlen(chars) + 1); }

static void mix_value(uint64_t *hash, const vp_value *value) {
    mix_text(hash, value->name);
    if (value->type & VP_LIST)
        mix(hash, &value->count, sizeof value->count);
    if (value->type == (VP_STRING | VP_LIST)) {
        for (int64_t i = 0; i < value->count; i++)
            mix_text(hash, ((const char *const *)value->list)[i]);
    } else if (value->type & VP_LIST) {
        mix(hash, value->list, (size_t)value->count * sizeof(int64_t));
    } else if (value->type == VP_STRING) {
        mix_text(hash, value->s);
    } else {
        mix(hash, value->type == VP_FLOAT ? (const void *)&value->f : &value->i, sizeof value->i);
    }
}

static void mix_vertex(uint64_t *hash, const vertex *v) {
    mix_text(hash, v->type->name);
    mix(hash, v->inputs, (size_t)v->type->inputs * sizeof *v->inputs);
    for (int32_t i = 0; i < v->type->attrs; i++)
        if (v->attrs->at[i]->type != VP_UNSET &&
            !(v->type->schema.attrs[i]->flags & VP_ATTR_SECRET))
            mix_value(hash, v->attrs->at[i]);
}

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
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    bool has_writer = false;
    for (const vertex *v = graph->vertices.at; v < graph->vertices.at + count; v++) {
        VP_TRY(check_vertex(v, err));
        mix_vertex(&hash, v);
        has_writer |= v->type->schema.commit != NULL;
    }
    if (!has_writer)
        return fail(err, VP_ERR_USAGE,
                    "nothing in this pipeline writes a file, so there is no progress to record");

    const vp_operator **schemas = calloc((size_t)count, sizeof *schemas);
    if (!schemas)
        return no_memory(err);
    for (int32_t i = 0; i < count; i++)
        schemas[i] = &graph->vertices.at[i].type->schema;
    vp_status status = journal_open(path, hash, schemas, count, &p->journal, err);
    free((void *)schemas);
    return status;
}
