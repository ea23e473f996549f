// Reassociation lets each version round a counter in its own way. A block that wrote in place must not run again.
// SPECULATE: -ffast-math commits=ramp
#include "Inputs/work.h"

unsigned visits[N];
float heights[N];

KERNEL void ramp(float height, float step) {
  for (int i = 0; i < N; i++) {
    visits[i] += churn(i);
    heights[i] = height;
    height += step;
  }
}

int main(void) {
  PLAIN for (int round = 0; round < 8; round++) ramp(round, 0.1f);
  SHOW(visits);
}
