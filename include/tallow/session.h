/* Running a model, and profiling a run. */
#ifndef TALLOW_SESSION_H
#define TALLOW_SESSION_H

#include "model.h"

/* A compiled model. Once open, it does not depend on the model's files or bytes. */
typedef struct tallow_session tallow_session;

/* One input of a run. */
typedef struct tallow_feed {
    const char *name;
    tallow_tensor *tensor;
} tallow_feed;

TALLOW_API tallow_status tallow_session_open(tallow_source source, const tallow_options *options,
                                             tallow_session **session);

/* No run may be in progress. Outputs stay valid. */
TALLOW_API void tallow_session_release(tallow_session *session);

/* The inputs that a run must be given. A weight that the model also lists as an input is not among
 * them, but may be fed to override it. An index out of range gives NULL. */
TALLOW_API size_t tallow_session_input_count(const tallow_session *session);
TALLOW_API const tallow_value_info *tallow_session_input(const tallow_session *session,
                                                         size_t index);

/* The outputs, in the model's order, with inferred shapes: declared ones are often stale. Two open
 * sizes that broadcast are taken to be equal here; tallow_infer_shapes() does not do that. */
TALLOW_API size_t tallow_session_output_count(const tallow_session *session);
TALLOW_API const tallow_value_info *tallow_session_output(const tallow_session *session,
                                                          size_t index);

/* The device in use, such as "cpu", and a sentence on what it is and why it was chosen. */
TALLOW_API const char *tallow_session_device(const tallow_session *session);
TALLOW_API const char *tallow_session_device_reason(const tallow_session *session);

/* Runs the model. `output_count` must equal tallow_session_output_count(); `outputs` receives that
 * many new tensors. */
TALLOW_API tallow_status tallow_session_run(tallow_session *session, const tallow_feed *feeds,
                                            size_t feed_count, size_t output_count,
                                            tallow_tensor **outputs);

/* The same, but leaves the outputs on the session's device, for example to feed the next run. */
TALLOW_API tallow_status tallow_session_run_on_device(tallow_session *session,
                                                      const tallow_feed *feeds, size_t feed_count,
                                                      size_t output_count, tallow_tensor **outputs);

/* Opens a model, runs it once and closes it. `outputs` receives the outputs named in
 * `output_names`, or, if that is NULL, the model's first `output_count`. */
TALLOW_API tallow_status tallow_run(tallow_source source, const tallow_options *options,
                                    const tallow_feed *feeds, size_t feed_count,
                                    const char *const *output_names, size_t output_count,
                                    tallow_tensor **outputs);

/* ---- Profiles ---- */

/* The plan as one run went through it: its steps in order, with their kernels, devices, transfers
 * and times. On a GPU, the copy of each input and output is a step, with the value's name as its
 * node. */
typedef struct tallow_profile tallow_profile;

typedef struct tallow_step_info {
    const char *const *nodes; /* the model's nodes that this step computes */
    const char *const *ops;   /* the operator of each */
    size_t node_count;
    const char *kernel; /* such as "winograd 4x4" */
    const char *shape; /* of the first result as the step stores it, such as "f32[1, 80, 80, 56]" */
    const char *device; /* where it ran */
    const char *reason; /* and why there */
    size_t uploaded;    /* bytes */
    size_t downloaded;
    double seconds;
    double flops;  /* two for each multiply-add of the plain algorithm; 0 for other work */
    int64_t calls; /* more than 1 in a Loop; the bytes, seconds and flops are sums over them */
    int deferred;  /* the next step's kernel does this one's work too */

    /* The graph of steps, by their indices. Lists are cut short past a thousand parts of one
     * concatenation. */
    int64_t parent;        /* the If or Loop whose body it is in, or -1 */
    const size_t *sources; /* the steps whose results it reads */
    size_t source_count;
    const char *const *inputs; /* the model's inputs that it reads */
    size_t input_count;
    const char *const *outputs; /* the model's outputs that it writes */
    size_t output_count;
} tallow_step_info;

/* Runs the model, timing each step, and discards the outputs. */
TALLOW_API tallow_status tallow_session_profile(tallow_session *session, const tallow_feed *feeds,
                                                size_t feed_count, tallow_profile **profile);
TALLOW_API void tallow_profile_release(tallow_profile *profile);

TALLOW_API size_t tallow_profile_step_count(const tallow_profile *profile);
TALLOW_API const tallow_step_info *tallow_profile_step(const tallow_profile *profile, size_t index);

/* Bytes that the session holds for constants, and that the run had planned for its values. */
TALLOW_API size_t tallow_profile_constant_bytes(const tallow_profile *profile);
TALLOW_API size_t tallow_profile_working_bytes(const tallow_profile *profile);

#endif
