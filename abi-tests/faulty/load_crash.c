// Crashes while it is being loaded.
#include "faulty.h"

#include <stdlib.h>

const vp_plugin *vp_plugin_entry(const vp_api *api) {
    (void)api;
    abort();
}
