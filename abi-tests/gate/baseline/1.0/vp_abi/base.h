// What plugins and hosts share: the ABI version, status codes, handles, devices and streams.
//
// Rules that hold in every header:
// - A struct starts with its `size`, which whoever makes it sets to sizeof, and only grows at its
//   end. Zero in any other field means its default. Arrays of structs are arrays of pointers.
// - vp_view and vp_value never grow, so they alone may be copied by assignment.
// - A flag that the runtime does not know is refused. A plugin is never given a kind, a layout or a
//   type from a later version than it targets.
// - Arguments are borrowed for the length of the call unless a comment says otherwise. A function
//   that fails gives nothing through `out`.
// - Each function carries one of these tags:
//   [any-thread]     any thread, at the same time as other calls on the same object
//   [one-at-a-time]  any thread, but never two such calls on one object at once
//   [in-call]        only the thread that is inside the callback or scope that `call` stands for
#ifndef VP_ABI_BASE_H
#define VP_ABI_BASE_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#ifndef __GNUC__
#include <stdio.h> // for vp_error_set; gcc and clang need no header of the C library
#endif

#define VP_ABI_MAJOR 1
#define VP_ABI_MINOR 0

// The minor version that a plugin or a host needs. Names added in a later one do not compile until
// this is raised, so by default it runs on every runtime of the major version.
#ifndef VP_ABI_TARGET
#define VP_ABI_TARGET 0
#endif
#if VP_ABI_TARGET > VP_ABI_MINOR
#error "VP_ABI_TARGET is later than these headers"
#endif

#ifdef __cplusplus
#define VP_EXTERN_C extern "C"
#else
#define VP_EXTERN_C extern
#endif

#ifdef __GNUC__
#define VP_EXPORT VP_EXTERN_C __attribute__((visibility("default")))
#define VP_HIDDEN __attribute__((visibility("hidden")))
#define VP_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define VP_EXPORT VP_EXTERN_C
#define VP_HIDDEN
#define VP_PRINTF(at)
#endif

// Errors are negative; later versions may add some.
typedef int32_t vp_status;
#define VP_OK 0
#define VP_MORE 1             // from an operator: call me again with the same rows
#define VP_PENDING 2          // from an operator: another thread will finish this call
#define VP_END 3              // to a host: the epoch, or a list, is over
#define VP_ERR_USAGE (-1)     // a wrong call: unknown name, value out of range, mismatched types
#define VP_ERR_INPUT (-2)     // bad data
#define VP_ERR_IO (-3)        // a file could not be opened, read or written
#define VP_ERR_MEMORY (-4)    // out of memory, or past the cap
#define VP_ERR_DEVICE (-5)    // no usable GPU, or it failed
#define VP_ERR_PLUGIN (-6)    // a plugin could not be loaded, or broke a rule
#define VP_ERR_CANCELLED (-7) // cancelled or interrupted
#define VP_ERR_TIMEOUT (-8)   // the time ran out; the call may be made again
#define VP_ERR_STALLED (-9)   // the call could never finish

// Returns any status but VP_OK from the enclosing function.
#define VP_TRY(call)                                                                               \
    do {                                                                                           \
        vp_status vp_tried = (call);                                                               \
        if (vp_tried != VP_OK)                                                                     \
            return vp_tried;                                                                       \
    } while (0)

// Filled in when a host function fails. The caller owns it, need not initialise it, and may pass
// NULL instead. It will never grow, and has no size.
typedef struct vp_error {
    vp_status code;
    char message[1020]; // one line that names the cause and, where there is one, the remedy
} vp_error;

// Fills in `err`, which may be NULL, and returns `code`.
static inline vp_status vp_error_set(vp_error *err, vp_status code, const char *format, ...)
    VP_PRINTF(3);
static inline vp_status vp_error_set(vp_error *err, vp_status code, const char *format, ...) {
    if (err) {
        va_list args;
        va_start(args, format);
#ifdef __GNUC__
        __builtin_vsnprintf(err->message, sizeof err->message, format, args);
#else
        vsnprintf(err->message, sizeof err->message, format, args);
#endif
        va_end(args);
        err->code = code;
    }
    return code;
}

#define VP_LOG_WARNING 1
#define VP_LOG_NOTE 2 // something that the user should learn, such as a fall back to the CPU
#define VP_LOG_DEBUG 3

// A device is an int32_t: VP_CPU, or VP_CUDA(n) for CUDA's device number n.
#define VP_CPU 0
#define VP_CUDA(n) (1 + (n))

// The widest instructions that the processor has and the variable VP_SIMD (none, avx2 or avx512)
// allows. Levels of other processors will not be among these.
#define VP_SIMD_NONE 0
#define VP_SIMD_AVX2 1   // with FMA and F16C
#define VP_SIMD_AVX512 2 // those, and AVX-512 F, BW, DQ, VL and VNNI

// The same type as CUstream and cudaStream_t. NULL is the legacy default stream.
typedef struct CUstream_st *vp_stream;
// In place of a stream: the caller has no device work of its own that needs ordering.
#define VP_NO_STREAM ((vp_stream)(intptr_t)-1) // NOLINT(performance-no-int-to-ptr)

// How memory is used.
#define VP_READ 1U
#define VP_WRITE 2U
#define VP_READ_WRITE 3U

// A tensor, a string of bytes or a picture, with its properties. Counted by reference.
typedef struct vp_item vp_item;

// An operator with its attributes set, on one device.
typedef struct vp_op vp_op;

// Gives memory that vp does not own back to its owner. Runs once, after the last use has finished.
typedef void (*vp_release_fn)(void *user);

#endif
