CC = avr-gcc
AR = avr-gcc-ar
CPPFLAGS = -mmcu=atmega328p -DLIMIT=50 -MMD
CFLAGS = -Os -flto -funsigned-bitfields -mcall-prologues -Wall -Werror

main.hex: main.elf
	avr-objcopy -O ihex $< $@

main.elf: main.o twice.o libfilter.a
	$(CC) $(CPPFLAGS) $(CFLAGS) -Wl,-Map=main.map $^ -o $@

libfilter.a: filter.o
	$(AR) rcs $@ $^

-include *.d
