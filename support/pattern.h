// Paths with the placeholders {name}, {path} and {part}, which split an output into pieces.
// A brace that is meant as it stands is doubled.
#ifndef VP_SUPPORT_PATTERN_H
#define VP_SUPPORT_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pattern_facts {
    bool names_input;
    bool numbers_parts;
    const char *stray; // the first brace that is neither doubled nor part of a placeholder, or NULL
} pattern_facts;

pattern_facts pattern_examine(const char *pattern);

// The name of a piece, for the caller to free, or NULL without memory. Whatever `input` holds, it
// cannot lead out of the folder that the pattern names.
char *pattern_expand(const char *pattern, const char *input, int64_t part);

// Creates the missing folders on the way to a file. Opening it will report any failure.
void pattern_make_folders(char *path);

#endif
