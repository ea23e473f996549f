# A toolchain file for Cortex-M. Set TAKT_CPU, and TAKT_FLOAT_ABI to `hard` to use an FPU.

include("${CMAKE_CURRENT_LIST_DIR}/host.cmake")
if(NOT TAKT_CPU)
  set(TAKT_CPU cortex-m0)
endif()
if(NOT TAKT_FLOAT_ABI)
  set(TAKT_FLOAT_ABI soft)
endif()
_takt_cross_compile(arm --target=thumb-none-eabi -mcpu=${TAKT_CPU} -mfloat-abi=${TAKT_FLOAT_ABI})
find_program(CMAKE_OBJCOPY llvm-objcopy-22)
