// Chooses what to run from a module image: PTX text, or a fatbin of cubins and PTX.
//
// The stand-in cannot run a cubin. Where a GPU would, it runs the fatbin's best PTX in its place.
#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define FATBIN_MAGIC "\x50\xED\x55\xBA"
#define ELF_MAGIC "\177ELF"

enum {
    MAGIC_SIZE = 4,
    ENTRY_PTX = 1,
    ENTRY_CUBIN = 2,
    FLAG_THIS_CAPABILITY_ONLY = 1 << 20, // As for sm_90a.
    // In a driver's version number.
    MAJOR_UNIT = 1000,
    MINOR_UNIT = 10,
};

typedef struct FatbinHeader {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t size;
} FatbinHeader;

typedef struct FatbinEntry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size;
    uint32_t unused[2];
    uint32_t capability;
    uint32_t name[2];
    uint64_t flags;
} FatbinEntry;

// The number that follows `key` in PTX text, where "8.6" is 86; 0 if there is none.
static long number_after(const char *ptx, size_t size, const char *key) {
    const char *found = memmem(ptx, size, key, strlen(key));
    if (found == NULL) {
        return 0;
    }
    char *end = NULL;
    long whole = strtol(found + strlen(key), &end, 10);
    return *end == '.' ? whole * 10 + (end[1] - '0') : whole;
}

// PTX 7.x came with CUDA 11, 8.x with CUDA 12 and 9.x with CUDA 13. The minor numbers agree, but
// from PTX 8.6 (CUDA 12.7) on they are one apart.
static int64_t driver_needed(const char *ptx, size_t size) {
    long tenths = number_after(ptx, size, ".version ");
    long major = tenths / 10;
    long minor = tenths % 10 + (major == 8 && tenths % 10 >= 6);
    return (major + 4) * MAJOR_UNIT + minor * MINOR_UNIT;
}

// A cubin needs only a driver of its toolkit's major version.
static CUresult check_version(const char *ptx, size_t size, bool has_cubin) {
    int64_t needed = driver_needed(ptx, size);
    needed -= has_cubin ? needed % MAJOR_UNIT : 0;
    return settings[SETTING_DRIVER_VERSION] >= needed ? CUDA_SUCCESS
                                                      : CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

static CUresult unpack(const FatbinEntry *entry, const char *payload, char **ptx) {
    if (entry->compressed_size == 0) {
        *ptx = strndup(payload, entry->size);
        return *ptx != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    unsigned long long size = ZSTD_getFrameContentSize(payload, entry->compressed_size);
    if (size >= ZSTD_CONTENTSIZE_ERROR) {
        return report(CUDA_ERROR_NOT_SUPPORTED, "the fatbin is compressed, but not by Zstandard");
    }
    *ptx = calloc(size + 1, 1);
    if (*ptx == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return ZSTD_decompress(*ptx, size, payload, entry->compressed_size) == size
               ? CUDA_SUCCESS
               : report(CUDA_ERROR_INVALID_IMAGE, "the fatbin's PTX is corrupt");
}

static CUresult select_from_fatbin(const char *image, char **ptx) {
    int64_t device = settings[SETTING_CAPABILITY];
    FatbinHeader header;
    memcpy(&header, image, sizeof(header));
    FatbinEntry best = {0};
    const char *payload = NULL;
    bool has_cubin = false;
    FatbinEntry entry;
    for (uint64_t offset = 0; offset < header.size; offset += entry.header_size + entry.size) {
        const char *start = image + header.header_size + offset;
        memcpy(&entry, start, sizeof(entry));
        if (entry.header_size < sizeof(entry) || entry.size > header.size - offset) {
            return report(CUDA_ERROR_INVALID_IMAGE, "the fatbin is corrupt");
        }
        if ((entry.flags & FLAG_THIS_CAPABILITY_ONLY) != 0 ? entry.capability != device
                                                           : entry.capability > device) {
            continue;
        }
        has_cubin |= entry.kind == ENTRY_CUBIN && entry.capability / 10 == device / 10;
        if (entry.kind == ENTRY_PTX && entry.capability > best.capability) {
            best = entry;
            payload = start + entry.header_size;
        }
    }
    if (best.kind != ENTRY_PTX) {
        return has_cubin
                   ? report(CUDA_ERROR_NOT_SUPPORTED, "the fatbin has a cubin for the "
                                                      "device, but no PTX to run in its place")
                   : CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    TRY(unpack(&best, payload, ptx));
    return check_version(*ptx, strlen(*ptx), has_cubin);
}

CUresult image_select_ptx(const void *image, char **ptx) {
    if (strncmp(image, FATBIN_MAGIC, MAGIC_SIZE) == 0) {
        return select_from_fatbin(image, ptx);
    }
    if (strncmp(image, ELF_MAGIC, MAGIC_SIZE) == 0) {
        return report(CUDA_ERROR_NOT_SUPPORTED, "the stand-in cannot run a cubin");
    }
    size_t size = strlen(image);
    TRY(unpack(&(FatbinEntry){.size = size}, image, ptx));
    long target = number_after(*ptx, size, ".target sm_");
    if (target == 0) {
        return report(CUDA_ERROR_INVALID_IMAGE, "the image is neither PTX nor a fatbin");
    }
    TRY(check_version(*ptx, size, false));
    if (target > settings[SETTING_CAPABILITY]) {
        return report(CUDA_ERROR_INVALID_PTX, "the PTX is for sm_%ld, newer than the device",
                      target);
    }
    return CUDA_SUCCESS;
}
