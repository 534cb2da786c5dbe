#include "cuda/product.h"

#include <math.h>

#include "ir/layout.h"

// Doing this twice gives back the original order.
static Array in_reading_order(const Node *node, const Array *weights) {
    int last = weights->rank - 1;
    int inner = last;
    if (is_depthwise(node)) {
        inner = 0;
    } else if (!is_convolution(node->primitive)) {
        inner = last - 1;
    }
    Array order = *weights;
    order.sizes[last] = weights->sizes[inner];
    order.strides[last] = weights->strides[inner];
    order.sizes[inner] = weights->sizes[last];
    order.strides[inner] = weights->strides[last];
    return order;
}

void prepare_weights(CudaDevice *cuda, Arena *arena, Step *step) {
    (void)arena;
    const Operand *operand = &step->inputs[1];
    Array weights = {.dtype = step->node->inputs[1]->dtype};
    int64_t offset = 0;
    if (!operand->blob || !layout_is_constant(&operand->layout, &weights, &offset) ||
        array_bytes(&weights) > blob_size(operand->blob)) {
        return;
    }
    weights = in_reading_order(step->node, &weights);
    step->packed = 1U << 1;
    step->data = cuda_upload_view(cuda, operand->blob, &weights, offset);
}

Array uploaded_weights(const Launch *launch, const void *uploaded) {
    const Array *given = &launch->call.inputs[1];
    if (!uploaded) {
        return *given;
    }
    Array stored = in_reading_order(launch->call.node, given);
    stored = array_dense(stored.dtype, stored.rank, stored.sizes, (void *)uploaded);
    return in_reading_order(launch->call.node, &stored);
}

static void describe_matmul(const Call *call, const Array *a, const Array *b, ProductArguments *p) {
    const Array *y = &call->outputs[0];
    int batch_rank = matmul_shares_weights(call->node) ? 0 : y->rank - 2;
    Array a_batch = array_broadcast_matrices(a, y);
    Array b_batch = array_broadcast_matrices(b, y);
    p->a = array_axes(&a_batch, 0, batch_rank);
    p->b = array_axes(&b_batch, 0, batch_rank);
    p->rows = array_span(y, batch_rank, y->rank - 1);
    p->batch_rows = p->rows;
    p->columns = y->sizes[y->rank - 1];
    p->taps = 1;
    p->depth = a->sizes[a->rank - 1];
    p->window = geometry_of_rows(p->rows, array_row_stride(a));
    p->b_column_stride = b->strides[b->rank - 1];
    p->b_depth_stride = b->strides[b->rank - 2];
}

static void describe_conv(const Call *call, const Array *x, const Array *w, ProductArguments *p) {
    int last = w->rank - 1;
    int64_t groups = call->node->attributes.product.groups;
    Call of_x = *call;
    of_x.inputs = (Array *)x;
    p->window = call_geometry(&of_x, &call->node->attributes.product.window);
    p->rows = array_span(&call->outputs[0], 0, last);
    p->columns = w->sizes[0] / groups;
    p->batch_columns = p->columns;
    p->taps = array_span(w, 1, last);
    p->depth = w->sizes[last];
    p->a = (Array){x->data, x->dtype, 1, {groups}, {p->depth * x->strides[last]}};
    p->b = (Array){w->data, w->dtype, 1, {groups}, {p->columns * w->strides[0]}};
    p->b_column_stride = w->strides[0];
    p->b_tap_stride = p->taps > 1 ? array_row_stride(w) : 0;
    p->b_depth_stride = w->strides[last];
}

static bool is_pointwise(const ProductArguments *p) {
    const Geometry *window = &p->window;
    bool pointwise = p->taps == 1;
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        pointwise = pointwise && window->padding[axis] == 0 &&
                    (window->output[axis] - 1) * window->stride[axis] < window->input[axis];
    }
    return pointwise;
}

ProductArguments describe_product(const Call *call, const Array *a, const Array *b, int group) {
    const Node *node = call->node;
    ProductArguments p = {.dtype = call->outputs[0].dtype,
                          .a_depth_stride = a->strides[a->rank - 1],
                          .epilogue = node->attributes.product.epilogue};
    (is_convolution(node->primitive) ? describe_conv : describe_matmul)(call, a, b, &p);
    p.batch = array_count(&p.a);
    p.divisors = window_divisors(&p.window);
    p.is_pointwise = is_pointwise(&p);
    bool has_whole_groups = (is_depthwise(node) ? p.batch : p.depth) % group == 0;
    Array order = in_reading_order(node, b);
    p.a_is_quad = has_whole_groups && is_grouped(a, group);
    p.b_is_quad = has_whole_groups && is_grouped(&order, group);
    p.results_are_quads = (is_depthwise(node) ? p.batch : p.columns) % QUAD == 0;
    for (int i = 0; i < node->input_count; i++) {
        const Array *operand = i == 0 ? &call->outputs[0] : &call->inputs[i];
        p.operands[i] = i == 1 ? NULL : operand->data;
        p.row_strides[i] = array_row_stride(operand);
        p.results_are_quads &= !p.operands[i] || i >= EPILOGUE_END || is_grouped(operand, QUAD);
    }
    return p;
}

// How far apart in the input the rows of one tile can read.
static double tile_reach(const ProductArguments *p) {
    const Geometry *window = &p->window;
    int64_t images = min_i64(window->batch - 1, ceil_div(MOST_TILE_ROWS, p->rows / window->batch));
    double reach = (double)images * fabs((double)window->batch_stride) +
                   (double)p->depth * fabs((double)p->a_depth_stride);
    bool wraps = images > 0;
    for (int axis = 0; axis < IMAGE_AXES; axis++) {
        int64_t steps =
            wraps ? window->output[axis] : min_i64(window->output[axis], MOST_TILE_ROWS);
        double positions = (double)steps * (double)window->stride[axis] +
                           (double)window->kernel[axis] * (double)window->dilation[axis];
        reach += positions * fabs((double)window->input_strides[axis]);
        wraps |= window->output[axis] > 1;
    }
    return reach;
}

bool product_fits_32_bits(const ProductArguments *p) {
    int64_t largest = max_i64(max_i64(p->rows, p->columns), max_i64(p->batch, p->taps * p->depth));
    double column_reach =
        (double)p->taps * fabs((double)p->b_tap_stride) +
        (double)p->depth * fabs((double)p->b_depth_stride) +
        (double)min_i64(p->columns, MOST_TILE_ROWS) * fabs((double)p->b_column_stride);
    return largest <= LARGEST_INDEX && window_fits_32_bits(&p->window) &&
           fmax(tile_reach(p), column_reach) <= INT32_MAX;
}
