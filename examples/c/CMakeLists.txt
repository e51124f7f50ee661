cmake_minimum_required(VERSION 3.18)
project(translate LANGUAGES C)

find_package(halfpint REQUIRED)
add_executable(translate translate.c)
target_link_libraries(translate PRIVATE halfpint::halfpint_static)  # Or halfpint::halfpint.
