// The simulated libcuda.so.1, as test code sees it. It is an instrument, never a back end.
//
// Queued work runs late, in an order that CUDA permits and a seed chooses. Whatever the order,
// every pair of accesses that nothing orders is reported, as is every use after free, dead handle
// and call without a context. Device addresses are not mapped, so a host that touches one crashes.
//
// A program gets it by opening it before vp opens the driver, or from LD_LIBRARY_PATH. It reads
// VP_SIM_SEED, VP_SIM_DEVICES (default 2) and VP_SIM_VERSION (default 13000).
#ifndef VP_SIM_H
#define VP_SIM_H

#include <stddef.h>
#include <stdint.h>

// ---- Kernels are host functions that declare their accesses.

typedef struct sim_device {
    // Each declares an access, and gives the host address at which to make it.
    const void *(*read)(const void *address, size_t bytes);
    void *(*write)(void *address, size_t bytes);
    // Names this launch for sim_api.ordered.
    void (*mark)(int32_t mark);
    // Fails as an illegal address does: with a sticky error.
    void (*trap)(void);
} sim_device;

typedef struct sim_kernel {
    const char *name;
    void (*run)(const sim_device *device, const void *params); // once, for the whole grid
} sim_kernel;

// Stands where a fatbin would: {SIM_IMAGE_MAGIC, kernels}, which end with a NULL name.
typedef struct sim_image {
    char magic[8];
    const sim_kernel *kernels;
} sim_image;
#define SIM_IMAGE_MAGIC "vp.sim1"

// A device attribute that is 1 here and unknown to real drivers, for choosing between images.
#define SIM_ATTRIBUTE 0x73696d

// ---- Control

// Results that every later call gives too: an illegal address, and a driver that has shut down.
#define SIM_STICKY 700
#define SIM_SHUT_DOWN 4

typedef enum sim_pace {
    SIM_RANDOM,  // any call may let some work run
    SIM_FROZEN,  // work runs only when a host waits for it, and no more than that needs
    SIM_STOPPED, // nothing runs, and a host that waits is blocked until the pace changes
} sim_pace;

typedef struct sim_stats {
    // Since the last reset.
    int64_t calls;
    int64_t launches;
    int64_t graph_launches; // whose kernels count as launches too
    int64_t node_updates;
    int64_t copies;
    int64_t pageable_copies; // which a real driver may make the host wait for
    int64_t event_records;
    int64_t stream_waits;
    int64_t context_fences;
    int64_t host_waits; // synchronisations of work that the host had not seen finish
    int64_t injected;   // calls failed by fail_call
    int64_t reports;
    // Now.
    int64_t queued;  // launches and copies that have not run
    int64_t blocked; // threads that SIM_STOPPED holds
    int64_t streams;
    int64_t events;
    int64_t device_bytes;
    int64_t pinned_bytes;
} sim_stats;

typedef struct sim_api {
    // Runs what is queued; then clears counts, reports, marks and faults, and sets SIM_RANDOM.
    void (*reset)(uint64_t seed);
    void (*pace)(sim_pace pace);
    // Runs what is queued, which orders nothing. An access is checked when it runs.
    void (*drain)(void);
    void (*stats)(sim_stats *stats);
    // The first report since the last reset, or "". Valid until the next reset.
    const char *(*report)(void);
    // Nonzero keeps reports off standard error, where they start with "sim: ".
    void (*quiet)(int quiet);
    // Declares that the host reads or writes this memory, of any kind, now.
    void (*host_access)(const void *address, size_t bytes, int write);
    // Whether launch `first` had to finish before `second` began. Both must have run.
    int (*ordered)(int32_t first, int32_t second);
    // Makes one call fail with `result`, after `skipped` more have gone through.
    void (*fail_call)(int64_t skipped, int result);
    // The name of the call that was failed, or "".
    const char *(*failed_call)(void);
    // Drops queued work and fails every call with SIM_STICKY or SIM_SHUT_DOWN.
    void (*fail_all)(int result);
    // Bytes that each device has; 0 restores the default of 1 GiB.
    void (*device_memory)(int64_t bytes);
} sim_api;

// The library exports `const sim_api sim_control`.
#define SIM_CONTROL "sim_control"

#endif
