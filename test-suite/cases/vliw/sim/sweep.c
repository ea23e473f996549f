// A sweep builds for the standard machines and for the examples, and all of them agree.
//
// RUN: takt sweep -- %s -DCOUNT=8 | FileCheck %s
// CHECK:      machine cycles ratio to ops/cycle moves spills
// CHECK-NEXT: PV_222_4 [[#]] 1.000 PV_222_4 {{[0-9.]+}} 0
// CHECK-NEXT: Cl_2_111_4 [[#]] {{[0-9.]+}} PV_222_4
// CHECK-NEXT: PV_444_4 [[#]] 1.000 PV_444_4
// CHECK-NEXT: Cl_4_111_4 [[#]] {{[0-9.]+}} PV_444_4
// CHECK-NEXT: PV_444_8 [[#]] 1.000 PV_444_8
// CHECK-NEXT: Cl_4_222_8 [[#]] {{[0-9.]+}} PV_444_8
// CHECK:      The program exited with status 204.
//
// RUN: cp %S/../../../../examples/machines/*.toml . && cp c64x.toml copy.toml
// RUN: takt sweep --json --machines c64x.toml,copy.toml,ring.toml,extended-writes.toml,unlike.toml \
// RUN:   -- %s -DCOUNT=3 | FileCheck %s --check-prefix=JSON
// JSON: "errors": [],
// JSON: "exit_code": 14,
// JSON: "machine": "c64x.toml",
// JSON: "machine": "copy.toml",
// JSON: "machine": "ring",
// JSON: "machine": "extended-writes",
// JSON: "machine": "unlike",
//
// RUN: not takt sweep --machines PV_222_4,Cl_2_111_4 -- %s 2>&1 | FileCheck %s --check-prefix=BROKEN
// BROKEN:     undeclared identifier 'COUNT'
// BROKEN-NOT: undeclared identifier
// BROKEN:     takt: error: on PV_222_4, Cl_2_111_4: the build failed

volatile float samples[] = {1, 2, 3, 4, 5, 6, 7, 8};

int main(void) {
  float energy = 0;
  for (int i = 0; i < COUNT; i++)
    energy += samples[i] * samples[i];
  return energy;
}
