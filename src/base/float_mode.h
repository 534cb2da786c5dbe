// The floating-point mode that the library computes in, whatever its caller's is: rounding to
// nearest, with denormals, and no traps.
#pragma once

#include <fenv.h>

#include "base/common.h"

// A caller's mode, while it is set aside.
typedef struct FloatMode {
    bool is_unusual;
    fenv_t environment; // if it is
} FloatMode;

// These cost a few cycles when the caller's mode is the usual one. Exception flags may then be
// left raised, as by any function of the C library.
void float_mode_enter(FloatMode *callers);
void float_mode_leave(const FloatMode *callers);
