// Makes DLPack tensors whose deleter aborts unless the interpreter lock is already held, as that
// of a library that drops Python references in it may. Tests call it through ctypes.
#include <Python.h>

#include <vp_abi/dlpack.h>

typedef struct product {
    DLManagedTensorVersioned managed;
    int64_t length;
    float values[];
} product;

static int64_t alive;

static void delete_product(DLManagedTensorVersioned *managed) {
    if (!PyGILState_Check() || alive-- <= 0)
        abort();
    product *made = managed->manager_ctx;
    memset(made->values, 0xff, sizeof(float) * (size_t)made->length); // shows a late read
    free(made);
}

VP_EXPORT int64_t producer_alive(void);
VP_EXPORT DLManagedTensorVersioned *producer_make(int64_t length, float value);

int64_t producer_alive(void) { return alive; }

DLManagedTensorVersioned *producer_make(int64_t length, float value) {
    product *made = malloc(sizeof *made + sizeof(float) * (size_t)length);
    if (!made)
        abort();
    made->length = length;
    for (int64_t i = 0; i < length; i++)
        made->values[i] = value;
    made->managed = (DLManagedTensorVersioned){
        .version = {1, 0},
        .manager_ctx = made,
        .deleter = delete_product,
        .dl_tensor = {made->values, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &made->length},
    };
    alive++;
    return &made->managed;
}
