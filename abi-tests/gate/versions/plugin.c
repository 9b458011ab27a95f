// A plugin to build from older and from later headers. aged.add adds `amount` to int32 tensors.
#include "fence.h"

#include <vp_abi/plugin.h>

const vp_api *vp;

static vp_status add(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        const vp_view *in = vp->input(call, 0, row);
        const vp_view *like =
            FENCED_WHOLE(vp_view, .dtype = VP_I32, .ndim = 1, .shape = {vp_elements(in)});
        const vp_view *out;
        VP_TRY(vp->output(call, 0, row, like, &out));
        for (int64_t i = 0; i < vp_elements(in); i++)
            ((int32_t *)out->data)[i] = ((int32_t *)in->data)[i] + (int32_t)args->attrs[0]->i;
        VP_TRY(vp->set_prop(call, out->item,
                            FENCED_WHOLE(vp_value, .type = VP_INT, .name = "seen", .i = 1)));
    }
    return VP_OK;
}

const vp_plugin *vp_plugin_entry(const vp_api *api) {
    static const vp_port *inputs[2];
    static const vp_port *outputs[2];
    static const vp_attr *attrs[2];
    static const vp_operator *operators[2];
    vp = api;
    inputs[0] = FENCED(vp_port, access, .name = "x", .kinds = VP_TENSOR, .dtype = VP_I32);
    outputs[0] = FENCED(vp_port, kinds, .name = "y");
    attrs[0] = FENCED(vp_attr, choices, .name = "amount", .type = VP_INT, .default_value = "1");
    operators[0] = FENCED(vp_operator, flush, .name = "add", .inputs = inputs, .outputs = outputs,
                          .attrs = attrs, .run = add);
    vp_plugin *plugin = FENCED(vp_plugin, needs, .abi_major = VP_ABI_MAJOR,
                               .abi_minor = VP_ABI_TARGET, .name = "aged", .operators = operators);
#ifdef NEEDS
    static const char *const needs[] = {NEEDS, NULL};
    plugin->needs = needs;
#endif
    return plugin;
}
