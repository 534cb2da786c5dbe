/* Custom operators.
 *
 * An operator is a shape rule and a kernel, each called with a node that is valid until it returns.
 * The rule runs whenever the model is compiled. The kernel runs on the host, on the thread that
 * runs the session, so several threads may be in it at once.
 *
 * A node's first error stays: later calls do nothing, and the caller gets it, with the node's name,
 * once the rule or kernel returns. */
#ifndef TALLOW_OPERATORS_H
#define TALLOW_OPERATORS_H

#include "model.h"

typedef struct tallow_node tallow_node;

typedef struct tallow_operator {
    const char *domain; /* "" for the default one */
    const char *name;
    void (*rule)(tallow_node *node, void *context);   /* declares each output */
    void (*kernel)(tallow_node *node, void *context); /* allocates and fills each output */
    void *context;                                    /* must outlive the sessions that use it */
} tallow_operator;

/* Copies the definition. It replaces any other of that domain and name, also one of Tallow's. */
TALLOW_API tallow_status tallow_options_add_operator(tallow_options *options,
                                                     const tallow_operator *definition);

/* An attribute, or an input in the kernel. Dense and row-major. */
typedef struct tallow_array {
    const char *name;
    tallow_dtype dtype;
    int rank;
    const int64_t *shape;
    const void *data; /* for TALLOW_STRING, an array of tallow_string */
} tallow_array;

TALLOW_API size_t tallow_node_input_count(const tallow_node *node);
TALLOW_API size_t tallow_node_output_count(const tallow_node *node);

/* An integer is an int64 scalar, a list of floats a float32 vector, and so on. Each gives NULL if
 * there is no such attribute. */
TALLOW_API const tallow_array *tallow_node_attribute(const tallow_node *node, const char *name);
TALLOW_API const tallow_array *tallow_node_attribute_at(const tallow_node *node, size_t index);

TALLOW_API void tallow_node_fail(tallow_node *node, const char *message);

/* In the rule. An extent is a size that may depend on the model's inputs. NULL is one that only the
 * kernel knows, and so is anything computed from it. */
typedef const struct tallow_symbolic *tallow_extent;

typedef struct tallow_type {
    tallow_dtype dtype;
    int rank;
    tallow_extent shape[TALLOW_MAX_RANK];
} tallow_type;

typedef enum tallow_arithmetic {
    TALLOW_ADD,
    TALLOW_SUBTRACT,
    TALLOW_MULTIPLY,
    TALLOW_DIVIDE, /* rounds down; dividing by zero gives zero */
    TALLOW_MINIMUM,
    TALLOW_MAXIMUM,
} tallow_arithmetic;

/* NULL if the input is absent. */
TALLOW_API const tallow_type *tallow_node_input_type(const tallow_node *node, size_t index);
TALLOW_API void tallow_node_declare_output(tallow_node *node, size_t index,
                                           const tallow_type *type);

TALLOW_API tallow_extent tallow_extent_of(tallow_node *node, int64_t value);
TALLOW_API tallow_extent tallow_extent_compute(tallow_node *node, tallow_extent a,
                                               tallow_arithmetic operation, tallow_extent b);

/* Its value, if that is fixed, or else an expression, which is "?" for NULL. */
TALLOW_API tallow_size tallow_extent_describe(tallow_node *node, tallow_extent extent);

/* What cannot be proved now is checked before the kernel runs. */
TALLOW_API void tallow_extent_require_equal(tallow_node *node, tallow_extent a, tallow_extent b,
                                            const char *message);

/* In the kernel. NULL if the input is absent. */
TALLOW_API const tallow_array *tallow_node_input(const tallow_node *node, size_t index);

/* The memory for an output, which the kernel must fill. NULL after an error, as when the type or
 * the shape breaks the rule. */
TALLOW_API void *tallow_node_allocate_output(tallow_node *node, size_t index, tallow_dtype dtype,
                                             int rank, const int64_t *shape);

#endif
