// The page of a profile that the runtime wrote.
// RUN: takt-cc -O2 %s -o %t
// RUN: TAKT_POLICY=sequential TAKT_PROFILE=profile.json %t
// RUN: takt report profile.json -o page.html; bash %S/Inputs/text page.html | FileCheck %s
// RUN: test $(grep -c '<circle' page.html) -ge 7

// RUN: sed 's/"violations": 0, "causes": {"dependence": 0/"violations": 12, "causes": {"dependence": 12/; s/"row"/"<i>"/' profile.json > edited.json
// RUN: takt report edited.json -o page.html; bash %S/Inputs/text page.html | FileCheck %s --check-prefix=EDITED
// EDITED: 24 violations
// EDITED: &lt;i&gt;
// EDITED: violation: dependence|12|

// CHECK: Speculation profile · policy sequential
// CHECK: {{^}}main profile.c:[[# @LINE + 15]]|sequential|{{.*}}||1|
// CHECK-NEXT: └ row profile.c:[[# @LINE + 8]]|sequential|{{.*}}||6|

enum { COLUMNS = 50000 };
double grid[6][COLUMNS];
volatile int rows = 6, columns = COLUMNS;

__attribute__((noinline)) void row(double *cells, int count) {
#pragma takt speculate
  for (int x = 0; x < count; x++)
    cells[x] = 1 / (cells[x] + 1 / (x + 1 / (cells[x] + 2)));
}

int main(void) {
#pragma takt speculate
  for (int y = 0, count = rows, width = columns; y < count; y++)
    row(grid[y], width);
}
