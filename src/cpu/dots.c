// Finds the dot product instructions that go with the device's instruction set.
#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "cpu/tuned.h"

#ifdef __x86_64__
// Not every compiler's __builtin_cpu_supports() knows of it.
static bool has_avx_vnni(void) {
    enum { EXTENDED_FEATURES = 7, AVX_VNNI = 1 << 4 };
    unsigned words[4] = {0};
    return __get_cpuid_count(EXTENDED_FEATURES, 1, &words[0], &words[1], &words[2], &words[3]) &&
           (words[0] & AVX_VNNI);
}
#endif

void cpu_choose_dots(CpuDevice *cpu, bool uses_instructions) {
    cpu->dots = &dots_portable;
#ifdef __x86_64__
    if (cpu->kernels == &kernels_avx512) {
        bool has_dots = uses_instructions && __builtin_cpu_supports("avx512vnni");
        cpu->dots = has_dots ? &dots_avx512_vnni : &dots_avx512;
    } else if (cpu->kernels == &kernels_avx2) {
        cpu->dots = uses_instructions && has_avx_vnni() ? &dots_avx2_vnni : &dots_avx2;
    }
#elif defined(__aarch64__)
    if (cpu->kernels == &kernels_neon) {
        bool has_dots = uses_instructions && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
        cpu->dots = has_dots ? &dots_neon_dot : &dots_neon;
    }
#else
    (void)uses_instructions;
#endif
}
