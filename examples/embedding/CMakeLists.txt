cmake_minimum_required(VERSION 3.20)
project(stock LANGUAGES CXX)

find_package(tarn 0.1 REQUIRED)
add_executable(stock stock.cc)
target_link_libraries(stock PRIVATE tarn::tarn)
