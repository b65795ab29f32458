cmake_minimum_required(VERSION 3.16)
project(srfgp_$name LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_library(srfgp_$name INTERFACE)
target_include_directories(srfgp_$name INTERFACE $${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(srfgp_$name INTERFACE cxx_std_17)

add_executable(example example.cpp)
target_link_libraries(example PRIVATE srfgp_$name)
