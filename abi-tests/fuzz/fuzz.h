// What the libFuzzer targets share.
#ifndef VP_FUZZ_H
#define VP_FUZZ_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vp_abi/host.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "%s does not hold\n", #condition), abort()))

// The input, which reads as zeros once it has run out.
typedef struct source {
    const uint8_t *data;
    size_t left;
} source;

static inline uint64_t next_bytes(source *in, int count) {
    uint64_t value = 0;
    for (int i = 0; i < count && in->left; i++, in->left--)
        value |= (uint64_t)*in->data++ << 8 * i;
    return value;
}

static inline uint32_t next_below(source *in, uint32_t limit) { return next_bytes(in, 1) % limit; }

// Mostly a little above `usual`, sometimes negative, near a power of two, or anything at all.
static inline int64_t next_number(source *in, int64_t usual) {
    uint32_t choice = next_below(in, 16);
    if (choice < 12)
        return usual + choice / 3;
    if (choice == 12)
        return -(int64_t)next_below(in, 8);
    if (choice == 13) {
        uint64_t power = UINT64_C(1) << next_below(in, 64);
        return (int64_t)(power - next_below(in, 3));
    }
    return (int64_t)next_bytes(in, choice == 14 ? 1 : 8);
}

// A refusal is an error with one line of text, never a crash.
static inline bool accepted(vp_status status, const vp_error *err) {
    REQUIRE(status == VP_OK || (status < VP_OK && err->code == status && err->message[0] &&
                                !strchr(err->message, '\n')));
    return status == VP_OK;
}

static inline vp_runtime *new_runtime(void) {
    vp_runtime_config config = {.size = sizeof config, .host_cap = 1 << 24};
    vp_runtime *runtime = NULL;
    REQUIRE(vp_runtime_create(&config, &runtime, NULL) == VP_OK);
    return runtime;
}

#endif
