#include "inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "listing.h"
#include "model.h"
#include "npy.h"
#include "numbers.h"
#include "objects.h"

const tallow_tensor *inputs_find(const Inputs *inputs, const char *name) {
    int64_t place = places_find(&inputs->places, name);
    return place < 0 ? NULL : inputs->feeds[place].tensor;
}

static bool is_fed(const Inputs *inputs, const char *name) {
    return inputs_find(inputs, name) != NULL;
}

static const tallow_value_info *first_missing(const tallow_session *session, Inputs *inputs) {
    const tallow_value_info *input = NULL;
    while ((input = tallow_session_input(session, inputs->first_open)) &&
           is_fed(inputs, input->name)) {
        inputs->first_open++;
    }
    return input;
}

// Returns where to put the new feed's tensor.
static tallow_tensor **add_feed(Inputs *inputs, const char *name) {
    inputs->feeds = reallocate(inputs->feeds, inputs->count + 1, sizeof *inputs->feeds);
    places_add(&inputs->places, name, inputs->count);
    tallow_feed *feed = &inputs->feeds[inputs->count++];
    *feed = (tallow_feed){.name = name};
    return &feed->tensor;
}

void inputs_release(Inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        tallow_tensor_release(inputs->feeds[i].tensor);
    }
    free(inputs->feeds);
    places_release(&inputs->places);
}

// ---- From files ----

// A vector of bytes is what a model with its own ImageDecoder takes.
static bool read_bytes(const File *file, tallow_tensor **tensor) {
    int64_t size = (int64_t)file->bytes.size;
    void *data = NULL;
    return succeeded(tallow_tensor_create(TALLOW_UINT8, 1, &size, tensor)) &&
           succeeded(tallow_tensor_write(*tensor, &data)) &&
           memcpy(data, file->bytes.data, file->bytes.size);
}

static bool decode(const File *file, const tallow_value_info *input, const PictureOptions *options,
                   tallow_tensor **tensor) {
    if (npy_recognize(file->bytes)) {
        return npy_read(file, input->dtype, tensor);
    }
    if (picture_recognize(file->bytes)) {
        return input->dtype == TALLOW_UINT8 && input->rank == 1
                   ? read_bytes(file, tensor)
                   : picture_tensor_read(file, input, options, tensor);
    }
    if (input->dtype == TALLOW_STRING) {
        return strings_read(file, input, tensor);
    }
    if (bytes_start_with(file->bytes, "PK")) {
        return FAIL("%s is a zip archive, such as a .npz; unzip it and give its .npy files",
                    file->path);
    }
    return FAIL("%s %s a .npy, .pb, PNG or JPEG file", file->path,
                file->bytes.size == 0 ? "is empty, but expected" : "is not");
}

// A TensorProto has no magic number, but starts with its sizes, or as a scalar with its type.
static bool is_proto(const File *file) {
    enum { SIZES_TAG = 0x08, TYPE_TAG = 0x10 };
    if (npy_recognize(file->bytes) || picture_recognize(file->bytes) || file->bytes.size == 0) {
        return false;
    }
    return strcasecmp(file->path + stem_length(file->path), ".pb") == 0 ||
           file->bytes.data[0] == SIZES_TAG || file->bytes.data[0] == TYPE_TAG;
}

// NULL if none is left. `inner_name` is the one in the file, or "".
static const tallow_value_info *choose_input(const Batch *batch, const Source *source,
                                             const char *inner_name, Inputs *inputs) {
    const tallow_value_info *input = source->is_named ? NULL : batch_input(batch, inner_name);
    if (!input) {
        input = source->input ? batch_input(batch, source->input)
                              : first_missing(batch->session, inputs);
    }
    if (!input) {
        char *problem = text_format("no input is left for \"%s\"", source->path);
        values_fail(declared_inputs(tallow_session_about(batch->session)), problem);
        free(problem);
    }
    return input;
}

static bool read_proto(const Batch *batch, const Source *source, const File *file, Inputs *inputs) {
    const char *name = NULL;
    tallow_tensor *tensor = NULL;
    if (tallow_tensor_from_proto(file->bytes.data, file->bytes.size, &name, &tensor) != TALLOW_OK) {
        return FAIL("%s: %s; a .pb file must hold one tensor", file->path, tallow_last_error());
    }
    const tallow_value_info *input = choose_input(batch, source, name, inputs);
    if (!input) {
        tallow_tensor_release(tensor);
        return false;
    }
    *add_feed(inputs, input->name) = tensor;
    return true;
}

static bool read_source(const Batch *batch, const Source *source, const PictureOptions *options,
                        Inputs *inputs) {
    File file;
    bool read = file_read(source->path, &file);
    if (read && is_proto(&file)) {
        read = read_proto(batch, source, &file, inputs);
    } else if (read) {
        const tallow_value_info *input = choose_input(batch, source, "", inputs);
        read = input && decode(&file, input, options, add_feed(inputs, input->name));
    }
    file_release(&file);
    return read;
}

// Replaces all the feeds of a sequence input by one, with those as its items.
static bool join_items(const char *name, Inputs *inputs) {
    tallow_tensor **items = allocate(inputs->count, sizeof(tallow_tensor *));
    size_t item_count = 0;
    size_t kept = 0;
    places_release(&inputs->places);
    for (size_t i = 0; i < inputs->count; i++) {
        if (strcmp(inputs->feeds[i].name, name) == 0) {
            items[item_count++] = inputs->feeds[i].tensor;
        } else {
            places_add(&inputs->places, inputs->feeds[i].name, kept);
            inputs->feeds[kept++] = inputs->feeds[i];
        }
    }
    inputs->count = kept;
    bool joined = succeeded(tallow_sequence_create(items, item_count, add_feed(inputs, name)));
    for (size_t i = 0; i < item_count; i++) {
        tallow_tensor_release(items[i]);
    }
    free((void *)items);
    return joined;
}

