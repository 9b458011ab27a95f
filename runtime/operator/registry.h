// A runtime, and the plugins that it knows.
#ifndef VP_OPERATOR_REGISTRY_H
#define VP_OPERATOR_REGISTRY_H

#include "items.h"
#include "process.h"

// An operator's description, checked and brought to this runtime's layout.
typedef struct op_type {
    vp_operator schema;
    char name[128]; // PLUGIN.NAME
    int32_t inputs, outputs, attrs;
    atomic_bool has_run[2]; // `create`, `run`
} op_type;

typedef struct plugin {
    vp_plugin description; // its operators are op_types
    const vp_plugin *theirs;
    const char *file;
    VEC(void *, 8) allocations;
} plugin;

struct vp_runtime {
    heap *heap;
    vp_runtime_config config;
    pthread_mutex_t lock; // for the two lists, which only grow
    VEC(plugin *, 8) plugins;
    VEC(char *, 4) path;
    atomic_int scanned; // how many entries of the path have been loaded in full
};

static inline vp_status runtime_check(const vp_runtime *runtime, vp_error *err) {
    return process_check(heap_generation(runtime->heap), err);
}

// ---- runtime.c

void runtime_log(const vp_runtime *runtime, int32_t level, const char *message);

// ---- describe.c

// Checks a plugin's description and copies it.
vp_status plugin_describe(const vp_plugin *theirs, const char *file, plugin **out, vp_error *err);
void plugin_free(plugin *p);

// ---- loader.c

// As vp_plugin_load. The search path makes do with the code that the process has, so that an
// upgrade does not stop a running host.
vp_status plugin_load(vp_runtime *runtime, const char *path, bool must_be_current,
                      const vp_plugin **out, vp_error *err);

// ---- search.c

vp_status search_path_init(vp_runtime *runtime, vp_error *err);
vp_status op_type_find(vp_runtime *runtime, const char *name, op_type **out, vp_error *err);

// ---- attrs.c

// Checks the given values, and makes the full set in the schema's order.
vp_status attrs_resolve(const op_type *type, const vp_value *const *given, int32_t count,
                        props **out, vp_error *err);

// Makes an attribute's value of words, each of which is one element.
vp_status attr_from_words(const vp_attr *attr, const char *const *words, int64_t count,
                          const vp_value **out, vp_error *err);

// The same from one text, in which a list is comma-separated.
vp_status attr_from_text(const vp_attr *attr, const char *typed, const vp_value **out,
                         vp_error *err);

// Whether a resolved value is what the attribute has if it is not given.
vp_status attr_is_default(const vp_attr *attr, const vp_value *value, bool *out, vp_error *err);

// The attribute whose name is the first `length` characters of `name`, or NULL.
const vp_attr *attr_find(const op_type *type, const char *name, size_t length);
vp_status attr_unknown(const op_type *type, const char *name, vp_error *err);

// ---- api.c

// The table that plugins get, and its extensions.
const vp_api *api_table(void);
const void *api_extension(const char *name);

#endif
