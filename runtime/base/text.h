// Pieces of messages.
#ifndef VP_BASE_TEXT_H
#define VP_BASE_TEXT_H

#include <stdbool.h>
#include <vp_abi/base.h>

// Start from {0}. What does not fit is cut off.
typedef struct text {
    size_t length;
    char chars[512];
} text;

void text_add(text *out, const char *format, ...) VP_PRINTF(2);

// Adds a piece to a list, after ", " unless it is the first.
void text_list(text *out, const char *piece);

// An amount such as "1.5 GiB".
text text_bytes(int64_t bytes);

// Finds what a mistyped name was meant to be. Start from {.typed = name}.
typedef struct guess {
    const char *typed;
    const char *best;
    size_t distance;
    text all;
} guess;

void guess_consider(guess *g, const char *candidate);
bool guess_is_near(const guess *g);

// "did you mean 'NAME'?" if one is near, otherwise "choose from A, B" or `none`.
text guess_advice(const guess *g, const char *none);

// Lower-case letters, digits and _, with a letter first; at most 63 of them.
bool is_name(const char *name);

#endif
