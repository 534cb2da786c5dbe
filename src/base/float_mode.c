#include "base/float_mode.h"

// Saving and loading the whole environment takes hundreds of cycles; reading its controls does not.
static bool mode_is_usual(void) {
#if defined(__x86_64__)
    enum { VECTOR_FLAGS = 0x3f, USUAL_VECTOR_CONTROL = 0x1f80, USUAL_X87_CONTROL = 0x37f };
    uint32_t vector = 0;
    uint16_t x87 = 0;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(vector), "=m"(x87));
    return (vector | VECTOR_FLAGS) == (USUAL_VECTOR_CONTROL | VECTOR_FLAGS) &&
           x87 == USUAL_X87_CONTROL;
#elif defined(__aarch64__)
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
}

void float_mode_enter(FloatMode *callers) {
    callers->is_unusual = !mode_is_usual();
    if (callers->is_unusual) {
        fegetenv(&callers->environment);
        fesetenv(FE_DFL_ENV);
    }
}

void float_mode_leave(const FloatMode *callers) {
    if (callers->is_unusual) {
        fesetenv(&callers->environment);
    }
}
