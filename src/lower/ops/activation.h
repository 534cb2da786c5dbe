// The activations that recurrent operators can also name.
#pragma once

#include "lower/lowering.h"

Value elu(Ir *ir, Value x, double alpha);
Value hard_sigmoid(Ir *ir, Value x, double alpha, double beta);
Value leaky_relu(Ir *ir, Value x, double alpha);
Value softsign(Ir *ir, Value x);
Value thresholded_relu(Ir *ir, Value x, double alpha);
