unsigned long cells[100000];

void fill(int factor) {
  for (int i = 0; i < 100000; i++)
    cells[i] = cells[i] * cells[i] * factor > 5 ? cells[i] * 7 + i : i;
}
