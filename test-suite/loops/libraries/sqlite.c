// Fills, indexes, joins, sorts and changes a database in memory with SQLite.
#include "sqlite3.h"
#include <stdio.h>

static const char SCRIPT[] =
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INT);"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT, amount REAL, note TEXT);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
    "  INSERT INTO customer SELECT i, printf('%x-%d', i * 2654435761 % 65521, i), i % 13 FROM n;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)"
    "  INSERT INTO sale SELECT i, 1 + i * 7919 % 5000, i * 31 % 1009 / 7.0, hex(i * i) FROM n;"
    "CREATE INDEX by_customer ON sale(customer, amount);"
    "SELECT region, count(*), sum(amount) FROM sale JOIN customer c ON c.id = customer GROUP BY 1;"
    "SELECT note FROM sale WHERE note LIKE '%3132%' ORDER BY lower(note) DESC LIMIT 5 OFFSET 99;"
    "SELECT max(running) FROM"
    "  (SELECT sum(amount) OVER (PARTITION BY customer ORDER BY id) AS running FROM sale);"
    "UPDATE sale SET amount = amount * 2, note = replace(note, '3', '') WHERE id % 3 = 0;"
    "DELETE FROM sale WHERE customer % 5 = 0;"
    "SELECT length(json_group_array(note)), count(DISTINCT note), total(amount) FROM sale;"
    "VACUUM;"
    "PRAGMA integrity_check;";

static int print_row(void *unused, int columns, char **values, char **names) {
  for (int column = 0; column < columns; column++)
    printf("%s%c", values[column], column + 1 < columns ? ' ' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *database;
  if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, SCRIPT, print_row, NULL, NULL)) {
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    return 1;
  }
  return sqlite3_close(database);
}
