// The progress file behind "vp.resume/1": what each operator has finished, in this run and before.
#ifndef VP_OPERATOR_JOURNAL_H
#define VP_OPERATOR_JOURNAL_H

#include <stdbool.h>
#include <vp_abi/extensions.h>

typedef struct journal journal;

// One operator's share of a journal.
typedef struct journal_page journal_page;

// Opens or creates the file, and locks it. `fingerprint` stands for the graph, and `schemas` are
// its operators' in order. With `counts_host`, segments that the host has not finished are not left
// out. Close `*out` whatever the result.
vp_status journal_open(const char *path, uint64_t fingerprint, const vp_operator *const *schemas,
                       int32_t count, bool counts_host, journal **out, vp_error *err);

// The page of the next operator, if that is of this schema. NULL otherwise, and without a journal.
journal_page *journal_next_page(journal *j, const vp_operator *schema);

// Records that the host has finished so many of this run's segments.
vp_status journal_save_host(journal *j, int64_t segments, vp_error *err);

void journal_close(journal *j);

extern const vp_ext_resume journal_extension;

#endif
