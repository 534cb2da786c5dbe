#include "npy.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "numbers.h"
#include "saving.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are copied as little-endian");

#define MAGIC "\x93NUMPY"

enum {
    VERSION_OFFSET = sizeof MAGIC - 1,
    LENGTH_OFFSET = VERSION_OFFSET + 2,
    NEWEST_VERSION = 3,
    DATA_ALIGNMENT = 64,
};

// The format has no bfloat16. NumPy saves ml_dtypes' as two opaque bytes.
static const struct {
    const char *code;
    tallow_dtype dtype;
} TYPES[] = {
    {"f2", TALLOW_FLOAT16},  {"f4", TALLOW_FLOAT32}, {"f8", TALLOW_FLOAT64}, {"i1", TALLOW_INT8},
    {"i2", TALLOW_INT16},    {"i4", TALLOW_INT32},   {"i8", TALLOW_INT64},   {"u1", TALLOW_UINT8},
    {"u2", TALLOW_UINT16},   {"u4", TALLOW_UINT32},  {"u8", TALLOW_UINT64},  {"b1", TALLOW_BOOL},
    {"V2", TALLOW_BFLOAT16},
};

// The same goes for the types of eight bits or fewer, so only the model can tell them apart.
static const char OPAQUE_BYTE[] = "V1";

typedef struct Header {
    tallow_dtype dtype;
    bool big_endian;
    bool fortran_order;
    int rank;
    int64_t shape[TALLOW_MAX_RANK];
} Header;

bool npy_recognize(Bytes bytes) {
    return bytes_start_with(bytes, MAGIC);
}

// ---- Reading ----

static const char *skip(const char *text, const char *characters) {
    return text + strspn(text, characters);
}

// Where the value of `key` starts in the header's dict; "" if it has none.
static const char *find_value(const char *dict, const char *key) {
    const char *found = strstr(dict, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? skip(colon + 1, " ") : "";
}

static const char *code_of(tallow_dtype dtype) {
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (TYPES[i].dtype == dtype) {
            return TYPES[i].code;
        }
    }
    return tallow_dtype_size(dtype) == 1 ? OPAQUE_BYTE : NULL;
}

// The header comes with the type that is expected.
static bool parse_type(const char *text, Header *header) {
    text = skip(text, "'\"");
    header->big_endian = text[0] == '>';
    const char *code = skip(text, "<>|=");
    size_t length = strcspn(code, "'\"");
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        if (length == strlen(TYPES[i].code) && strncmp(code, TYPES[i].code, length) == 0) {
            header->dtype = TYPES[i].dtype;
            return true;
        }
    }
    // NumPy calls one of them, float8_e5m2, "f1".
    return code_of(header->dtype) == OPAQUE_BYTE && length == strlen(OPAQUE_BYTE) &&
           strchr("Vf", code[0]) && code[1] == '1';
}

static bool parse_shape(const char *text, Header *header) {
    if (text[0] != '(') {
        return false;
    }
    text = skip(text + 1, " ");
    while (text[0] != ')') {
        if (header->rank == TALLOW_MAX_RANK || !scan_size(&text, &header->shape[header->rank++])) {
            return false;
        }
        text = skip(text, "L, "); // Python 2 wrote sizes such as 3L
    }
    return true;
}

static bool parse_header(const char *path, const char *dict, Header *header) {
    const char *order = find_value(dict, "fortran_order");
    const char *type = find_value(dict, "descr");
    header->fortran_order = strncmp(order, "True", strlen("True")) == 0;
    if (!type[0] || !(header->fortran_order || strncmp(order, "False", strlen("False")) == 0)) {
        return FAIL("%s has a damaged .npy header", path);
    }
    if (!parse_type(type, header)) {
        return FAIL("%s has elements of type %.*s, but expected floats, integers or bools", path,
                    (int)strcspn(type, ",}"), type);
    }
    return parse_shape(find_value(dict, "shape"), header) ||
           FAIL("%s has a damaged shape, or more than %d axes", path, TALLOW_MAX_RANK);
}

// Reads the header and finds the elements after it.
static bool read_header(const File *file, Header *header, Bytes *elements) {
    Bytes bytes = file->bytes;
    uint32_t version = bytes_integer(bytes, VERSION_OFFSET, 1, false);
    size_t length_width = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    size_t start = LENGTH_OFFSET + length_width;
    size_t length = bytes_integer(bytes, LENGTH_OFFSET, length_width, false);
    if (start > bytes.size || length > bytes.size - start) {
        return FAIL("%s is cut short: it ends inside its .npy header", file->path);
    }
    if (version < 1 || version > NEWEST_VERSION) {
        return FAIL("%s has .npy version %" PRIu32 ", but expected 1 to %d", file->path, version,
                    NEWEST_VERSION);
    }
    char *dict = allocate(length + 1, 1);
    memcpy(dict, bytes.data + start, length);
    bool parsed = parse_header(file->path, dict, header);
    free(dict);
    *elements = (Bytes){bytes.data + start + length, bytes.size - start - length};
    return parsed;
}

