// DLPack tensors: every field comes from the input. The deleter must run once. A tensor that is
// accepted must have sane sizes and, where it lies within our memory, export what it held.
#include "fuzz.h"

#include <vp_abi/dlpack.h>

enum { MEMORY = 4096, MAX_AXES = 12, MAX_COMPARED = 2000 };

static _Alignas(64) uint8_t memory[MEMORY];
static int deletions;

static void delete_versioned(DLManagedTensorVersioned *self) {
    deletions++;
    free(self);
}

static void delete_legacy(DLManagedTensor *self) {
    deletions++;
    free(self);
}

static int64_t *next_axes(source *in, int32_t ndim, int64_t usual) {
    if (ndim <= 0 || ndim > MAX_AXES || next_below(in, 8) == 7)
        return NULL;
    int64_t *axes = malloc((size_t)ndim * sizeof *axes);
    for (int32_t i = 0; i < ndim; i++)
        axes[i] = next_number(in, usual);
    return axes;
}

static DLTensor next_tensor(source *in) {
    DLTensor t = {.data = next_below(in, 16) == 15 ? NULL : memory + MEMORY / 2};
    int32_t device_type = (int32_t)next_number(in, kDLCPU);
    memcpy(&t.device.device_type, &device_type, sizeof device_type);
    t.device.device_id = (int32_t)next_number(in, 0);
    t.ndim = (int32_t)next_number(in, 1);
    t.dtype.code = (uint8_t)next_number(in, 0);
    t.dtype.bits = (uint8_t)(next_below(in, 4) == 3 ? next_bytes(in, 1) : 8U << next_below(in, 5));
    t.dtype.lanes = (uint16_t)next_number(in, 1);
    t.byte_offset = (uint64_t)next_number(in, 0);
    t.shape = next_axes(in, t.ndim, 1);
    t.strides = next_axes(in, t.ndim, 0);
    return t;
}

static vp_status import(vp_runtime *runtime, source *in, const DLTensor *t, vp_item **item,
                        vp_error *err) {
    if (next_below(in, 4) == 3) {
        DLManagedTensor *legacy = malloc(sizeof *legacy);
        *legacy = (DLManagedTensor){*t, NULL, delete_legacy};
        return vp_dlpack_import_legacy(runtime, legacy, VP_NO_STREAM, item, err);
    }
    DLManagedTensorVersioned whole = {.deleter = delete_versioned, .dl_tensor = *t};
    whole.version.major = (uint32_t)next_number(in, DLPACK_MAJOR_VERSION);
    whole.version.minor = (uint32_t)next_number(in, 0);
    whole.flags = (uint64_t)next_number(in, 0);
    // Of another major version, nothing after the deleter may be read.
    bool is_known = whole.version.major == DLPACK_MAJOR_VERSION;
    size_t bytes = is_known ? sizeof whole : offsetof(DLManagedTensorVersioned, flags);
    vp_status status =
        vp_dlpack_import(runtime, memcpy(malloc(bytes), &whole, bytes), VP_NO_STREAM, item, err);
    REQUIRE(is_known || status != VP_OK);
    return status;
}

// Where the element with this row-major index lies in `memory`, in arithmetic that cannot overflow.
static __int128 place_of(const DLTensor *t, int64_t index) {
    __int128 elements = t->strides ? 0 : index;
    for (int32_t i = t->ndim - 1; i >= 0 && t->strides; i--) {
        elements += (__int128)(index % t->shape[i]) * t->strides[i];
        index /= t->shape[i];
    }
    return MEMORY / 2 + (__int128)t->byte_offset + elements * (t->dtype.bits / 8);
}

static void check_accepted(const DLTensor *t, vp_item *item) {
    int64_t element = t->dtype.bits / 8;
    int64_t count = 1;
    for (int32_t i = 0; i < t->ndim; i++)
        REQUIRE(t->shape[i] >= 0 && !__builtin_mul_overflow(count, t->shape[i], &count));
    REQUIRE(element > 0 && count <= INT64_MAX / element);
    REQUIRE(vp_elements(vp_item_view(item)) == count);
    if (count > MAX_COMPARED || vp_item_view(item)->device != VP_CPU)
        return;
    for (int64_t i = 0; i < count; i++)
        if (place_of(t, i) < 0 || place_of(t, i) + element > MEMORY)
            return;

    DLManagedTensorVersioned *exported;
    REQUIRE(vp_dlpack_export(item, VP_NO_STREAM, &exported, NULL) == VP_OK);
    const uint8_t *dense = exported->dl_tensor.data;
    for (int64_t i = 0; i < count; i++)
        REQUIRE(memcmp(dense + i * element, memory + place_of(t, i), (size_t)element) == 0);
    exported->deleter(exported);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static vp_runtime *runtime;
    if (!runtime) {
        runtime = new_runtime();
        for (int i = 0; i < MEMORY; i++)
            memory[i] = (uint8_t)(i + i / 251);
    }
    source in = {data, size};
    DLTensor tensor = next_tensor(&in);
    vp_item *item;
    vp_error err;
    deletions = 0;
    if (accepted(import(runtime, &in, &tensor, &item, &err), &err)) {
        check_accepted(&tensor, item);
        REQUIRE(deletions == 0);
        vp_item_release(item);
    }
    vp_memory_collect(runtime, VP_COLLECT_WAIT);
    REQUIRE(deletions == 1);
    free(tensor.shape);
    free(tensor.strides);
    return 0;
}
