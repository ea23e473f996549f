# A toolchain file: Takt's compilers, for this machine. The others start from it.

include("${CMAKE_CURRENT_LIST_DIR}/TaktPrograms.cmake")
set(Takt_DIR "${CMAKE_CURRENT_LIST_DIR}" CACHE PATH "The folder of TaktConfig.cmake")
set(CMAKE_C_COMPILER "${Takt_C_COMPILER}")
set(CMAKE_CXX_COMPILER "${Takt_CXX_COMPILER}")
set(CMAKE_ASM_COMPILER "${Takt_C_COMPILER}")

# Archives may hold bitcode.
find_program(CMAKE_AR llvm-ar-22 REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib-22 REQUIRED)
foreach(_takt_language C CXX ASM)
  set(CMAKE_${_takt_language}_COMPILER_AR "${CMAKE_AR}" CACHE FILEPATH "")
  set(CMAKE_${_takt_language}_COMPILER_RANLIB "${CMAKE_RANLIB}" CACHE FILEPATH "")
endforeach()

# A processor without an operating system. The flags are part of the compiler's command, so that a
# project's own CMAKE_C_FLAGS do not replace them.
macro(_takt_cross_compile processor)
  set(CMAKE_SYSTEM_NAME Generic)
  set(CMAKE_SYSTEM_PROCESSOR ${processor})
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TAKT_MCU TAKT_CPU TAKT_FLOAT_ABI TAKT_ARCH)
  foreach(_takt_language C CXX ASM)
    list(APPEND CMAKE_${_takt_language}_COMPILER ${ARGN})
    set(CMAKE_EXECUTABLE_SUFFIX_${_takt_language} .elf)
  endforeach()
endmacro()
