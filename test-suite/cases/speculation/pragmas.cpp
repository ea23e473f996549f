// The pragmas become properties of exactly their own loops, and leave nothing else in the code.
// RUN: takt-c++ -std=c++20 -O0 -S -emit-llvm %s -o - | FileCheck %s --implicit-check-not=takt.entry --implicit-check-not=takt.body
// RUN: clang++ -std=c++20 -O2 -S -DPRAGMA= %s -o stock.s; \
// RUN: takt-c++ -std=c++20 -O2 -S -DPRAGMA='_Pragma("takt sequential")' %s -o ours.s; diff stock.s ours.s
#ifndef PRAGMA
#define PRAGMA _Pragma("takt sequential")
#endif

extern "C" bool step(int);

// CHECK-LABEL: define {{.*}} @kinds(
extern "C" void kinds(int (&items)[9]) {
  // CHECK: br {{.*}}!llvm.loop [[FOR:![0-9]+]]
  PRAGMA for (int i = 0; step(i); i++) {}
  // CHECK: br {{.*}}!llvm.loop [[WHILE:![0-9]+]]
  // CHECK: br {{.*}}!llvm.loop [[WHILE]]
  PRAGMA while (step(1)) {
    if (step(2))
      continue;
    step(3);
  }
  // CHECK: br {{.*}}!llvm.loop [[DO:![0-9]+]]
  PRAGMA do step(4);
  while (step(5));
  // CHECK: br {{.*}}!llvm.loop [[RANGE:![0-9]+]]
  PRAGMA for (int item : items) step(item);
  // CHECK: br {{.*}}!llvm.loop [[OUTER:![0-9]+]]
  while (step(6)) {
    PRAGMA do step(7);
    while (false);
  }
}

// CHECK-LABEL: define {{.*}}repeat
// CHECK: br {{.*}}!llvm.loop [[TEMPLATE:![0-9]+]]
template <int Count> constexpr int repeat(int x) {
  PRAGMA for (int i = 0; i < Count; i++) x = x * 3 % 101;
  return x;
}
static_assert(repeat<2>(1) == 9);
template int repeat<1000>(int);

// CHECK: [[FOR]] = distinct !{[[FOR]], {{.*}}[[PROGRESS:![0-9]+]], [[MARK:![0-9]+]]}
// CHECK: [[MARK]] = !{!"takt.sequential"}
// CHECK: [[WHILE]] = {{.*}}[[PROGRESS]], [[MARK]]}
// CHECK: [[DO]] = {{.*}}[[PROGRESS]], [[MARK]]}
// CHECK: [[RANGE]] = {{.*}}[[MARK]]}
// CHECK: [[OUTER]] = {{.*}}[[PROGRESS]]}
// CHECK: [[TEMPLATE]] = {{.*}}[[PROGRESS]], [[MARK]]}
