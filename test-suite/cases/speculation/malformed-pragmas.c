// REJECT: x86-64
int step(void);

void misspelt(void) {
#pragma takt speculat // ERROR: found 'speculat'; write '#pragma takt depth N', '#pragma takt speculate' or
  while (step()) {}
#pragma takt sequential 4 // ERROR: expected the end of the pragma, found '4'
  while (step()) {}
}
