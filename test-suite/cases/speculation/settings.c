// RUN: clang -O2 %s %S/Inputs/scatter.c -o ordinary; ./ordinary >expected; \
// RUN: takt-cc -O2 -ftakt-speculate %s %S/Inputs/scatter.c -o program

// RUN: for policy in auto sample-twice monitor resample path sequential parallel; do \
// RUN:   TAKT_POLICY=$policy TAKT_THREADS=2 TAKT_PROFILE=$policy.json ./program 2>&1 | cmp expected; \
// RUN:   grep "\"policy\": \"$policy\"" $policy.json; \
// RUN: done; \
// RUN: not grep '"committed_speculative_iterations": [1-9]' sequential.json; \
// RUN: FileCheck %s <parallel.json
// CHECK: {"format": 1, {{.*}}"threads": 2, "regions": [
// CHECK-NEXT: "function": "scatter", {{.*}}"line": 10,
// CHECK-SAME: "decision": "parallel", "instances": 3, "iterations": 60000, "committed_speculative_iterations": {{[1-9]}}
// CHECK-SAME: "paths": [
// CHECK-DAG: "caller": {{.*}} "instances": 2, "iterations": 40000,
// CHECK-DAG: "caller": {{.*}} "instances": 1, "iterations": 20000,
// CHECK: "first_instances": [
// CHECK-COUNT-3: "mode": "parallel", "iterations": 20000, "nanoseconds": {{[1-9]}}

// A bad setting gets one line, and the default.
// RUN: for setting in TAKT_POLICY=fast TAKT_THREADS=0 TAKT_THREADS=65 TAKT_THREADS=-1 TAKT_THREADS=2x \
// RUN:     TAKT_THREADS=18446744073709551618 $'TAKT_POLICY=two\nlines' TAKT_PROFILE=no/such/folder; do \
// RUN:   env TAKT_PROFILE=bad.json "$setting" ./program 2>complaint | cmp expected; \
// RUN:   test "$(wc -l <complaint)" = 1; grep "^takt: .*${setting%%%%=*}" complaint; \
// RUN:   grep '"policy": "auto"' bad.json; \
// RUN: done

// A program that may use one core starts no helper.
// RUN: core=$(taskset -cp $$ | grep -o '[0-9]*$'); \
// RUN: TAKT_POLICY=parallel TAKT_PROFILE=one.json taskset -c $core ./program | cmp expected; \
// RUN: grep '"threads": 1,' one.json; not grep '"committed_blocks": [1-9]' one.json

// The profile's path is relative to where the program started, and it may be a device.
// RUN: mkdir elsewhere; TAKT_PROFILE=here.json ./program elsewhere; test -s here.json; \
// RUN: (echo before; TAKT_PROFILE=/dev/stdout ./program) >both; grep -x before both; grep '"regions"' both
#include "Inputs/work.h"

uint64_t scatter(void);

int main(int argc, char **argv) {
  if (argc > 1 && chdir(argv[1]))
    return 1;
  volatile int rounds = 2;
  PLAIN for (int round = 0; round < rounds; round++) printf("%llx\n", (unsigned long long)scatter());
  printf("%llx\n", (unsigned long long)scatter());
}
