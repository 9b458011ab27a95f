// An operator that the plan puts between the host's memory and operators on a GPU. Each item is
// then uploaded once however many read it, and copies overlap kernels.
#include "running.h"

static vp_status transfer(vp_call *call, const vp_args *args) {
    for (int32_t row = 0; row < args->rows; row++) {
        vp_item *item = call_input(call, 0, row);
        if (item->view.device == args->device) {
            VP_TRY(call_emit(call, 0, row, item, NULL));
            continue;
        }
        const vp_view *copy;
        VP_TRY(call_output(call, 0, row, &item->view, &copy));
        VP_TRY(item_copy(&call->site, copy->item, item, &call->error));
    }
    return VP_OK;
}

#define ANY_KIND (VP_TENSOR | VP_BYTES | VP_PICTURE)

static op_type type = {
    .schema = {.size = sizeof(vp_operator),
               .flags = VP_OP_CONCURRENT,
               .name = "transfer",
               .help = "Brings items to the GPU.",
               .inputs = VP_PORTS(VP_PORT(.flags = VP_PORT_NO_DATA, .name = "item",
                                          .kinds = ANY_KIND, .access = VP_READ)),
               .outputs = VP_PORTS(VP_PORT(.name = "item", .kinds = ANY_KIND, .access = VP_WRITE)),
               .attrs = (const vp_attr *const[]){NULL},
               .devices = VP_ON_CUDA,
               .max_pending = 1,
               .run = transfer},
    .name = "transfer",
    .inputs = 1,
    .outputs = 1,
};

op_type *transfer_type(void) { return &type; }
