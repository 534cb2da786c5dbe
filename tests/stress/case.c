#include "case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/mapping.h"

void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s; the last error is: %s\n", what, tallow_last_error());
        abort();
    }
}

// ---- test.Twice: its input, and then the same again along the first axis ----

static void twice_rule(tallow_node *node, void *context) {
    (void)context;
    tallow_type type = *tallow_node_input_type(node, 0);
    tallow_extent rows = type.shape[0];
    type.shape[0] = tallow_extent_compute(node, rows, TALLOW_MULTIPLY, tallow_extent_of(node, 2));
    tallow_extent_require_equal(node, type.shape[0],
                                tallow_extent_compute(node, rows, TALLOW_ADD, rows),
                                tallow_extent_describe(node, rows).expression);
    tallow_node_declare_output(node, 0, &type);
}

static void twice_kernel(tallow_node *node, void *context) {
    (void)context;
    const tallow_array *x = tallow_node_input(node, 0);
    int64_t shape[TALLOW_MAX_RANK];
    size_t size = tallow_dtype_size(x->dtype);
    for (int axis = 0; axis < x->rank; axis++) {
        shape[axis] = x->shape[axis] * (axis == 0 ? 2 : 1);
        size *= (size_t)x->shape[axis];
    }
    char *y = tallow_node_allocate_output(node, 0, x->dtype, x->rank, shape);
    if (y && size > 0) {
        memcpy(y, x->data, size);
        memcpy(y + size, x->data, size);
    }
}

const tallow_operator CASE_OPERATOR = {"test", "Twice", twice_rule, twice_kernel, NULL};

// ---- Loading ----

static void join_path(char *path, const char *folder, const char *name) {
    require(snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX, name);
}

static void add_feed(CaseRun *run, const char *folder, const char *name) {
    char path[PATH_MAX];
    join_path(path, folder, name);
    Mapping file;
    require(run->feed_count < MOST_FEEDS && mapping_open(&file, path) == 0, path);
    tallow_feed *feed = &run->feeds[run->feed_count++];
    require(tallow_tensor_from_proto(file.bytes, file.size, &feed->name, &feed->tensor) ==
                TALLOW_OK,
            path);
    mapping_close(&file);
}

static void follow_line(Case *loaded, const char *folder, char *line) {
    static const char SPACE[] = " \n";
    const char *verb = strtok(line, SPACE);
    const char *name = strtok(NULL, SPACE);
    if (strcmp(verb, "option") == 0) {
        require(tallow_options_set(loaded->options, name, strtok(NULL, SPACE)) == TALLOW_OK, name);
    } else if (strcmp(verb, "state") == 0) {
        loaded->has_state = true;
    } else if (strcmp(verb, "feed") == 0) {
        add_feed(&loaded->runs[loaded->run_count - 1], folder, name);
    } else {
        require(loaded->run_count < MOST_RUNS, "a case has few runs");
        loaded->runs[loaded->run_count++].status =
            strcmp(verb, "run") == 0 ? TALLOW_OK : TALLOW_ERROR_INPUT;
    }
}

static void read_recipe(Case *loaded, const char *folder) {
    char line[PATH_MAX];
    join_path(line, folder, "recipe");
    FILE *recipe = fopen(line, "re");
    require(recipe, line);
    while (fgets(line, sizeof line, recipe)) {
        follow_line(loaded, folder, line);
    }
    fclose(recipe);
}

static void record_digests(Case *loaded) {
    tallow_session *session = case_open(loaded);
    require(tallow_session_output_count(session) <= MOST_OUTPUTS, "a case has few outputs");
    Client client = client_start(loaded, session);
    for (int i = 0; i < loaded->run_count; i++) {
        CaseRun *run = &loaded->runs[i];
        tallow_tensor *outputs[MOST_OUTPUTS] = {0};
        require(client_call(&client, run, outputs) == run->status, loaded->path);
        run->digest = digest_outputs(outputs);
    }
    client_stop(&client);
    tallow_session_release(session);
}

void case_load(Case *loaded, const char *folder, const char *device) {

    const char threads[] = {'0' + CASE_THREADS, '\0'};
    *loaded = (Case){0};
    join_path(loaded->path, folder, "model.onnx");
    require(tallow_options_create(&loaded->options) == TALLOW_OK &&
                tallow_options_set(loaded->options, "device", device) == TALLOW_OK &&
                tallow_options_set(loaded->options, "threads", threads) == TALLOW_OK &&
                tallow_options_add_operator(loaded->options, &CASE_OPERATOR) == TALLOW_OK,
            "the options");
    read_recipe(loaded, folder);
    record_digests(loaded);
}

