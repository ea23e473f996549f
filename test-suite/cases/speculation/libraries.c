// A library's loops work however it is bound, and the profile has them all, whichever copy of the runtime ran them.

// RUN: clang -O2 -fPIC -shared %S/Inputs/scatter.c -DNAME=linked -o liblinked.so; \
// RUN: clang -O2 -fPIC -shared %S/Inputs/scatter.c -DNAME=opened -o libopened.so; \
// RUN: clang -O2 %s %S/Inputs/scatter.c -L. -llinked -Wl,-rpath,. -o ordinary; ./ordinary >expected; \
// RUN: takt-cc -O2 -ftakt-speculate -fPIC -shared %S/Inputs/scatter.c -DNAME=opened -o libopened.so; \
// RUN: takt-cc -O2 -ftakt-speculate -fPIC -c %S/Inputs/scatter.c -DNAME=linked -o linked.o; \
// RUN: takt-cc -shared linked.o -o liblinked.so; \
// RUN: takt-cc -O2 -ftakt-speculate %s %S/Inputs/scatter.c -L. -llinked -Wl,-rpath,. -o speculative

// RUN: echo 'TAKT_POLICY=parallel TAKT_THREADS=3 TAKT_PROFILE=p.json timeout 120 "$1" | cmp expected' >check; \
// RUN: echo 'grep -o "\"function\": \"[a-z]*" p.json | cut -d\" -f4 | sort | xargs' >>check

// RUN: bash -eo pipefail check ./speculative | grep -x 'linked opened opened scatter'; \
// RUN: TAKT_POLICY=fast ./speculative 2>&1 | grep -c TAKT_POLICY | grep -x 1
// RUN: bash -eo pipefail check ./ordinary | grep -x 'linked opened opened'

// The library hides its runtime.
// RUN: echo '{ global: linked; local: *; };' >exports; takt-cc -shared linked.o -Wl,--version-script=exports -o liblinked.so; \
// RUN: bash -eo pipefail check ./speculative | grep -x 'linked opened opened scatter'; \
// RUN: grep -o '^{"number": [0-9]*' p.json | cut -d' ' -f2 | sort | xargs | grep -x '1 2 3 4'; \
// RUN: bash -eo pipefail check ./ordinary | grep -x 'linked opened opened'
#include "Inputs/work.h"
#include <dlfcn.h>

uint64_t scatter(void), linked(void);

int main(void) {
  printf("%llx\n", (unsigned long long)linked());
  PLAIN for (int round = 0; round < 2; round++) {
    void *library = dlopen("./libopened.so", RTLD_NOW);
    uint64_t (*opened)(void) = dlsym(library, "opened");
    printf("%llx\n", (unsigned long long)opened());
    // A helper that outlived its library's code would crash the program.
    dlclose(library);
    usleep(2000);
    printf("%llx\n", (unsigned long long)scatter());
  }
}
