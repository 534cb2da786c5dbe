/* Tallow: an ONNX inference engine. Include this file, which brings in a header for each job.
 *
 * Errors     A function that can fail returns a tallow_status, and tallow_last_error() then says
 *            why. Its results are left NULL. The library never prints, aborts or exits.
 * Ownership  A handle that comes back through a function's last parameter is yours: give it to the
 *            matching _release function, which accepts NULL. Any other pointer that Tallow returns
 *            lives as long as the handle it came from.
 * Threads    Any number of threads may run one session at once and share input tensors.
 * Text       Names and messages are UTF-8. */
#ifndef TALLOW_H
#define TALLOW_H

#include "tallow/about.h"
#include "tallow/base.h"
#include "tallow/cancel.h"
#include "tallow/compare.h"
#include "tallow/devices.h"
#include "tallow/model.h"
#include "tallow/objects.h"
#include "tallow/operators.h"
#include "tallow/session.h"
#include "tallow/shapes.h"
#include "tallow/state.h"
#include "tallow/summary.h"
#include "tallow/tensor.h"

#endif
