// REJECT: x86-64
int step(void);

#pragma takt speculate // ERROR: write '#pragma takt speculate' directly before 'for'
void misplaced(void) {
  while (step()) {
#pragma takt sequential // ERROR: write '#pragma takt sequential' directly before 'for'
    step();
  }
}
