// A C host: turns a video into CLIP's tensors, on a GPU if there is one, and reads them.
//   example_host FILE [DEVICE]
#include <stdio.h>
#include <vp_abi/host.h>

#define LENGTH(array) ((int32_t)(sizeof(array) / sizeof *(array)))

static vp_status describe(vp_graph *graph, const char *path, vp_error *err) {
    const vp_value file = vp_string("path", path);
    const vp_value fps = vp_float("fps", 1);
    const vp_value preset = vp_string("preset", "clip");
    const vp_value *read[] = {&file, &fps};
    const vp_value *preprocess[] = {&preset};
    vp_link frames;
    vp_link tensors;
    VP_TRY(vp_graph_add(graph, "video.read", read, LENGTH(read), NULL, 0, &frames, err));
    VP_TRY(vp_graph_add(graph, "image.preprocess", preprocess, 1, &frames, 1, &tensors, err));
    return vp_graph_output(graph, "clip", tensors, err);
}

// A model on the GPU would take the item on its own stream, with no copy and no wait.
static vp_status print_mean(vp_item *item, vp_error *err) {
    vp_item *copy;
    VP_TRY(vp_item_clone(item, VP_CPU, VP_NO_STREAM, &copy, err));
    vp_status status = vp_item_take(copy, VP_READ, VP_NO_STREAM, err);
    if (status == VP_OK) {
        const vp_view *view = vp_item_view(copy);
        const float *values = view->data;
        int64_t count = vp_elements(view);
        double sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += values[i];
        printf("%.3f s: mean %.5f\n", vp_item_prop(item, "time")->f, sum / (double)count);
    }
    vp_item_release(copy);
    return status;
}

static vp_status consume(vp_pipeline *pipeline, vp_error *err) {
    vp_batch *batch;
    vp_status status;
    while ((status = vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, err)) == VP_OK) {
        for (int32_t row = 0; row < vp_batch_rows(batch) && status == VP_OK; row++)
            status = print_mean(vp_batch_items(batch, 0)[row], err);
        vp_batch_release(batch);
        VP_TRY(status);
    }
    return status == VP_END ? VP_OK : status;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "Usage: %s FILE [auto|cpu|cuda]\n", argv[0]);
        return 2;
    }
    const vp_pipeline_config config = {.size = sizeof config, .device = argv[2]};
    vp_runtime *runtime = NULL;
    vp_graph *graph = NULL;
    vp_pipeline *pipeline = NULL;
    vp_error err;

    vp_status status = vp_runtime_create(NULL, &runtime, &err);
    if (status == VP_OK)
        status = vp_graph_create(runtime, &graph, &err);
    if (status == VP_OK)
        status = describe(graph, argv[1], &err);
    if (status == VP_OK)
        status = vp_pipeline_create(graph, &config, &pipeline, &err);
    if (status == VP_OK)
        status = consume(pipeline, &err);
    if (status != VP_OK)
        fprintf(stderr, "%s\n", err.message);

    vp_pipeline_destroy(pipeline);
    vp_graph_destroy(graph);
    vp_runtime_destroy(runtime);
    return status != VP_OK;
}
