# Accepts a request for this version, or for an earlier one with the same major number.

include("${CMAKE_CURRENT_LIST_DIR}/TaktPrograms.cmake")
execute_process(COMMAND "${Takt_EXECUTABLE}" --version OUTPUT_VARIABLE _takt_version)
string(REGEX MATCH "([0-9]+)[0-9.]*" PACKAGE_VERSION "${_takt_version}")
if(NOT PACKAGE_FIND_VERSION OR
   (PACKAGE_FIND_VERSION_MAJOR EQUAL CMAKE_MATCH_1 AND PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION))
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
