// Grids of sampling points: making one, and reading an image at one.
#include "ir/layout.h"
#include "lower/ops/families.h"
#include "lower/ops/taps.h"
#include "lower/ops/window.h"

static const double HALF = 0.5;

// In the order of GridSample's names for them.
typedef enum Outside { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } Outside;

typedef struct Sampling {
    Filter filter;
    Outside outside;
    bool aligns_corners; // -1 and 1 are the centres of the outermost pixels, not their edges
} Sampling;

// The number of pixels from -1 to 1.
static Sym grid_span(Sym size, bool aligns_corners) {
    return aligns_corners ? sym_add_int(size, -1) : size;
}

static Value reflected(Ir *ir, Value places, Sym size, bool aligns_corners) {
    Sym period = sym_max(sym_mul_int(grid_span(size, aligns_corners), 2), ir_int(ir, 1));
    Value phase = ir_binary(ir, SCALAR_MOD, places, size_like(ir, places, period));
    Value mirror = size_like(ir, places, aligns_corners ? period : sym_add_int(period, -1));
    return ir_min(ir, phase, ir_sub(ir, mirror, phase));
}

static Taps axis_taps(Ir *ir, Value coordinates, Sym size, const Sampling *how) {
    Value span = size_like(ir, coordinates, grid_span(size, how->aligns_corners));
    Value positions = ir_mul(ir, plus(ir, coordinates, 1), span);
    positions = times(ir, plus(ir, positions, how->aligns_corners ? 0 : -1), HALF);
    if (how->outside == OUTSIDE_BORDER) {
        // A cubic filter still reaches inner pixels from up to a pixel outside.
        int margin = how->filter == FILTER_CUBIC;
        positions = at_least(ir, positions, -margin);
        positions = ir_min(ir, positions, size_like(ir, positions, sym_add_int(size, margin - 1)));
    }
    Taps taps = taps_around(ir, positions, how->filter);
    if (how->outside == OUTSIDE_REFLECTION) {
        taps.places = reflected(ir, taps.places, size, how->aligns_corners);
    }
    return how->outside == OUTSIDE_ZEROS ? taps_within(ir, taps, size) : taps;
}

static Sampling read_sampling(Lowering *l) {
    enum { FIRST_ANY_RANK_OPSET = 20 };
    const char *const *filters = l->opset < FIRST_ANY_RANK_OPSET
                                     ? CHOICES("nearest", "bilinear", "bicubic")
                                     : CHOICES("nearest", "linear", "cubic");
    return (Sampling){
        .filter = (Filter)choice_attribute(l, "mode", filters),
        .outside =
            (Outside)choice_attribute(l, "padding_mode", CHOICES("zeros", "border", "reflection")),
        .aligns_corners = int_attribute(l, "align_corners") != 0,
    };
}

static void lower_grid_sample(Lowering *l) {
    enum { IMAGES, GRID };
    Ir *ir = l->ir;
    Value x = real_input(l, IMAGES);
    int rank = x->shape.rank;
    if (!expect_rank(l, IMAGES, FIRST_SPATIAL + 1, MAX_RANK) || !expect_rank(l, GRID, rank, rank)) {
        return;
    }
    Sampling how = read_sampling(l);
    Shape shape = input(l, GRID)->shape;
    shape.sizes[0] = x->shape.sizes[0];
    shape.sizes[rank - 1] = ir_int(ir, rank - FIRST_SPATIAL);
    expect_shape(l, GRID, &shape);

    Value grid = merge_axes(ir, ir_reshape(ir, wide_input(l, GRID), &shape), 1, rank - 1);
    Taps taps = single_taps(ir, positions_along(ir, &grid->shape, 0), grid->dtype);
    for (int axis = FIRST_SPATIAL; axis < rank; axis++) {
        // A point lists its coordinates from the last axis to the first.
        Value coordinates = ir_narrow(ir, grid, -1, ir_int(ir, rank - 1 - axis), ir_int(ir, 1));
        Sym size = x->shape.sizes[axis];
        taps = taps_product(ir, taps, axis_taps(ir, coordinates, size, &how), size);
    }
    shape.sizes[rank - 1] = x->shape.sizes[1];
    Value y = sum_taps(ir, pixel_table(ir, x), taps);
    narrow_output(l, 0, channels_first(ir, ir_reshape(ir, y, &shape)));
}

// The centres of the pixels along one axis, from -1 to 1, for each pixel of an image.
static Value pixel_centres(Ir *ir, const Shape *image, int axis, bool aligns_corners, DType dtype) {
    Sym size = image->sizes[axis];
    Value doubled = affine(ir, ir_cast(ir, flat_coordinates(ir, image, axis), dtype), 2, 1);
    Sym span = sym_max(grid_span(size, aligns_corners), ir_int(ir, 1));
    return ir_div(ir, ir_sub(ir, doubled, size_like(ir, doubled, size)),
                  size_like(ir, doubled, span));
}

static void lower_affine_grid(Lowering *l) {
    enum { THETA, SIZES };
    Ir *ir = l->ir;
    Shape whole = shape_of_sizes(l, integers_of(l, input(l, SIZES)));
    int rank = whole.rank - FIRST_SPATIAL;
    if (rank != 2 && rank != 3) {
        ir_fail(ir, "size has %d elements; expected 4 or 5", whole.rank);
        return;
    }
    expect_shape(l, THETA, SHAPE(whole.sizes[0], ir_int(ir, rank), ir_int(ir, rank + 1)));
    Value theta = wide_input(l, THETA);
    Shape image = spatial_axes(&whole);
    Value columns[MAX_SPATIAL + 1];
    for (int axis = 0; axis < rank; axis++) {
        columns[rank - 1 - axis] =
            pixel_centres(ir, &image, axis, int_attribute(l, "align_corners"), theta->dtype);
    }
    columns[rank] = filled(ir, theta->dtype, SHAPE(shape_count(ir->syms, &image)), 1);
    Value points = stacked(ir, columns, rank + 1, 1);
    Value moved = ir_matmul(ir, points, ir_move_axis(ir, theta, -1, -2), NULL);
    narrow_output(
        l, 0,
        ir_reshape(ir, moved,
                   channels_last_shape(ir, ir_size(ir, theta, 0), &image, ir_int(ir, rank))));
}

const Operator GRID_OPERATORS[] = {
    {"AffineGrid", lower_affine_grid, 0},
    {"GridSample", lower_grid_sample, 0},
    {0},
};
