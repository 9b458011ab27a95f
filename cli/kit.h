// A plugin's description as JSON, and what else vp new and vp check share.
#ifndef VP_KIT_H
#define VP_KIT_H

#include "cli.h"

#include <jansson.h>

// With `only`, just the operator of that short name. NULL if a text is not UTF-8.
json_t *plugin_json(const vp_plugin *plugin, const char *only);

// The list that a vp_attr's `choices` stands for, or NULL.
json_t *choices_json(const char *choices);

// Prints plugin_json, and returns the exit status.
int inspect_json(const vp_plugin *plugin, const char *only);

// Removes a folder that this process made, with all that is in it.
void remove_tree(const char *folder);

#endif
