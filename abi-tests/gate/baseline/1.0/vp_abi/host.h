// All that a host includes, besides dlpack.h if it exchanges tensors that way. Link with -lvp.
//
// After fork(), the child may create a new runtime for work on the CPU. Calls on inherited objects
// fail, and destroying or releasing them does nothing.
#ifndef VP_ABI_HOST_H
#define VP_ABI_HOST_H

#include "file.h"
#include "inspect.h"

#endif
