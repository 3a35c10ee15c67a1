cmake_minimum_required(VERSION 3.22)
# Not CMake's -O3, which takes longer to compile.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Compiler flags of Release builds")
project(wavecast VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Predicts a PyTorch training step's time on GPUs you don't own")

option(WAVECAST_TESTS "Build the tests" OFF)
option(WAVECAST_BINDINGS "Build the native module of the Python package" OFF)
option(WAVECAST_FUZZ "Build everything with sanitizers, and wavecast-fuzz; needs Clang" OFF)
option(WAVECAST_WERROR "Treat compiler warnings as errors" OFF)
option(WAVECAST_FAST_BUILD "Compile most folders as one unit each" ON)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # For libraries outside the system's folders.

include(GNUInstallDirs)
include(cmake/Libraries.cmake)
include(cmake/Targets.cmake)
include(cmake/Torch.cmake)

if(WAVECAST_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow
    -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(devices)
add_subdirectory(data)
add_subdirectory(predict)
add_subdirectory(measure)
add_subdirectory(tools)
if(WAVECAST_BINDINGS)
  add_subdirectory(python)
endif()
include(cmake/Package.cmake)

if(WAVECAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
