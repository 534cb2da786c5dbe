// The reference: one plain kernel for each primitive, for any type and any strides. It folds
// constants, runs whatever has no tuned kernel, and is what tuned kernels are tested against.
#pragma once

#include "ir/call.h"

// Computes any primitive but INPUT, CONST, READ, IF, LOOP and HOST. A VIEW's input must be dense.
// Outputs do not overlap inputs. Allocates nothing; `scratch` has ref_scratch_size() bytes,
// aligned. Fails with TALLOW_ERROR_INPUT on bad data, such as an index out of range.
bool ref_run(const Call *call, void *scratch, Error *error);

// Depends on the call's shapes, not on its data or addresses.
size_t ref_scratch_size(const Call *call);

// ref_run() with scratch memory of its own, for IrSettings.evaluate.
bool ref_evaluate(const Call *call, Error *error);

// The parts of a PAD: where its input goes in the output, and the writing of all the rest once
// that is there.
Array ref_pad_middle(const Call *call);
void ref_pad_borders(const Call *call);
