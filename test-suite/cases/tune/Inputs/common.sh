cp "$(dirname "${BASH_SOURCE[0]}")"/{main,checksum}.c .
build='takt-cc -mmcu=atmega328p -Os main.c checksum.c'
bound() { takt wcet "$1" "${2:-checksum}" --json | grep -m1 wcet_cycles | tr -dc 0-9; }
flash() { avr-size "$1" | awk 'NR == 2 { print $1 + $2 }'; }
cycles() { takt-test measure atmega328p "$1" checksum | grep -o 'cycles=[0-9]*' | tr -dc 0-9; }
results() { takt-test measure atmega328p "$1" --random 8 | grep -o 'result=[0-9]*'; }
