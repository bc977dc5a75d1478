cmake_minimum_required(VERSION 3.16)
project(ranking_service CXX)

find_package(tmlp 0.1 REQUIRED)
add_executable(ranking_service ranking_service.cpp)
target_compile_features(ranking_service PRIVATE cxx_std_17)
target_link_libraries(ranking_service PRIVATE tmlp::serve)
