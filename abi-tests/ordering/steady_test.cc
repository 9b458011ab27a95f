// Once warm, a call makes no heap allocation. The runtime's objects are linked in, with their
// calls to the allocator wrapped.
#include "fixture.h"

#include <atomic>

static std::atomic<int64_t> allocations;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern "C" {
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);

void *__wrap_malloc(size_t bytes) { return allocations++, __real_malloc(bytes); }
void *__wrap_calloc(size_t count, size_t bytes) {
    return allocations++, __real_calloc(count, bytes);
}
void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return allocations++, __real_aligned_alloc(alignment, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

using Steady = OnGpu;

TEST_F(Steady, ACallAllocatesNothing) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "with AddressSanitizer the runtime recycles nothing";
#endif
    Runtime runtime;
    Stream stream;
    for (int32_t where : {VP_CPU, kCuda}) {
        Op op(runtime, "rig.mix", where);
        Item item = runtime.make(source_item(0), where);
        auto allocations_in = [&](int calls) {
            int64_t start = allocations;
            for (int i = 0; i < calls; i++)
                item = op({item}, stream);
            return allocations - start;
        };
        EXPECT_GT(allocations_in(100), 0);
        EXPECT_EQ(allocations_in(1000), 0);
    }
}
