cmake_minimum_required(VERSION 3.20)
project(bare C)

add_executable(bare main.c)
target_link_libraries(bare PRIVATE m)
