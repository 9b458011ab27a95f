// All that a plugin includes. A plugin exports one symbol, vp_plugin_entry, and links nothing.
#ifndef VP_ABI_PLUGIN_H
#define VP_ABI_PLUGIN_H

#include "api.h"
#include "extensions.h"
#include "file.h"

// Receives the runtime's table, which lives as long as the process, and returns the description.
// It may be called more than once. [one-at-a-time]
VP_EXPORT const vp_plugin *vp_plugin_entry(const vp_api *api);

// The table, private to this plugin. VP_DEFINE_ENTRY defines it.
#ifdef __cplusplus
extern "C" {
#endif
extern VP_HIDDEN const vp_api *vp;
#ifdef __cplusplus
}
#endif

// Defines the entry, in one file of the plugin, given a pointer to the description. A second copy
// of the runtime in the process is refused, as the handles of the two must not mix.
#define VP_DEFINE_ENTRY(description)                                                               \
    const vp_plugin *vp_plugin_entry(const vp_api *api) {                                          \
        if (!vp)                                                                                   \
            vp = api;                                                                              \
        return vp == api ? (description) : NULL;                                                   \
    }                                                                                              \
    const vp_api *vp

// For C: defines the description, from designated initialisers of vp_plugin, and the entry.
#define VP_PLUGIN(...)                                                                             \
    static const vp_plugin vp_this_plugin = {.size = sizeof(vp_plugin),                            \
                                             .abi_major = VP_ABI_MAJOR,                            \
                                             .abi_minor = VP_ABI_TARGET,                           \
                                             __VA_ARGS__};                                         \
    VP_DEFINE_ENTRY(&vp_this_plugin)

// vp->set_prop for a value made in place: vp_set_prop(call, out, vp_int("index", 3)).
static inline vp_status vp_set_prop(vp_call *call, const vp_view *out, vp_value value) {
    return vp->set_prop(call, out->item, &value);
}

static inline vp_status vp_no_memory(vp_call *call) {
    vp->fail(call, VP_ERR_MEMORY, "out of memory");
    return VP_ERR_MEMORY;
}

#endif
