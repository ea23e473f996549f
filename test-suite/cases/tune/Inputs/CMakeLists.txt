cmake_minimum_required(VERSION 3.20)
project(tuned C)
find_package(Takt 0.1 REQUIRED)

add_executable(tuned main.c checksum.c)
target_compile_definitions(tuned PRIVATE "PROMISE=__attribute__((noinline))")
takt_tune(tuned FUNCTION checksum GOAL wcet RECIPE tuned.toml OPTIONS --candidates 6)
