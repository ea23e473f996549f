cmake_minimum_required(VERSION 3.20)
project(firmware C)
find_package(Takt 0.1 REQUIRED)

add_executable(plain main.c)
takt_report(plain)

add_executable(clocked main.c)
takt_report(clocked OUTPUT "pages/at 8 MHz.html" OPTIONS --clock 8MHz)
