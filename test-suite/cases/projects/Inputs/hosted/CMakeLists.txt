cmake_minimum_required(VERSION 3.20)
project(hosted C)
find_package(Takt REQUIRED)

add_executable(hosted main.c)
target_link_libraries(hosted PRIVATE Takt::Speculation)
takt_verify(hosted)
