/* Runs two sessions on the same inputs, and finds where their values drift apart. The sessions are
 * usually of one model, under two devices, precisions or sets of optimizer passes.
 *
 * Each session runs just as it otherwise would, and is only watched. So the values compared are the
 * outputs, and those that both sessions really store: a value that one fuses away has no entry, and
 * its drift shows in the next value that has one. */
#ifndef TALLOW_COMPARE_H
#define TALLOW_COMPARE_H

#include "session.h"

typedef struct tallow_comparison tallow_comparison;

/* How far the candidate is from the reference in one of the model's values. */
typedef struct tallow_difference {
    const char *name;
    const char *node; /* that computes it, and its operator; both are "" if none does */
    const char *op;
    int is_output;
    /* The error is above the tolerance. Bools, strings and integers of more than 8 bits, which are
     * indices and labels, drift if they differ at all. */
    int drifts;
    /* The L2 norm of the difference over that of the reference. NaNs and infinities in the same
     * places agree. The error is infinite if others, or strings or shapes, differ. */
    double error;
    double largest;    /* of the absolute differences */
    int64_t differing; /* elements, of the `count` compared */
    int64_t count;
    int shapes_differ;
} tallow_difference;

/* Stands for 1e-4; or for 5e-3 if a session has the precision "fast", or the model has values in
 * 16-bit floats or narrower numbers. */
#define TALLOW_DEFAULT_TOLERANCE (-1.0)

/* Both sessions must have the same outputs. This holds all their values in host memory at once. */
TALLOW_API tallow_status tallow_compare(tallow_session *reference, tallow_session *candidate,
                                        const tallow_feed *feeds, size_t feed_count,
                                        double tolerance, tallow_comparison **comparison);
TALLOW_API void tallow_comparison_release(tallow_comparison *comparison);

/* Whether no output drifts. Values on the way may drift all the same. */
TALLOW_API int tallow_comparison_agrees(const tallow_comparison *comparison);
TALLOW_API double tallow_comparison_tolerance(const tallow_comparison *comparison);

/* The values, each after those it is computed from. An index out of range gives NULL. */
TALLOW_API size_t tallow_comparison_count(const tallow_comparison *comparison);
TALLOW_API const tallow_difference *tallow_comparison_get(const tallow_comparison *comparison,
                                                          size_t index);

#endif
