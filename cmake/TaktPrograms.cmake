# Finds the programs that this folder belongs to, through its link `bin`.

get_filename_component(_takt_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(Takt_PROGRAM_DIR "${_takt_folder}/bin" REALPATH)
set(Takt_EXECUTABLE "${Takt_PROGRAM_DIR}/takt")
set(Takt_C_COMPILER "${Takt_PROGRAM_DIR}/takt-cc")
set(Takt_CXX_COMPILER "${Takt_PROGRAM_DIR}/takt-c++")