void case_release(Case *loaded) {
    for (int i = 0; i < loaded->run_count; i++) {
        for (size_t j = 0; j < loaded->runs[i].feed_count; j++) {
            tallow_tensor_release(loaded->runs[i].feeds[j].tensor);
        }
    }
    tallow_options_release(loaded->options);
}

tallow_session *case_open(const Case *of) {
    tallow_session *session = NULL;
    require(tallow_session_open(tallow_from_path(of->path), of->options, &session) == TALLOW_OK,
            of->path);
    return session;
}

// ---- Digests ----

Digest digest_bytes(Digest digest, const void *bytes, size_t size) {
    const Digest both[] = {digest, hash_bytes(bytes, size)};
    return hash_bytes(both, sizeof both);
}

static Digest digest_elements(Digest digest, tallow_tensor *tensor) {
    tallow_dtype dtype = tallow_tensor_dtype(tensor);
    int64_t count = tallow_tensor_element_count(tensor);
    if (dtype != TALLOW_STRING) {
        const void *data = NULL;
        require(tallow_tensor_read(tensor, &data) == TALLOW_OK, "reading an output");
        return digest_bytes(digest, data, (size_t)count * tallow_dtype_size(dtype));
    }
    for (int64_t i = 0; i < count; i++) {
        tallow_string string;
        require(tallow_tensor_string(tensor, i, &string) == TALLOW_OK, "reading a string");
        digest = digest_bytes(digest, string.bytes, string.size);
    }
    return digest;
}

Digest digest_tensor(Digest digest, tallow_tensor *tensor) {
    if (tallow_tensor_kind(tensor) == TALLOW_KIND_TENSOR) {
        size_t shape_size = (size_t)tallow_tensor_rank(tensor) * sizeof(int64_t);
        return digest_elements(digest_bytes(digest, tallow_tensor_shape(tensor), shape_size),
                               tensor);
    }
    for (size_t i = 0; i < tallow_tensor_item_count(tensor); i++) {
        tallow_tensor *item = NULL;
        require(tallow_tensor_item(tensor, i, &item) == TALLOW_OK, "reading an item");
        digest = digest_tensor(digest, item);
        tallow_tensor_release(item);
    }
    return digest;
}

Digest digest_outputs(tallow_tensor *outputs[MOST_OUTPUTS]) {
    Digest digest = 0;
    for (int i = 0; i < MOST_OUTPUTS; i++) {
        digest = outputs[i] ? digest_tensor(digest, outputs[i]) : digest;
        tallow_tensor_release(outputs[i]);
    }
    return digest;
}

// ---- Clients ----

Client client_start(const Case *of, tallow_session *session) {
    Client client = {.of = of, .session = session};
    require(!of->has_state || tallow_state_create(session, NULL, 0, &client.state) == TALLOW_OK,
            "making a state");
    return client;
}

void client_stop(Client *client) {
    tallow_state_release(client->state);
}

tallow_status client_call(const Client *client, const CaseRun *run,
                          tallow_tensor *outputs[MOST_OUTPUTS]) {
    if (client->state) {
        return tallow_state_run(client->state, run->feeds, run->feed_count,
                                tallow_state_output_count(client->state), outputs);
    }
    return tallow_session_run(client->session, run->feeds, run->feed_count,
                              tallow_session_output_count(client->session), outputs);
}

tallow_status client_profile(const Client *client, const CaseRun *run, tallow_profile **profile) {
    return client->state
               ? tallow_state_profile(client->state, run->feeds, run->feed_count, profile)
               : tallow_session_profile(client->session, run->feeds, run->feed_count, profile);
}

bool client_check_one(Client *client, uint32_t choice) {
    int count = client->of->run_count;
    const CaseRun *run = &client->of->runs[client->state ? (uint32_t)client->next : choice % count];
    tallow_tensor *outputs[MOST_OUTPUTS] = {0};
    tallow_status status = client_call(client, run, outputs);
    client->next = (client->next + 1) % count;
    if (client->state && client->next == 0) {
        require(tallow_state_reset(client->state) == TALLOW_OK, "resetting a state");
    }
    return digest_outputs(outputs) == run->digest && status == run->status;
}

bool case_check_all(const Case *of, tallow_session *session) {
    Client client = client_start(of, session);
    bool same = true;
    for (int i = 0; i < of->run_count; i++) {
        same &= client_check_one(&client, (uint32_t)i);
    }
    client_stop(&client);
    return same;
}
