// A host that is capturing a CUDA graph.
#include "fixture.h"

#include <vp_abi/extensions.h>

namespace {

using HostCapture = OnGpu;

class Capture {
public:
    explicit Capture(const Stream &captured) : stream(captured) {
        const int global_mode = 0;
        gpu::check(gpu::host.StreamBeginCapture(stream, global_mode));
    }

    ~Capture() {
        void *graph = nullptr;
        EXPECT_EQ(gpu::host.StreamEndCapture(stream, &graph), CU_OK) << "the capture was broken";
    }

private:
    gpu::Context context{0};
    const Stream &stream;
};

// Leaves more in quarantine than any call would let lie.
void fill_quarantine(const Runtime &runtime, const Stream &stream) {
    DLManagedTensorVersioned *tensors[32] = {};
    for (auto &tensor : tensors)
        MUST(vp_dlpack_export, runtime.create(kLength, kCuda).get(), stream, &tensor);
    for (auto *tensor : tensors)
        tensor->deleter(tensor);
}

TEST_F(HostCapture, WorkersPullsAndReleasesLeaveACaptureAlone) {
    Stream stream;
    Memory theirs(kLength);
    Runtime runtime;
    Pipeline pipeline(Graph(runtime, "x ! rig.mix ! rig.later ! rig.host ! rig.mix"), "cuda");
    Item x = runtime.make(source_item(0));
    vp_item *imported = nullptr;
    MUST(vp_dlpack_import, runtime, foreign_tensor(theirs.data, kLength, kCuda, [] {}), stream,
         &imported);
    fill_quarantine(runtime, stream);
    Items results;
    {
        Capture capture(stream);
        vp_item_release(imported);
        for (int i = 0; i < 10; i++) {
            pipeline.feed(x, stream);
            results = pipeline.pull(stream);
        }
    }
    EXPECT_EQ(runtime.memory(kCuda).fences, 0);
    EXPECT_EQ(read(results.at(0)), mix(mix(mix(mix(source_item(0))))));
}

TEST_F(HostCapture, ACapturingStreamIsRefusedAndItsCaptureSurvives) {
    Stream stream;
    Runtime runtime;
    Op mix(runtime, "rig.mix", kCuda);
    Item x = runtime.make(source_item(0), kCuda);
    fill_quarantine(runtime, stream);
    Capture capture(stream);
    EXPECT_PRED2(contains, error_of([&] { mix({x}, stream); }).what(), "capturing");
    EXPECT_PRED2(contains, error_of([&] { fill(x, 1, stream); }).what(), "capturing");
}

TEST_F(HostCapture, HoldingFencesOffLetsAnotherThreadWorkDuringACapture) {
    Stream captured, other;
    Runtime runtime;
    fill_quarantine(runtime, other);
    vp_memory_hold_fences(1);
    {
        Capture capture(captured);
        std::thread([&] {
            EXPECT_EQ(Pipeline(Graph(runtime, "rig.source"), "cuda").read_all(), source_items(10));
            runtime.collect(VP_COLLECT_WAIT | VP_COLLECT_TRIM);
        }).join();
    }
    vp_memory_hold_fences(0);
    runtime.collect();
    EXPECT_EQ(runtime.memory(kCuda).quarantined, 0);
}

// The simulator does not tell a side context from the device's own, so it only checks the handles.
TEST_F(HostCapture, ALibraryMaySynchroniseASideContext) {
    Stream captured;
    Runtime runtime;
    int sides = 0;
    Hook synchronises([&](const rig_event &event) {
        const auto *cuda = static_cast<const vp_ext_cuda *>(event.api->extension(VP_EXT_CUDA));
        vp_side_context *side = cuda->side_create(event.call);
        sides += side != nullptr;
        cuda->side_enter(side);
        if (side && gpu::is_real()) {
            EXPECT_EQ(gpu::host.CtxSynchronize(), CU_OK);
        }
        cuda->side_leave(side);
        cuda->side_destroy(side);
        return VP_OK;
    });
    Capture capture(captured);
    std::thread([&] {
        Op on_cpu(runtime, "rig.mix" + synchronises.attr(), VP_CPU);
        EXPECT_EQ(sides, 0);
        Op on_gpu(runtime, "rig.mix" + synchronises.attr(), kCuda);
        EXPECT_EQ(sides, 1);
        EXPECT_EQ(gpu::current(), -1);
    }).join();
}

} // namespace