static bool join_sequences(const tallow_session *session, Inputs *inputs) {
    bool joined = true;
    for (size_t i = 0; joined && i < tallow_session_input_count(session); i++) {
        const tallow_value_info *input = tallow_session_input(session, i);
        if (input->kind == TALLOW_KIND_SEQUENCE && is_fed(inputs, input->name)) {
            joined = join_items(input->name, inputs);
        }
    }
    return joined;
}

bool inputs_read(const Batch *batch, size_t run, const PictureOptions *options, Inputs *inputs) {
    *inputs = (Inputs){.name = batch_name(batch, run)};
    Sources sources;
    bool read = batch_sources(batch, run, &sources);
    for (size_t i = 0; read && i < sources.count; i++) {
        const Source *source = &sources.items[i];
        read = !source->input || read_source(batch, source, options, inputs);
    }
    for (size_t i = 0; read && i < sources.count; i++) {
        const Source *source = &sources.items[i];
        read = source->input || read_source(batch, source, options, inputs);
    }
    sources_release(&sources);
    return read && join_sequences(batch->session, inputs);
}

// ---- Made up ----

// What is left of the command's limits for making up inputs, whose sizes the model may choose.
typedef struct Means {
    double bytes;
    double end; // by seconds_now()
} Means;

static bool fill(const char *name, tallow_tensor *tensor, unsigned short *seed, double end) {
    enum { ELEMENTS_PER_CHECK = 1 << 16 };
    const tallow_dtype dtype = tallow_tensor_dtype(tensor);
    const bool is_float = dtype_is_float(dtype);
    void *data = NULL;
    if (!succeeded(tallow_tensor_write(tensor, &data))) {
        return false;
    }
    for (int64_t i = 0, count = tallow_tensor_element_count(tensor); i < count; i++) {
        if ((i + 1) % ELEMENTS_PER_CHECK == 0 && seconds_now() > end) {
            return FAIL("the timeout passed while input \"%s\" was being made up", name);
        }
        tallow_element_set(dtype, data, i, is_float ? erand48(seed) : 1);
    }
    return true;
}

static bool generate(const tallow_value_info *input, int rank, const int64_t *sizes, Means *means,
                     Inputs *inputs) {
    if (input->kind != TALLOW_KIND_TENSOR || input->dtype == TALLOW_STRING) {
        return FAIL("input \"%s\" is not a tensor of numbers; give a file for it", input->name);
    }
    double bytes = (double)tallow_dtype_size(input->dtype);
    for (int axis = 0; axis < rank; axis++) {
        bytes *= (double)sizes[axis];
    }
    means->bytes -= bytes;
    if (means->bytes < 0) {
        return FAIL("making up input \"%s\" would exceed the memory budget", input->name);
    }
    unsigned short seed[3] = {(unsigned short)inputs->count};
    tallow_tensor **tensor = add_feed(inputs, input->name);
    return succeeded(tallow_tensor_create(input->dtype, rank, sizes, tensor)) &&
           fill(input->name, *tensor, seed, means->end);
}

static bool generate_as_declared(const tallow_value_info *input, Means *means, Inputs *inputs) {
    NamedShape shape;
    if (shape_with_one_batch(input, &shape)) {
        return generate(input, shape.rank, shape.sizes, means, inputs);
    }
    char *description = describe_value(input);
    print_error("input \"%s\" is %s; give a file for it, or its sizes as --shape %s=AxBx...",
                input->name, description, input->name);
    free(description);
    return false;
}

static bool generate_missing(const Batch *batch, const Arguments *arguments, Inputs *inputs) {
    const tallow_session *session = batch->session;
    const size_t budget = tallow_options_memory_budget(arguments->session_options);
    Means means = {budget > 0 ? (double)budget : INFINITY, seconds_now() + arguments->timeout};
    if (!shapes_name_inputs(tallow_session_about(session), arguments->shapes,
                            arguments->shape_count)) {
        return false;
    }
    for (size_t i = 0; i < arguments->shape_count; i++) {
        const NamedShape *shape = &arguments->shapes[i];
        if (is_fed(inputs, shape->name)) {
            return FAIL("input \"%s\" has a --shape, but is already given", shape->name);
        }
        if (!generate(batch_input(batch, shape->name), shape->rank, shape->sizes, &means, inputs)) {
            return false;
        }
    }
    for (size_t i = 0; i < tallow_session_input_count(session); i++) {
        const tallow_value_info *input = tallow_session_input(session, i);
        if (!is_fed(inputs, input->name) && !input->optional &&
            !generate_as_declared(input, &means, inputs)) {
            return false;
        }
    }
    return true;
}

bool inputs_gather(const tallow_session *session, const Arguments *arguments, Inputs *inputs) {
    *inputs = (Inputs){0};
    Batch batch;
    bool read = batch_plan(session, arguments, &batch) &&
                (!batch.leader || FAIL("a folder here must hold the inputs of one run, named after "
                                       "them; only `tallow run` takes a run from each file")) &&
                inputs_read(&batch, 0, &arguments->picture, inputs) &&
                generate_missing(&batch, arguments, inputs);
    batch_release(&batch);
    return read;
}
