/* Element types, and tensors on the host or a GPU. */
#ifndef TALLOW_TENSOR_H
#define TALLOW_TENSOR_H

#include "base.h"

/* Element types, numbered as ONNX numbers them. */
typedef enum tallow_dtype {
    TALLOW_UNDEFINED = 0,
    TALLOW_FLOAT32 = 1,
    TALLOW_UINT8 = 2,
    TALLOW_INT8 = 3,
    TALLOW_UINT16 = 4,
    TALLOW_INT16 = 5,
    TALLOW_INT32 = 6,
    TALLOW_INT64 = 7,
    TALLOW_STRING = 8,
    TALLOW_BOOL = 9, /* one byte: 0 is false, anything else true */
    TALLOW_FLOAT16 = 10,
    TALLOW_FLOAT64 = 11,
    TALLOW_UINT32 = 12,
    TALLOW_UINT64 = 13,
    TALLOW_BFLOAT16 = 16,
    /* The rest take one byte each, as in ml_dtypes. A narrower element is the byte's low bits. */
    TALLOW_FLOAT8_E4M3FN = 17,
    TALLOW_FLOAT8_E4M3FNUZ = 18,
    TALLOW_FLOAT8_E5M2 = 19,
    TALLOW_FLOAT8_E5M2FNUZ = 20,
    TALLOW_UINT4 = 21,
    TALLOW_INT4 = 22,
    TALLOW_FLOAT4_E2M1FN = 23,
    TALLOW_FLOAT8_E8M0FNU = 24,
    TALLOW_UINT2 = 25,
    TALLOW_INT2 = 26,
    TALLOW_FLOAT6_E2M3FN = 27,
    TALLOW_FLOAT6_E3M2FN = 28,
} tallow_dtype;

/* NumPy's name for the type, such as "float32", or "undefined". */
TALLOW_API const char *tallow_dtype_name(tallow_dtype dtype);

/* Bytes in one element, or 0 if `dtype` is not a type. */
TALLOW_API size_t tallow_dtype_size(tallow_dtype dtype);

/* One element of a dense array of numbers, for types that C lacks. 64-bit integers may round. */
TALLOW_API double tallow_element_get(tallow_dtype dtype, const void *data, int64_t index);

/* Stores the number of the type that is nearest to `value`. Returns whether `value` is finite and
 * within the type's range. */
TALLOW_API int tallow_element_set(tallow_dtype dtype, void *data, int64_t index, double value);

/* A dense, row-major array, with a copy on the host and one on a GPU. Each copy is allocated when
 * it is first asked for, and filled from the other only when it is stale. */
typedef struct tallow_tensor tallow_tensor;

/* Makes a tensor of zeros. */
TALLOW_API tallow_status tallow_tensor_create(tallow_dtype dtype, int rank, const int64_t *shape,
                                              tallow_tensor **tensor);

/* Makes a tensor over your memory, without a copy. `data` is aligned to the element size and
 * outlives the tensor. A run never writes to its inputs. */
TALLOW_API tallow_status tallow_tensor_wrap(tallow_dtype dtype, int rank, const int64_t *shape,
                                            void *data, tallow_tensor **tensor);

/* The same over memory on a GPU. Tallow uses it after all work that is then on CUDA's legacy
 * default stream, and has finished with it when a call returns. Memory that is not on that GPU is
 * an error. */
TALLOW_API tallow_status tallow_tensor_wrap_device(const char *device, tallow_dtype dtype, int rank,
                                                   const int64_t *shape, void *data,
                                                   tallow_tensor **tensor);

/* Makes a tensor with the same elements, in memory of its own on the CPU or a GPU. */
TALLOW_API tallow_status tallow_tensor_copy(tallow_tensor *tensor, const char *device,
                                            tallow_tensor **copy);

/* Overwrites the elements of `to`, where they lie, with those of a tensor of the same type and
 * shape on any device. From now on `to` treats that memory as if it wrapped it. */
TALLOW_API tallow_status tallow_tensor_assign(tallow_tensor *to, tallow_tensor *from);

