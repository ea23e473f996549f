#include <stdint.h>

__attribute__((used)) uint8_t in_bytes[12] = {3, 141, 59, 26, 53, 58, 97, 93, 238, 46, 26, 43};
uint16_t checksum(const uint8_t *bytes);

int main(void) { return checksum(in_bytes) & 0x7fff; }
