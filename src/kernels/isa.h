// The kernels as each instruction set's build names them.
#pragma once

#include "kernels/kernels.h"
#include "kernels/simd.h"

PackKernel ISA_NAME(pack);

GemmKernel ISA_NAME(gemm);
GemmScratchSize ISA_NAME(gemm_scratch_size);
PairWeightsKernel ISA_NAME(pair_weights);
PairScreenKernel ISA_NAME(pair_screen);
PairedRowsSize ISA_NAME(paired_rows_size);
PairRowsKernel ISA_NAME(pair_rows);
PairedGemmKernel ISA_NAME(paired_gemm);
DepthwiseKernel ISA_NAME(depthwise);
PlainKernel ISA_NAME(plain_product);
IntegerKernel ISA_NAME(integer_product);
PackWordsKernel ISA_NAME(pack_words);
GatherWindowsKernel ISA_NAME(gather_windows);
ByteDepthwiseKernel ISA_NAME(byte_depthwise);
ByteDepthwiseScratchSize ISA_NAME(byte_depthwise_scratch_size);
BytePoolKernel ISA_NAME(byte_pool);
FloatRangeKernel ISA_NAME(float_range);
QuantizeKernel ISA_NAME(quantize);
TransposeBytesKernel ISA_NAME(transpose_bytes);
LookUpKernel ISA_NAME(look_up);
WidenKernel ISA_NAME(widen);
WidenHalvesKernel ISA_NAME(widen_halves);
NarrowRowKernel ISA_NAME(narrow_row);
RoundRowsKernel ISA_NAME(round_rows);
RoundedProductKernel ISA_NAME(rounded_product);
WinogradInputKernel ISA_NAME(winograd_input);
WinogradMultiplyKernel ISA_NAME(winograd_multiply);
WinogradStreamKernel ISA_NAME(winograd_stream);
WinogradOutputKernel ISA_NAME(winograd_output);
LineWeightsKernel ISA_NAME(line_weights);
LineInputKernel ISA_NAME(line_input);
LineOutputKernel ISA_NAME(line_output);
AttentionBlockKernel ISA_NAME(attention_block);
AttentionScratchSize ISA_NAME(attention_scratch_size);
AttentionSpanKernel ISA_NAME(attention_span);
JoinSpansKernel ISA_NAME(join_spans);
extern const MapFunctions ISA_NAME(map_functions);
TransposeKernel ISA_NAME(transpose);
PoolKernel ISA_NAME(pool);
GroupsKernel ISA_NAME(reduce);
GroupsKernel ISA_NAME(softmax);
GroupsKernel ISA_NAME(norm);
GroupsKernel ISA_NAME(resample);

// Writes some of the terms that some rows of a convolution sum over, with zeros for the padding.
void ISA_NAME(unfold_rows)(const Product *product, Range rows, Range terms, float *to,
                           int64_t stride);