/* Returns the tensor, which then needs one more release before it is freed. */
TALLOW_API tallow_tensor *tallow_tensor_retain(tallow_tensor *tensor);
TALLOW_API void tallow_tensor_release(tallow_tensor *tensor);

TALLOW_API tallow_dtype tallow_tensor_dtype(const tallow_tensor *tensor);
TALLOW_API int tallow_tensor_rank(const tallow_tensor *tensor);
TALLOW_API const int64_t *tallow_tensor_shape(const tallow_tensor *tensor);
TALLOW_API int64_t tallow_tensor_element_count(const tallow_tensor *tensor);

/* The elements in host memory, to read or to change. Asking to change one copy makes the other
 * stale. */
TALLOW_API tallow_status tallow_tensor_read(tallow_tensor *tensor, const void **data);
TALLOW_API tallow_status tallow_tensor_write(tallow_tensor *tensor, void **data);

/* The elements on a GPU, ready for any stream. `device` may be NULL: then it is the GPU that the
 * tensor already has a copy on, or else the default device. Moving to another GPU frees that copy.
 */
TALLOW_API tallow_status tallow_tensor_read_device(tallow_tensor *tensor, const char *device,
                                                   const void **data);
TALLOW_API tallow_status tallow_tensor_write_device(tallow_tensor *tensor, const char *device,
                                                    void **data);

/* Where the elements are: the GPU, such as "cuda:0", if its copy is fresh, and else "cpu". */
TALLOW_API const char *tallow_tensor_device(tallow_tensor *tensor);

/* ---- Files ---- */

/* Decodes ONNX's TensorProto, as a .pb file holds it. Unless `name` is NULL, it receives the name
 * in the file, or "", which lives as long as the tensor. */
TALLOW_API tallow_status tallow_tensor_from_proto(const void *bytes, size_t size, const char **name,
                                                  tallow_tensor **tensor);

/* The most pixels in a picture: above the largest camera sensors. */
#define TALLOW_MAX_PIXELS (1 << 28)

enum { TALLOW_RED, TALLOW_GREEN, TALLOW_BLUE, TALLOW_ALPHA, TALLOW_PIXEL_CHANNELS };

/* An 8-bit sample times this is the same sample in 16 bits. */
enum { TALLOW_SAMPLE_WIDENING = UINT16_MAX / UINT8_MAX };

/* The samples as the file has them: no gamma or colour profile is applied. */
typedef struct tallow_pixel {
    uint16_t samples[TALLOW_PIXEL_CHANNELS];
} tallow_pixel;

/* Decodes a PNG or JPEG file to uint16[height, width, 4], which is rows of tallow_pixel, turned as
 * its EXIF data asks. This opens libpng or libjpeg. */
TALLOW_API tallow_status tallow_tensor_from_picture(const void *bytes, size_t size,
                                                    tallow_tensor **tensor);

/* ---- DLPack ----
 *
 * Shares tensors with other libraries, on the host or a GPU. Include <dlpack/dlpack.h>, 1.0 or
 * later, to look inside the structure. */

struct DLManagedTensorVersioned;

/* Makes a tensor over the producer's memory, under the stream rules of tallow_tensor_wrap_device().
 * Elements that are not dense and aligned are copied. On success Tallow owns `managed`, and calls
 * its deleter once; on failure it is still yours. */
TALLOW_API tallow_status tallow_tensor_from_dlpack(struct DLManagedTensorVersioned *managed,
                                                   tallow_tensor **tensor);

/* Shares the tensor's memory, ready for any stream, until you call the deleter. You may release the
 * tensor before that. From now on the tensor treats that memory as if it wrapped it. */
TALLOW_API tallow_status tallow_tensor_to_dlpack(tallow_tensor *tensor,
                                                 struct DLManagedTensorVersioned **managed);

/* Whether its producer forbade changes. Asking to write such a tensor is an error. */
TALLOW_API int tallow_tensor_is_read_only(const tallow_tensor *tensor);

#endif
