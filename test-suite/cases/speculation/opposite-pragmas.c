// REJECT: x86-64
int step(void);

void both(void) {
#pragma takt speculate
#pragma takt sequential
  while (step()) {} // ERROR: this loop has both
}
