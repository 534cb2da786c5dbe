/* A state keeps what a model hands from one run to the next, such as a key-value cache or the
 * hidden state of a streaming model, on the session's device. A cache that the model only appends
 * to grows in place.
 *
 * A session may have any number of states, which different threads may run at once. One state takes
 * one call at a time, and refuses another meanwhile. A call that fails leaves the state as it was.
 * Once its session is released, a state may only be released too. */
#ifndef TALLOW_STATE_H
#define TALLOW_STATE_H

#include "session.h"

typedef struct tallow_state tallow_state;

/* An input, and the output that gives its value in the next run. Both are tensors of numbers. */
typedef struct tallow_pair {
    const char *input;
    const char *output;
} tallow_pair;

/* With a count of 0, pairs the usual names: "past" with "present" in them, and X with XN, Xn,
 * X_out, new_X or next_X.
 *
 * Each value starts as zeros. Of the sizes that the model leaves open, a cache's length starts at
 * 0, and the batch size is that of the first run's feeds. */
TALLOW_API tallow_status tallow_state_create(tallow_session *session, const tallow_pair *pairs,
                                             size_t pair_count, tallow_state **state);
TALLOW_API void tallow_state_release(tallow_state *state);

/* Makes an independent state with the same values. */
TALLOW_API tallow_status tallow_state_copy(tallow_state *state, tallow_state **copy);

/* The pairs, and the session's inputs and outputs that are in none. An index out of range gives
 * NULL. */
TALLOW_API size_t tallow_state_pair_count(const tallow_state *state);
TALLOW_API const tallow_pair *tallow_state_pair(const tallow_state *state, size_t index);
TALLOW_API size_t tallow_state_input_count(const tallow_state *state);
TALLOW_API const tallow_value_info *tallow_state_input(const tallow_state *state, size_t index);
TALLOW_API size_t tallow_state_output_count(const tallow_state *state);
TALLOW_API const tallow_value_info *tallow_state_output(const tallow_state *state, size_t index);

/* As the session's functions, for the state's inputs and outputs. */
TALLOW_API tallow_status tallow_state_run(tallow_state *state, const tallow_feed *feeds,
                                          size_t feed_count, size_t output_count,
                                          tallow_tensor **outputs);
TALLOW_API tallow_status tallow_state_run_on_device(tallow_state *state, const tallow_feed *feeds,
                                                    size_t feed_count, size_t output_count,
                                                    tallow_tensor **outputs);

/* Times each step of the run that would come next. The state does not advance. */
TALLOW_API tallow_status tallow_state_profile(tallow_state *state, const tallow_feed *feeds,
                                              size_t feed_count, tallow_profile **profile);

/* How many positions the longest cache holds; 0 if the state has no cache. */
TALLOW_API int64_t tallow_state_length(const tallow_state *state);

/* Goes back to an earlier length, without copying. This is an error if a run has done more than
 * append, as with a sliding window or a value of fixed size, or if the caches differ in length; go
 * back to a copy of such a state. */
TALLOW_API tallow_status tallow_state_truncate(tallow_state *state, int64_t length);

/* Goes back to the start, and frees the values. */
TALLOW_API tallow_status tallow_state_reset(tallow_state *state);

/* Copy one value out of the state, to the host, and into it. `input` is its pair's. A value that no
 * run or call has given yet cannot be got. */
TALLOW_API tallow_status tallow_state_get(tallow_state *state, const char *input,
                                          tallow_tensor **tensor);
TALLOW_API tallow_status tallow_state_set(tallow_state *state, const char *input,
                                          tallow_tensor *tensor);

#endif