static bool check_size(const char *path, const Header *header, size_t found) {
    size_t needed = tallow_dtype_size(header->dtype);
    for (int axis = 0; axis < header->rank; axis++) {
        if (__builtin_mul_overflow(needed, header->shape[axis], &needed)) {
            return FAIL("%s has a shape that is too large for any file", path);
        }
    }
    const char *cause = found < needed ? "is cut short" : "holds more than one array";
    return found == needed || FAIL("%s %s: its shape needs %zu bytes, but %zu follow the header",
                                   path, cause, needed, found);
}

// The row-major place of `index`, which counts column-major over all axes but the first and last.
static size_t middle_place(const Header *header, size_t index) {
    size_t place = 0;
    for (int axis = 1; axis < header->rank - 1; axis++) {
        size_t size = (size_t)header->shape[axis];
        place = place * size + index % size;
        index /= size;
    }
    return place;
}

// A constant size makes each copy one instruction.
static inline void copy_element(uint8_t *to, const uint8_t *from, size_t width) {
    if (width == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else {
        memcpy(to, from, width);
    }
}

// The first axis is contiguous in the file and the last in the tensor, so a band of the first is
// copied at a time: what it reads and writes then stays in the cache.
static void copy_from_fortran(const Header *header, Bytes elements, uint8_t *to) {
    enum { BAND = 8 };
    size_t width = tallow_dtype_size(header->dtype);
    size_t rows = (size_t)header->shape[0];
    size_t columns = (size_t)header->shape[header->rank - 1];
    size_t middle = elements.size / width / rows / columns;
    for (size_t m = 0; m < middle; m++) {
        const uint8_t *source = elements.data + m * rows * width;
        uint8_t *target = to + middle_place(header, m) * columns * width;
        for (size_t first = 0; first < rows; first += BAND) {
            size_t end = first + BAND < rows ? first + BAND : rows;
            for (size_t column = 0; column < columns; column++) {
                for (size_t row = first; row < end; row++) {
                    copy_element(target + (row * middle * columns + column) * width,
                                 source + (column * middle * rows + row) * width, width);
                }
            }
        }
    }
}

static void reverse_bytes(uint8_t *elements, size_t size, size_t width) {
    for (uint8_t *element = elements; element < elements + size; element += width) {
        for (size_t low = 0; low < width / 2; low++) {
            uint8_t byte = element[low];
            element[low] = element[width - 1 - low];
            element[width - 1 - low] = byte;
        }
    }
}

static void copy_elements(const Header *header, Bytes elements, uint8_t *to) {
    if (header->fortran_order && header->rank > 1) {
        copy_from_fortran(header, elements, to);
    } else {
        memcpy(to, elements.data, elements.size);
    }
    if (header->big_endian) {
        reverse_bytes(to, elements.size, tallow_dtype_size(header->dtype));
    }
}

bool npy_read(const File *file, tallow_dtype expected, tallow_tensor **tensor) {
    Header header = {.dtype = expected};
    Bytes elements = {0};
    void *data = NULL;
    if (!read_header(file, &header, &elements) || !check_size(file->path, &header, elements.size) ||
        !succeeded(tallow_tensor_create(header.dtype, header.rank, header.shape, tensor)) ||
        !succeeded(tallow_tensor_write(*tensor, &data))) {
        return false;
    }
    if (elements.size > 0) {
        copy_elements(&header, elements, data);
    }
    return true;
}

// ---- Writing ----

static char *format_dict(const tallow_tensor *tensor, const char *code) {
    char order = tallow_dtype_size(tallow_tensor_dtype(tensor)) == 1 ? '|' : '<';
    char *dict = text_format("{'descr': '%c%s', 'fortran_order': False, 'shape': (", order, code);
    int rank = tallow_tensor_rank(tensor);
    for (int axis = 0; axis < rank; axis++) {
        text_append(&dict, "%s%" PRId64, axis > 0 ? ", " : "", tallow_tensor_shape(tensor)[axis]);
    }
    text_append(&dict, "%s), }", rank == 1 ? "," : "");
    return dict;
}

bool npy_stage(const char *path, tallow_tensor *tensor) {
    tallow_dtype dtype = tallow_tensor_dtype(tensor);
    const char *code = code_of(dtype);
    if (!code) {
        return FAIL("cannot write %s: .npy has no type %s", path, tallow_dtype_name(dtype));
    }
    const void *data = NULL;
    if (!succeeded(tallow_tensor_read(tensor, &data))) {
        return false;
    }
    // Version 1.0. Spaces and a newline pad the dict, so that the elements start aligned.
    char *dict = format_dict(tensor, code);
    int start = LENGTH_OFFSET + (int)sizeof(uint16_t);
    int end = ((start + (int)strlen(dict)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT;
    int length = end - start;
    char *head = text_format(MAGIC "%c%c%c%c%-*s\n", 1, 0, length & UCHAR_MAX, length >> CHAR_BIT,
                             length - 1, dict);
    size_t size = (size_t)tallow_tensor_element_count(tensor) * tallow_dtype_size(dtype);
    bool written =
        saving_stage(path, (Bytes){(const uint8_t *)head, (size_t)end}, (Bytes){data, size});
    free(head);
    free(dict);
    return written;
}
