# The libraries that wavecast is built with. They are the system's, unless pip is building and the
# system lacks one: then all are those that environment.yml pins, fetched into the build folder.
option(WAVECAST_FETCH_LIBRARIES "Under pip, fetch the libraries even if the system has them" OFF)

# Users of the installed package need these too.
set(wavecast_packages "Eigen3 3.4 NO_MODULE" "fmt" "nlohmann_json 3.10" simdjson SQLite3 ZLIB)

function(wavecast_fetch_libraries_if_needed)
  set(needed ${WAVECAST_FETCH_LIBRARIES})
  foreach(header CLI/CLI.hpp Eigen/Core fmt/format.h nlohmann/json.hpp simdjson.h sqlite3.h zlib.h zstd.h)
    unset(folder)
    find_path(folder ${header} PATH_SUFFIXES eigen3 NO_CACHE)
    if(NOT folder)
      message(STATUS "The system lacks ${header}")
      set(needed ON)
    endif()
  endforeach()
  if(NOT needed)
    return()
  endif()
  set(prefix ${PROJECT_BINARY_DIR}/libraries)
  message(STATUS "Fetching the libraries of environment.yml from conda-forge")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${Python_EXECUTABLE}
    ${PROJECT_SOURCE_DIR}/cmake/fetch_libraries.py ${PROJECT_SOURCE_DIR}/environment.yml ${prefix})
  set(CMAKE_PREFIX_PATH ${prefix} ${CMAKE_PREFIX_PATH} PARENT_SCOPE)
  set(WAVECAST_FETCHED ${prefix} PARENT_SCOPE)
endfunction()

function(wavecast_lacks name)
  message(FATAL_ERROR "The library ${name} is missing or too old. Install what wavecast needs:\n"
    "  with root     apt-get install libcli11-dev libeigen3-dev libfmt-dev libsimdjson-dev"
    " libsqlite3-dev libzstd-dev nlohmann-json3-dev zlib1g-dev\n"
    "  without it    conda env create --file environment.yml\n"
    "  with pip      pip install . -C cmake.define.WAVECAST_FETCH_LIBRARIES=ON\n"
    "If they are outside the system's folders, name the place in $CMAKE_PREFIX_PATH.")
endfunction()

if(SKBUILD)
  wavecast_fetch_libraries_if_needed()
endif()

# The system's pkg-config would bring the system's SQLite, and its libstdc++, into a conda build.
set(CMAKE_DISABLE_FIND_PACKAGE_PkgConfig ON)
foreach(package IN LISTS wavecast_packages ITEMS "CLI11 2.1")
  separate_arguments(words UNIX_COMMAND ${package})
  list(GET words 0 name)
  find_package(${words} QUIET)
  if(NOT ${name}_FOUND)
    wavecast_lacks(${name})
  endif()
endforeach()
unset(CMAKE_DISABLE_FIND_PACKAGE_PkgConfig)
list(TRANSFORM wavecast_packages REPLACE ".+" "find_dependency(\\0)\n"
  OUTPUT_VARIABLE WAVECAST_FIND_DEPENDENCIES)
list(JOIN WAVECAST_FIND_DEPENDENCIES "" WAVECAST_FIND_DEPENDENCIES)

# Not every system's zstd comes with a CMake package.
find_path(WAVECAST_ZSTD_INCLUDE_DIR zstd.h)
find_library(WAVECAST_ZSTD_LIBRARY zstd)
if(NOT WAVECAST_ZSTD_INCLUDE_DIR OR NOT WAVECAST_ZSTD_LIBRARY)
  wavecast_lacks(zstd)
endif()
