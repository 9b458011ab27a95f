// The operator that the saved pipelines of format 1 name. It shows its attributes as properties.
#include <vp_abi/plugin.h>

static vp_status run(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        vp_item *item = vp->input(call, 0, row)->item;
        const vp_view *shown;
        VP_TRY(vp->emit(call, 0, row, item, NULL));
        VP_TRY(vp->emit(call, 1, row, item, &shown));
        for (int32_t i = 0; i < args->attr_count; i++)
            if (args->attrs[i]->type != VP_UNSET)
                VP_TRY(vp->set_prop(call, shown->item, args->attrs[i]));
    }
    return VP_OK;
}

static const vp_attr *const attrs[] = {
    VP_ATTR(.name = "flag", .type = VP_BOOL, .default_value = "false"),
    VP_ATTR(.name = "whole", .type = VP_INT),
    VP_ATTR(.name = "number", .type = VP_FLOAT),
    VP_ATTR(.name = "text", .type = VP_STRING),
    VP_ATTR(.name = "choice", .type = VP_STRING, .choices = "one,two", .default_value = "one"),
    VP_ATTR(.name = "wholes", .type = VP_INT | VP_LIST),
    VP_ATTR(.name = "numbers", .type = VP_FLOAT | VP_LIST),
    VP_ATTR(.name = "texts", .type = VP_STRING | VP_LIST),
    VP_ATTR(.name = "token", .type = VP_STRING, .flags = VP_ATTR_SECRET),
    NULL,
};

VP_PLUGIN(.name = "stored", .version = "1",
          .operators = VP_OPERATORS(
              VP_OPERATOR(.name = "show", .inputs = VP_PORTS(VP_PORT(.name = "items")),
                          .outputs = VP_PORTS(VP_PORT(.name = "plain"), VP_PORT(.name = "shown")),
                          .attrs = attrs, .run = run)));
