# A toolchain file for 32-bit RISC-V. Set TAKT_ARCH for other extensions.

include("${CMAKE_CURRENT_LIST_DIR}/host.cmake")
if(NOT TAKT_ARCH)
  set(TAKT_ARCH rv32imac)
endif()
_takt_cross_compile(riscv32 --target=riscv32-unknown-elf -march=${TAKT_ARCH})
find_program(CMAKE_OBJCOPY llvm-objcopy-22)
