// A `const volatile` variable may be patched after the link, although clang puts it among the constants.
// RUN: for lto in '' -flto; do takt-cc %{thumbv6m} -O2 $lto -nostdlib -Wl,-e,main %s -o %t && \
// RUN:   takt wcet %t main --wait-states 0 | FileCheck %s || exit; done
const volatile unsigned char calibrated = 1;
volatile unsigned char port;

int main(void) {
  // CHECK: worst case {{[0-9]{4} cycles}}
  for (unsigned char i = 0; i < calibrated; i++)
    port = i;
  return 0;
}
