// The progress file behind "vp.resume/1": what each operator has finished, in this run and before.
#ifndef VP_OPERATOR_JOURNAL_H
#define VP_OPERATOR_JOURNAL_H

#include <vp_abi/extensions.h>

typedef struct journal journal;

// One operator's share of a journal.
typedef struct journal_page journal_page;

// Opens or creates the file, and locks it. `fingerprint` stands for the graph, and `schemas` are
// its operators' in order. Close `*out` whatever the result.
vp_status journal_open(const char *path, uint64_t fingerprint, const vp_operator *const *schemas,
                       int32_t count, journal **out, vp_error *err);

// The page of the next operator, if that is of this schema. NULL otherwise, and without a journal.
journal_page *journal_next_page(journal *j, const vp_operator *schema);

void journal_close(journal *j);

extern const vp_ext_resume journal_extension;

#endif
