# A toolchain file for AVR. Set TAKT_MCU, or have the project pass -mmcu= itself.

include("${CMAKE_CURRENT_LIST_DIR}/host.cmake")
if(NOT TAKT_MCU)
  set(TAKT_MCU avr2)
endif()
_takt_cross_compile(avr -mmcu=${TAKT_MCU})
find_program(CMAKE_OBJCOPY avr-objcopy)
find_program(CMAKE_OBJDUMP avr-objdump)
find_program(CMAKE_SIZE avr-size)
