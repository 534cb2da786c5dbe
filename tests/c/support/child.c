#include "support/child.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 300 };

bool holds_in_child(bool (*body)(const void *context), const void *context) {
    pid_t child = fork();
    if (child == 0) {
        // cmocka would catch these, and go on to its next test in the child.
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        alarm(PATIENCE_SECONDS);
        _exit(!body(context));
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
